# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  all.vision.ctx_size: 16,384
  all.vision.kv_unified: false (the engine's default)
  all.vision.parallel: 2
  chat.data_parallel_size: 1 (the engine's default)
  chat.gpu_memory_utilization: 0.5
  chat.image: vllm/vllm-openai:v0.22.0
  chat.max_model_len: 16,384
  chat.max_num_seqs: unknown (the engine's default)
  chat.pipeline_parallel_size: 1 (the engine's default)
  chat.tensor_parallel_size: 1 (the engine's default)
  litellm["litellm.yaml"].model_list[model_name="vision"].model_info.max_input_tokens: 8,192
  settings.cache.size_mib: 2,048 MiB
  vision.cache_ram: 8,192 MiB (the engine's default)
  vision.ctx_size: 16,384
  vision.image: ghcr.io/ggml-org/llama.cpp:server
  vision.kv_unified: false (the engine's default)
  vision.parallel: 2
facts:
  chat.model.max_position_embeddings: 32,768
  cost: 8,192 -> 1 GiB; 16,384 -> 2 GiB
  host.gpus.card0.memory: 24 GiB
  host.gpus.card0.reserve: 1 GiB
  host.ram: 125 GiB
  room: 3 .. 4 GiB, under chat.window = 16384
observations:
  chat.observed.kv_pool: 65,536 tokens
values:
  all.vision.window: 8,192
  cache: 2 GiB
  chat.gpu_fraction: 0.5
  chat.ranks: 1
  chat.slots: unknown
  chat.window: 16,384
  mixed: 1 GiB
  vision.host_memory: 8 GiB
  vision.host_memory.prompt_cache: 8 GiB
  vision.ranks: 1
  vision.slots: 2
  vision.window: 8,192
guards:
  fits: holds, 0 .. 1 GiB spare
  named/vision: holds, equal
  pool: holds, 49,152 tokens spare
  proxy-client-window/vision: holds, equal
  tight: waived, 1 GiB short
formulas:
  all.vision.window: cases(all.vision.kv_unified, round_up(all.vision.ctx_size, 256), round_up(floor(round_up(all.vision.ctx_size, 256) / all.vision.parallel), 256))
  cache: settings.cache.size_mib
  chat.gpu_fraction: chat.gpu_memory_utilization
  chat.ranks: chat.tensor_parallel_size * chat.pipeline_parallel_size * chat.data_parallel_size
  chat.slots: chat.max_num_seqs
  chat.window: min(chat.max_model_len, chat.model.max_position_embeddings)
  mixed: round_up(max(lookup(cost, chat.window), 0), 1 GiB) * cases(floor(log2(vision.slots)) == 1, 50%, 1)
  vision.host_memory: vision.host_memory.prompt_cache
  vision.host_memory.prompt_cache: vision.cache_ram
  vision.ranks: 1
  vision.slots: vision.parallel
  vision.window: cases(vision.kv_unified, round_up(vision.ctx_size, 256), round_up(floor(round_up(vision.ctx_size, 256) / vision.parallel), 256))
conditions:
  fits: cache + mixed <= room
  named/vision: litellm["litellm.yaml"].model_list[model_name="vision"].model_info.max_input_tokens <= all.vision.window
  pool: chat.observed.kv_pool >= chat.window (after boot)
  proxy-client-window/vision: litellm["litellm.yaml"].model_list[model_name="vision"].model_info.max_input_tokens <= all.vision.window
  tight: cache <= 1 GiB
waivers:
  tight: up to 1 GiB, because the test needs a waiver
