# Written by `pinledger lock`. Commit it, and do not edit it.
version: 1
models:
  hf://example/chat:
    unread: it is not on this machine, and HF_HUB_OFFLINE rules out huggingface.co
  hf://example/embeddings:
    unread: it is not on this machine, and HF_HUB_OFFLINE rules out huggingface.co
  hf://meta-llama/Llama-3.1-8B-Instruct:
    format: safetensors
    download_bytes: 16060559130
    weight_bytes: 16060522496
    config:
      architectures: [LlamaForCausalLM]
      hidden_size: 4096
      intermediate_size: 14336
      max_position_embeddings: 131072
      model_type: llama
      num_attention_heads: 32
      num_hidden_layers: 32
      num_key_value_heads: 8
      tie_word_embeddings: false
      torch_dtype: bfloat16
      vocab_size: 128256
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
  host://8452a47c/small.gguf:
    unread: it is not on this machine, and the repository does not say where it comes from
