# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  a.cache_ram: 8,192 MiB (the engine's default)
  a.ctx_size: 4,096
  a.kv_unified: false (the engine's default)
  a.parallel: 1
  a2.cache_ram: 8,192 MiB (the engine's default)
  a2.ctx_size: 4,096
  a2.kv_unified: false (the engine's default)
  a2.parallel: 1
  all.llm.data_parallel_size: 1 (the engine's default)
  all.llm.pipeline_parallel_size: 1 (the engine's default)
  all.llm.tensor_parallel_size: 1 (the engine's default)
  all["c/v"].data_parallel_size: 1 (the engine's default)
  all["c/v"].pipeline_parallel_size: 1 (the engine's default)
  all["c/v"].tensor_parallel_size: 1 (the engine's default)
  b.cache_ram: 8,192 MiB (the engine's default)
  b.ctx_size: 4,096
  b.kv_unified: false (the engine's default)
  b.parallel: 1
  c.data_parallel_size: 1 (the engine's default)
  c.gpu_memory_utilization: 0.92 (the engine's default)
  c.image: vllm/vllm-openai:v0.22.0
  c.max_model_len: 4,096
  c.max_num_seqs: unknown (the engine's default)
  c.pipeline_parallel_size: 1 (the engine's default)
  c.tensor_parallel_size: 1 (the engine's default)
  pod.data_parallel_size: 1 (the engine's default)
  pod.gpu_memory_utilization: 0.92 (the engine's default)
  pod.image: vllm/vllm-openai:v0.22.0
  pod.max_model_len: 4,096
  pod.max_num_seqs: unknown (the engine's default)
  pod.pipeline_parallel_size: 1 (the engine's default)
  pod.tensor_parallel_size: 1 (the engine's default)
values:
  a.host_memory: 8 GiB
  a.host_memory.prompt_cache: 8 GiB
  a.ranks: 1
  a.slots: 1
  a.window: 4,096
  a2.host_memory: 8 GiB
  a2.host_memory.prompt_cache: 8 GiB
  a2.ranks: 1
  a2.slots: 1
  a2.window: 4,096
  all.a.ranks: 1
  all.llm.ranks: 1
  all["b/llama-server"].ranks: 1
  all["c/v"].ranks: 1
  b.host_memory: 8 GiB
  b.host_memory.prompt_cache: 8 GiB
  b.ranks: 1
  b.slots: 1
  b.window: 4,096
  c.gpu_fraction: 0.92
  c.ranks: 1
  c.slots: unknown
  c.window: 4,096
  pod.gpu_fraction: 0.92
  pod.ranks: 1
  pod.slots: unknown
  pod.window: 4,096
guards:
  same: holds, 20,479 spare
  w: holds, 96 spare
formulas:
  a.host_memory: a.host_memory.prompt_cache
  a.host_memory.prompt_cache: a.cache_ram
  a.ranks: 1
  a.slots: a.parallel
  a.window: cases(a.kv_unified, round_up(a.ctx_size, 256), round_up(floor(round_up(a.ctx_size, 256) / a.parallel), 256))
  a2.host_memory: a2.host_memory.prompt_cache
  a2.host_memory.prompt_cache: a2.cache_ram
  a2.ranks: 1
  a2.slots: a2.parallel
  a2.window: cases(a2.kv_unified, round_up(a2.ctx_size, 256), round_up(floor(round_up(a2.ctx_size, 256) / a2.parallel), 256))
  all.a.ranks: 1
  all.llm.ranks: all.llm.tensor_parallel_size * all.llm.pipeline_parallel_size * all.llm.data_parallel_size
  all["b/llama-server"].ranks: 1
  all["c/v"].ranks: all["c/v"].tensor_parallel_size * all["c/v"].pipeline_parallel_size * all["c/v"].data_parallel_size
  b.host_memory: b.host_memory.prompt_cache
  b.host_memory.prompt_cache: b.cache_ram
  b.ranks: 1
  b.slots: b.parallel
  b.window: cases(b.kv_unified, round_up(b.ctx_size, 256), round_up(floor(round_up(b.ctx_size, 256) / b.parallel), 256))
  c.gpu_fraction: c.gpu_memory_utilization
  c.ranks: c.tensor_parallel_size * c.pipeline_parallel_size * c.data_parallel_size
  c.slots: c.max_num_seqs
  c.window: c.max_model_len
  pod.gpu_fraction: pod.gpu_memory_utilization
  pod.ranks: pod.tensor_parallel_size * pod.pipeline_parallel_size * pod.data_parallel_size
  pod.slots: pod.max_num_seqs
  pod.window: pod.max_model_len
conditions:
  same: a.window + a2.window + b.window + c.window + pod.window >= 1
  w: sum(all[*].ranks) <= 100
