# The lines here come from samples/, which is composed.
# Written by `pinledger observe`. Figures are read from these lines, and hold only under these settings.
version: 2
sources:
  llm:
    boot:
      lines:
        - "(EngineCore pid=212) INFO 09-01 08:00:21 [core.py:109] Initializing a V1 LLM engine (v0.28.0) with config: model='deepseek-ai/DeepSeek-V3.2', max_seq_len=262144, tensor_parallel_size=8"
        - (Worker_TP0 pid=301) INFO 09-01 08:00:48 [mla_attention.py:410] Using fp8_ds_mla KV cache format for FLASHMLA_SPARSE backend.
        - '(EngineCore pid=212) INFO 09-01 08:06:31 [kv_cache_utils.py:2324] GPU KV cache size: 2,195,189 tokens, Maximum concurrency for 262,144 tokens per request: 8.37x'
      under:
        image: vllm/vllm-openai:v0.28.0
        tensor_parallel_size: '8'
        max_model_len: '262144'
        max_num_seqs: '16'
        gpu_memory_utilization: '0.9'
        kv_cache_dtype: fp8
        model: deepseek-ai/DeepSeek-V3.2
        container.gpu_count: '8'
      seal: e5ab51dbb43d7d6e
      at: work tree
    metrics:
      lines:
        - vllm:num_preemptions_total{engine="0",model_name="deepseek-ai/DeepSeek-V3.2"} 0.0
      under:
        image: vllm/vllm-openai:v0.28.0
        tensor_parallel_size: '8'
        max_model_len: '262144'
        max_num_seqs: '16'
        gpu_memory_utilization: '0.9'
        kv_cache_dtype: fp8
        model: deepseek-ai/DeepSeek-V3.2
        container.gpu_count: '8'
      seal: e74068f3012812d0
      at: work tree
