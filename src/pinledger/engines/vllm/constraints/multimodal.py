"""What vLLM requires of its settings for images, video and audio. A text model ignores most of them."""

from __future__ import annotations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, read, term
from pinledger.engines.constraints import Constraint, Facts
from pinledger.engines.rows import excludes, needs, refuses
from pinledger.engines.vllm.constraints.choices import is_listed
from pinledger.engines.vllm.constraints.model_kinds import is_multimodal, is_text_only

_VALIDATE = "config/multimodal.py _validate_multimodal_config"
_CHECKED = (
    "mm_processor_cache_gb",
    "mm_shm_cache_max_object_size_mb",
    "mm_encoder_fp8_scale_save_margin",
    "mm_encoder_attn_backend",
    "mm_ipc_gpu_memory_gb",
    "video_pruning_rate",
)
_DEFAULT_OBJECT_MB = 128


def _in_the_table(knob: str) -> Constraint:
    return refuses(
        f"{knob}?",
        f"{term(knob).text} {{value}} for a multimodal model",
        "correct the value",
        "config/multimodal.py MultiModalConfig",
        since=(0, 11, 1),
        rule=VALUE_REFUSED,
        when=lambda s: is_multimodal(s) and not is_listed(s, knob),
    )


def _has_limit_that_is_no_count(s: Facts) -> bool:
    limits = [read(s, f"limit_mm_per_prompt.{media}") for media in ("image", "video", "audio")]
    has_word = any(isinstance(limit, str) and not limit.strip().lstrip("-").isdecimal() for limit in limits)
    return has_word or (any(isinstance(limit, int) and limit < 0 for limit in limits) and is_multimodal(s))


CONSTRAINTS = (
    *map(_in_the_table, _CHECKED),
    needs(
        "mm_shm_cache_max_object_size_mb?",
        "mm_processor_cache_type=shm",
        _VALIDATE,
        since=(0, 11, 1),
        when=lambda s: is_multimodal(s) and count(s, "mm_shm_cache_max_object_size_mb") != _DEFAULT_OBJECT_MB,
    ),
    needs(
        "mm_encoder_fp8_scale_path mm_encoder_fp8_scale_save_path",
        "mm_encoder_attn_dtype=fp8",
        _VALIDATE,
        when=is_multimodal,
    ),
    excludes("mm_encoder_fp8_scale_path", "mm_encoder_fp8_scale_save_path", _VALIDATE, when=is_multimodal),
    needs(
        "renderer_num_workers>1",
        "mm_processor_cache_gb=0",
        "config/model.py __post_init__",
        before=(0, 27),
        when=is_multimodal,
    ),
    excludes(
        "mm_tensor_ipc=torch_shm",
        "tensor_parallel_size>1 pipeline_parallel_size>1 data_parallel_size>1",
        "config/model.py verify_with_parallel_config",
        when=is_multimodal,
    ),
    refuses(
        "default_mm_loras.image default_mm_loras.audio default_mm_loras.video",
        "--default-mm-loras for a text model",
        "remove the flag",
        "engine/arg_utils.py create_engine_config",
        when=is_text_only,
    ),
    excludes(
        "language_model_only",
        "compilation_config.cudagraph_mm_encoder",
        "config/vllm.py __post_init__",
        since=(0, 29),
        when=is_multimodal,
    ),
    needs(
        "mm_tensor_refs_config",
        "enable_scale_out tokens_only",
        "entrypoints/common/cli_args.py validate_parsed_serve_args",
    ),
    refuses(
        "limit_mm_per_prompt.image limit_mm_per_prompt.video limit_mm_per_prompt.audio",
        "a limit on each prompt's media that is no count",
        "write 0 or more",
        "config/multimodal.py BaseDummyOptions",
        since=(0, 11, 1),
        rule=VALUE_REFUSED,
        when=_has_limit_that_is_no_count,
    ),
)
