# yaml-language-server: $schema=../../schemas/ledger.schema.json
version: 1

sources:
  svc: {file: service.env, as: "env:systemd", schema: archon.env.json}

host:
  ram: 246 GiB

facts:
  ranks: 2
  ordered_pool: {value: 700000 tokens, source: the least KV pool that four slots are to share}
  ple: {value: 48824 MiB, source: the boot log}
  prefix_cache: 8192 MiB
  arena: 2048 MiB
  checkpoint_size: 112 MiB
  expert_plane: {value: 67.60 GiB, source: "one rank's experts, with the two spare units"}
  token_cost: {value: 7.48 kB, source: on each card}
  sequence_state: {value: 110 MiB, source: on each card}
  elastic:
    value: 26.485 GiB
    source: calibrated on the boot at 2 slots and a 44,928 MiB pool, whose cache got 2.76 GiB

rules:
  - use: radiance
    with:
      source: svc
      slots: svc.MAX_SEQS
      window: svc.MAX_MODEL_LEN
      host_pool: svc.HOST_POOL_MIB
      experts: expert_plane
      elastic: elastic
      token_cost: token_cost
      sequence_state: sequence_state
      checkpoint_slots: checkpoint_slots
  - use: checkpoint_slots
    with: {slots: svc.MAX_SEQS, per_slot: checkpoints_per_slot, size: checkpoint_size}
  - use: pinned_memory
    with:
      ranks: ranks
      per_rank: {host_pool: svc.HOST_POOL_MIB}
      per_host: {ple: ple, prefix: prefix_cache, arena: arena, checkpoints: checkpoint_store}
      ttm_minimum: svc.TTM_MIN_MIB
      ttm_target: svc.TTM_TARGET_GIB
      ram: host.ram

guards:
  forecast-meets-order:
    that: forecast_pool >= ordered_pool
    message: the forecast KV pool is {left}, which is {by} short of the order
    keeping: svc.MAX_MODEL_LEN  # a longer window raises the forecast, and frees no memory to back it
  pool-meets-order:
    that: svc.observed.kv_pool >= ordered_pool
    settle: after-boot
    message: the boot log's KV pool is {left}, which is {by} short of the order
    remedy: raise HOST_POOL_MIB by 1,024, and let TTM_MIN_MIB follow
