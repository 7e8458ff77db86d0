# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  svc.PREFILL: 4,096
  svc.RESIDENT_BUDGET_GIB: 12 GiB
facts:
  auto_chunk: 8,192
  experts_off_gpu: 19.18 GiB
  margin: 2 GiB
  ple: 0.35 GiB
  shared_ram: 26.50 GiB
  slot_size: 0.001362979031 GiB
  slots_by_chunk: 2,048 -> 1,688; 4,096 -> 2,966; 6,144 -> 4,246; 8,192 -> 5,532
observations:
  svc.observed.chunk: 4,096
  svc.observed.experts_off_gpu: 19.18 GiB
  svc.observed.lent_in_ram: 0 slots
  svc.observed.lent_slots: 2,966 slots
  svc.observed.mem_available: 16,148,070 .. 16,777,216 KiB
  svc.observed.page_cache: 15,569,256,448 .. 15,676,628,992 B
  svc.observed.plan_verdict: unknown
  svc.observed.ram_budget: 12 GiB
values:
  cache_spare: 2.93 .. 3.03 GiB
  cache_spare_at[2048]: 4.67 .. 4.77 GiB
  cache_spare_at[4096]: 2.93 .. 3.03 GiB
  cache_spare_at[6144]: 1.18 .. 1.28 GiB
  cache_spare_at[8192]: "-0.57 .. -0.47 GiB"
  chunk: 4,096
  false_room_at_6144: 0.08 .. 0.68 GiB
  file_set: 11.57 GiB
  file_set_at[2048]: 9.83 GiB
  file_set_at[4096]: 11.57 GiB
  file_set_at[6144]: 13.32 GiB
  file_set_at[8192]: 15.07 GiB
  files.lent: 4.04 GiB
  files.ple: 0.35 GiB
  files.unheld: 7.18 GiB
  largest_choice: 4,096
  lent_experts: 4.04 GiB
  lent_from_file: 4.04 GiB
  lent_slots: 2,966 slots
  unheld_experts: 7.18 GiB
guards:
  boot-confirms-budget: holds, 0.01 GiB spare
  boot-confirms-chunk: holds, equal
  boot-confirms-experts-off-gpu: holds, 0.01 GiB spare
  boot-confirms-lent-slots: holds, equal
  cache-holds-file-set: holds, 0.93 .. 1.03 GiB spare
  lent-slots-kept-in-ram: warns, 2,966 slots short
formulas:
  cache_spare: svc.observed.page_cache - file_set
  cache_spare_at[2048]: svc.observed.page_cache - file_set_at[2048]
  cache_spare_at[4096]: svc.observed.page_cache - file_set_at[4096]
  cache_spare_at[6144]: svc.observed.page_cache - file_set_at[6144]
  cache_spare_at[8192]: svc.observed.page_cache - file_set_at[8192]
  chunk: cases(svc.PREFILL == "auto", auto_chunk, svc.PREFILL)
  false_room_at_6144: svc.observed.mem_available - file_set_at[6144] - margin
  file_set: sum(files.unheld, files.lent, files.ple)
  file_set_at[2048]: sum(files.unheld, max(lookup(slots_by_chunk, cases(2048 == "auto", auto_chunk, 2048)) * slot_size - max(svc.RESIDENT_BUDGET_GIB - experts_off_gpu, 0 GiB), 0 GiB), files.ple)
  file_set_at[4096]: sum(files.unheld, max(lookup(slots_by_chunk, cases(4096 == "auto", auto_chunk, 4096)) * slot_size - max(svc.RESIDENT_BUDGET_GIB - experts_off_gpu, 0 GiB), 0 GiB), files.ple)
  file_set_at[6144]: sum(files.unheld, max(lookup(slots_by_chunk, cases(6144 == "auto", auto_chunk, 6144)) * slot_size - max(svc.RESIDENT_BUDGET_GIB - experts_off_gpu, 0 GiB), 0 GiB), files.ple)
  file_set_at[8192]: sum(files.unheld, max(lookup(slots_by_chunk, cases(8192 == "auto", auto_chunk, 8192)) * slot_size - max(svc.RESIDENT_BUDGET_GIB - experts_off_gpu, 0 GiB), 0 GiB), files.ple)
  files.lent: lent_from_file
  files.ple: ple
  files.unheld: unheld_experts
  largest_choice: cases(cache_spare_at[8192] >= margin, 8192, cache_spare_at[6144] >= margin, 6144, cache_spare_at[4096] >= margin, 4096, cache_spare_at[2048] >= margin, 2048, "none")
  lent_experts: lent_slots * slot_size
  lent_from_file: max(lent_experts - max(svc.RESIDENT_BUDGET_GIB - experts_off_gpu, 0 GiB), 0 GiB)
  lent_slots: lookup(slots_by_chunk, chunk)
  unheld_experts: max(experts_off_gpu - svc.RESIDENT_BUDGET_GIB, 0 GiB)
conditions:
  boot-confirms-budget: abs(svc.RESIDENT_BUDGET_GIB - svc.observed.ram_budget) <= 0.01 GiB (after boot)
  boot-confirms-chunk: svc.observed.chunk == chunk (after boot)
  boot-confirms-experts-off-gpu: svc.observed.experts_off_gpu <= experts_off_gpu + 0.01 GiB (after boot)
  boot-confirms-lent-slots: svc.observed.lent_slots == lent_slots (after boot)
  cache-holds-file-set: file_set + margin <= svc.observed.page_cache (after boot)
  lent-slots-kept-in-ram: svc.observed.lent_slots <= svc.observed.lent_in_ram and experts_off_gpu + lent_experts <= svc.RESIDENT_BUDGET_GIB (after boot, warns)
ledger:
  rules.page_cache.budget: svc.RESIDENT_BUDGET_GIB
  rules.page_cache.cache: svc.observed.page_cache
  rules.page_cache.choices: "[2048, 4096, 6144, 8192]"
  rules.page_cache.files: "lent: lent_from_file, ple: ple, unheld: unheld_experts"
  rules.page_cache.forecast: shared_ram - svc.RESIDENT_BUDGET_GIB
  rules.page_cache.knob: svc.PREFILL
  rules.page_cache.margin: margin
  rules.page_cache.settle: after-boot
  rules.strata.auto_chunk: auto_chunk
  rules.strata.budget: svc.RESIDENT_BUDGET_GIB
  rules.strata.experts_off_gpu: experts_off_gpu
  rules.strata.prefill: svc.PREFILL
  rules.strata.slot_size: slot_size
  rules.strata.slots_by_chunk: slots_by_chunk
  rules.strata.source: svc
  sources.svc: "file: service.env, as: env:systemd, schema: strata.env.json"
digests:
  rules.strata: sha256:1159ed070e9b
  sources.svc.schema: sha256:e63d93ee3a24
