"""How Ollama reads its arguments and variables, and its defaults."""

from __future__ import annotations

import re
from pathlib import Path

from pinledger.core.findings import Label
from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import STRAY
from pinledger.engines.args.scalars import not_whole
from pinledger.engines.args.values import VALUE_MISREAD, quoted
from pinledger.engines.args.variables import read_variables, report_unread_variables
from pinledger.engines.builder import SETTING_IGNORED, FlagUse, ServerBuilder
from pinledger.engines.grammar import Grammar, KnobSpec, ParsedValue
from pinledger.formats.env.traps import QUOTES_IN_VALUE
from pinledger.formulas.values import Unknown
from pinledger.runtimes.compose.traps import VALUE_ALTERED

BY_GPU = Unknown("it is not set, and Ollama's default depends on the GPUs", "set it", PLAIN)

KNOBS = {
    "context_length": KnobSpec({(): 2048, (0, 6, 7): 4096, (0, 15, 5): BY_GPU}),
    "num_parallel": KnobSpec({(): BY_GPU, (0, 10): 1}),
    "max_loaded_models": KnobSpec(BY_GPU),
    "max_queue": KnobSpec(512),
    "keep_alive": KnobSpec("5m"),
    "kv_cache_type": KnobSpec("f16"),
    "gpu_overhead": KnobSpec(0, UNITS["B"]),
}
_WHOLE = re.compile(r"[0-9]{1,19}")
_DURATION = re.compile(r"[-+]?(?:[0-9]+|(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:ns|us|\xb5s|\u03bcs|ms|s|m|h))++)")
_COUNTS = ("context_length", "num_parallel", "max_loaded_models", "max_queue", "gpu_overhead")
_SWITCHES = ("flash_attention", "sched_spread", "noprune", "vulkan")
_CACHE_TYPES = ("f16", "q8_0", "q4_0")
_QUANTIZED = re.compile(r"q[48]_0")
_MODEL_OPTIONS = "num_gpu gpu_layers num_gpu_layers num_thread num_threads num_batch num_predict num_keep main_gpu"


def _switch(text: str) -> ParsedValue:
    if text in ("0", "f", "F", "false", "FALSE", "False"):
        return ParsedValue(False)
    if text.lower() in ("no", "n", "off", "disabled", "none"):
        return ParsedValue(True, "anything but 0 or false turns it on", "write 0", is_refused=False)
    return ParsedValue(True)


GRAMMAR = Grammar(
    Path(__file__).with_name("flags.txt"),
    KNOBS,
    {f"text:{name}": lambda text: ParsedValue(int(text)) for name in _COUNTS}
    | {f"text:{name}": _switch for name in _SWITCHES},
    roles={"window": "OLLAMA_CONTEXT_LENGTH", "slots": "OLLAMA_NUM_PARALLEL"},
    prefixes=("OLLAMA_",),
    misplaced=dict.fromkeys(
        _MODEL_OPTIONS.split(), "it is an option of a model: set it in the Modelfile or the request"
    )
    | dict.fromkeys(("gpu_memory_fraction", "gpu_memory_utilization"), "reserve memory with OLLAMA_GPU_OVERHEAD"),
    reads_variables=True,
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    """Read the server's settings from its variables and `words`, and fill in its defaults."""
    if stray := next((word for word in words if not word.unknown), None):
        message = f"`ollama serve` takes no arguments, and is given {quoted(stray.value)}"
        builder.report(STRAY, stray.span, message, "set OLLAMA_ variables instead")
    for flag, name, (typed,) in read_variables(builder):
        value = typed if typed.unknown else typed.strip().strip("\"'")
        if typed.value.startswith(("'", '"')):
            _forgive_quotes(builder, typed)
        if value.unknown or (value.value and _is_used(builder, flag.spelling, flag.knob, value)):
            builder.take([FlagUse(flag, name, [value])])
    report_unread_variables(builder)
    _report_unusable_cache_type(builder)
    builder.fill_defaults()
    builder.derive(window=builder.knobs["context_length"], slots=builder.knobs["num_parallel"], ranks=1)


def _forgive_quotes(builder: ServerBuilder, typed: Text) -> None:
    """Withdraw the findings on quotes in a value, which Ollama trims itself."""
    about_quotes, launch = (VALUE_ALTERED.id, QUOTES_IN_VALUE.id), builder.launch
    launch.findings = [found for found in launch.findings if found.rule not in about_quotes or found.span != typed.span]


def _report_unusable_cache_type(builder: ServerBuilder) -> None:
    """Report a quantized cache with flash attention set to off. Where that is unset, the model and GPU decide."""
    cache, flash = builder.knobs.get("kv_cache_type"), builder.knobs.get("flash_attention")
    if cache is None or flash is None or flash.value is not False or cache.span is None or flash.span is None:
        return
    if isinstance(cache.value, str) and _QUANTIZED.fullmatch(cache.value.lower()):
        # From 0.30 the type is handed to llama-server as it is, which refuses it.
        effect = "models fail to load" if builder.since(0, 30) else "Ollama uses f16"
        effect = effect if builder.version else "Ollama uses f16, or from 0.30 fails to load models"
        message = f"a {cache.value} cache needs flash attention, which is off, so {effect}"
        remedy = "set OLLAMA_FLASH_ATTENTION=1, or remove OLLAMA_KV_CACHE_TYPE"
        builder.report(SETTING_IGNORED, cache.span, message, remedy, related=[Label(flash.span, "turned off here")])


def _is_used(builder: ServerBuilder, variable: str, knob: str, value: Text) -> bool:
    """Return whether Ollama uses a value. It takes its default for one that it cannot read, or a count of zero."""
    text = value.value
    if knob in _COUNTS and not _WHOLE.fullmatch(text):
        cause, remedy = not_whole(text)
    elif knob == "keep_alive" and not _DURATION.fullmatch(text):
        cause, remedy = "it is not a duration", "write seconds, or units up to hours: 30m, 24h; -1 is for ever"
    elif knob == "kv_cache_type" and not re.fullmatch(r"b?f16|f32|i?q[458]_(?:[01]|nl)", text.lower()):
        message = f"{variable} is {quoted(text)}, which is not a cache type of Ollama's"
        builder.report(VALUE_MISREAD, value.span, message, f"use one of: {', '.join(_CACHE_TYPES)}", "warning")
        return True
    else:
        return knob not in _COUNTS[:3] or int(text) != 0
    builder.report(
        VALUE_MISREAD, value.span, f"Ollama uses its default in place of {variable} {quoted(text)}: {cause}", remedy
    )
    return False
