# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  chat.data_parallel_size: 1 (the engine's default)
  chat.gpu_memory_utilization: 1 (the engine's default)
  chat.image: unknown
  chat.max_model_len: 32,768
  chat.max_num_seqs: unknown (the engine's default)
  chat.pipeline_parallel_size: 1 (the engine's default)
  chat.tensor_parallel_size: 1 (the engine's default)
  embed.image: ghcr.io/huggingface/text-embeddings-inference:1.8
  embed.max_batch_tokens: 8,192
  jobs.serve.ctx_size: 4,096
  jobs.serve.kv_unified: false (the engine's default)
  jobs.serve.parallel: 1
  named.data_parallel_size: 1 (the engine's default)
  named.gpu_memory_utilization: 1 (the engine's default)
  named.max_model_len: 32,768
  named.max_num_seqs: unknown (the engine's default)
  named.pipeline_parallel_size: 1 (the engine's default)
  named.tensor_parallel_size: 2
  only.data_parallel_size: 1 (the engine's default)
  only.gpu_memory_utilization: 1 (the engine's default)
  only.max_model_len: 32,768
  only.max_num_seqs: unknown (the engine's default)
  only.pipeline_parallel_size: 1 (the engine's default)
  only.tensor_parallel_size: 2
  unit.max_model_len: 32,768
observations:
  chat.observed.kv_pool: 131,072 tokens
  only.observed.kv_pool: 131,072 tokens
  unit.observed.kv_pool: 131,072 tokens
values:
  chat.gpu_fraction: 1
  chat.ranks: 1
  chat.slots: unknown
  chat.window: 32,768
  jobs.serve.window: 4,096
  named.gpu_fraction: 1
  named.ranks: 2
  named.slots: unknown
  named.window: 32,768
  only.gpu_fraction: 1
  only.ranks: 2
  only.slots: unknown
  only.window: 32,768
guards:
  batch: holds, equal
  by-name: holds, equal
  chat: holds, 98,304 tokens spare
  job: holds, 98,304 tokens spare
  same: holds, equal
  unit: holds, 98,304 tokens spare
  windows: holds, 95,904 spare
formulas:
  chat.gpu_fraction: chat.gpu_memory_utilization
  chat.ranks: chat.tensor_parallel_size * chat.pipeline_parallel_size * chat.data_parallel_size
  chat.slots: chat.max_num_seqs
  chat.window: chat.max_model_len
  jobs.serve.window: cases(jobs.serve.kv_unified, round_up(jobs.serve.ctx_size, 256), round_up(floor(round_up(jobs.serve.ctx_size, 256) / jobs.serve.parallel), 256))
  named.gpu_fraction: named.gpu_memory_utilization
  named.ranks: named.tensor_parallel_size * named.pipeline_parallel_size * named.data_parallel_size
  named.slots: named.max_num_seqs
  named.window: named.max_model_len
  only.gpu_fraction: only.gpu_memory_utilization
  only.ranks: only.tensor_parallel_size * only.pipeline_parallel_size * only.data_parallel_size
  only.slots: only.max_num_seqs
  only.window: only.max_model_len
conditions:
  batch: embed.max_batch_tokens <= 8192
  by-name: jobs.serve.window == 4096
  chat: chat.window <= chat.observed.kv_pool
  job: only.window <= only.observed.kv_pool
  same: only.window == named.window
  unit: unit.max_model_len <= unit.observed.kv_pool
  windows: sum(jobs[*].window) <= 100000
