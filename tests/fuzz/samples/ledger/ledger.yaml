version: 1
sources:
  svc: {file: service.env, as: "env:systemd", schema: schema.json}
  llm: {file: compose.yaml, server: llm, model: config.json}
  client: {file: client.toml}
  all: {file: "*.toml"}
  grub: {file: grub}
host:
  ram: 246 GiB
  kernel: grub
  gpus:
    card0: {memory: 32607 MiB, reserve: 4608 MiB, runs: [llm]}
facts:
  ranks: 2
  cache: {value: 14.5 .. 14.6 GiB, source: once warm}
values:
  demand: llm.slots * llm.window
  pinned: svc.POOL_MIB * ranks + cache
  widest: max(client.models[*].context)
guards:
  within-window: widest <= llm.window
  fits: pinned <= 16 GiB
  pool: {that: llm.observed.kv_pool >= demand, settle: after-boot, remedy: raise the pool}
