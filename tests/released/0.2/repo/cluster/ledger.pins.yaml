# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
edition: 2
knobs:
  llm.data_parallel_size: 1 (the engine's default)
  llm.gpu_memory_utilization: 0.92 (the engine's default)
  llm.image: vllm/vllm-openai:v0.22.0
  llm.kv_cache_dtype: auto
  llm.max_model_len: 16,384
  llm.max_num_seqs: unknown (the engine's default)
  llm.model: meta-llama/Llama-3.1-8B-Instruct
  llm.pipeline_parallel_size: 1 (the engine's default)
  llm.tensor_parallel_size: 1 (the engine's default)
facts:
  llm.model.hidden_size: 4,096
  llm.model.loaded_weights: 16,060,522,496 B
  llm.model.max_position_embeddings: 131,072
  llm.model.num_attention_heads: 32
  llm.model.num_hidden_layers: 32
  llm.model.num_key_value_heads: 8
  llm.model.weights: 16,060,522,496 B
values:
  llm.gpu_fraction: 0.92
  llm.memory.cache: 2 GiB
  llm.memory.full_cache_per_token: 131,072 B
  llm.memory.gpu: 16.96 GiB
  llm.memory.gpu_cache: 2 GiB
  llm.memory.gpu_weights: 14.96 GiB
  llm.memory.value_size: 2 B
  llm.memory.weights: 14.96 GiB
  llm.ranks: 1
  llm.slots: unknown
  llm.window: 16,384
formulas:
  llm.gpu_fraction: llm.gpu_memory_utilization
  llm.memory.cache: llm.max_model_len * (llm.model.num_hidden_layers * llm.model.num_key_value_heads * (2 * (llm.model.hidden_size / llm.model.num_attention_heads)) * llm.memory.value_size)
  llm.memory.full_cache_per_token: llm.model.num_hidden_layers * llm.model.num_key_value_heads * (2 * (llm.model.hidden_size / llm.model.num_attention_heads)) * llm.memory.value_size
  llm.memory.gpu: sum(llm.memory.gpu_weights, llm.memory.gpu_cache)
  llm.memory.gpu_cache: llm.max_model_len * llm.memory.full_cache_per_token
  llm.memory.gpu_weights: llm.model.loaded_weights
  llm.memory.value_size: lookup(auto -> 2 B; fp8 -> 1 B, llm.kv_cache_dtype)
  llm.memory.weights: llm.model.weights
  llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
  llm.slots: llm.max_num_seqs
  llm.window: min(llm.max_model_len, llm.model.max_position_embeddings)
ledger:
  sources.llm: "file: llm.yaml, server: llm, settings_in_secrets: ***"
digests:
  sources.llm.model: sha256:cdb2e894449c
