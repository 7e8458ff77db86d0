# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  llm.data_parallel_size: 1 (the engine's default)
  llm.gpu_memory_utilization: 0.92 (the engine's default)
  llm.image: vllm/vllm-openai:v0.22.0
  llm.max_model_len: 16,384
  llm.max_num_seqs: unknown (the engine's default)
  llm.model: example/chat
  llm.pipeline_parallel_size: 1 (the engine's default)
  llm.tensor_parallel_size: 1 (the engine's default)
values:
  llm.gpu_fraction: 0.92
  llm.ranks: 1
  llm.slots: unknown
  llm.window: 16,384
guards:
  long-enough: holds, equal
formulas:
  llm.gpu_fraction: llm.gpu_memory_utilization
  llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
  llm.slots: llm.max_num_seqs
  llm.window: llm.max_model_len
conditions:
  long-enough: llm.window >= 16384
ledger:
  sources.llm: "file: llm, chart: llm, values: [prod.yaml], release: chat"
