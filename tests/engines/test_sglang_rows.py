import json
import shlex
from pathlib import Path

import pytest
from check_samples import deployment, found, sglang
from refusals.vllm_models import MODELS

LATENT = MODELS["latent"] | {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
SPARSE = LATENT | {"architectures": ["DeepseekV32ForCausalLM"], "index_topk": 2048, "index_head_dim": 128}
COMPRESSED = SPARSE | {"compress_ratios": [4] * 61, "sliding_window": 128, "window_size": 128, "head_dim": 512}
MOE = {key: value for key, value in MODELS["moe-fp8"].items() if key != "quantization_config"}
NVFP4 = {"quantization_config": {"quant_method": "mxfp8", "moe_quant_format": "nvfp4-pack-quantized"}}
LINEAR = {key: value for key, value in LATENT.items() if key != "quantization_config"}
LINEAR |= {"linear_attn_config": {"num_heads": 32}}
CONFIGS = MODELS | {
    "moe-bf16": MOE,
    "glm-dsa": SPARSE | {"architectures": ["GlmMoeDsaForCausalLM"]},
    "glm5": LINEAR | {"architectures": ["Glm5NextForConditionalGeneration"], "index_topk": 2048, "qk_rope_head_dim": 0},
    "v4.1": COMPRESSED | {"architectures": ["DeepseekV4ForCausalLM"], "model_type": "deepseek_v41"},
    "kimi-k3": LINEAR | {"architectures": ["KimiK3ForConditionalGeneration"], "model_type": "kimi_k3"},
    "longcat": LATENT | {"architectures": ["LongcatFlashForCausalLM"], "model_type": "longcat_flash"},
    "muse": MOE | {"architectures": ["MuseSparkForConditionalGeneration"]},
    "ergo": MOE | {"architectures": ["ErgoForCausalLM"]},
    "ergo-fp4": MOE | {"architectures": ["ErgoForCausalLM"], "quantization_config": {"quant_method": "mxfp4"}},
    "minimax": MOE | NVFP4 | {"architectures": ["MiniMaxM3SparseForConditionalGeneration"]},
    "minimax-text": MOE | NVFP4 | {"architectures": ["MiniMaxM3SparseForCausalLM"]},
    "sparse": SPARSE,
    "shared-index": SPARSE | {"architectures": ["GlmMoeDsaForCausalLM"], "index_topk_freq": 4},
    "v4": COMPRESSED | {"architectures": ["DeepseekV4ForCausalLM"], "model_type": "deepseek_v4"},
    "ernie": COMPRESSED | {"architectures": ["Ernie5_5_MoeForCausalLM"], "mla_layer_ids": [0]},
    "hy4": SPARSE | {"architectures": ["HYV4ForCausalLM"]},
    "mimo": MODELS["dense"] | {"architectures": ["MiMoV2ForCausalLM"], "hybrid_layer_pattern": [0, 1] * 18},
    "qwen4": MODELS["moe-fp8"] | {"architectures": ["Qwen4ExpForConditionalGeneration"]},
    "ocr": MODELS["dense"]
    | {"architectures": ["UnlimitedOCRV2ForCausalLM"], "sparse_attention_config": {"sparse_block_size": 64}},
    "dual-chunk": MODELS["dense"] | {"dual_chunk_attention_config": {"chunk_size": 262144, "local_size": 8192}},
    "exaone": MODELS["dense"]
    | {"architectures": ["Exaone4ForCausalLM"], "sliding_window": 4096, "sliding_window_pattern": "LLLG"},
}
SHORT_FOR = {
    "EAGLE": "--speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4",
    "CP": "--tp-size 2 --attn-cp-size 2 --enable-prefill-cp --cp-strategy",
    "HICACHE": "--enable-hierarchical-cache",
    "DECODE": "--disaggregation-mode decode",
    "WITH_DFLASH": "--speculative-algorithm DFLASH --speculative-draft-model-path org/draft",
    "WITH_DSPARK": "--speculative-algorithm DSPARK --speculative-draft-model-path org/draft",
    "NOKV": "--is-embedding --prefill-only-disable-kv-cache --chunked-prefill-size -1 --disable-radix-cache",
    "MUSE": "--enable-layernorm-sp --enable-megamoe-for-layernorm-sp --tp-size 4 "
    "--ep-size 4 --moe-runner-backend flashinfer_trtllm",
    "LORA_RUNNER": "--lora-paths a=/a --moe-runner-backend lora_triton --lora-backend triton_v2",
    "CUTEDSL": "--moe-runner-backend flashinfer_cutedsl --quantization modelopt_fp4",
    "ONE_SIDED": "--tp-size 2 --attn-dp-size 2 --moe-a2a-backend flashinfer_nvlink_one_sided",
    "MEGAMOE": "--tp-size 2 --attn-dp-size 2 --moe-a2a-backend flashinfer_megamoe --quantization modelopt_fp4",
    "TILELANG": "--kv-cache-dtype fp8_e4m3 --dsa-prefill-backend tilelang --dsa-decode-backend tilelang",
    "DWDP": "--disaggregation-mode prefill --tp-size 4 --attn-dp-size 2 --dense-dwdp-size 2",
    "JOINER": "--elastic-ep-join-mode scale --node-rank 1 --elastic-ep-join-rank-offset 2 --elastic-ep-initial-size 2",
    "WITH_UNO": "--speculative-algorithm UNO --uno-lora-path /u --speculative-num-draft-tokens 4",
    "AUX": "--enable-return-aux-hidden-states --speculative-algorithm EAGLE3",
    "TREE": "--speculative-eagle-topk 2",
    "SHARDED": "--enable-kv-cache-sharding --disaggregation-mode prefill --tp-size 2 --page-size 64",
    "SCALING": "--tp-size 2 --attn-dp-size 2 --elastic-ep-backend mooncake --max-ep-size 4 "
    "--moe-a2a-backend nixl --disable-prefill-cuda-graph",
}


def config(model):
    """A model that is not among the configs is a dense one with that architecture's name."""
    name, _, changes = model.partition("+")
    return (CONFIGS.get(name) or MODELS["dense"] | {"architectures": [name]}) | json.loads(changes or "{}")


def cases():
    for row in Path(__file__).with_name("sglang_lines.txt").read_text().splitlines()[2:]:
        version, model, rest = row.split(maxsplit=2)
        accepted, *additions = " ".join(SHORT_FOR.get(word, word) for word in rest.split()).split("| ")
        yield version, model, accepted, False
        yield from ((version, model, f"{accepted} {words}", True) for words in additions)


def files(version, model, line):
    model, _, card = model.partition("@")
    words = shlex.join(word for word in line.split() if not word.startswith("SGLANG_"))
    env = dict(word.split("=") for word in line.split() if word.startswith("SGLANG_"))
    host = {"gpus": {"cards": {"product": card or "H100 80GB", "count": 64, "runs": ["llm"]}}}
    return deployment(sglang(words, version, env=env or None), config(model), host=host)


@pytest.mark.parametrize(("version", "model", "line", "is_refused"), list(dict.fromkeys(cases())))
def test_a_line_is_stopped_only_if_sglang_refuses_it(repo, version, model, line, is_refused):
    errors = {"error flags-conflict", "error card-too-old", "error value-refused", "error ranks-do-not-divide"} & set(
        found(repo, files(version, model, line))
    )
    assert bool(errors) == is_refused
