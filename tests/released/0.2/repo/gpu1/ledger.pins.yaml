# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  chat.clients["LiteLLM/chat"].input: 12,000
  chat.clients["router/chat"].context: 16,384
  chat.data_parallel_size: 1 (the engine's default)
  chat.gpu_memory_utilization: 0.85
  chat.image: vllm/vllm-openai:v0.22.0
  chat.kv_cache_dtype: auto (the engine's default)
  chat.max_model_len: 16,384
  chat.max_num_seqs: unknown (the engine's default)
  chat.model: meta-llama/Llama-3.1-8B-Instruct
  chat.pipeline_parallel_size: 1 (the engine's default)
  chat.tensor_parallel_size: 1 (the engine's default)
  embed.image: ghcr.io/huggingface/text-embeddings-inference:1.8
  embed.max_concurrent_requests: 512 (the engine's default)
  embed.model_id: example/embeddings
facts:
  chat.model.hidden_size: 4,096
  chat.model.loaded_weights: 16,060,522,496 B
  chat.model.max_position_embeddings: 131,072
  chat.model.num_attention_heads: 32
  chat.model.num_hidden_layers: 32
  chat.model.num_key_value_heads: 8
  chat.model.weights: 16,060,522,496 B
  host.gpus.cards.count: 1
  host.gpus.cards.memory: 24,564 MiB
  host.gpus.cards.product: RTX 4090
  host.gpus.cards.reserve: 512 MiB
  host.ram: 64 GiB
observations:
  chat.observed.kv_pool: 65,536 tokens
values:
  chat.gpu_fraction: 0.85
  chat.largest_client: 16,384
  chat.memory.cache: 2 GiB
  chat.memory.full_cache_per_token: 131,072 B
  chat.memory.gpu: 16.96 GiB
  chat.memory.gpu_cache: 2 GiB
  chat.memory.gpu_weights: 14.96 GiB
  chat.memory.value_size: 2 B
  chat.memory.weights: 14.96 GiB
  chat.ranks: 1
  chat.slots: unknown
  chat.window: 16,384
  embed.ranks: 1
  embed.slots: 512
  embed.window: unknown
  needed: 16.96 GiB
guards:
  answers-fit: holds, 4,384 spare
  covers-clients: holds, equal
  fits-card: holds, 7,199.49 MiB spare
  pool: holds, 49,152 tokens spare
  window-is-useful: holds, 12,288 spare
formulas:
  chat.gpu_fraction: chat.gpu_memory_utilization
  chat.largest_client: max(chat.clients["LiteLLM/chat"].input, chat.clients["router/chat"].context)
  chat.memory.cache: chat.max_model_len * (chat.model.num_hidden_layers * chat.model.num_key_value_heads * (2 * (chat.model.hidden_size / chat.model.num_attention_heads)) * chat.memory.value_size)
  chat.memory.full_cache_per_token: chat.model.num_hidden_layers * chat.model.num_key_value_heads * (2 * (chat.model.hidden_size / chat.model.num_attention_heads)) * chat.memory.value_size
  chat.memory.gpu: sum(chat.memory.gpu_weights, chat.memory.gpu_cache)
  chat.memory.gpu_cache: chat.max_model_len * chat.memory.full_cache_per_token
  chat.memory.gpu_weights: chat.model.loaded_weights
  chat.memory.value_size: lookup(auto -> 2 B; fp8 -> 1 B, chat.kv_cache_dtype)
  chat.memory.weights: chat.model.weights
  chat.ranks: chat.tensor_parallel_size * chat.pipeline_parallel_size * chat.data_parallel_size
  chat.slots: chat.max_num_seqs
  chat.window: min(chat.max_model_len, chat.model.max_position_embeddings)
  embed.ranks: 1
  embed.slots: embed.max_concurrent_requests
  embed.window: unknown
  needed: chat.memory.weights + chat.memory.cache
conditions:
  answers-fit: chat.clients["LiteLLM/chat"].input <= chat.window
  covers-clients: chat.largest_client <= chat.window
  fits-card: needed <= host.gpus.cards.memory
  pool: chat.observed.kv_pool >= chat.window (after boot)
  window-is-useful: chat.window >= 4096
ledger:
  clients.router: "source: router, each: tiers.*, address: url, model: name, context: max_context, output: max_output"
  host.gpus.cards: "runs: chat, product: RTX 4090, count: 1"
  rules.headroom.window: chat.window
  sources.chat: "file: compose.yaml, server: chat"
  sources.embed: "file: compose.yaml, server: embed"
  sources.env: "file: .env, as: env:compose, schema: chat.env.json"
  sources.router: "file: router.toml"
digests:
  rules.headroom: sha256:65e38d24f745
  sources.chat.model: sha256:cdb2e894449c
  sources.env.schema: sha256:0003a6c55960
