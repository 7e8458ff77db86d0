# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 1
sources:
  unit:
    boot:
      lines:
        - 'INFO 03-04 10:51:48 [kv_cache_utils.py:1229] GPU KV cache size: 131,072 tokens'
      under:
        nv: /srv/vllm.sif
        max_model_len: '32768'
        swap_space: '8'
        arguments: /usr/bin/apptainer exec vllm serve org/model
      at: work tree
  only:
    boot:
      lines:
        - 'INFO 03-04 10:51:48 [kv_cache_utils.py:1229] GPU KV cache size: 131,072 tokens'
      under:
        max_model_len: '32768'
        tensor_parallel_size: '2'
        swap_space: 8 GiB
        model: org/model
      at: work tree
  chat:
    boot:
      lines:
        - 'INFO 03-04 10:51:48 [kv_cache_utils.py:1229] GPU KV cache size: 131,072 tokens'
      under:
        image: unknown
        max_model_len: '32768'
        model: org/model
      at: work tree
