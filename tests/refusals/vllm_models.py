"""Configs of each kind of model, composed around the figures of public ones."""


def config(architecture, model_type, layers, hidden, heads, kv_heads, width, positions, **more):
    return {
        "architectures": [architecture],
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": width,
        "max_position_embeddings": positions,
        "vocab_size": 151936,
        "torch_dtype": "bfloat16",
        **more,
    }


def with_vision(architecture, model_type, text):
    inner = {key: value for key, value in text.items() if key != "architectures"}
    vision = {"depth": 24, "hidden_size": 1024, "num_heads": 16, "out_hidden_size": text["hidden_size"]}
    return {"architectures": [architecture], "model_type": model_type, "text_config": inner, "vision_config": vision}


FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [128, 128]}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True, "version": "gemm"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "desc_act": False, "sym": True}
QWEN2 = config("Qwen2ForCausalLM", "qwen2", 28, 3584, 28, 4, 18944, 32768, torch_dtype="float16")
HYBRID = config("", "qwen3_5_text", 64, 5120, 24, 4, 17408, 262144, head_dim=256, mtp_num_hidden_layers=1)
HYBRID["layer_types"] = (["linear_attention"] * 3 + ["full_attention"]) * 16

MODELS = {
    "dense": config("Qwen3ForCausalLM", "qwen3", 36, 4096, 32, 8, 12288, 40960, head_dim=128),
    "llama": config("LlamaForCausalLM", "llama", 32, 4096, 32, 8, 14336, 131072),
    "awq": QWEN2 | {"quantization_config": AWQ},
    "gptq": QWEN2 | {"quantization_config": GPTQ},
    "sliding": config("Gemma2ForCausalLM", "gemma2", 42, 3584, 16, 8, 14336, 8192, head_dim=256, sliding_window=4096),
    "moe": config("MixtralForCausalLM", "mixtral", 32, 4096, 32, 8, 14336, 32768, num_local_experts=8),
    "moe-fp8": config("Qwen3MoeForCausalLM", "qwen3_moe", 48, 2048, 32, 4, 6144, 40960, head_dim=128)
    | {"num_experts": 128, "moe_intermediate_size": 1024, "quantization_config": FP8},
    "mxfp4": config("GptOssForCausalLM", "gpt_oss", 24, 2880, 64, 8, 2880, 131072, head_dim=64, sliding_window=128)
    | {"num_local_experts": 32, "quantization_config": {"quant_method": "mxfp4"}},
    "latent": config("DeepseekV3ForCausalLM", "deepseek_v3", 61, 7168, 128, 128, 18432, 163840, kv_lora_rank=512)
    | {"n_routed_experts": 256, "moe_intermediate_size": 2048, "num_nextn_predict_layers": 1}
    | {"quantization_config": FP8},
    "hybrid": with_vision("Qwen3_5ForConditionalGeneration", "qwen3_5", HYBRID),
    "mamba": config("NemotronHForCausalLM", "nemotron_h", 8, 2688, 32, 2, 1856, 262144, head_dim=128)
    | {"hybrid_override_pattern": "MEMEM*EM", "n_routed_experts": 128},
    "vision": with_vision(
        "Qwen3VLForConditionalGeneration", "qwen3_vl", config("", "qwen3_vl_text", 28, 2048, 16, 8, 6144, 262144)
    ),
    "pooling": config("BertModel", "bert", 12, 768, 12, 12, 3072, 512, torch_dtype="float32"),
}
