"""How SGLang reads its arguments and variables, and its defaults."""

from __future__ import annotations

import re
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import may_hold_flags, read_arguments, settle_loose
from pinledger.engines.args.scalars import PYTHON, json_or_text, with_suffixes
from pinledger.engines.args.variables import read_variables, report_unread_variables
from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.flags import Flag
from pinledger.engines.grammar import FROM_THE_MODEL, Grammar, KnobSpec, share
from pinledger.formulas.tree import cases
from pinledger.formulas.values import Unknown

BY_GPU = Unknown("it is not set, and SGLang's default depends on the GPU", "set it", PLAIN)

_MODEL_TYPE = Flag("--model-type", "model_type")
_DIFFUSION_FLAG = re.compile(
    r"--(?:(?:ulysses|ring|sp)-degree|(?:dit|vae|layerwise|text-encoder|image-encoder)-|(?:enable-)?cfg-parallel"
    r"|pipeline-class-name|use-fsdp-inference|pin-cpu-memory|warmup-resolutions)"
)
_DIFFUSION_MODEL = re.compile(
    r"diffusers|stable-diffusion|\bflux|\bwan2|(?:qwen|z|glm)-image|hunyuanvideo|\bltx", re.IGNORECASE
)

KNOBS = {
    "mem_fraction_static": share(BY_GPU),
    "context_length": KnobSpec(FROM_THE_MODEL, minimum=1),
    "max_running_requests": KnobSpec(
        Unknown("it is not set, and follows the size of the pool", "set it", PLAIN), minimum=1
    ),
    "max_total_tokens": KnobSpec(minimum=1),
    "chunked_prefill_size": KnobSpec(BY_GPU),
    "max_prefill_tokens": KnobSpec(16384),
    "kv_cache_dtype": KnobSpec("auto"),
    "cpu_offload_gb": KnobSpec(0, UNITS["GiB"], minimum=0),
    "enable_hierarchical_cache": KnobSpec(False),
    "hicache_size": KnobSpec(0, UNITS["GB"]),
    "hicache_ratio": KnobSpec(2, grain=Fraction(1, 10)),
    "tp_size": KnobSpec(1, minimum=1),
    "pp_size": KnobSpec(1, minimum=1),
    "dp_size": KnobSpec(1, minimum=1),
    "nnodes": KnobSpec(1, minimum=1),
    "max_loras_per_batch": KnobSpec(minimum=1),
    "media_url_max_file_size_mb": KnobSpec(minimum=0),
    "port": KnobSpec(minimum=0, maximum=65535),
}
GRAMMAR = Grammar(
    Path(__file__).with_name("flags.txt"),
    KNOBS,
    PYTHON
    | {
        "text:hicache_storage_backend_extra_config": json_or_text,
        "suffixed": with_suffixes({"k": 1, "M": 2, "G": 3, "T": 4}, {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4}),
    },
    roles={
        "window": "--context-length",
        "slots": "--max-running-requests",
        "gpu_fraction": "--mem-fraction-static",
        "ranks": "--tp-size",
    },
    prefixes=("SGLANG_", "SGL_"),
    plugins=("SGLANG_PLUGINS", "SGLANG_EXTERNAL_MODEL_PACKAGE"),
    argparse=True,
    parsed_later=("hicache_storage_backend_extra_config",),
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    """Read the server's settings from its variables and `words`, and fill in its defaults."""
    builder.take(read_variables(builder))
    is_llm = True
    if program == "sglang serve":
        words = _take_back_end(builder, words)
        if words and not words[0].value.startswith("-") and not may_hold_flags(words[0]):
            builder.take([FlagUse(builder.table["--model-path"], words[0], words[:1])])
            words = words[1:]
        is_llm = _serves_llm(builder, words)
    reported = len(builder.settings.findings)
    arguments = read_arguments(builder, words)
    if named := [use for use in arguments.uses if use.flag.knob == "config" and use.values]:
        from pinledger.engines.args.config_file import ConfigStyle, read_config

        builder.take(read_config(builder, named, ConfigStyle(passes_truth=True)).uses)
    builder.take(arguments.uses)
    settle_loose(builder, arguments)
    if not is_llm:
        del builder.settings.findings[reported:]
        builder.leave_open("its back end", "only the flags of SGLang's language models are known", builder.launch.span)
    report_unread_variables(builder)
    mode = builder.knobs.get("hicache_host_memory_mode")
    if mode is not None and mode.value != "cache":
        builder.assume("hicache_ratio", Unknown("its default depends on --hicache-host-memory-mode", "set it", PLAIN))
    builder.fill_defaults()
    knobs = builder.knobs
    replica = knobs["tp_size"] * knobs["pp_size"]
    ranks = replica * knobs["dp_size"]
    if "enable_dp_attention" in knobs:
        # The data-parallel groups are then carved out of the tensor-parallel ranks.
        ranks = cases(knobs["enable_dp_attention"], replica, ranks)
    builder.derive(
        window=knobs["context_length"],
        slots=knobs["max_running_requests"],
        gpu_fraction=knobs["mem_fraction_static"],
        ranks=ranks,
    )


def _take_back_end(builder: ServerBuilder, words: list[Text]) -> list[Text]:
    """Read `--model-type`, which `sglang serve` removes from anywhere in its words, and return the rest."""
    builder.table = builder.table | {_MODEL_TYPE.spelling: _MODEL_TYPE}
    rest, position = [], 0
    while position < len(words):
        word = words[position]
        if word.value.partition("=")[0] == _MODEL_TYPE.spelling:
            length = 1 if "=" in word.value else 2
            builder.take(read_arguments(builder, words[position : position + length]).uses)
            position += length
        else:
            rest.append(word)
            position += 1
    return rest


def _serves_llm(builder: ServerBuilder, words: list[Text]) -> bool:
    """Return whether the words go to the language model's parser. Left to itself, SGLang goes by the model."""
    chosen = builder.knobs.get("model_type")
    if chosen is not None and chosen.value != "auto":
        return chosen.value == "llm"
    texts = [word.value for word in words]
    models = [value for flag, value in pairwise(texts) if flag in ("--model-path", "--model")]
    models += [str(builder.knobs["model_path"].value)] if "model_path" in builder.knobs else []
    return not any(map(_DIFFUSION_FLAG.match, texts)) and not any(map(_DIFFUSION_MODEL.search, models))
