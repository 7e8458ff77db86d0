# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  ds4.ctx: 200,000
  ds4.kv_cache_boundary_align_tokens: 2,048
  ds4.kv_cache_boundary_trim_tokens: 32
  ds4.kv_cache_cold_max_tokens: 30,000
  ds4.kv_cache_continued_interval_tokens: 10,000
  ds4.kv_cache_min_tokens: 512
  ds4.kv_disk_space_mb: 4,096 MiB
  ds4.model: /var/lib/ds4/model.gguf
facts:
  file_overhead: 22 MiB
  prefill_rate: 400
  rival_tokens: 160,000 tokens
  saved_tokens: 98,304 tokens
  token_size: 13.60 KiB
values:
  ds4.ranks: 1
  ds4.slots: 1
  ds4.window: 200,000
  hits_to_tie: 3
  hits_to_win: 4
  least_budget.cold: 4,148 B
  least_budget.evict: 4,148 B
  least_budget.save: 3,390 MiB
  least_budget.shutdown: 1,341 MiB
  policy: checkpoint-boost, evicting after-write by (hits + cases(deliberate, 4, 1)) * tokens / bytes
  score.cold.checkpoint: 0.9875
  score.cold.snapshot: 0.2893
  score.evict.checkpoint: 0.9875
  score.evict.snapshot: 0.2893
  score.save.session: 0.0003
  score.shutdown.earlier: 0.0001
  score.shutdown.later: 0.0001
  score.shutdown.session: 0.0003
  size.cold.checkpoint: 4,148 B
  size.cold.snapshot: 4,148 B
  size.evict.checkpoint: 4,148 B
  size.evict.snapshot: 4,148 B
  size.save.session: 1.30 GiB
  size.shutdown.earlier: 1.48 GiB
  size.shutdown.later: 1.62 GiB
  size.shutdown.session: 1.30 GiB
  win_lasts: 2.49 h
guards:
  keeps-cold: holds, checkpoint (cold, 4,148 B) survives under checkpoint-boost
  keeps-evict: holds, checkpoint (evict, 4,148 B) survives under checkpoint-boost
  keeps-save: holds, session (evict, 1.30 GiB) survives under checkpoint-boost
  keeps-shutdown: holds, session (shutdown, 1.30 GiB) survives under checkpoint-boost
  long-enough-to-save-save: holds, 97,792 tokens spare
  long-enough-to-save-shutdown: holds, 97,792 tokens spare
  store-enabled: holds
  window-holds-cold: holds, 198,976 spare
  window-holds-evict: holds, 198,976 spare
  window-holds-rivals-save: holds, 40,000 tokens spare
  window-holds-rivals-shutdown: holds, 77,120 spare
  window-holds-save: holds, 101,696 tokens spare
  window-holds-shutdown: holds, 101,696 tokens spare
formulas:
  ds4.ranks: 1
  ds4.slots: 1
  ds4.window: ds4.ctx
  hits_to_tie: hits_to_tie(6 h)
  hits_to_win: hits_to_win(6 h)
  least_budget.cold: least_budget(4164 B, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 1024, size.cold.checkpoint, 1200, size.cold.snapshot)
  least_budget.evict: least_budget(4164 B, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 1024, size.evict.checkpoint, 1200, size.evict.snapshot)
  least_budget.save: least_budget(ds4.kv_disk_space_mb, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 10 min, saved_tokens, 0 s, size.save.session, rival_tokens, prefill_rate)
  least_budget.shutdown: least_budget(ds4.kv_disk_space_mb, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 112640, 2 h, size.shutdown.earlier, saved_tokens, 0 s, size.shutdown.session, 122880, 6 min, size.shutdown.later)
  policy: "\"checkpoint-boost, evicting after-write by (hits + cases(deliberate, 4, 1)) * tokens / bytes\""
  score.cold.checkpoint: (0 + cases(true, 4, 1)) * (1024 / 1 tokens) / (size.cold.checkpoint / 1 B)
  score.cold.snapshot: (0 + cases(false, 4, 1)) * (1200 / 1 tokens) / (size.cold.snapshot / 1 B)
  score.evict.checkpoint: (0 + cases(true, 4, 1)) * (1024 / 1 tokens) / (size.evict.checkpoint / 1 B)
  score.evict.snapshot: (0 + cases(false, 4, 1)) * (1200 / 1 tokens) / (size.evict.snapshot / 1 B)
  score.save.session: (0 + cases(true, 4, 1)) * (saved_tokens / 1 tokens) / (size.save.session / 1 B)
  score.shutdown.earlier: (0 + cases(false, 4, 1)) * (112640 / 1 tokens) / (size.shutdown.earlier / 1 B)
  score.shutdown.later: (0 + cases(false, 4, 1)) * (122880 / 1 tokens) / (size.shutdown.later / 1 B)
  score.shutdown.session: (0 + cases(true, 4, 1)) * (saved_tokens / 1 tokens) / (size.shutdown.session / 1 B)
  size.cold.checkpoint: 4148 B
  size.cold.snapshot: 4148 B
  size.evict.checkpoint: 4148 B
  size.evict.snapshot: 4148 B
  size.save.session: saved_tokens * token_size + file_overhead
  size.shutdown.earlier: 112640 * token_size + file_overhead
  size.shutdown.later: 122880 * token_size + file_overhead
  size.shutdown.session: saved_tokens * token_size + file_overhead
  win_lasts: win_lasts(6 h)
conditions:
  keeps-cold: survives(4164 B, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 1024, size.cold.checkpoint, 1200, size.cold.snapshot)
  keeps-evict: survives(4164 B, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 1024, size.evict.checkpoint, 1200, size.evict.snapshot)
  keeps-save: survives(ds4.kv_disk_space_mb, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 10 min, saved_tokens, 0 s, size.save.session, rival_tokens, prefill_rate)
  keeps-shutdown: survives(ds4.kv_disk_space_mb, ds4.kv_cache_continued_interval_tokens, ds4.kv_cache_boundary_align_tokens, ds4.kv_cache_boundary_trim_tokens, ds4.kv_cache_min_tokens, ds4.kv_cache_cold_max_tokens, 6 h, token_size, file_overhead, 112640, 2 h, size.shutdown.earlier, saved_tokens, 0 s, size.shutdown.session, 122880, 6 min, size.shutdown.later)
  long-enough-to-save-save: saved_tokens >= ds4.kv_cache_min_tokens
  long-enough-to-save-shutdown: saved_tokens >= ds4.kv_cache_min_tokens
  store-enabled: true
  window-holds-cold: 1024 <= ds4.ctx
  window-holds-evict: 1024 <= ds4.ctx
  window-holds-rivals-save: rival_tokens <= ds4.ctx (warns)
  window-holds-rivals-shutdown: 122880 <= ds4.ctx (warns)
  window-holds-save: saved_tokens <= ds4.ctx
  window-holds-shutdown: saved_tokens <= ds4.ctx
ledger:
  rules.checkpoint_store.file_overhead: file_overhead
  rules.checkpoint_store.policy: checkpoint-boost
  rules.checkpoint_store.scenarios.cold.budget: 4164 B
  rules.checkpoint_store.scenarios.cold.files.checkpoint: "reason: cold, size: 4148 B, tokens: 1024"
  rules.checkpoint_store.scenarios.cold.files.snapshot: "reason: continued, size: 4148 B, tokens: 1200"
  rules.checkpoint_store.scenarios.cold.keeps: checkpoint
  rules.checkpoint_store.scenarios.evict.budget: 4164 B
  rules.checkpoint_store.scenarios.evict.files.checkpoint: "reason: evict, size: 4148 B, tokens: 1024"
  rules.checkpoint_store.scenarios.evict.files.snapshot: "reason: continued, size: 4148 B, tokens: 1200"
  rules.checkpoint_store.scenarios.evict.keeps: checkpoint
  rules.checkpoint_store.scenarios.save.files.session: "reason: evict, tokens: saved_tokens, written_at: 0 s"
  rules.checkpoint_store.scenarios.save.for: 10 min
  rules.checkpoint_store.scenarios.save.keeps: session
  rules.checkpoint_store.scenarios.save.prefills.rival: "tokens: rival_tokens, tokens_per_second: prefill_rate"
  rules.checkpoint_store.scenarios.shutdown.files.earlier: "idle: 2 h, reason: continued, tokens: 112640"
  rules.checkpoint_store.scenarios.shutdown.files.later: "reason: continued, tokens: 122880, written_at: 6 min"
  rules.checkpoint_store.scenarios.shutdown.files.session: "reason: shutdown, tokens: saved_tokens, written_at: 0 s"
  rules.checkpoint_store.scenarios.shutdown.keeps: session
  rules.checkpoint_store.server: ds4
  rules.checkpoint_store.token_size: token_size
  sources.ds4: "file: ds4.service, schema: ds4.flags.json"
digests:
  sources.ds4.schema: sha256:3aff6b1724a9
