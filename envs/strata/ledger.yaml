# yaml-language-server: $schema=../../schemas/ledger.schema.json
# The lines in ledger.observed.yaml were read from samples/, which are composed from reported figures.
version: 1

sources:
  svc: {file: service.env, as: "env:systemd", schema: strata.env.json}

facts:
  experts_off_gpu: {value: 19.18 GiB, source: "the experts that neither card holds, from the boot log"}
  ple: {value: 0.35 GiB, source: the PLE pages that a long prompt reads}
  slot_size: {value: 7.54 GiB / 5532, source: the mean over both cards at chunk 8192}
  auto_chunk: {value: 8192, source: what --prefill auto picks on these cards}
  slots_by_chunk:
    table: {2048: 1688, 4096: 2966, 6144: 4246, 8192: 5532}
    source: the slots that a boot at each chunk borrowed
  shared_ram: {value: 26.5 GiB, source: a budget of 12 GiB and the 14.5 GiB of page cache that were measured under it}
  margin: 2 GiB

rules:
  - use: strata
    with:
      source: svc
      prefill: svc.PREFILL
      auto_chunk: auto_chunk
      slots_by_chunk: slots_by_chunk
      slot_size: slot_size
      experts_off_gpu: experts_off_gpu
      budget: svc.RESIDENT_BUDGET_GIB
  - use: page_cache
    with:
      files: {unheld: unheld_experts, lent: lent_from_file, ple: ple}
      margin: margin
      cache: svc.observed.page_cache
      budget: svc.RESIDENT_BUDGET_GIB
      settle: after-boot
      forecast: shared_ram - svc.RESIDENT_BUDGET_GIB
      knob: svc.PREFILL
      choices: [2048, 4096, 6144, 8192]

values:
  # No guard uses this. It shows why MemAvailable is refused: it leaves room for a chunk that the cache does not.
  false_room_at_6144: {is: "svc.observed.mem_available - file_set_at[6144] - margin", unit: GiB}
