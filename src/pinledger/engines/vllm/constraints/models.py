"""What vLLM requires of a model's type, its runner, its overrides and its adapters."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.builder import SETTING_IGNORED
from pinledger.engines.conditions import count, holds, read
from pinledger.engines.constraints import Constraint, Facts, Versions, known
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.settings import figure, since
from pinledger.engines.vllm.constraints.model_kinds import is_encoder, is_generative, is_text_only, keys
from pinledger.formats.document import string_at
from pinledger.models.config import ORIGINAL_POSITIONS

_NO_FLOAT16 = ("gemma2", "gemma3", "glm4")
_POST_INIT = "config/model.py __post_init__"
_ROPE_KEYS = ("rope_scaling", "rope_parameters")


def _overrides_yarn(s: Facts) -> bool:
    ropes = (read(s, f"hf_overrides.{part}{key}") for part in ("", "text_config.") for key in _ROPE_KEYS)
    return any(isinstance(rope, dict) and "yarn" in (rope.get("rope_type"), rope.get("type")) for rope in ropes)


def _scales_within_the_trained_length(s: Facts) -> bool:
    """Return whether YaRN is switched on for a window that the model covers without it."""
    originals = [s.model.number(ORIGINAL_POSITIONS, within=rope.parameters) for rope in s.model.ropes]
    return _overrides_yarn(s) and count(s, "max_model_len") <= known(figure(next(iter(originals), None)))


def _keeps_the_old_limit(s: Facts) -> bool:
    raised = ("hf_overrides.max_position_embeddings", "hf_overrides.text_config.max_position_embeddings")
    return _overrides_yarn(s) and not holds(s, "max_model_len", *raised)


def _lacks_the_original_length(s: Facts) -> bool:
    is_read = is_text_only(s) and "gemma3" not in s.model.type and ORIGINAL_POSITIONS not in keys(s)
    return is_read and any(rope.kind == "yarn" and ORIGINAL_POSITIONS not in rope.parameters for rope in s.model.ropes)


CONSTRAINTS = (
    refuses(
        "dtype=half|float16",
        "float16 for this type of model, in which it overflows",
        "use bfloat16 or float32",
        "config/model.py _check_valid_dtype",
        since=(0, 9, 2),
        when=lambda s: (
            string_at(keys(s).get("model_type")) in _NO_FLOAT16
            or (string_at(keys(s).get("model_type")) == "gemma3_text" and since(s.settings, 0, 10, 2))
        ),
    ),
    refuses(
        "runner=generate|draft",
        "--runner {value} for an encoder",
        "use pooling, or remove the flag",
        _POST_INIT,
        when=is_encoder,
    ),
    refuses(
        "convert=none",
        "--runner pooling with --convert none for a generative model",
        "use --convert embed or classify",
        _POST_INIT,
        when=lambda s: holds(s, "runner=pooling") and is_generative(s),
    ),
    needs("checkpoint_prepare_on_startup", "enable_sleep_mode", _POST_INIT),
    needs("return_sampling_mask", "logprobs_mode=processed_logprobs", "config/vllm.py _verify_sampling_replay_config"),
    excludes("return_sampling_mask", "logits_processors", "config/vllm.py _verify_sampling_replay_config"),
    refuses(
        "pooler_config.pooling_type",
        "pooling_type beside seq_pooling_type or tok_pooling_type",
        "keep one of them",
        "config/pooler.py __post_init__",
        since=(0, 14),
        when=lambda s: holds(s, "pooler_config.seq_pooling_type", "pooler_config.tok_pooling_type"),
    ),
    refuses(
        "pooler_config.logit_sigma=0|0.0 pooler_config.logit_scale=0|0.0",
        "to scale a pooler's logits by 0",
        "correct the value",
        "config/pooler.py __post_init__",
        since=(0, 20),
        rule=VALUE_REFUSED,
    ),
    refuses(
        "max_cpu_loras",
        "--max-cpu-loras {value}, which is below --max-loras",
        "raise it",
        "config/lora.py _validate_lora_config",
        when=lambda s: 0 < count(s, "max_cpu_loras") < count(s, "max_loras", 1) and holds(s, "enable_lora"),
    ),
    refuses(
        "max_expert_lora_rank",
        "--max-expert-lora-rank {value}, which is above --max-lora-rank",
        "lower it",
        "config/lora.py _validate_lora_config",
        when=lambda s: count(s, "max_expert_lora_rank") > count(s, "max_lora_rank", 16) and holds(s, "enable_lora"),
    ),
    Constraint(
        knobs=("hf_overrides",),
        requires=lambda s: not _keeps_the_old_limit(s),
        message="this YaRN override does not lengthen the window: its factor no longer raises the model's limit",
        fix="override max_position_embeddings too",
        upstream="config/model.py _get_and_verify_max_len",
        versions=Versions(since=(0, 30)),
        effect="harmful",
        rule=SETTING_IGNORED,
    ),
    Constraint(
        knobs=("hf_overrides",),
        requires=lambda s: not _scales_within_the_trained_length(s),
        message="the window is within the model's original length, so this YaRN override only costs accuracy",
        fix="raise --max-model-len, or remove the override",
        upstream="model_executor/layers/rotary_embedding/yarn_scaling_rope.py",
        effect="harmful",
        rule=SETTING_IGNORED,
    ),
    refuses(
        "hf_overrides.rope_scaling hf_overrides.rope_parameters",
        f"a YaRN override without {ORIGINAL_POSITIONS}",
        "add it, as the length that the model was trained on",
        "config/model.py _get_and_verify_max_len",
        before=(0, 30),
        rule=VALUE_REFUSED,
        when=_lacks_the_original_length,
    ),
    excludes(
        "pooler_config.logit_bias?", "pooler_config.logit_mean?", "config/pooler.py __post_init__", before=(0, 23)
    ),
    excludes(
        "pooler_config.logit_scale?", "pooler_config.logit_sigma?", "config/pooler.py __post_init__", before=(0, 23)
    ),
    refuses(
        "load_format=safetensors|fastsafetensors|pt|hf|mistral",
        "--load-format {value} for a model in object storage",
        "use runai_streamer, or remove the flag",
        "config/vllm.py try_verify_and_update_config",
        since=(0, 18),
        when=lambda s: str(read(s, "model")).startswith(("s3://", "gs://", "az://")),
    ),
)
