"""The metadata of a small GGUF model of any architecture. Each key that an architecture does not read is ignored."""

import json

from pinledger.models.tensors import TensorGroup

IMAGE = "ghcr.io/ggml-org/llama.cpp:server-cuda-b9222"
_FIGURES = ("weights", "cache", "gpu_weights", "gpu_cache")

LAYERS = 12
_COMMON = {
    "vocab_size": 256,
    "context_length": 24576,
    "block_count": LAYERS,
    "embedding_length": 256,
    "feed_forward_length": 256,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.sliding_window": 768,
    "attention.layer_norm_epsilon": 1e-5,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "attention.clamp_kqv": 1.0,
    "logit_scale": 1.0,
    "residual_scale": 1.0,
    "embedding_scale": 1.0,
    "use_parallel_residual": False,
    "rope.dimension_sections": [8, 8, 8, 8],
}
_EXPERTS = {
    "expert_count": 4,
    "expert_used_count": 2,
    "expert_shared_count": 1,
    "expert_feed_forward_length": 256,
    "expert_shared_feed_forward_length": 256,
    "expert_gating_func": 2,
    "expert_group_scale": 1.0,
    "expert_weights_scale": 1.0,
    "experts_per_group": 2,
    "interleave_moe_layer_step": 2,
    "leading_dense_block_count": 1,
}
_UNGROUPED = {"attention.head_count_kv": 4}
_WIDE_HEADS = {"attention.key_length": 128, "attention.value_length": 128}
_RANKS = {"attention.q_lora_rank": 128, "attention.kv_lora_rank": 128, "rope.dimension_count": 32}
_EXPANDED = _RANKS | _UNGROUPED | {"attention.key_length": 96, "attention.value_length": 64}
_LATENT = _RANKS | {"attention.head_count_kv": 1, "attention.key_length": 160, "attention.value_length": 128}
_LATENT |= {"attention.key_length_mla": 96, "attention.value_length_mla": 64}
_SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 512, "ssm.state_size": 128, "ssm.time_step_rank": 4}
_GROUPED_SSM = _SSM | {"ssm.group_count": 2}
_SOME_ATTEND = {"attention.head_count_kv": [0, 0, 2] * 4}
_RWKV = {"wkv.head_size": 64, "time_mix_extra_dim": 32, "time_decay_extra_dim": 64}
_RWKV |= {f"attention.{name}_lora_rank": 32 for name in ("decay", "iclr", "value_residual_mix", "gate")}
_NEXT_TOKEN = {"nextn_predict_layers": 1}
_LISTED_SLIDING = {"attention.sliding_window_pattern": [True, True, False] * 4}
_LISTED_SLIDING |= {"attention.head_count_kv": [4, 4, 2] * 4}

_PARTICULARS = [
    (
        "afmoe arctic bailingmoe bailingmoe2 dbrx deepseek deepseek2 deepseek2-ocr dots1 ernie4_5-moe exaone-moe "
        "glm-dsa glm4moe gpt-oss granitemoe grok grovemoe hunyuan-moe kimi-linear lfm2moe llada-moe llama4 mimo2 "
        "minimax-m2 mistral4 nemotron_h_moe olmoe phimoe qwen2moe qwen35moe qwen3moe qwen3next qwen3vlmoe rnd1 "
        "smallthinker step35",
        _EXPERTS,
    ),
    (
        "bloom cogvlm deepseek2-ocr dots1 eurobert gpt2 jais jais2 modern-bert neo-bert olmoe qwen",
        _UNGROUPED,
    ),
    ("gemma gemma2 gemma3 gemma3n glm4moe gpt-oss minimax-m2 qwen3 qwen3moe qwen35 qwen35moe seed_oss", _WIDE_HEADS),
    ("minicpm3", _EXPANDED),
    ("deepseek2 glm-dsa kimi-linear mistral4", _LATENT),
    ("glm-dsa", {f"attention.indexer.{name}": 32 for name in ("head_count", "key_length", "top_k")}),
    ("jamba mamba plamo2", _SSM | {"ssm.group_count": 0}),
    ("falcon-h1 granitehybrid mamba2 nemotron_h nemotron_h_moe qwen35 qwen35moe qwen3next", _GROUPED_SSM),
    ("granitehybrid jamba lfm2 lfm2moe nemotron_h nemotron_h_moe plamo2", _SOME_ATTEND),
    ("nemotron_h nemotron_h_moe", {"feed_forward_length": [0, 256, 0] * 4}),
    ("lfm2 lfm2moe", {"shortconv.l_cache": 3}),
    ("kimi-linear", {"attention.head_count_kv": [0, 0, 1] * 4, "kda.head_dim": 128, "ssm.conv_kernel": 4}),
    ("arwkv7 rwkv6 rwkv6qwen2 rwkv7", _RWKV),
    ("rwkv6", _UNGROUPED),
    ("arwkv7 rwkv6qwen2", {"token_shift_count": 1}),
    ("bailingmoe2 glm-dsa glm4 glm4moe mimo2 qwen35moe", _NEXT_TOKEN),
    ("gemma4 mimo2 step35", _LISTED_SLIDING),
    (
        "gemma4",
        _WIDE_HEADS
        | {"attention.key_length_swa": 32, "attention.value_length_swa": 32}
        | {"attention.shared_kv_layers": 3, "embedding_length_per_layer_input": 32},
    ),
    ("gemma3n", {"block_count": 30}),
    ("exaone4", {"block_count": 64}),
    ("deci openelm", {"attention.head_count_kv": [1, 2, 4] * 4}),
    ("apertus", {f"/xielu.{name}": 1.0 for name in ("alpha_n", "alpha_p", "beta", "eps")}),
    ("chameleon", {"vocab_size": 10240}),
    (
        "bert jina-bert-v2 jina-bert-v3 nomic-bert nomic-bert-moe",
        {"/tokenizer.ggml.token_type_count": 2, "attention.causal": False} | _UNGROUPED,
    ),
]


def metadata_of(architecture, changes=None):
    """A change to None removes a key. A key that starts with a slash is not under the architecture."""
    keys = dict(_COMMON)
    for names, particulars in _PARTICULARS:
        keys |= particulars if architecture in names.split() else {}
    return {"general.architecture": architecture, "tokenizer.ggml.model": "none"} | {
        key[1:] if key[0] == "/" else f"{architecture}.{key}": value
        for key, value in (keys | (changes or {})).items()
        if value is not None
    }


def write_lock(repo, models):
    """Each model is its metadata and the rows of its tensors."""
    entries = {}
    for key, (metadata, rows) in models.items():
        size = sum(TensorGroup.parse(row).total_size for row in rows)
        entries[key] = {
            "format": "gguf",
            "download_bytes": size,
            "weight_bytes": size,
            "config": metadata,
            "tensors": rows,
        }
    repo.write({"models.lock.yaml": json.dumps({"version": 1, "models": entries}, indent=1)})


def deploy(repo, flags, image=IMAGE, card=None, **service):
    """Write a service that serves models/m.gguf, and a ledger that names its figures."""
    command = ["-m", "/models/m.gguf", "--host", "0.0.0.0", *flags.split()]
    service = {"image": image, "command": command, "gpus": "all", "volumes": ["./models:/models"]} | service
    ledger = {"version": 1, "sources": {"llm": {"file": "compose.yaml", "server": "llm"}}}
    ledger["values"] = {name: f"llm.memory.{name}" for name in _FIGURES}
    ledger |= {"host": {"gpus": {"cards": card | {"runs": ["llm"]}}}} if card else {}
    repo.write(
        {"compose.yaml": json.dumps({"services": {"llm": service}}, indent=1), "ledger.yaml": json.dumps(ledger)}
    )


def memory_in_mib(repo):
    """An unknown figure is None."""
    values = repo.ledger()["values"]
    return {name: (size := values[name]["low"]) and size / 2**20 for name in _FIGURES}
