# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 1
sources:
  built:
    boot:
      lines:
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 65,536 tokens'
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:2] Maximum concurrency for 16,384 tokens per request: 4.00x'
      under:
        image: vllm/vllm-openai:v0.22.0
        max_model_len: '16384'
        model: /models/chat
        build.target: serve
        build.context: .
        build.args.CUDA: cu128
        volumes["/models"]: /srv/models
      at: work tree
  own:
    boot:
      lines:
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 65,536 tokens'
        - 'INFO 01-01 00:00:00 [kv_cache_utils.py:2] Maximum concurrency for 16,384 tokens per request: 4.00x'
      under:
        image: example/engine
        window: '16384'
        arguments: serve small
      at: work tree
