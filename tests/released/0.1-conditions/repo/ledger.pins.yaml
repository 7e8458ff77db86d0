# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  built.data_parallel_size: 1 (the engine's default)
  built.gpu_memory_utilization: 0.92 (the engine's default)
  built.image: vllm/vllm-openai:v0.22.0
  built.max_model_len: 16,384
  built.max_num_seqs: unknown (the engine's default)
  built.pipeline_parallel_size: 1 (the engine's default)
  built.tensor_parallel_size: 1 (the engine's default)
  own.image: example/engine
observations:
  built.observed.kv_pool: 65,536 tokens
  own.observed.kv_pool: 65,536 tokens
values:
  built.gpu_fraction: 0.92
  built.ranks: 1
  built.slots: unknown
  built.window: 16,384
guards:
  built-pool: holds, 49,152 tokens spare
  own-pool: holds, 49,152 tokens spare
formulas:
  built.gpu_fraction: built.gpu_memory_utilization
  built.ranks: built.tensor_parallel_size * built.pipeline_parallel_size * built.data_parallel_size
  built.slots: built.max_num_seqs
  built.window: built.max_model_len
conditions:
  built-pool: built.observed.kv_pool >= 16384
  own-pool: own.observed.kv_pool >= 16384
