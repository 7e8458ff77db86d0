from pathlib import Path

import pytest
from check_samples import deployment, found, sglang
from refusals.vllm_models import MODELS

LATENT = MODELS["latent"] | {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
SPARSE = LATENT | {"architectures": ["DeepseekV32ForCausalLM"], "index_topk": 2048, "index_head_dim": 128}
COMPRESSED = SPARSE | {"compress_ratios": [4] * 61, "sliding_window": 128, "window_size": 128, "head_dim": 512}
CONFIGS = MODELS | {
    "sparse": SPARSE,
    "shared-index": SPARSE | {"architectures": ["GlmMoeDsaForCausalLM"], "index_topk_freq": 4},
    "v4": COMPRESSED | {"architectures": ["DeepseekV4ForCausalLM"], "model_type": "deepseek_v4"},
    "ernie": COMPRESSED | {"architectures": ["Ernie5_5_MoeForCausalLM"], "mla_layer_ids": [0]},
    "hy4": SPARSE | {"architectures": ["HYV4ForCausalLM"]},
    "mimo": MODELS["dense"] | {"architectures": ["MiMoV2FlashForCausalLM"], "hybrid_layer_pattern": [0, 1] * 18},
    "qwen4": MODELS["moe-fp8"] | {"architectures": ["Qwen4ExpForConditionalGeneration"]},
    "ocr": MODELS["dense"]
    | {"architectures": ["UnlimitedOCRV2ForCausalLM"], "sparse_attention_config": {"sparse_block_size": 64}},
    "dual-chunk": MODELS["dense"] | {"dual_chunk_attention_config": {"chunk_size": 262144, "local_size": 8192}},
    "exaone": MODELS["dense"]
    | {"architectures": ["Exaone4ForCausalLM"], "sliding_window": 4096, "sliding_window_pattern": "LLLG"},
}
SHORT_FOR = {
    "EAGLE": "--speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4",
    "TREE": "--speculative-eagle-topk 2",
    "SHARDED": "--enable-kv-cache-sharding --disaggregation-mode prefill --tp-size 2 --page-size 64",
    "SCALING": "--tp-size 2 --attn-dp-size 2 --elastic-ep-backend mooncake --max-ep-size 4 "
    "--moe-a2a-backend nixl --disable-prefill-cuda-graph",
}


def config(model):
    """A model that is not among the configs is a dense one with that architecture's name."""
    return CONFIGS.get(model) or MODELS["dense"] | {"architectures": [model]}


def cases():
    for row in Path(__file__).with_name("sglang_lines.txt").read_text().splitlines()[1:]:
        version, model, rest = row.split(maxsplit=2)
        accepted, *additions = " ".join(SHORT_FOR.get(word, word) for word in rest.split()).split(" | ")
        yield version, model, accepted, False
        yield from ((version, model, f"{accepted} {words}", True) for words in additions)


def files(version, model, line):
    words = " ".join(word for word in line.split() if not word.startswith("SGLANG_"))
    env = dict(word.split("=") for word in line.split() if word.startswith("SGLANG_"))
    host = {"gpus": {"cards": {"product": "H100 80GB", "count": 64, "runs": ["llm"]}}}
    return deployment(sglang(words, version, env=env or None), config(model), host=host)


@pytest.mark.parametrize(("version", "model", "line", "is_refused"), list(dict.fromkeys(cases())))
def test_a_line_is_stopped_only_if_sglang_refuses_it(repo, version, model, line, is_refused):
    errors = {"error flags-conflict", "error card-too-old", "error value-refused"} & set(
        found(repo, files(version, model, line))
    )
    assert bool(errors) == is_refused
