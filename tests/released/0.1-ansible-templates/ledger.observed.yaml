# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 1
sources:
  llm:
    boot:
      lines:
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 99,000 tokens'
      under:
        max_model_len: '8192'
        model: '{{ model }}'
      at: work tree
  embed:
    boot:
      lines:
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 99,000 tokens'
      under:
        image: vllm/vllm-openai:v0.22.0
        max_model_len: '4096'
        model: '{{ embedder }}'
      at: work tree
