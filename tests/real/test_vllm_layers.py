"""Holds each layout of models/layers.py against the layers that the real vLLM 0.22.0 builds. VLLM_PYTHON names it."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from check_samples import vllm
from floor_samples import GIB, floor_in_gib, lock

from pinledger.models.layers import ENCODERS, LAYOUTS

pytestmark = pytest.mark.real

SMALL = {"num_hidden_layers": 12, "hidden_size": 2048, "num_attention_heads": 16, "num_key_value_heads": 4}
MAMBA = {"mamba_n_heads": 64, "mamba_d_head": 64, "mamba_d_ssm": 4096}
CHANGES = {
    **dict.fromkeys(("gpt2", "gpt_neox", "opt", "phi"), None),
    "falcon_h1": MAMBA,
    "gemma3": {"model_type": "gemma3_text"},
    "gemma3n": {"model_type": "gemma3n_text", "num_hidden_layers": 35},
    "glm4_moe": {"head_dim": 128},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid", "use_routing_bias": True},
    "lfm2": {"full_attn_idxs": [2, 5, 8], "conv_dim": 2048, "block_dim": 2048, "block_ff_dim": 8192},
    "lfm2_moe": {"layer_types": ["conv", "conv", "full_attention"] * 4},
    **{
        kind: {"architectures": [f"{name}ForConditionalGeneration"]}
        for kind, name in [
            ("qwen2_vl", "Qwen2VL"),
            ("qwen2_5_vl", "Qwen2_5_VL"),
            ("qwen3_vl", "Qwen3VL"),
            ("glm4v", "Glm4v"),
        ]
    },
    "llama4": {"model_type": "llama4_text"},
    "nemotron_h": {"hybrid_override_pattern": "M-M*" * 3},
}
NOT_BUILT = ("gemma4", "glm4v_moe", "granitemoehybrid", "kimi_k2", "mimo", "mimo_v2_flash", "olmo3", "qwen3_vl_moe")
"""Transformers has no default config for these that this vLLM accepts."""


def partial_config(kind):
    changes = CHANGES.get(kind, {})
    is_whole = changes is None or "architectures" in changes
    return {"model_type": kind} | ({} if is_whole else SMALL) | (changes or {})


LATENT = ("deepseek_v2", "deepseek_v3", "deepseek_v32", "glm4_moe_lite", "glm_moe_dsa", "kimi_linear")
"""Latent attention cannot be built without a driver. Boot logs cover it."""
KINDS = [kind for kind in LAYOUTS if kind not in (*ENCODERS, *NOT_BUILT, *LATENT)]


@pytest.fixture(scope="module")
def answers():
    if not (python := os.environ.get("VLLM_PYTHON")):
        pytest.skip("VLLM_PYTHON does not name a Python that has vLLM")
    asked = json.dumps({kind: partial_config(kind) for kind in KINDS})
    script = Path(__file__).with_name("vllm_cache_specs.py")
    done = subprocess.run([python, "-I", script], input=asked, capture_output=True, text=True, check=True)
    return {(a := json.loads(line))["name"]: a for line in done.stdout.splitlines() if line.startswith('{"name"')}


@pytest.mark.parametrize("kind", KINDS)
def test_the_cache_is_just_below_what_vllm_s_layers_ask_for(repo, answers, kind):
    answer = answers[kind]
    assert "error" not in answer, answer["error"]
    flags = "--max-model-len 16384 --max-num-batched-tokens 2048 --runner generate"
    service = vllm(flags, env={"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1"})
    cache = floor_in_gib(repo, service, lock(answer["config"]))["cache"] * GIB
    assert 0.95 * answer["cache"] <= cache <= answer["cache"]
