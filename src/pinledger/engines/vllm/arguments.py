"""How vLLM reads its arguments and variables, and its defaults."""

from __future__ import annotations

import re
from fractions import Fraction
from pathlib import Path

from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import MALFORMED, Arguments, read_arguments, settle_loose
from pinledger.engines.args.scalars import PYTHON, json_text, with_suffixes
from pinledger.engines.args.variables import read_variables, report_unread_variables
from pinledger.engines.builder import SETTING_IGNORED, ServerBuilder
from pinledger.engines.grammar import FROM_THE_MODEL, Grammar, KnobSpec, ParsedValue, share
from pinledger.engines.settings import Settings, since
from pinledger.engines.vllm import demo_server
from pinledger.formulas.tree import Formula, floor, maximum
from pinledger.formulas.values import Unknown

GIB = UNITS["GiB"]
V1, SERVE_IS_ENTRYPOINT, EXTENSIBLE = (0, 8), (0, 11, 1), (0, 34)
BY_GPU = Unknown("it is not set, and vLLM's default depends on the GPU", "set it", PLAIN)
AUTO_FIT = Unknown(
    "vLLM picks the longest that fits when it starts",
    "observe a boot log, and use the server's `observed.window` in its place",
    PLAIN,
    awaits_boot=True,
)

KNOBS = {
    "gpu_memory_utilization": share({(): Fraction(9, 10), (0, 20): Fraction(92, 100)}),
    "enable_extensible_kv_cache": KnobSpec({EXTENSIBLE: True}),
    "kv_cache_memory_bytes": KnobSpec(unit=UNITS["B"], minimum=0),
    "kv_cache_dtype": KnobSpec("auto"),
    "block_size": KnobSpec({(): 16, (0, 34): 64}, minimum=1, unchecked=((0, 18), (0, 23))),
    "max_model_len": KnobSpec(FROM_THE_MODEL, minimum=1),
    "max_num_seqs": KnobSpec({(): 256, V1: BY_GPU}, minimum=1),
    "max_num_batched_tokens": KnobSpec(
        {(): Unknown("it is not set, and follows the model's length", "set it", PLAIN), V1: BY_GPU}, minimum=1
    ),
    "enable_chunked_prefill": KnobSpec(
        {(): Unknown("it is not set, and follows the model's length", "set it"), V1: True}
    ),
    "enable_prefix_caching": KnobSpec({(): False, V1: True}),
    "swap_space": KnobSpec({(): 4, (0, 18): None}, GIB, minimum=0, unchecked=((), (0, 11, 1))),
    "cpu_offload_gb": KnobSpec(0, GIB, minimum=0, unchecked=((), (0, 11, 1))),
    "kv_offloading_size": KnobSpec(unit=GIB, minimum=0, unchecked=((), None)),
    "mm_processor_cache_gb": KnobSpec(unit=GIB),
    "tensor_parallel_size": KnobSpec(1, minimum=1),
    "pipeline_parallel_size": KnobSpec(1, minimum=1),
    "data_parallel_size": KnobSpec(1, minimum=1),
    "data_parallel_size_local": KnobSpec(minimum=0),
    "decode_context_parallel_size": KnobSpec({(0, 10, 2): 1}, minimum=1),
    "prefill_context_parallel_size": KnobSpec({(0, 12): 1}, minimum=1),
    "nnodes": KnobSpec({(0, 11, 1): 1}, minimum=1, unchecked=((), (0, 23))),
    "enable_expert_parallel": KnobSpec({V1: False}),
    "enforce_eager": KnobSpec(False),
    "port": KnobSpec(minimum=0, maximum=65535),
}
_suffixed = with_suffixes(dict(zip("kmgt", range(1, 5), strict=True)), dict(zip("KMGT", range(1, 5), strict=True)))
_STRING_OR_SUFFIXED = re.compile(r'"(?:[^"\\]|\\.)*+"?|\b([0-9]++(?:\.[0-9]++)?[kKmMgGtT])\b')


def _length(text: str) -> ParsedValue:
    return ParsedValue(AUTO_FIT) if text.strip().lower() in ("auto", "-1") else _suffixed(text)


def _json(text: str) -> ParsedValue:
    """Parse JSON as vLLM does, in which a bare `80m` is a number."""
    parsed = json_text(text)
    if parsed.fault:
        expanded = _STRING_OR_SUFFIXED.sub(lambda match: str(_suffixed(match[1]).value) if match[1] else match[0], text)
        return parsed if json_text(expanded).fault else ParsedValue(expanded)
    return parsed


GRAMMAR = Grammar(
    Path(__file__).with_name("flags.txt"),
    KNOBS,
    PYTHON | {"suffixed": _suffixed, "suffixed-or-auto": _length, "json": _json, "text:kv_transfer_config": json_text},
    roles={
        "window": "--max-model-len",
        "slots": "--max-num-seqs",
        "gpu_fraction": "--gpu-memory-utilization",
        "ranks": "--tensor-parallel-size",
    },
    prefixes=("VLLM_",),
    plugins=("VLLM_PLUGINS", "--worker-cls", "--scheduler-cls"),
    argparse=True,
    underscores=True,
    dotted=True,
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    """Read the server's settings from its variables and `words`, and fill in its defaults."""
    is_serve = "api_server" not in program if program else builder.since(*SERVE_IS_ENTRYPOINT)
    builder.take(read_variables(builder))
    words = demo_server.engine_words(builder, words) if program == demo_server.PROGRAM else words
    arguments = read_arguments(builder, words)
    config = Arguments()
    if named := [use for use in arguments.uses if use.flag.knob == "config" and use.values]:
        from pinledger.engines.args.config_file import ConfigStyle, read_config

        negates = not is_serve and builder.since(0, 28)
        style = ConfigStyle(negates, spreads_lists=builder.since(0, 10, 2), dumps_json=builder.since(0, 16))
        config = read_config(builder, named, style)
        builder.take(config.uses)
    builder.take(arguments.uses)
    if arguments.dotted or config.dotted:
        from pinledger.engines.args.dotted import merge_dotted

        merge_dotted(builder, config, arguments)
    (_take_model if is_serve else _drop_positional)(builder, arguments)
    settle_loose(builder, arguments)
    report_unread_variables(builder)
    _force_chunked_prefill(builder)
    if builder.since(*EXTENSIBLE):
        _assume_extensible_cache(builder)
    if "kv_offloading_size" in builder.knobs and builder.since(0, 14):
        builder.assume("kv_offloading_backend", "native")
    builder.fill_defaults()
    knobs = builder.knobs
    builder.derive(
        window=knobs["max_model_len"],
        slots=knobs["max_num_seqs"],
        gpu_fraction=knobs["gpu_memory_utilization"],
        ranks=knobs["tensor_parallel_size"] * knobs["pipeline_parallel_size"] * _local_engines(builder),
    )


def _take_model(builder: ServerBuilder, arguments: Arguments) -> None:
    """Take the model from the positional argument of `vllm serve`."""
    flagged = next((use for use in arguments.uses if use.flag.knob == "model"), None)
    if flagged and not builder.since(*SERVE_IS_ENTRYPOINT):
        message = f"`vllm serve` refuses --model in {builder.title}"
        severity = builder.settings.unless_altered()
        builder.report(MALFORMED, flagged.name.span, message, "put the model straight after `serve`", severity)
    elif not flagged and (model := arguments.take_positional()):
        builder.put("model", Unknown(model.unknown) if model.unknown else model.value, model)
    elif "model" not in builder.knobs and not arguments.loose and not builder.doubt and not builder.has_own_entrypoint:
        for use in arguments.uses:
            if use.flag.arity == "list" and len(use.values) > 1:
                message = f"no model is named: {use.flag.spelling} takes every word up to the next flag"
                builder.report(
                    MALFORMED, use.values[-1].span, message, "put the model straight after `serve`", "warning"
                )
                break


def _drop_positional(builder: ServerBuilder, arguments: Arguments) -> None:
    """Report a positional argument of the module, which accepts one from 0.10 and never looks at it."""
    if not arguments.loose or arguments.loose[0].word.unknown or not builder.since(0, 10):
        return
    if "model" not in builder.knobs and (model := arguments.take_positional()):
        message = "this entry point ignores a positional model, and serves its default one"
        builder.report(SETTING_IGNORED, model.span, message, "put --model before it")
    elif len(arguments.loose) == 1:
        is_harmless = arguments.loose[0].word.value.strip().lower() in ("", "true")
        settle_loose(builder, arguments, "note" if is_harmless else "warning")
        arguments.loose.clear()


def _force_chunked_prefill(builder: ServerBuilder) -> None:
    knob = builder.knobs.get("enable_chunked_prefill")
    if builder.version is None or not V1 <= builder.version < (0, 11, 1):
        return
    switch = builder.launch.env.get("VLLM_USE_V1")
    if switch is not None and switch.value != "1":
        builder.assume("enable_chunked_prefill", KNOBS["enable_chunked_prefill"].default_in(()))
    elif knob is not None and knob.value is False and knob.span is not None:
        knob.value = True
        message = f"{builder.title} turns chunked prefill on for a generative model, whatever this says"
        builder.report(SETTING_IGNORED, knob.span, message, "remove it, or use 0.11.1 or later", "note")


def _assume_extensible_cache(builder: ServerBuilder) -> None:
    knobs = builder.knobs
    rivals = [
        knobs[name].value
        for name in ("kv_cache_memory_bytes", "num_gpu_blocks_override", "enable_elastic_ep")
        if name in knobs
    ]
    if any(value is not False and not isinstance(value, Unknown) for value in rivals):
        builder.assume("enable_extensible_kv_cache", False)
    elif "kv_transfer_config" in knobs or any(isinstance(value, Unknown) for value in rivals):
        builder.assume("enable_extensible_kv_cache", Unknown("another setting may turn it off", "set it"))
    builder.assume("enable_extensible_kv_cache", True)
    extensible = knobs["enable_extensible_kv_cache"].value
    if extensible is not False:
        unsure = Unknown("it is not set, and its default depends on the extensible cache", "set it", PLAIN)
        builder.assume("gpu_memory_utilization", 1 if extensible is True else unsure)


def _local_engines(builder: ServerBuilder) -> Formula | int:
    """Return the number of data-parallel engines on this node."""
    knobs = builder.knobs
    if "data_parallel_size_local" in knobs:
        return knobs["data_parallel_size_local"]
    if "data_parallel_rank" in knobs or builder.is_on("data_parallel_external_lb"):
        return 1
    if (builder.number("nnodes") or 1) > 1:
        return maximum(floor(knobs["data_parallel_size"] / knobs["nnodes"]), 1)
    return knobs["data_parallel_size"]


def runs_v0(settings: Settings) -> bool:
    """Return whether the server runs the V0 engine, which was the default before 0.8 and is gone from 0.11."""
    if since(settings, 0, 11):
        return False
    switch = settings.launch.env.get("VLLM_USE_V1")
    return not since(settings, *V1) if switch is None else switch.value.strip() == "0"
