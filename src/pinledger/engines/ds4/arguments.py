"""How ds4-server reads its arguments and variables, and its defaults."""

from __future__ import annotations

import re

from pinledger.core.quantities import UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments, settle_loose
from pinledger.engines.args.scalars import not_whole, python_float
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.flags import Flag, knob_name, own_flags
from pinledger.engines.grammar import Grammar, KnobSpec, ParsedValue

KNOBS = {
    "ctx": KnobSpec(32768, minimum=1),
    "batched_session": KnobSpec(minimum=1),
    "power": KnobSpec(minimum=1, maximum=100),
    "kv_disk_space_mb": KnobSpec(4096, UNITS["MiB"], minimum=1),
    "kv_cache_min_tokens": KnobSpec(512, minimum=1),
    "kv_cache_cold_max_tokens": KnobSpec(30000, minimum=0),
    "kv_cache_continued_interval_tokens": KnobSpec(10000, minimum=0),
    "kv_cache_boundary_trim_tokens": KnobSpec(32, minimum=0),
    "kv_cache_boundary_align_tokens": KnobSpec(2048, minimum=0),
    "kv_cache_reject_different_quant": KnobSpec(False),
}
_FLAGS = {
    "int": "ctx tokens threads port mtp-draft tool-memory-max-ids kv-disk-space-mb kv-cache-min-tokens "
    "kv-cache-cold-max-tokens kv-cache-continued-interval-tokens kv-cache-boundary-trim-tokens "
    "kv-cache-boundary-align-tokens batched-session mixed-prefill-quantum prefill-chunk power "
    "ssd-streaming-full-layers ssd-streaming-preload-experts",
    "float": "mtp-margin dspark-confidence dir-steering-ffn dir-steering-attn",
    "text": "model mtp-model vision chdir host trace kv-disk-dir dir-steering-file backend gpu-vram gpu-devices "
    "ssd-streaming-cache-experts simulate-used-memory",
    "on": "cors kv-cache-reject-different-quant disable-exact-dsml-tool-replay quality warm-weights metal cuda cpu "
    "rocm mtp-timing glm-mtp glm-mtp-timing dspark dspark-strict ssd-streaming ssd-streaming-cold cuda-tensor-parallel",
}
_SHORT = (Flag("-m", "model"), Flag("-c", "ctx", "int"), Flag("-n", "tokens", "int"), Flag("-t", "threads", "int"))
_MTP = Flag("--mtp", "mtp", "text", "optional")
"""It took the draft model's path, and is a switch in builds that have `--mtp-model`."""


def _whole(text: str) -> ParsedValue:
    return ParsedValue(int(text)) if re.fullmatch(r"\s*[-+]?[0-9]{1,10}", text) else ParsedValue(None, *not_whole(text))


GRAMMAR = Grammar(
    own_flags(
        *_SHORT,
        _MTP,
        *(
            Flag(f"--{name}", knob_name(name), kind, "none" if kind == "on" else "one")
            for kind, names in _FLAGS.items()
            for name in names.split()
        ),
    ),
    KNOBS,
    {"int": _whole, "float": python_float},
    roles={"window": "--ctx", "slots": "--batched-session"},
    checks_each_range=True,
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    """Read the server's settings from `words`, and fill in its defaults."""
    arguments = read_arguments(builder, words)
    builder.take(arguments.uses)
    settle_loose(builder, arguments)
    builder.fill_defaults()
    builder.derive(window=builder.knobs["ctx"], slots=builder.knobs.get("batched_session", 1), ranks=1)
