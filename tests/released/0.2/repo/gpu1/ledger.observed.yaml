# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 2
sources:
  chat:
    boot:
      lines:
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 65,536 tokens'
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:2] Maximum concurrency for 16,384 tokens per request: 4.00x'
      under:
        image: vllm/vllm-openai:v0.22.0
        max_model_len: '16384'
        gpu_memory_utilization: '0.85'
        model: meta-llama/Llama-3.1-8B-Instruct
      seal: 61e32564c554d893
      at: work tree
