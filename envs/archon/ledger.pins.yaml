# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  svc.HOST_POOL_MIB: 49,152 MiB
  svc.MAX_MODEL_LEN: 200,000
  svc.MAX_SEQS: 4
  svc.TTM_MIN_MIB: 162,000 MiB
  svc.TTM_TARGET_GIB: 200 GiB
facts:
  arena: 2,048 MiB
  checkpoint_size: 112 MiB
  elastic: 26.485 GiB
  expert_plane: 67.60 GiB
  host.ram: 246 GiB
  ordered_pool: 700,000 tokens
  ple: 48,824 MiB
  prefix_cache: 8,192 MiB
  ranks: 2
  sequence_state: 110 MiB
  token_cost: 7.48 kB
observations:
  svc.observed.checkpoint_slots: unknown
  svc.observed.kv_pool: unknown
  svc.observed.queue_cap: unknown
values:
  checkpoint_slots: 40
  checkpoint_store: 4,480 MiB
  checkpoints_per_slot: 10
  demand: 800,000 tokens
  expert_floor: 19.60 GiB
  experts_in_vram: 20.48 GiB
  forecast_pool: 800,000 tokens
  kv_funded: 6.00 GiB
  kv_least: 1.50 GiB
  kv_wanted: 6.00 GiB
  pin.arena: 2,048 MiB
  pin.checkpoints: 4,480 MiB
  pin.host_pool: 98,304 MiB
  pin.ple: 48,824 MiB
  pin.prefix: 8,192 MiB
  pinned: 161,848 MiB
  queue_cap: 32
  slot_state: 0.43 GiB
  ttm_spare: 152 MiB
guards:
  boot-confirms-checkpoint-slots: owed
  boot-confirms-queue-cap: owed
  card-holds-floor-and-cache: holds, 5.38 GiB spare
  forecast-meets-order: holds, 100,000 tokens spare
  pool-meets-order: owed
  ram-covers-pins: holds, 90,056 MiB spare
  ram-covers-ttm-target: holds, 46 GiB spare
  ttm-covers-pins: holds, 152 MiB spare
  ttm-target-suffices: holds, 42,800 MiB spare
formulas:
  checkpoint_slots: svc.MAX_SEQS * checkpoints_per_slot
  checkpoint_store: checkpoint_slots * checkpoint_size
  checkpoints_per_slot: cases(floor((svc.MAX_MODEL_LEN - 1024) / 2048) >= 4, floor(log2(max(floor((svc.MAX_MODEL_LEN - 1024) / 2048), 1))) + 4, max(floor((svc.MAX_MODEL_LEN - 1024) / 2048), 1) + 1)
  demand: svc.MAX_SEQS * svc.MAX_MODEL_LEN
  expert_floor: min(expert_plane, max(expert_plane - svc.HOST_POOL_MIB, 0))
  experts_in_vram: min(expert_plane, elastic - kv_funded)
  forecast_pool: floor(max(kv_funded - slot_state, 0) / token_cost)
  kv_funded: min(kv_wanted, max(elastic - expert_floor, svc.MAX_MODEL_LEN * token_cost + sequence_state))
  kv_least: svc.MAX_MODEL_LEN * token_cost + sequence_state
  kv_wanted: demand * token_cost + slot_state
  pin.arena: arena
  pin.checkpoints: checkpoint_store
  pin.host_pool: svc.HOST_POOL_MIB * ranks
  pin.ple: ple
  pin.prefix: prefix_cache
  pinned: sum(pin.host_pool, pin.ple, pin.prefix, pin.arena, pin.checkpoints)
  queue_cap: 8 * svc.MAX_SEQS
  slot_state: svc.MAX_SEQS * sequence_state
  ttm_spare: svc.TTM_MIN_MIB - pinned
conditions:
  boot-confirms-checkpoint-slots: svc.observed.checkpoint_slots == checkpoint_slots (after boot)
  boot-confirms-queue-cap: svc.observed.queue_cap == queue_cap (after boot)
  card-holds-floor-and-cache: expert_floor + kv_least <= elastic
  forecast-meets-order: forecast_pool >= ordered_pool
  pool-meets-order: svc.observed.kv_pool >= ordered_pool (after boot)
  ram-covers-pins: pinned <= host.ram
  ram-covers-ttm-target: svc.TTM_TARGET_GIB <= host.ram
  ttm-covers-pins: pinned <= svc.TTM_MIN_MIB
  ttm-target-suffices: svc.TTM_MIN_MIB <= svc.TTM_TARGET_GIB
ledger:
  rules.checkpoint_slots.per_slot: checkpoints_per_slot
  rules.checkpoint_slots.size: checkpoint_size
  rules.checkpoint_slots.slots: svc.MAX_SEQS
  rules.pinned_memory.per_host: "arena: arena, checkpoints: checkpoint_store, ple: ple, prefix: prefix_cache"
  rules.pinned_memory.per_rank: "host_pool: svc.HOST_POOL_MIB"
  rules.pinned_memory.ram: host.ram
  rules.pinned_memory.ranks: ranks
  rules.pinned_memory.ttm_minimum: svc.TTM_MIN_MIB
  rules.pinned_memory.ttm_target: svc.TTM_TARGET_GIB
  rules.radiance.checkpoint_slots: checkpoint_slots
  rules.radiance.elastic: elastic
  rules.radiance.experts: expert_plane
  rules.radiance.host_pool: svc.HOST_POOL_MIB
  rules.radiance.sequence_state: sequence_state
  rules.radiance.slots: svc.MAX_SEQS
  rules.radiance.source: svc
  rules.radiance.token_cost: token_cost
  rules.radiance.window: svc.MAX_MODEL_LEN
  sources.svc: "file: service.env, as: env:systemd, schema: archon.env.json"
digests:
  rules.radiance: sha256:ece455eb7220
  sources.svc.schema: sha256:b8b28d266e14
