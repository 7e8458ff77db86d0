# yaml-language-server: $schema=../../schemas/ledger.schema.json
# The lines in ledger.observed.yaml were read from samples/, which are composed from reported figures.
version: 1

sources:
  serves: {file: serves*.toml, schema: serves.toml.json}
  simulated: {file: simulated.toml, schema: serves.toml.json}
  compose: {file: compose.yaml, server: "*"}

facts:
  fast_weights: {value: 12.4 GiB, source: as reported for the chat model}

rules:
  - use: reservations
    with:
      cards: serves[*].gpu_roles[*]
      serves: serves[*].serve[*]
      read_alone: true
      stated:
        fast: {weights: fast_weights}
      servers: compose[*]
      no_fraction: [comfyui]
      observed:
        rtx5090:
          gpu: host.observed.gpus[0]
          while_committed: 26112 MiB  # the report goes stale when the residents change
      scenarios:
        residents-stay:
          steps:
            - {up: comfyui, evict: true, expect: denied}
          restores: true

  - use: reservations
    as: sim
    with:
      cards: simulated.gpu_roles[*]
      serves: simulated.serve[*]
      running: [vision-sim]
      scenarios:
        cycle:
          steps:
            - {up: comfyui-sim, expect: denied}
            - {up: comfyui-sim, evict: true, evicts: [vision-sim], transitions: [quiesce, drain, stop, start]}
            - {down: comfyui-sim, transitions: [stop]}
            - {up: vision-sim, transitions: [start]}
            - {readmit: vision-sim, transitions: [readmit]}
          restores: true

waivers:
  - rule: reserve-covers-outside-rtx5090
    up_to: 1123 MiB
    reason: the reserve is known to be low, and nothing else is admitted beside the residents
