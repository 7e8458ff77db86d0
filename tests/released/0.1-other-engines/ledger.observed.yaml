# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 1
sources:
  embed:
    boot:
      lines:
        - 'INFO 03-04 10:51:48 [kv_cache_utils.py:1229] GPU KV cache size: 131,072 tokens'
      under:
        image: ghcr.io/huggingface/text-embeddings-inference:1.8
        model_id: /data/embedder
        max_batch_tokens: '8192'
        payload_limit: 4000000 B
        auto_truncate: 'true'
        p: '8080'
        env.MAX_CLIENT_BATCH_SIZE: '64'
        env.DTYPE: float16
        volumes["/data"]: ./models
      at: work tree
  mac:
    boot:
      lines:
        - 'INFO 03-04 10:51:48 [kv_cache_utils.py:1229] GPU KV cache size: 131,072 tokens'
      under:
        m: mlx_lm
        model: org/model
        max_tokens: '4096'
        prompt_cache_bytes: 4GB
        arguments: /opt/venv/bin/python server
      at: work tree
