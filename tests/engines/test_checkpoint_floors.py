"""How vLLM's and SGLang's settings move their floors."""

import pytest
from check_samples import sglang, vllm
from floor_samples import LLAMA_8B, floor_in_gib, lock, tensor

MOE = LLAMA_8B | {"model_type": "mixtral", "num_local_experts": 8}
MOE_TENSORS = [
    tensor("model.layers.0.self_attn.q_proj.weight", 2),
    tensor("model.layers.0.mlp.experts.0.w1.weight", 16),
]
LATENT = LLAMA_8B | {"model_type": "deepseek_v3", "kv_lora_rank": 448, "qk_rope_head_dim": 64}
SLIDING = LLAMA_8B | {"model_type": "gpt_oss", "sliding_window": 2049}
FP8 = LLAMA_8B | {"quantization_config": {"quant_method": "fp8"}}


@pytest.mark.parametrize(
    ("flags", "config", "gib"),
    [
        ("", LLAMA_8B, 16),
        ("--max-model-len 8192", LLAMA_8B, 1),
        ("--max-model-len auto", LLAMA_8B, 0),
        ("--kv-cache-dtype fp8", LLAMA_8B, 8),
        ("--kv-cache-dtype nvfp4", LLAMA_8B, 4),
        ("--dtype float32", LLAMA_8B, 32),
        ("-tp 4", LLAMA_8B, 4),
        ("-tp 16", LLAMA_8B, 2),
        ("-tp 16 -dcp 2", LLAMA_8B, 1),
        ("-pp 2 -dp 2", LLAMA_8B, 8),
        ("""--hf-overrides '{"num_hidden_layers": 8}'""", LLAMA_8B, 4),
        ("", LLAMA_8B | {"quantization_config": {"quant_method": "modelopt", "kv_cache_quant_algo": "FP8"}}, 8),
        ("-tp 8", LATENT, 4),
        ("-tp 8 -dcp 4", LATENT, 1),
        ("", LATENT | {"index_topk": 2048}, 2),
        ("", SLIDING, 8.25),
        ("--disable-hybrid-kv-cache-manager", SLIDING, 16),
        (
            "",
            LLAMA_8B
            | {
                "model_type": "gemma3n",
                "head_dim": 128,
                "num_kv_shared_layers": 16,
                "layer_types": ["full_attention"] * 32,
            },
            8,
        ),
        ("", {"model_type": "bert"}, 0),
        ("--runner pooling", LLAMA_8B, None),
        ("--runner pooling --max-model-len 8192", LLAMA_8B, 1),
        ("", LLAMA_8B | {"model_type": "unheard_of"}, None),
        ("", LLAMA_8B | {"layer_types": ["unheard_of"] * 32}, None),
        ("", LLAMA_8B | {"num_hidden_layers": 10**9}, None),
        ("--kv-cache-dtype ${TYPE}", LLAMA_8B, None),
    ],
)
def test_vllm_s_cache_on_one_rank(repo, flags, config, gib):
    assert floor_in_gib(repo, vllm(flags), lock(config))["gpu_cache"] == gib


@pytest.mark.parametrize(
    ("service", "config", "tensors", "gib"),
    [
        (vllm("-tp 2 -pp 2"), MOE, MOE_TENSORS, 4.5),
        (vllm("-dp 4"), MOE, MOE_TENSORS, 6),
        (vllm("-dp 4"), LLAMA_8B, MOE_TENSORS, 18),
        (vllm("--quantization fp8"), MOE, MOE_TENSORS, 9),
        (vllm("--quantization bitsandbytes"), MOE, MOE_TENSORS, 4.5),
        (vllm("--quantization fp8"), FP8, [tensor("a.weight", 8, "F8_E4M3"), tensor("b.weight", 2)], 10),
        (vllm("-tp 2 --cpu-offload-gb 4"), MOE, MOE_TENSORS, 5),
        (vllm("--cpu-offload-gb 40"), MOE, MOE_TENSORS, 0),
        (vllm("--offload-group-size 4 --offload-num-in-group 2"), MOE, MOE_TENSORS, 9),
        (vllm(), LLAMA_8B, [tensor("a.weight", 8, "F32")], 4),
        (vllm(), LLAMA_8B, [tensor(f"model.layers.{n}.a.weight", 1) for n in (30, 31, 32)] + [tensor("mtp.a", 1)], 2),
        (vllm(), LLAMA_8B, [tensor("a.weight", 4), tensor("lm_head.weight", 1)], 5),
        (vllm(), LLAMA_8B | {"tie_word_embeddings": True}, [tensor("a.weight", 4), tensor("lm_head.weight", 1)], 4),
        (vllm(), LLAMA_8B, [tensor("a.weight", 4), tensor("model.visual.a.weight", 1)], 5),
        (vllm("--language-model-only"), LLAMA_8B, [tensor("a.weight", 4), tensor("model.visual.a.weight", 1)], 4),
        (vllm() | {"image": "vllm/vllm-openai-cpu:v0.22.0"}, MOE, MOE_TENSORS, None),
        (sglang("--tp-size 4"), MOE, MOE_TENSORS, 4.5),
        (sglang("--dp-size 4"), MOE, MOE_TENSORS, 18),
        (sglang("--tp-size 4 --dp-size 4 --enable-dp-attention"), MOE, MOE_TENSORS, 6),
        (sglang("--kt-weight-path /w", "0.5.6"), MOE, MOE_TENSORS, 2),
        (sglang("--torchao-config int4wo-128"), MOE, MOE_TENSORS, 4.5),
    ],
)
def test_the_weights_on_one_rank(repo, service, config, tensors, gib):
    assert floor_in_gib(repo, service, lock(config, tensors))["gpu_weights"] == gib


def test_a_draft_counts_without_what_it_may_share(repo):
    draft = (LLAMA_8B, [tensor("fc.weight", 1), tensor("embed_tokens.weight", 2)])
    service = vllm("""--speculative-config '{"model": "org/draft", "num_speculative_tokens": 2}'""")
    floor = floor_in_gib(repo, service, lock(draft=draft))
    assert (floor["weights"], floor["gpu_weights"]) == (18, 16)
