version: 1
sources:
  chat: {file: compose.yaml, server: chat}
  embed: {file: compose.yaml, server: embed}
  env: {file: .env, as: "env:compose", schema: chat.env.json}
  router: router.toml
host:
  ram: 64 GiB
  gpus:
    cards: {product: RTX 4090, count: 1, reserve: 512 MiB, runs: [chat]}
clients:
  router:
    source: router
    each: tiers.*
    address: url
    model: name
    context: max_context
    output: max_output
    appends: /chat/completions
    tools: false
values:
  needed: chat.memory.weights + chat.memory.cache
guards:
  covers-clients: {that: chat.largest_client <= chat.window, keeping: chat.max_model_len}
  answers-fit: chat.clients["LiteLLM/chat"].input <= chat.window
  fits-card: needed <= host.gpus.cards.memory
  pool: {that: chat.observed.kv_pool >= chat.window, settle: after-boot}
rules:
  - {use: headroom, with: {window: chat.window}}
