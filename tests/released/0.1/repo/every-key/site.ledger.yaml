version: 1
sources:
  chat: {file: compose.yaml, server: chat, model: config.json, overrides: compose.gpu.yaml, env_files: prod.env}
  vision: {file: compose.yaml, server: vision}
  all: {file: compose.yaml, server: "*"}
  grub: grub
  settings: {file: settings.ini, as: ini}
  litellm: "lite*.yaml"
host:
  ram: {value: 125 GiB, source: MemTotal}
  kernel: grub
  gpus:
    card0: {memory: 24 GiB, reserve: 1 GiB, runs: [chat], unified: false}
scenarios:
  day: [chat]
  night: [vision]
facts:
  room: {value: 3 .. 4 GiB, under: {chat.window: 16384}}
  cost: {table: {8192: 1 GiB, 16384: 2 GiB}}
values:
  cache: {is: settings.cache.size_mib, unit: GiB}
  mixed: round_up(max(lookup(cost, chat.window), 0), 1 GiB) * cases(floor(log2(vision.slots)) == 1, 50 %, 1)
guards:
  fits: {that: cache + mixed <= room, message: "{by} over", remedy: shrink the cache}
  tight: cache <= 1 GiB
  pool: {that: chat.observed.kv_pool >= chat.window, settle: after-boot}
links:
  named:
    each: {model: "litellm[*].model_list[*]"}
    partner: {llm: "all[*]"}
    by: model.model_name == llm.name
    where: model.model_info.max_input_tokens > 0
    that: model.model_info.max_input_tokens <= llm.window
    remedy: lower the limit
rules:
  - {use: client_window, as: proxy, with: {litellm: litellm, servers: all}}
waivers:
  - {rule: tight, reason: the test needs a waiver, up_to: 1 GiB}
