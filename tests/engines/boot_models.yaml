# The shapes of the models in boot_figures.csv, composed from their published dimensions, as a lock.
# Tensors are as Transformers builds them, without any vision tower. An entry with none gives only a cache.
# The totals of the two FP8 shapes and of gpt-oss equal the real checkpoints', in llm-d-planner's results_predicted.csv.
version: 1
models:
  hf://shape/CodeLlama-7b:
    format: safetensors
    download_bytes: 13477093376
    weight_bytes: 13477093376
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 16384
      model_type: llama
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 32
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 32016x4096 262275072
      - model.embed_tokens.weight BF16 32016x4096 262275072
      - model.layers.{0-31}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.mlp.down_proj.weight BF16 4096x11008 90177536
      - model.layers.{0-31}.mlp.gate_proj.weight BF16 11008x4096 90177536
      - model.layers.{0-31}.mlp.up_proj.weight BF16 11008x4096 90177536
      - model.layers.{0-31}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.self_attn.k_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.o_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.q_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.v_proj.weight BF16 4096x4096 33554432
      - model.norm.weight BF16 4096 8192
  hf://shape/DeepSeek-V2-Lite:
    format: safetensors
    download_bytes: 31412968448
    weight_bytes: 31412968448
    config:
      architectures: [DeepseekV2ForCausalLM]
      hidden_size: 2048
      kv_lora_rank: 512
      max_position_embeddings: 163840
      model_type: deepseek_v2
      n_routed_experts: 64
      num_attention_heads: 16
      num_hidden_layers: 27
      num_key_value_heads: 16
      qk_rope_head_dim: 64
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 102400x2048 419430400
      - model.embed_tokens.weight BF16 102400x2048 419430400
      - model.layers.{0-26}.input_layernorm.weight BF16 2048 4096
      - model.layers.{0}.mlp.down_proj.weight BF16 2048x10944 44826624
      - model.layers.{1-26}.mlp.experts.down_proj BF16 64x2048x1408 369098752
      - model.layers.{1-26}.mlp.experts.gate_up_proj BF16 64x2816x2048 738197504
      - model.layers.{1-26}.mlp.gate.weight BF16 64x2048 262144
      - model.layers.{0}.mlp.gate_proj.weight BF16 10944x2048 44826624
      - model.layers.{1-26}.mlp.shared_experts.down_proj.weight BF16 2048x2816 11534336
      - model.layers.{1-26}.mlp.shared_experts.gate_proj.weight BF16 2816x2048 11534336
      - model.layers.{1-26}.mlp.shared_experts.up_proj.weight BF16 2816x2048 11534336
      - model.layers.{0}.mlp.up_proj.weight BF16 10944x2048 44826624
      - model.layers.{0-26}.post_attention_layernorm.weight BF16 2048 4096
      - model.layers.{0-26}.self_attn.kv_a_layernorm.weight BF16 512 1024
      - model.layers.{0-26}.self_attn.kv_a_proj_with_mqa.weight BF16 576x2048 2359296
      - model.layers.{0-26}.self_attn.kv_b_proj.weight BF16 4096x512 4194304
      - model.layers.{0-26}.self_attn.o_proj.weight BF16 2048x2048 8388608
      - model.layers.{0-26}.self_attn.q_proj.weight BF16 3072x2048 12582912
      - model.norm.weight BF16 2048 4096
  hf://shape/Kimi-Linear-48B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      kv_lora_rank: 512
      linear_attn_config:
        full_attn_layers: [4, 8, 12, 16, 20, 24, 27]
        head_dim: 128
        kda_layers: [1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15, 17, 18, 19, 21, 22, 23, 25, 26]
        num_heads: 32
        short_conv_kernel_size: 4
      max_position_embeddings: 1048576
      model_type: kimi_linear
      num_attention_heads: 32
      num_hidden_layers: 27
      qk_rope_head_dim: 64
  hf://shape/Llama-3.1-8B:
    format: safetensors
    download_bytes: 16060522496
    weight_bytes: 16060522496
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 131072
      model_type: llama
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 128256x4096 1050673152
      - model.embed_tokens.weight BF16 128256x4096 1050673152
      - model.layers.{0-31}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.mlp.down_proj.weight BF16 4096x14336 117440512
      - model.layers.{0-31}.mlp.gate_proj.weight BF16 14336x4096 117440512
      - model.layers.{0-31}.mlp.up_proj.weight BF16 14336x4096 117440512
      - model.layers.{0-31}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.self_attn.k_proj.weight BF16 1024x4096 8388608
      - model.layers.{0-31}.self_attn.o_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.q_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.v_proj.weight BF16 1024x4096 8388608
      - model.norm.weight BF16 4096 8192
  hf://shape/Llama-3.1-8B-GPTQ:
    format: safetensors
    download_bytes: 5732835328
    weight_bytes: 5732835328
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 131072
      model_type: llama
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 8
      quantization_config:
        quant_method: gptq
      tie_word_embeddings: false
    tensors:
      - lm_head.weight F16 128256x4096 1050673152
      - model.embed_tokens.weight F16 128256x4096 1050673152
      - model.layers.{0-31}.input_layernorm.weight F16 4096 8192
      - model.layers.{0-31}.mlp.down_proj.g_idx I32 14336 57344
      - model.layers.{0-31}.mlp.down_proj.qweight I32 1792x4096 29360128
      - model.layers.{0-31}.mlp.down_proj.qzeros I32 112x512 229376
      - model.layers.{0-31}.mlp.down_proj.scales F16 112x4096 917504
      - model.layers.{0-31}.mlp.gate_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.mlp.gate_proj.qweight I32 512x14336 29360128
      - model.layers.{0-31}.mlp.gate_proj.qzeros I32 32x1792 229376
      - model.layers.{0-31}.mlp.gate_proj.scales F16 32x14336 917504
      - model.layers.{0-31}.mlp.up_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.mlp.up_proj.qweight I32 512x14336 29360128
      - model.layers.{0-31}.mlp.up_proj.qzeros I32 32x1792 229376
      - model.layers.{0-31}.mlp.up_proj.scales F16 32x14336 917504
      - model.layers.{0-31}.post_attention_layernorm.weight F16 4096 8192
      - model.layers.{0-31}.self_attn.k_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.self_attn.k_proj.qweight I32 512x1024 2097152
      - model.layers.{0-31}.self_attn.k_proj.qzeros I32 32x128 16384
      - model.layers.{0-31}.self_attn.k_proj.scales F16 32x1024 65536
      - model.layers.{0-31}.self_attn.o_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.self_attn.o_proj.qweight I32 512x4096 8388608
      - model.layers.{0-31}.self_attn.o_proj.qzeros I32 32x512 65536
      - model.layers.{0-31}.self_attn.o_proj.scales F16 32x4096 262144
      - model.layers.{0-31}.self_attn.q_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.self_attn.q_proj.qweight I32 512x4096 8388608
      - model.layers.{0-31}.self_attn.q_proj.qzeros I32 32x512 65536
      - model.layers.{0-31}.self_attn.q_proj.scales F16 32x4096 262144
      - model.layers.{0-31}.self_attn.v_proj.g_idx I32 4096 16384
      - model.layers.{0-31}.self_attn.v_proj.qweight I32 512x1024 2097152
      - model.layers.{0-31}.self_attn.v_proj.qzeros I32 32x128 16384
      - model.layers.{0-31}.self_attn.v_proj.scales F16 32x1024 65536
      - model.norm.weight F16 4096 8192
  hf://shape/Llama-3.1-8B-INT8:
    format: safetensors
    download_bytes: 9083953152
    weight_bytes: 9083953152
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 131072
      model_type: llama
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 8
      quantization_config:
        quant_method: compressed-tensors
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 128256x4096 1050673152
      - model.embed_tokens.weight BF16 128256x4096 1050673152
      - model.layers.{0-31}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.mlp.down_proj.weight I8 4096x14336 58720256
      - model.layers.{0-31}.mlp.down_proj.weight_scale BF16 4096x1 8192
      - model.layers.{0-31}.mlp.gate_proj.weight I8 14336x4096 58720256
      - model.layers.{0-31}.mlp.gate_proj.weight_scale BF16 14336x1 28672
      - model.layers.{0-31}.mlp.up_proj.weight I8 14336x4096 58720256
      - model.layers.{0-31}.mlp.up_proj.weight_scale BF16 14336x1 28672
      - model.layers.{0-31}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.self_attn.k_proj.weight I8 1024x4096 4194304
      - model.layers.{0-31}.self_attn.k_proj.weight_scale BF16 1024x1 2048
      - model.layers.{0-31}.self_attn.o_proj.weight I8 4096x4096 16777216
      - model.layers.{0-31}.self_attn.o_proj.weight_scale BF16 4096x1 8192
      - model.layers.{0-31}.self_attn.q_proj.weight I8 4096x4096 16777216
      - model.layers.{0-31}.self_attn.q_proj.weight_scale BF16 4096x1 8192
      - model.layers.{0-31}.self_attn.v_proj.weight I8 1024x4096 4194304
      - model.layers.{0-31}.self_attn.v_proj.weight_scale BF16 1024x1 2048
      - model.norm.weight BF16 4096 8192
  hf://shape/Llama-3.3-70B-FP8:
    format: safetensors
    download_bytes: 72669806592
    weight_bytes: 72669806592
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 8192
      max_position_embeddings: 131072
      model_type: llama
      num_attention_heads: 64
      num_hidden_layers: 80
      num_key_value_heads: 8
      quantization_config:
        quant_method: compressed-tensors
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 128256x8192 2101346304
      - model.embed_tokens.weight BF16 128256x8192 2101346304
      - model.layers.{0-79}.input_layernorm.weight BF16 8192 16384
      - model.layers.{0-79}.mlp.down_proj.weight F8_E4M3 8192x28672 234881024
      - model.layers.{0-79}.mlp.down_proj.weight_scale BF16 8192x1 16384
      - model.layers.{0-79}.mlp.gate_proj.weight F8_E4M3 28672x8192 234881024
      - model.layers.{0-79}.mlp.gate_proj.weight_scale BF16 28672x1 57344
      - model.layers.{0-79}.mlp.up_proj.weight F8_E4M3 28672x8192 234881024
      - model.layers.{0-79}.mlp.up_proj.weight_scale BF16 28672x1 57344
      - model.layers.{0-79}.post_attention_layernorm.weight BF16 8192 16384
      - model.layers.{0-79}.self_attn.k_proj.weight F8_E4M3 1024x8192 8388608
      - model.layers.{0-79}.self_attn.k_proj.weight_scale BF16 1024x1 2048
      - model.layers.{0-79}.self_attn.o_proj.weight F8_E4M3 8192x8192 67108864
      - model.layers.{0-79}.self_attn.o_proj.weight_scale BF16 8192x1 16384
      - model.layers.{0-79}.self_attn.q_proj.weight F8_E4M3 8192x8192 67108864
      - model.layers.{0-79}.self_attn.q_proj.weight_scale BF16 8192x1 16384
      - model.layers.{0-79}.self_attn.v_proj.weight F8_E4M3 1024x8192 8388608
      - model.layers.{0-79}.self_attn.v_proj.weight_scale BF16 1024x1 2048
      - model.norm.weight BF16 8192 16384
  hf://shape/Llama-4-Scout:
    format: safetensors
    download_bytes: 215539722240
    weight_bytes: 215539722240
    config:
      architectures: [Llama4ForCausalLM]
      attention_chunk_size: 8192
      head_dim: 128
      hidden_size: 5120
      max_position_embeddings: 10485760
      model_type: llama4_text
      num_attention_heads: 40
      num_hidden_layers: 48
      num_key_value_heads: 8
      num_local_experts: 16
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 202048x5120 2068971520
      - model.embed_tokens.weight BF16 202048x5120 2068971520
      - model.layers.{0-47}.feed_forward.experts.down_proj BF16 16x8192x5120 1342177280
      - model.layers.{0-47}.feed_forward.experts.gate_up_proj BF16 16x5120x16384 2684354560
      - model.layers.{0-47}.feed_forward.router.weight BF16 16x5120 163840
      - model.layers.{0-47}.feed_forward.shared_expert.down_proj.weight BF16 5120x8192 83886080
      - model.layers.{0-47}.feed_forward.shared_expert.gate_proj.weight BF16 8192x5120 83886080
      - model.layers.{0-47}.feed_forward.shared_expert.up_proj.weight BF16 8192x5120 83886080
      - model.layers.{0-47}.input_layernorm.weight BF16 5120 10240
      - model.layers.{0-47}.post_attention_layernorm.weight BF16 5120 10240
      - model.layers.{0-47}.self_attn.k_proj.weight BF16 1024x5120 10485760
      - model.layers.{0-47}.self_attn.o_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-47}.self_attn.q_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-47}.self_attn.v_proj.weight BF16 1024x5120 10485760
      - model.norm.weight BF16 5120 10240
  hf://shape/Mixtral-8x7B:
    format: safetensors
    download_bytes: 93405585408
    weight_bytes: 93405585408
    config:
      architectures: [MixtralForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 32768
      model_type: mixtral
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 8
      num_local_experts: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 32000x4096 262144000
      - model.embed_tokens.weight BF16 32000x4096 262144000
      - model.layers.{0-31}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.mlp.experts.down_proj BF16 8x4096x14336 939524096
      - model.layers.{0-31}.mlp.experts.gate_up_proj BF16 8x28672x4096 1879048192
      - model.layers.{0-31}.mlp.gate.weight BF16 8x4096 65536
      - model.layers.{0-31}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-31}.self_attn.k_proj.weight BF16 1024x4096 8388608
      - model.layers.{0-31}.self_attn.o_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.q_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-31}.self_attn.v_proj.weight BF16 1024x4096 8388608
      - model.norm.weight BF16 4096 8192
  hf://shape/Qwen1.5-MoE-A2.7B:
    format: safetensors
    download_bytes: 28631568384
    weight_bytes: 28631568384
    config:
      architectures: [Qwen2MoeForCausalLM]
      hidden_size: 2048
      max_position_embeddings: 8192
      model_type: qwen2_moe
      num_attention_heads: 16
      num_experts: 60
      num_hidden_layers: 24
      num_key_value_heads: 16
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 151936x2048 622329856
      - model.embed_tokens.weight BF16 151936x2048 622329856
      - model.layers.{0-23}.input_layernorm.weight BF16 2048 4096
      - model.layers.{0-23}.mlp.experts.down_proj BF16 60x2048x1408 346030080
      - model.layers.{0-23}.mlp.experts.gate_up_proj BF16 60x2816x2048 692060160
      - model.layers.{0-23}.mlp.gate.weight BF16 60x2048 245760
      - model.layers.{0-23}.mlp.shared_expert.down_proj.weight BF16 2048x5632 23068672
      - model.layers.{0-23}.mlp.shared_expert.gate_proj.weight BF16 5632x2048 23068672
      - model.layers.{0-23}.mlp.shared_expert.up_proj.weight BF16 5632x2048 23068672
      - model.layers.{0-23}.mlp.shared_expert_gate.weight BF16 1x2048 4096
      - model.layers.{0-23}.post_attention_layernorm.weight BF16 2048 4096
      - model.layers.{0-23}.self_attn.k_proj.bias BF16 2048 4096
      - model.layers.{0-23}.self_attn.k_proj.weight BF16 2048x2048 8388608
      - model.layers.{0-23}.self_attn.o_proj.weight BF16 2048x2048 8388608
      - model.layers.{0-23}.self_attn.q_proj.bias BF16 2048 4096
      - model.layers.{0-23}.self_attn.q_proj.weight BF16 2048x2048 8388608
      - model.layers.{0-23}.self_attn.v_proj.bias BF16 2048 4096
      - model.layers.{0-23}.self_attn.v_proj.weight BF16 2048x2048 8388608
      - model.norm.weight BF16 2048 4096
  hf://shape/Qwen2.5-32B:
    format: safetensors
    download_bytes: 65527752704
    weight_bytes: 65527752704
    config:
      architectures: [Qwen2ForCausalLM]
      hidden_size: 5120
      max_position_embeddings: 32768
      model_type: qwen2
      num_attention_heads: 40
      num_hidden_layers: 64
      num_key_value_heads: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 152064x5120 1557135360
      - model.embed_tokens.weight BF16 152064x5120 1557135360
      - model.layers.{0-63}.input_layernorm.weight BF16 5120 10240
      - model.layers.{0-63}.mlp.down_proj.weight BF16 5120x27648 283115520
      - model.layers.{0-63}.mlp.gate_proj.weight BF16 27648x5120 283115520
      - model.layers.{0-63}.mlp.up_proj.weight BF16 27648x5120 283115520
      - model.layers.{0-63}.post_attention_layernorm.weight BF16 5120 10240
      - model.layers.{0-63}.self_attn.k_proj.bias BF16 1024 2048
      - model.layers.{0-63}.self_attn.k_proj.weight BF16 1024x5120 10485760
      - model.layers.{0-63}.self_attn.o_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-63}.self_attn.q_proj.bias BF16 5120 10240
      - model.layers.{0-63}.self_attn.q_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-63}.self_attn.v_proj.bias BF16 1024 2048
      - model.layers.{0-63}.self_attn.v_proj.weight BF16 1024x5120 10485760
      - model.norm.weight BF16 5120 10240
  hf://shape/Qwen2.5-72B:
    format: safetensors
    download_bytes: 145412407296
    weight_bytes: 145412407296
    config:
      architectures: [Qwen2ForCausalLM]
      hidden_size: 8192
      max_position_embeddings: 32768
      model_type: qwen2
      num_attention_heads: 64
      num_hidden_layers: 80
      num_key_value_heads: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 152064x8192 2491416576
      - model.embed_tokens.weight BF16 152064x8192 2491416576
      - model.layers.{0-79}.input_layernorm.weight BF16 8192 16384
      - model.layers.{0-79}.mlp.down_proj.weight BF16 8192x29568 484442112
      - model.layers.{0-79}.mlp.gate_proj.weight BF16 29568x8192 484442112
      - model.layers.{0-79}.mlp.up_proj.weight BF16 29568x8192 484442112
      - model.layers.{0-79}.post_attention_layernorm.weight BF16 8192 16384
      - model.layers.{0-79}.self_attn.k_proj.bias BF16 1024 2048
      - model.layers.{0-79}.self_attn.k_proj.weight BF16 1024x8192 16777216
      - model.layers.{0-79}.self_attn.o_proj.weight BF16 8192x8192 134217728
      - model.layers.{0-79}.self_attn.q_proj.bias BF16 8192 16384
      - model.layers.{0-79}.self_attn.q_proj.weight BF16 8192x8192 134217728
      - model.layers.{0-79}.self_attn.v_proj.bias BF16 1024 2048
      - model.layers.{0-79}.self_attn.v_proj.weight BF16 1024x8192 16777216
      - model.norm.weight BF16 8192 16384
  hf://shape/Qwen2.5-7B:
    format: safetensors
    download_bytes: 15231233024
    weight_bytes: 15231233024
    config:
      architectures: [Qwen2ForCausalLM]
      hidden_size: 3584
      max_position_embeddings: 32768
      model_type: qwen2
      num_attention_heads: 28
      num_hidden_layers: 28
      num_key_value_heads: 4
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 152064x3584 1089994752
      - model.embed_tokens.weight BF16 152064x3584 1089994752
      - model.layers.{0-27}.input_layernorm.weight BF16 3584 7168
      - model.layers.{0-27}.mlp.down_proj.weight BF16 3584x18944 135790592
      - model.layers.{0-27}.mlp.gate_proj.weight BF16 18944x3584 135790592
      - model.layers.{0-27}.mlp.up_proj.weight BF16 18944x3584 135790592
      - model.layers.{0-27}.post_attention_layernorm.weight BF16 3584 7168
      - model.layers.{0-27}.self_attn.k_proj.bias BF16 512 1024
      - model.layers.{0-27}.self_attn.k_proj.weight BF16 512x3584 3670016
      - model.layers.{0-27}.self_attn.o_proj.weight BF16 3584x3584 25690112
      - model.layers.{0-27}.self_attn.q_proj.bias BF16 3584 7168
      - model.layers.{0-27}.self_attn.q_proj.weight BF16 3584x3584 25690112
      - model.layers.{0-27}.self_attn.v_proj.bias BF16 512 1024
      - model.layers.{0-27}.self_attn.v_proj.weight BF16 512x3584 3670016
      - model.norm.weight BF16 3584 7168
  hf://shape/Qwen2.5-7B-FP8:
    format: safetensors
    download_bytes: 8708725760
    weight_bytes: 8708725760
    config:
      architectures: [Qwen2ForCausalLM]
      hidden_size: 3584
      max_position_embeddings: 32768
      model_type: qwen2
      num_attention_heads: 28
      num_hidden_layers: 28
      num_key_value_heads: 4
      quantization_config:
        quant_method: compressed-tensors
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 152064x3584 1089994752
      - model.embed_tokens.weight BF16 152064x3584 1089994752
      - model.layers.{0-27}.input_layernorm.weight BF16 3584 7168
      - model.layers.{0-27}.mlp.down_proj.weight F8_E4M3 3584x18944 67895296
      - model.layers.{0-27}.mlp.down_proj.weight_scale BF16 3584x1 7168
      - model.layers.{0-27}.mlp.gate_proj.weight F8_E4M3 18944x3584 67895296
      - model.layers.{0-27}.mlp.gate_proj.weight_scale BF16 18944x1 37888
      - model.layers.{0-27}.mlp.up_proj.weight F8_E4M3 18944x3584 67895296
      - model.layers.{0-27}.mlp.up_proj.weight_scale BF16 18944x1 37888
      - model.layers.{0-27}.post_attention_layernorm.weight BF16 3584 7168
      - model.layers.{0-27}.self_attn.k_proj.bias BF16 512 1024
      - model.layers.{0-27}.self_attn.k_proj.weight F8_E4M3 512x3584 1835008
      - model.layers.{0-27}.self_attn.k_proj.weight_scale BF16 512x1 1024
      - model.layers.{0-27}.self_attn.o_proj.weight F8_E4M3 3584x3584 12845056
      - model.layers.{0-27}.self_attn.o_proj.weight_scale BF16 3584x1 7168
      - model.layers.{0-27}.self_attn.q_proj.bias BF16 3584 7168
      - model.layers.{0-27}.self_attn.q_proj.weight F8_E4M3 3584x3584 12845056
      - model.layers.{0-27}.self_attn.q_proj.weight_scale BF16 3584x1 7168
      - model.layers.{0-27}.self_attn.v_proj.bias BF16 512 1024
      - model.layers.{0-27}.self_attn.v_proj.weight F8_E4M3 512x3584 1835008
      - model.layers.{0-27}.self_attn.v_proj.weight_scale BF16 512x1 1024
      - model.norm.weight BF16 3584 7168
  hf://shape/Qwen3-14B:
    format: safetensors
    download_bytes: 29536593920
    weight_bytes: 29536593920
    config:
      architectures: [Qwen3ForCausalLM]
      head_dim: 128
      hidden_size: 5120
      max_position_embeddings: 40960
      model_type: qwen3
      num_attention_heads: 40
      num_hidden_layers: 40
      num_key_value_heads: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 151936x5120 1555824640
      - model.embed_tokens.weight BF16 151936x5120 1555824640
      - model.layers.{0-39}.input_layernorm.weight BF16 5120 10240
      - model.layers.{0-39}.mlp.down_proj.weight BF16 5120x17408 178257920
      - model.layers.{0-39}.mlp.gate_proj.weight BF16 17408x5120 178257920
      - model.layers.{0-39}.mlp.up_proj.weight BF16 17408x5120 178257920
      - model.layers.{0-39}.post_attention_layernorm.weight BF16 5120 10240
      - model.layers.{0-39}.self_attn.k_proj.weight BF16 1024x5120 10485760
      - model.layers.{0-39}.self_attn.o_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-39}.self_attn.q_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-39}.self_attn.v_proj.weight BF16 1024x5120 10485760
      - model.norm.weight BF16 5120 10240
  hf://shape/Qwen3-235B-A22B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Qwen3MoeForCausalLM]
      head_dim: 128
      hidden_size: 4096
      max_position_embeddings: 40960
      model_type: qwen3_moe
      num_attention_heads: 64
      num_experts: 128
      num_hidden_layers: 94
      num_key_value_heads: 4
      tie_word_embeddings: false
  hf://shape/Qwen3-30B-A3B:
    format: safetensors
    download_bytes: 61064245248
    weight_bytes: 61064245248
    config:
      architectures: [Qwen3MoeForCausalLM]
      head_dim: 128
      hidden_size: 2048
      max_position_embeddings: 40960
      model_type: qwen3_moe
      num_attention_heads: 32
      num_experts: 128
      num_hidden_layers: 48
      num_key_value_heads: 4
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 151936x2048 622329856
      - model.embed_tokens.weight BF16 151936x2048 622329856
      - model.layers.{0-47}.input_layernorm.weight BF16 2048 4096
      - model.layers.{0-47}.mlp.experts.down_proj BF16 128x2048x768 402653184
      - model.layers.{0-47}.mlp.experts.gate_up_proj BF16 128x1536x2048 805306368
      - model.layers.{0-47}.mlp.gate.weight BF16 128x2048 524288
      - model.layers.{0-47}.post_attention_layernorm.weight BF16 2048 4096
      - model.layers.{0-47}.self_attn.k_norm.weight BF16 128 256
      - model.layers.{0-47}.self_attn.k_proj.weight BF16 512x2048 2097152
      - model.layers.{0-47}.self_attn.o_proj.weight BF16 2048x4096 16777216
      - model.layers.{0-47}.self_attn.q_norm.weight BF16 128 256
      - model.layers.{0-47}.self_attn.q_proj.weight BF16 4096x2048 16777216
      - model.layers.{0-47}.self_attn.v_proj.weight BF16 512x2048 2097152
      - model.norm.weight BF16 2048 4096
  hf://shape/Qwen3-8B:
    format: safetensors
    download_bytes: 16381470720
    weight_bytes: 16381470720
    config:
      architectures: [Qwen3ForCausalLM]
      head_dim: 128
      hidden_size: 4096
      max_position_embeddings: 40960
      model_type: qwen3
      num_attention_heads: 32
      num_hidden_layers: 36
      num_key_value_heads: 8
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 151936x4096 1244659712
      - model.embed_tokens.weight BF16 151936x4096 1244659712
      - model.layers.{0-35}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-35}.mlp.down_proj.weight BF16 4096x12288 100663296
      - model.layers.{0-35}.mlp.gate_proj.weight BF16 12288x4096 100663296
      - model.layers.{0-35}.mlp.up_proj.weight BF16 12288x4096 100663296
      - model.layers.{0-35}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-35}.self_attn.k_norm.weight BF16 128 256
      - model.layers.{0-35}.self_attn.k_proj.weight BF16 1024x4096 8388608
      - model.layers.{0-35}.self_attn.o_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-35}.self_attn.q_norm.weight BF16 128 256
      - model.layers.{0-35}.self_attn.q_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-35}.self_attn.v_proj.weight BF16 1024x4096 8388608
      - model.norm.weight BF16 4096 8192
  hf://shape/Qwen3-Coder-480B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Qwen3MoeForCausalLM]
      head_dim: 128
      hidden_size: 6144
      max_position_embeddings: 262144
      model_type: qwen3_moe
      num_attention_heads: 96
      num_experts: 160
      num_hidden_layers: 62
      num_key_value_heads: 8
      tie_word_embeddings: false
  hf://shape/Qwen3.5-27B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Qwen3_5ForConditionalGeneration]
      head_dim: 256
      hidden_size: 5120
      layer_types:
        cycle: [linear_attention, linear_attention, linear_attention, full_attention]
        length: 64
      linear_conv_kernel_dim: 4
      linear_key_head_dim: 128
      linear_num_key_heads: 16
      linear_num_value_heads: 48
      linear_value_head_dim: 128
      mamba_ssm_dtype: float32
      max_position_embeddings: 262144
      model_type: qwen3_5_text
      num_attention_heads: 24
      num_hidden_layers: 64
      num_key_value_heads: 4
  hf://shape/Qwen3.5-35B-A3B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Qwen3_5MoeForConditionalGeneration]
      head_dim: 256
      hidden_size: 2048
      layer_types:
        cycle: [linear_attention, linear_attention, linear_attention, full_attention]
        length: 40
      linear_conv_kernel_dim: 4
      linear_key_head_dim: 128
      linear_num_key_heads: 16
      linear_num_value_heads: 32
      linear_value_head_dim: 128
      mamba_ssm_dtype: float32
      max_position_embeddings: 262144
      model_type: qwen3_5_moe_text
      num_attention_heads: 16
      num_experts: 256
      num_hidden_layers: 40
      num_key_value_heads: 2
  hf://shape/Qwen3.5-397B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Qwen3_5MoeForConditionalGeneration]
      head_dim: 256
      hidden_size: 4096
      layer_types:
        cycle: [linear_attention, linear_attention, linear_attention, full_attention]
        length: 60
      linear_conv_kernel_dim: 4
      linear_key_head_dim: 128
      linear_num_key_heads: 16
      linear_num_value_heads: 64
      linear_value_head_dim: 128
      mamba_ssm_dtype: float32
      max_position_embeddings: 262144
      model_type: qwen3_5_moe_text
      num_attention_heads: 32
      num_experts: 512
      num_hidden_layers: 60
      num_key_value_heads: 2
  hf://shape/gemma-2-27b:
    format: safetensors
    download_bytes: 54454256640
    weight_bytes: 54454256640
    config:
      architectures: [Gemma2ForCausalLM]
      head_dim: 128
      hidden_size: 4608
      max_position_embeddings: 8192
      model_type: gemma2
      num_attention_heads: 32
      num_hidden_layers: 46
      num_key_value_heads: 16
      sliding_window: 4096
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 256000x4608 2359296000
      - model.layers.{0-45}.input_layernorm.weight BF16 4608 9216
      - model.layers.{0-45}.mlp.down_proj.weight BF16 4608x36864 339738624
      - model.layers.{0-45}.mlp.gate_proj.weight BF16 36864x4608 339738624
      - model.layers.{0-45}.mlp.up_proj.weight BF16 36864x4608 339738624
      - model.layers.{0-45}.post_attention_layernorm.weight BF16 4608 9216
      - model.layers.{0-45}.post_feedforward_layernorm.weight BF16 4608 9216
      - model.layers.{0-45}.pre_feedforward_layernorm.weight BF16 4608 9216
      - model.layers.{0-45}.self_attn.k_proj.weight BF16 2048x4608 18874368
      - model.layers.{0-45}.self_attn.o_proj.weight BF16 4608x4096 37748736
      - model.layers.{0-45}.self_attn.q_proj.weight BF16 4096x4608 37748736
      - model.layers.{0-45}.self_attn.v_proj.weight BF16 2048x4608 18874368
      - model.norm.weight BF16 4608 9216
  hf://shape/gemma-2-2b:
    format: safetensors
    download_bytes: 5228683776
    weight_bytes: 5228683776
    config:
      architectures: [Gemma2ForCausalLM]
      head_dim: 256
      hidden_size: 2304
      max_position_embeddings: 8192
      model_type: gemma2
      num_attention_heads: 8
      num_hidden_layers: 26
      num_key_value_heads: 4
      sliding_window: 4096
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 256000x2304 1179648000
      - model.layers.{0-25}.input_layernorm.weight BF16 2304 4608
      - model.layers.{0-25}.mlp.down_proj.weight BF16 2304x9216 42467328
      - model.layers.{0-25}.mlp.gate_proj.weight BF16 9216x2304 42467328
      - model.layers.{0-25}.mlp.up_proj.weight BF16 9216x2304 42467328
      - model.layers.{0-25}.post_attention_layernorm.weight BF16 2304 4608
      - model.layers.{0-25}.post_feedforward_layernorm.weight BF16 2304 4608
      - model.layers.{0-25}.pre_feedforward_layernorm.weight BF16 2304 4608
      - model.layers.{0-25}.self_attn.k_proj.weight BF16 1024x2304 4718592
      - model.layers.{0-25}.self_attn.o_proj.weight BF16 2304x2048 9437184
      - model.layers.{0-25}.self_attn.q_proj.weight BF16 2048x2304 9437184
      - model.layers.{0-25}.self_attn.v_proj.weight BF16 1024x2304 4718592
      - model.norm.weight BF16 2304 4608
  hf://shape/gemma-2-9b:
    format: safetensors
    download_bytes: 18483411968
    weight_bytes: 18483411968
    config:
      architectures: [Gemma2ForCausalLM]
      head_dim: 256
      hidden_size: 3584
      max_position_embeddings: 8192
      model_type: gemma2
      num_attention_heads: 16
      num_hidden_layers: 42
      num_key_value_heads: 8
      sliding_window: 4096
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 256000x3584 1835008000
      - model.layers.{0-41}.input_layernorm.weight BF16 3584 7168
      - model.layers.{0-41}.mlp.down_proj.weight BF16 3584x14336 102760448
      - model.layers.{0-41}.mlp.gate_proj.weight BF16 14336x3584 102760448
      - model.layers.{0-41}.mlp.up_proj.weight BF16 14336x3584 102760448
      - model.layers.{0-41}.post_attention_layernorm.weight BF16 3584 7168
      - model.layers.{0-41}.post_feedforward_layernorm.weight BF16 3584 7168
      - model.layers.{0-41}.pre_feedforward_layernorm.weight BF16 3584 7168
      - model.layers.{0-41}.self_attn.k_proj.weight BF16 2048x3584 14680064
      - model.layers.{0-41}.self_attn.o_proj.weight BF16 3584x4096 29360128
      - model.layers.{0-41}.self_attn.q_proj.weight BF16 4096x3584 29360128
      - model.layers.{0-41}.self_attn.v_proj.weight BF16 2048x3584 14680064
      - model.norm.weight BF16 3584 7168
  hf://shape/gemma-3-12b:
    format: safetensors
    download_bytes: 23532068352
    weight_bytes: 23532068352
    config:
      architectures: [Gemma3ForCausalLM]
      head_dim: 256
      hidden_size: 3840
      max_position_embeddings: 131072
      model_type: gemma3_text
      num_attention_heads: 16
      num_hidden_layers: 48
      num_key_value_heads: 8
      sliding_window: 1024
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 262208x3840 2013757440
      - model.layers.{0-47}.input_layernorm.weight BF16 3840 7680
      - model.layers.{0-47}.mlp.down_proj.weight BF16 3840x15360 117964800
      - model.layers.{0-47}.mlp.gate_proj.weight BF16 15360x3840 117964800
      - model.layers.{0-47}.mlp.up_proj.weight BF16 15360x3840 117964800
      - model.layers.{0-47}.post_attention_layernorm.weight BF16 3840 7680
      - model.layers.{0-47}.post_feedforward_layernorm.weight BF16 3840 7680
      - model.layers.{0-47}.pre_feedforward_layernorm.weight BF16 3840 7680
      - model.layers.{0-47}.self_attn.k_norm.weight BF16 256 512
      - model.layers.{0-47}.self_attn.k_proj.weight BF16 2048x3840 15728640
      - model.layers.{0-47}.self_attn.o_proj.weight BF16 3840x4096 31457280
      - model.layers.{0-47}.self_attn.q_norm.weight BF16 256 512
      - model.layers.{0-47}.self_attn.q_proj.weight BF16 4096x3840 31457280
      - model.layers.{0-47}.self_attn.v_proj.weight BF16 2048x3840 15728640
      - model.norm.weight BF16 3840 7680
  hf://shape/gemma-3-27b:
    format: safetensors
    download_bytes: 54018692608
    weight_bytes: 54018692608
    config:
      architectures: [Gemma3ForCausalLM]
      head_dim: 128
      hidden_size: 5376
      max_position_embeddings: 131072
      model_type: gemma3_text
      num_attention_heads: 32
      num_hidden_layers: 62
      num_key_value_heads: 16
      sliding_window: 1024
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 262208x5376 2819260416
      - model.layers.{0-61}.input_layernorm.weight BF16 5376 10752
      - model.layers.{0-61}.mlp.down_proj.weight BF16 5376x21504 231211008
      - model.layers.{0-61}.mlp.gate_proj.weight BF16 21504x5376 231211008
      - model.layers.{0-61}.mlp.up_proj.weight BF16 21504x5376 231211008
      - model.layers.{0-61}.post_attention_layernorm.weight BF16 5376 10752
      - model.layers.{0-61}.post_feedforward_layernorm.weight BF16 5376 10752
      - model.layers.{0-61}.pre_feedforward_layernorm.weight BF16 5376 10752
      - model.layers.{0-61}.self_attn.k_norm.weight BF16 128 256
      - model.layers.{0-61}.self_attn.k_proj.weight BF16 2048x5376 22020096
      - model.layers.{0-61}.self_attn.o_proj.weight BF16 5376x4096 44040192
      - model.layers.{0-61}.self_attn.q_norm.weight BF16 128 256
      - model.layers.{0-61}.self_attn.q_proj.weight BF16 4096x5376 44040192
      - model.layers.{0-61}.self_attn.v_proj.weight BF16 2048x5376 22020096
      - model.norm.weight BF16 5376 10752
  hf://shape/gemma-3-4b:
    format: safetensors
    download_bytes: 7760526336
    weight_bytes: 7760526336
    config:
      architectures: [Gemma3ForCausalLM]
      head_dim: 256
      hidden_size: 2560
      max_position_embeddings: 131072
      model_type: gemma3_text
      num_attention_heads: 8
      num_hidden_layers: 34
      num_key_value_heads: 4
      sliding_window: 1024
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 262208x2560 1342504960
      - model.layers.{0-33}.input_layernorm.weight BF16 2560 5120
      - model.layers.{0-33}.mlp.down_proj.weight BF16 2560x10240 52428800
      - model.layers.{0-33}.mlp.gate_proj.weight BF16 10240x2560 52428800
      - model.layers.{0-33}.mlp.up_proj.weight BF16 10240x2560 52428800
      - model.layers.{0-33}.post_attention_layernorm.weight BF16 2560 5120
      - model.layers.{0-33}.post_feedforward_layernorm.weight BF16 2560 5120
      - model.layers.{0-33}.pre_feedforward_layernorm.weight BF16 2560 5120
      - model.layers.{0-33}.self_attn.k_norm.weight BF16 256 512
      - model.layers.{0-33}.self_attn.k_proj.weight BF16 1024x2560 5242880
      - model.layers.{0-33}.self_attn.o_proj.weight BF16 2560x2048 10485760
      - model.layers.{0-33}.self_attn.q_norm.weight BF16 256 512
      - model.layers.{0-33}.self_attn.q_proj.weight BF16 2048x2560 10485760
      - model.layers.{0-33}.self_attn.v_proj.weight BF16 1024x2560 5242880
      - model.norm.weight BF16 2560 5120
  hf://shape/gemma-4-26B:
    format: safetensors
    download_bytes: 0
    weight_bytes: 0
    config:
      architectures: [Gemma4ForConditionalGeneration]
      attention_k_eq_v: true
      global_head_dim: 512
      head_dim: 256
      hidden_size: 2816
      layer_types:
        cycle: [sliding_attention, sliding_attention, sliding_attention, sliding_attention, sliding_attention, full_attention]
        length: 30
      max_position_embeddings: 262144
      model_type: gemma4_text
      num_attention_heads: 16
      num_experts: 128
      num_global_key_value_heads: 2
      num_hidden_layers: 30
      num_key_value_heads: 8
      sliding_window: 1024
      tie_word_embeddings: true
  hf://shape/gemma-7b:
    format: safetensors
    download_bytes: 17075361792
    weight_bytes: 17075361792
    config:
      architectures: [GemmaForCausalLM]
      head_dim: 256
      hidden_size: 3072
      max_position_embeddings: 8192
      model_type: gemma
      num_attention_heads: 16
      num_hidden_layers: 28
      num_key_value_heads: 16
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 256000x3072 1572864000
      - model.layers.{0-27}.input_layernorm.weight BF16 3072 6144
      - model.layers.{0-27}.mlp.down_proj.weight BF16 3072x24576 150994944
      - model.layers.{0-27}.mlp.gate_proj.weight BF16 24576x3072 150994944
      - model.layers.{0-27}.mlp.up_proj.weight BF16 24576x3072 150994944
      - model.layers.{0-27}.post_attention_layernorm.weight BF16 3072 6144
      - model.layers.{0-27}.self_attn.k_proj.weight BF16 4096x3072 25165824
      - model.layers.{0-27}.self_attn.o_proj.weight BF16 3072x4096 25165824
      - model.layers.{0-27}.self_attn.q_proj.weight BF16 4096x3072 25165824
      - model.layers.{0-27}.self_attn.v_proj.weight BF16 4096x3072 25165824
      - model.norm.weight BF16 3072 6144
  hf://shape/gpt-oss-20b:
    format: safetensors
    download_bytes: 13761264768
    weight_bytes: 13761264768
    config:
      architectures: [GptOssForCausalLM]
      head_dim: 64
      hidden_size: 2880
      layer_types:
        cycle: [sliding_attention, full_attention]
        length: 24
      max_position_embeddings: 131072
      model_type: gpt_oss
      num_attention_heads: 64
      num_hidden_layers: 24
      num_key_value_heads: 8
      num_local_experts: 32
      quantization_config:
        quant_method: mxfp4
      sliding_window: 128
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 201088x2880 1158266880
      - model.embed_tokens.weight BF16 201088x2880 1158266880
      - model.layers.{0-23}.input_layernorm.weight BF16 2880 5760
      - model.layers.{0-23}.mlp.experts.down_proj_bias BF16 32x2880 184320
      - model.layers.{0-23}.mlp.experts.down_proj_blocks U8 32x2880x90x16 132710400
      - model.layers.{0-23}.mlp.experts.down_proj_scales U8 32x2880x90 8294400
      - model.layers.{0-23}.mlp.experts.gate_up_proj_bias BF16 32x5760 368640
      - model.layers.{0-23}.mlp.experts.gate_up_proj_blocks U8 32x5760x90x16 265420800
      - model.layers.{0-23}.mlp.experts.gate_up_proj_scales U8 32x5760x90 16588800
      - model.layers.{0-23}.mlp.router.bias BF16 32 64
      - model.layers.{0-23}.mlp.router.weight BF16 32x2880 184320
      - model.layers.{0-23}.post_attention_layernorm.weight BF16 2880 5760
      - model.layers.{0-23}.self_attn.k_proj.bias BF16 512 1024
      - model.layers.{0-23}.self_attn.k_proj.weight BF16 512x2880 2949120
      - model.layers.{0-23}.self_attn.o_proj.bias BF16 2880 5760
      - model.layers.{0-23}.self_attn.o_proj.weight BF16 2880x4096 23592960
      - model.layers.{0-23}.self_attn.q_proj.bias BF16 4096 8192
      - model.layers.{0-23}.self_attn.q_proj.weight BF16 4096x2880 23592960
      - model.layers.{0-23}.self_attn.sinks BF16 64 128
      - model.layers.{0-23}.self_attn.v_proj.bias BF16 512 1024
      - model.layers.{0-23}.self_attn.v_proj.weight BF16 512x2880 2949120
      - model.norm.weight BF16 2880 5760
  hf://shape/granite-3.1-8b:
    format: safetensors
    download_bytes: 16341696512
    weight_bytes: 16341696512
    config:
      architectures: [GraniteForCausalLM]
      hidden_size: 4096
      max_position_embeddings: 131072
      model_type: granite
      num_attention_heads: 32
      num_hidden_layers: 40
      num_key_value_heads: 8
      tie_word_embeddings: true
    tensors:
      - model.embed_tokens.weight BF16 49155x4096 402677760
      - model.layers.{0-39}.input_layernorm.weight BF16 4096 8192
      - model.layers.{0-39}.mlp.down_proj.weight BF16 4096x12800 104857600
      - model.layers.{0-39}.mlp.gate_proj.weight BF16 12800x4096 104857600
      - model.layers.{0-39}.mlp.up_proj.weight BF16 12800x4096 104857600
      - model.layers.{0-39}.post_attention_layernorm.weight BF16 4096 8192
      - model.layers.{0-39}.self_attn.k_proj.weight BF16 1024x4096 8388608
      - model.layers.{0-39}.self_attn.o_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-39}.self_attn.q_proj.weight BF16 4096x4096 33554432
      - model.layers.{0-39}.self_attn.v_proj.weight BF16 1024x4096 8388608
      - model.norm.weight BF16 4096 8192
  hf://shape/phi-2:
    format: safetensors
    download_bytes: 5559367680
    weight_bytes: 5559367680
    config:
      architectures: [PhiForCausalLM]
      hidden_size: 2560
      max_position_embeddings: 2048
      model_type: phi
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 32
      tie_word_embeddings: false
    tensors:
      - lm_head.bias BF16 51200 102400
      - lm_head.weight BF16 51200x2560 262144000
      - model.embed_tokens.weight BF16 51200x2560 262144000
      - model.final_layernorm.bias BF16 2560 5120
      - model.final_layernorm.weight BF16 2560 5120
      - model.layers.{0-31}.input_layernorm.bias BF16 2560 5120
      - model.layers.{0-31}.input_layernorm.weight BF16 2560 5120
      - model.layers.{0-31}.mlp.fc1.bias BF16 10240 20480
      - model.layers.{0-31}.mlp.fc1.weight BF16 10240x2560 52428800
      - model.layers.{0-31}.mlp.fc2.bias BF16 2560 5120
      - model.layers.{0-31}.mlp.fc2.weight BF16 2560x10240 52428800
      - model.layers.{0-31}.self_attn.dense.bias BF16 2560 5120
      - model.layers.{0-31}.self_attn.dense.weight BF16 2560x2560 13107200
      - model.layers.{0-31}.self_attn.k_proj.bias BF16 2560 5120
      - model.layers.{0-31}.self_attn.k_proj.weight BF16 2560x2560 13107200
      - model.layers.{0-31}.self_attn.q_proj.bias BF16 2560 5120
      - model.layers.{0-31}.self_attn.q_proj.weight BF16 2560x2560 13107200
      - model.layers.{0-31}.self_attn.v_proj.bias BF16 2560 5120
      - model.layers.{0-31}.self_attn.v_proj.weight BF16 2560x2560 13107200
  hf://shape/phi-4:
    format: safetensors
    download_bytes: 29319014400
    weight_bytes: 29319014400
    config:
      architectures: [Phi3ForCausalLM]
      hidden_size: 5120
      max_position_embeddings: 16384
      model_type: phi3
      num_attention_heads: 40
      num_hidden_layers: 40
      num_key_value_heads: 10
      tie_word_embeddings: false
    tensors:
      - lm_head.weight BF16 100352x5120 1027604480
      - model.embed_tokens.weight BF16 100352x5120 1027604480
      - model.layers.{0-39}.input_layernorm.weight BF16 5120 10240
      - model.layers.{0-39}.mlp.down_proj.weight BF16 5120x17920 183500800
      - model.layers.{0-39}.mlp.gate_up_proj.weight BF16 35840x5120 367001600
      - model.layers.{0-39}.post_attention_layernorm.weight BF16 5120 10240
      - model.layers.{0-39}.self_attn.o_proj.weight BF16 5120x5120 52428800
      - model.layers.{0-39}.self_attn.qkv_proj.weight BF16 7680x5120 78643200
      - model.norm.weight BF16 5120 10240
