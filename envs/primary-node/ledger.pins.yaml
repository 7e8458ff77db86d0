# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  compose.embeddings.gpu_memory_utilization: 0.0981
  compose.fast.gpu_memory_utilization: 0.4396
  compose.ocr.gpu_memory_utilization: 0.157
  compose.reranker.gpu_memory_utilization: 0.106
  compose.vision.gpu_memory_utilization: 0.3769
  serves["serves.comfyui.toml"].gpu_roles[id="rtx5090"].reserve_mib: 4,608 MiB
  serves["serves.comfyui.toml"].gpu_roles[id="rtx5090"].vram_mib: 32,607 MiB
  serves["serves.comfyui.toml"].serve[name="comfyui"].container: comfyui
  serves["serves.comfyui.toml"].serve[name="comfyui"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="comfyui"].residency: on-demand
  serves["serves.comfyui.toml"].serve[name="comfyui"].vram_mib: 12,288 MiB
  serves["serves.comfyui.toml"].serve[name="embeddings"].container: embeddings
  serves["serves.comfyui.toml"].serve[name="embeddings"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="embeddings"].residency: resident
  serves["serves.comfyui.toml"].serve[name="embeddings"].vram_mib: 3,200 MiB
  serves["serves.comfyui.toml"].serve[name="fast"].container: fast
  serves["serves.comfyui.toml"].serve[name="fast"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="fast"].residency: resident
  serves["serves.comfyui.toml"].serve[name="fast"].vram_mib: 14,336 MiB
  serves["serves.comfyui.toml"].serve[name="ocr"].container: ocr
  serves["serves.comfyui.toml"].serve[name="ocr"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="ocr"].residency: resident
  serves["serves.comfyui.toml"].serve[name="ocr"].vram_mib: 5,120 MiB
  serves["serves.comfyui.toml"].serve[name="reranker"].container: reranker
  serves["serves.comfyui.toml"].serve[name="reranker"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="reranker"].residency: resident
  serves["serves.comfyui.toml"].serve[name="reranker"].vram_mib: 3,456 MiB
  serves["serves.comfyui.toml"].serve[name="vision"].container: vision
  serves["serves.comfyui.toml"].serve[name="vision"].gpu_role: rtx5090
  serves["serves.comfyui.toml"].serve[name="vision"].residency: evictable
  serves["serves.comfyui.toml"].serve[name="vision"].router_tier: vision-local
  serves["serves.comfyui.toml"].serve[name="vision"].vram_mib: 12,288 MiB
  serves["serves.toml"].gpu_roles[id="rtx5090"].reserve_mib: 4,608 MiB
  serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib: 32,607 MiB
  serves["serves.toml"].serve[name="embeddings"].container: embeddings
  serves["serves.toml"].serve[name="embeddings"].gpu_role: rtx5090
  serves["serves.toml"].serve[name="embeddings"].residency: resident
  serves["serves.toml"].serve[name="embeddings"].vram_mib: 3,200 MiB
  serves["serves.toml"].serve[name="fast"].container: fast
  serves["serves.toml"].serve[name="fast"].gpu_role: rtx5090
  serves["serves.toml"].serve[name="fast"].residency: resident
  serves["serves.toml"].serve[name="fast"].vram_mib: 14,336 MiB
  serves["serves.toml"].serve[name="ocr"].container: ocr
  serves["serves.toml"].serve[name="ocr"].gpu_role: rtx5090
  serves["serves.toml"].serve[name="ocr"].residency: resident
  serves["serves.toml"].serve[name="ocr"].vram_mib: 5,120 MiB
  serves["serves.toml"].serve[name="reranker"].container: reranker
  serves["serves.toml"].serve[name="reranker"].gpu_role: rtx5090
  serves["serves.toml"].serve[name="reranker"].residency: resident
  serves["serves.toml"].serve[name="reranker"].vram_mib: 3,456 MiB
  serves["serves.toml"].serve[name="stt"].container: stt
  serves["serves.toml"].serve[name="stt"].groups[0]: voice
  serves["serves.toml"].serve[name="tts"].container: tts
  serves["serves.toml"].serve[name="tts"].groups[0]: voice
  serves["serves.toml"].serve[name="vision"].container: vision
  serves["serves.toml"].serve[name="vision"].gpu_role: rtx5090
  serves["serves.toml"].serve[name="vision"].residency: evictable
  serves["serves.toml"].serve[name="vision"].router_tier: vision-local
  serves["serves.toml"].serve[name="vision"].vram_mib: 12,288 MiB
  simulated.gpu_roles[id="sim5090"].reserve_mib: 0 MiB
  simulated.gpu_roles[id="sim5090"].vram_mib: 20,000 MiB
  simulated.serve[name="comfyui-sim"].container: comfyui-sim
  simulated.serve[name="comfyui-sim"].gpu_role: sim5090
  simulated.serve[name="comfyui-sim"].residency: on-demand
  simulated.serve[name="comfyui-sim"].vram_mib: 12,288 MiB
  simulated.serve[name="vision-sim"].container: vision-sim
  simulated.serve[name="vision-sim"].gpu_role: sim5090
  simulated.serve[name="vision-sim"].residency: evictable
  simulated.serve[name="vision-sim"].router_tier: vision-sim-tier
  simulated.serve[name="vision-sim"].vram_mib: 12,288 MiB
facts:
  fast_weights: 12.40 GiB
observations:
  host.observed.gpus[0].free: 345 MiB
  host.observed.gpus[0].total: 32,607 MiB
  host.observed.gpus[0].used: 31,843 MiB
values:
  budget.rtx5090: 27,999 MiB
  committed.rtx5090: 26,112 MiB
  compose.embeddings.gpu_fraction: 0.0981
  compose.fast.gpu_fraction: 0.4396
  compose.ocr.gpu_fraction: 0.157
  compose.reranker.gpu_fraction: 0.106
  compose.vision.gpu_fraction: 0.3769
  evictable.rtx5090: 0 MiB
  free.rtx5090: 1,887 MiB
  optimism.rtx5090: 1,542 MiB
  outside.rtx5090: 5,731 MiB
  over_reserve.rtx5090: 1,123 MiB
  reservation.comfyui: 12,288 MiB
  reservation.embeddings: 3,200 MiB
  reservation.fast: 14,336 MiB
  reservation.ocr: 5,120 MiB
  reservation.reranker: 3,456 MiB
  reservation.vision: 12,288 MiB
  scenario["residents-stay"][1].short.rtx5090: 10,401 MiB
  share.embeddings.rtx5090: 0.0981
  share.fast.rtx5090: 0.4397
  share.ocr.rtx5090: 0.1570
  share.reranker.rtx5090: 0.1060
  share.vision.rtx5090: 0.3769
  short.comfyui.rtx5090: 10,401 MiB
  short.vision.rtx5090: 10,401 MiB
  sim.budget.sim5090: 20,000 MiB
  sim.committed.sim5090: 12,288 MiB
  sim.evictable.sim5090: 12,288 MiB
  sim.free.sim5090: 7,712 MiB
  sim.reservation["comfyui-sim"]: 12,288 MiB
  sim.reservation["vision-sim"]: 12,288 MiB
  sim.scenario.cycle[1].short.sim5090: 4,576 MiB
  sim.scenario.cycle[2].free.sim5090: 7,712 MiB
  sim.scenario.cycle[2].short.sim5090: 4,576 MiB
  sim.scenario.cycle[3].free.sim5090: 20,000 MiB
  sim.scenario.cycle[4].free.sim5090: 7,712 MiB
  sim.scenario.cycle[4].short.sim5090: 0 MiB
  sim.short["comfyui-sim"].sim5090: 4,576 MiB
guards:
  can-start-comfyui-on-rtx5090: holds, 15,711 MiB spare
  can-start-vision-on-rtx5090: holds, 15,711 MiB spare
  capacity-matches-rtx5090: holds, equal
  card-agrees-rtx5090-in-serves.comfyui.toml: holds, equal
  fraction-matches-embeddings-on-rtx5090: holds, 0.0001 spare
  fraction-matches-fast-on-rtx5090: holds, 0.000040 spare
  fraction-matches-ocr-on-rtx5090: holds, 0.0001 spare
  fraction-matches-reranker-on-rtx5090: holds, 0.0001 spare
  fraction-matches-vision-on-rtx5090: holds, 0.0001 spare
  growth-fits-rtx5090: holds, 345 MiB spare
  holds-weights-fast-on-rtx5090: holds, 1,638.40 MiB spare
  mirror-agrees-embeddings-in-serves.comfyui.toml: holds, equal
  mirror-agrees-fast-in-serves.comfyui.toml: holds, equal
  mirror-agrees-ocr-in-serves.comfyui.toml: holds, equal
  mirror-agrees-reranker-in-serves.comfyui.toml: holds, equal
  mirror-agrees-vision-in-serves.comfyui.toml: holds, equal
  reserve-covers-outside-rtx5090: waived, 1,123 MiB short
  scenario-residents-stay: "holds, up comfyui with eviction: denied (10,401 MiB short on rtx5090, with 0 MiB evictable); restored"
  sim-can-start-comfyui-sim-on-sim5090: holds, 7,712 MiB spare
  sim-scenario-cycle: "holds, up comfyui-sim: denied (4,576 MiB short on sim5090); up comfyui-sim with eviction: admitted (evicting vision-sim); down comfyui-sim: admitted; up vision-sim: admitted; readmit vision-sim: admitted; restored"
  sim-within-budget-sim5090: holds, 7,712 MiB spare
  within-budget-rtx5090: holds, 1,887 MiB spare
formulas:
  budget.rtx5090: serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib - serves["serves.toml"].gpu_roles[id="rtx5090"].reserve_mib
  committed.rtx5090: sum(reservation.fast, reservation.embeddings, reservation.reranker, reservation.ocr)
  compose.embeddings.gpu_fraction: compose.embeddings.gpu_memory_utilization
  compose.fast.gpu_fraction: compose.fast.gpu_memory_utilization
  compose.ocr.gpu_fraction: compose.ocr.gpu_memory_utilization
  compose.reranker.gpu_fraction: compose.reranker.gpu_memory_utilization
  compose.vision.gpu_fraction: compose.vision.gpu_memory_utilization
  evictable.rtx5090: 0 MiB
  free.rtx5090: budget.rtx5090 - committed.rtx5090
  optimism.rtx5090: free.rtx5090 - cases(committed.rtx5090 == 26112 MiB, host.observed.gpus[0].free, unknown)
  outside.rtx5090: cases(committed.rtx5090 == 26112 MiB, host.observed.gpus[0].used, unknown) - committed.rtx5090
  over_reserve.rtx5090: max(outside.rtx5090 - serves["serves.toml"].gpu_roles[id="rtx5090"].reserve_mib, 0 MiB)
  reservation.comfyui: serves["serves.comfyui.toml"].serve[name="comfyui"].vram_mib
  reservation.embeddings: serves["serves.toml"].serve[name="embeddings"].vram_mib
  reservation.fast: serves["serves.toml"].serve[name="fast"].vram_mib
  reservation.ocr: serves["serves.toml"].serve[name="ocr"].vram_mib
  reservation.reranker: serves["serves.toml"].serve[name="reranker"].vram_mib
  reservation.vision: serves["serves.toml"].serve[name="vision"].vram_mib
  scenario["residents-stay"][1].short.rtx5090: max(reservation.comfyui - (budget.rtx5090 - sum(reservation.embeddings, reservation.fast, reservation.ocr, reservation.reranker)), 0 MiB)
  share.embeddings.rtx5090: reservation.embeddings / serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib
  share.fast.rtx5090: reservation.fast / serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib
  share.ocr.rtx5090: reservation.ocr / serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib
  share.reranker.rtx5090: reservation.reranker / serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib
  share.vision.rtx5090: reservation.vision / serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib
  short.comfyui.rtx5090: max(reservation.comfyui - free.rtx5090, 0 MiB)
  short.vision.rtx5090: max(reservation.vision - free.rtx5090, 0 MiB)
  sim.budget.sim5090: simulated.gpu_roles[id="sim5090"].vram_mib - simulated.gpu_roles[id="sim5090"].reserve_mib
  sim.committed.sim5090: sim.reservation["vision-sim"]
  sim.evictable.sim5090: sim.reservation["vision-sim"]
  sim.free.sim5090: sim.budget.sim5090 - sim.committed.sim5090
  sim.reservation["comfyui-sim"]: simulated.serve[name="comfyui-sim"].vram_mib
  sim.reservation["vision-sim"]: simulated.serve[name="vision-sim"].vram_mib
  sim.scenario.cycle[1].short.sim5090: max(sim.reservation["comfyui-sim"] - (sim.budget.sim5090 - sim.reservation["vision-sim"]), 0 MiB)
  sim.scenario.cycle[2].free.sim5090: sim.budget.sim5090 - sim.reservation["comfyui-sim"]
  sim.scenario.cycle[2].short.sim5090: max(sim.reservation["comfyui-sim"] - (sim.budget.sim5090 - sim.reservation["vision-sim"]), 0 MiB)
  sim.scenario.cycle[3].free.sim5090: sim.budget.sim5090 - 0 MiB
  sim.scenario.cycle[4].free.sim5090: sim.budget.sim5090 - sim.reservation["vision-sim"]
  sim.scenario.cycle[4].short.sim5090: max(sim.reservation["vision-sim"] - (sim.budget.sim5090 - 0 MiB), 0 MiB)
  sim.short["comfyui-sim"].sim5090: max(sim.reservation["comfyui-sim"] - sim.free.sim5090, 0 MiB)
conditions:
  can-start-comfyui-on-rtx5090: reservation.comfyui <= budget.rtx5090
  can-start-vision-on-rtx5090: reservation.vision <= budget.rtx5090
  capacity-matches-rtx5090: serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib == host.observed.gpus[0].total (after boot)
  card-agrees-rtx5090-in-serves.comfyui.toml: serves["serves.comfyui.toml"].gpu_roles[id="rtx5090"].vram_mib == serves["serves.toml"].gpu_roles[id="rtx5090"].vram_mib and serves["serves.comfyui.toml"].gpu_roles[id="rtx5090"].reserve_mib == serves["serves.toml"].gpu_roles[id="rtx5090"].reserve_mib
  fraction-matches-embeddings-on-rtx5090: abs(compose.embeddings.gpu_fraction - share.embeddings.rtx5090) <= 0.0001
  fraction-matches-fast-on-rtx5090: abs(compose.fast.gpu_fraction - share.fast.rtx5090) <= 0.0001
  fraction-matches-ocr-on-rtx5090: abs(compose.ocr.gpu_fraction - share.ocr.rtx5090) <= 0.0001
  fraction-matches-reranker-on-rtx5090: abs(compose.reranker.gpu_fraction - share.reranker.rtx5090) <= 0.0001
  fraction-matches-vision-on-rtx5090: abs(compose.vision.gpu_fraction - share.vision.rtx5090) <= 0.0001
  growth-fits-rtx5090: committed.rtx5090 - 26112 MiB <= host.observed.gpus[0].free
  holds-weights-fast-on-rtx5090: fast_weights <= reservation.fast
  mirror-agrees-embeddings-in-serves.comfyui.toml: serves["serves.comfyui.toml"].serve[name="embeddings"].vram_mib == serves["serves.toml"].serve[name="embeddings"].vram_mib
  mirror-agrees-fast-in-serves.comfyui.toml: serves["serves.comfyui.toml"].serve[name="fast"].vram_mib == serves["serves.toml"].serve[name="fast"].vram_mib
  mirror-agrees-ocr-in-serves.comfyui.toml: serves["serves.comfyui.toml"].serve[name="ocr"].vram_mib == serves["serves.toml"].serve[name="ocr"].vram_mib
  mirror-agrees-reranker-in-serves.comfyui.toml: serves["serves.comfyui.toml"].serve[name="reranker"].vram_mib == serves["serves.toml"].serve[name="reranker"].vram_mib
  mirror-agrees-vision-in-serves.comfyui.toml: serves["serves.comfyui.toml"].serve[name="vision"].vram_mib == serves["serves.toml"].serve[name="vision"].vram_mib
  reserve-covers-outside-rtx5090: outside.rtx5090 <= serves["serves.toml"].gpu_roles[id="rtx5090"].reserve_mib (after boot)
  scenario-residents-stay: admission(budget.rtx5090, reservation.comfyui, reservation.embeddings, reservation.fast, reservation.ocr, reservation.reranker)
  sim-can-start-comfyui-sim-on-sim5090: sim.reservation["comfyui-sim"] <= sim.budget.sim5090
  sim-scenario-cycle: admission(sim.budget.sim5090, sim.reservation["comfyui-sim"], sim.reservation["vision-sim"])
  sim-within-budget-sim5090: sim.committed.sim5090 <= sim.budget.sim5090
  within-budget-rtx5090: committed.rtx5090 <= budget.rtx5090
waivers:
  reserve-covers-outside-rtx5090: up to 1,123 MiB, because the reserve is known to be low, and nothing else is admitted beside the residents
ledger:
  rules.reservations.cards: serves[*].gpu_roles[*]
  rules.reservations.no_fraction: "[comfyui]"
  rules.reservations.observed.rtx5090: "gpu: host.observed.gpus[0], while_committed: 26112 MiB"
  rules.reservations.read_alone: true
  rules.reservations.scenarios["residents-stay"].restores: true
  rules.reservations.scenarios["residents-stay"].steps[0]: "evict: true, expect: denied, up: comfyui"
  rules.reservations.servers: compose[*]
  rules.reservations.serves: serves[*].serve[*]
  rules.reservations.stated.fast: "weights: fast_weights"
  rules.sim: reservations
  rules.sim.cards: simulated.gpu_roles[*]
  rules.sim.running: "[vision-sim]"
  rules.sim.scenarios.cycle.restores: true
  rules.sim.scenarios.cycle.steps[0]: "expect: denied, up: comfyui-sim"
  rules.sim.scenarios.cycle.steps[1]: "evict: true, evicts: [vision-sim], transitions: [quiesce, drain, stop, start], up: comfyui-sim"
  rules.sim.scenarios.cycle.steps[2]: "down: comfyui-sim, transitions: [stop]"
  rules.sim.scenarios.cycle.steps[3]: "transitions: [start], up: vision-sim"
  rules.sim.scenarios.cycle.steps[4]: "readmit: vision-sim, transitions: [readmit]"
  rules.sim.serves: simulated.serve[*]
  sources.compose: "file: compose.yaml, server: *"
  sources.serves: "file: serves*.toml, schema: serves.toml.json"
  sources.serves.files["serves.comfyui.toml"]: matched
  sources.serves.files["serves.toml"]: matched
  sources.simulated: "file: simulated.toml, schema: serves.toml.json"
digests:
  sources.serves.schema: sha256:b5a61bb898e8
  sources.simulated.schema: sha256:b5a61bb898e8
