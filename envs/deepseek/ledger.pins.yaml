# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  llm.data_parallel_size: 1 (the engine's default)
  llm.engine: vllm
  llm.gpu_memory_utilization: 0.9
  llm.image: vllm/vllm-openai:v0.28.0
  llm.max_model_len: 262,144
  llm.max_num_seqs: 16
  llm.model: deepseek-ai/DeepSeek-V3.2
  llm.pipeline_parallel_size: 1 (the engine's default)
  llm.tensor_parallel_size: 8
facts:
  ordered_pool: 2,000,000 tokens
observations:
  llm.observed.cache_format: fp8_ds_mla
  llm.observed.concurrency: 8.37
  llm.observed.kv_pool: 2,195,189 tokens
  llm.observed.preemptions: 0
values:
  kv_demand: 4,194,304 tokens
  kv_pool: 2,195,189 tokens
  llm.gpu_fraction: 0.9
  llm.ranks: 8
  llm.slots: 16
  llm.window: 262,144
  over_commit: 1.9107
guards:
  cache-format-resolves: holds
  one-request-fits: holds, 7.37 spare
  over-commit-within-limit: holds, 0.0893 spare
  pool-meets-minimum: holds, 195,189 tokens spare
  preemptions-within-limit: holds, equal
formulas:
  kv_demand: llm.slots * llm.window
  kv_pool: llm.observed.kv_pool
  llm.gpu_fraction: llm.gpu_memory_utilization
  llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
  llm.slots: llm.max_num_seqs
  llm.window: llm.max_model_len
  over_commit: kv_demand / kv_pool
conditions:
  cache-format-resolves: llm.observed.cache_format == "fp8_ds_mla" (after boot)
  one-request-fits: llm.observed.concurrency >= 1 (after boot)
  over-commit-within-limit: over_commit <= 2 (after boot)
  pool-meets-minimum: kv_pool >= ordered_pool (after boot)
  preemptions-within-limit: llm.observed.preemptions <= 0 (after boot)
ledger:
  rules.kv_pool.at_least: ordered_pool
  rules.kv_pool.cache_format: fp8_ds_mla
  rules.kv_pool.over_commit_limit: 2
  rules.kv_pool.preemptions_limit: 0
  rules.kv_pool.source: llm
  sources.llm: "file: compose.yaml, schema: deepseek.flags.json, server: llm"
digests:
  sources.llm.schema: sha256:19622dfee31d
