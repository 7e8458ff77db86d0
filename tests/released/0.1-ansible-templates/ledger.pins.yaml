# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  embed.data_parallel_size: 1 (the engine's default)
  embed.gpu_memory_utilization: 0.92 (the engine's default)
  embed.image: vllm/vllm-openai:v0.22.0
  embed.max_model_len: 4,096
  embed.max_num_seqs: unknown (the engine's default)
  embed.pipeline_parallel_size: 1 (the engine's default)
  embed.tensor_parallel_size: 1 (the engine's default)
  llm.data_parallel_size: 1 (the engine's default)
  llm.gpu_memory_utilization: 1 (the engine's default)
  llm.max_model_len: 8,192
  llm.max_num_seqs: unknown (the engine's default)
  llm.pipeline_parallel_size: 1 (the engine's default)
  llm.tensor_parallel_size: 1 (the engine's default)
observations:
  embed.observed.kv_pool: 99,000 tokens
  llm.observed.kv_pool: 99,000 tokens
values:
  embed.gpu_fraction: 0.92
  embed.ranks: 1
  embed.slots: unknown
  embed.window: 4,096
  llm.gpu_fraction: 1
  llm.ranks: 1
  llm.slots: unknown
  llm.window: 8,192
guards:
  embed-pool: holds, 94,904 tokens spare
  llm-pool: holds, 90,808 tokens spare
formulas:
  embed.gpu_fraction: embed.gpu_memory_utilization
  embed.ranks: embed.tensor_parallel_size * embed.pipeline_parallel_size * embed.data_parallel_size
  embed.slots: embed.max_num_seqs
  embed.window: embed.max_model_len
  llm.gpu_fraction: llm.gpu_memory_utilization
  llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
  llm.slots: llm.max_num_seqs
  llm.window: llm.max_model_len
conditions:
  embed-pool: embed.observed.kv_pool >= embed.window
  llm-pool: llm.observed.kv_pool >= llm.window
