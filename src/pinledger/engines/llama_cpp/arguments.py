"""How llama-server reads its arguments and variables, and its defaults."""

from __future__ import annotations

import re
from pathlib import Path

from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments, settle_loose
from pinledger.engines.args.scalars import c_float, c_int, json_text, truth
from pinledger.engines.args.variables import read_variables, report_unread_variables
from pinledger.engines.builder import SETTING_IGNORED, FlagUse, ServerBuilder
from pinledger.engines.grammar import FROM_THE_MODEL, Grammar, KnobSpec, ParsedValue
from pinledger.engines.llama_cpp.formats import LISTS_OF_CHOICES, check_formats
from pinledger.formulas.tree import Formula, cases, floor, lift, minimum, round_up
from pinledger.formulas.values import Unknown

MIB = UNITS["MiB"]
PADDING = 256
AUTO_SLOTS = 4
ONE_SLOT_MEANS_AUTO = (7126,)
AUTO_SLOTS_FLAG = PAIRED_SWITCHES = (7698,)
SLOTS_CHANGING = (range(6846, 7126), range(7424, 7698))
"""Builds between those that were read, in which it is not known what `--parallel 1` gives."""
FITTED = Unknown("it is not set, so it is the model's own, or less if memory is short", "set --ctx-size", PLAIN)

# A default changed somewhere between two builds that were read. It is unknown for those in between.
CHANGING = Unknown("its default changed at about this build", "set it")
KNOBS = {
    "ctx_size": KnobSpec({(): 4096, (7325,): FITTED}),
    "parallel": KnobSpec(1),
    "kv_unified": KnobSpec(False),
    "kv_unified_per_slot": KnobSpec(minimum=0, unchecked=((), None)),
    "cache_type_k": KnobSpec("f16"),
    "cache_type_v": KnobSpec("f16"),
    "cache_ram": KnobSpec({(6674,): CHANGING, (6845,): 8192}, MIB),
    "ctx_checkpoints": KnobSpec(
        {(6134,): CHANGING, (6191,): 3, (6674,): CHANGING, (6845,): 8, (8096,): CHANGING, (8224,): 32}
    ),
    "batch_size": KnobSpec(2048),
    "ubatch_size": KnobSpec(512),
    "flash_attn": KnobSpec({(): False, (6192,): CHANGING, (6441,): "auto"}),
    "fit": KnobSpec({(7423,): True}),
    "fit_target": KnobSpec({(7423,): 1024}, MIB),
    "fit_ctx": KnobSpec({(7423,): 4096}),
    "n_gpu_layers": KnobSpec({(7698,): "auto"}),
}
_TRUE, _FALSE = ("on", "enabled", "true", "1"), ("off", "disabled", "false", "0")
_CONFIG = re.compile(r"(?:/etc|\.config)/llama\.cpp(?:/config\.ini|/)?\Z")
_truth = truth(_TRUE, _FALSE)


def _margin(text: str) -> ParsedValue:
    """Parse one figure for every device, or a list with one for each."""
    return ParsedValue(text) if "," in text or "/" in text else c_int(text)


def _slot_count(text: str) -> ParsedValue:
    parsed = c_int(text)
    return (
        ParsedValue(None, "it needs a slot", "write 1 or more, or -1 for automatic slots")
        if parsed.value == 0
        else parsed
    )


GRAMMAR = Grammar(
    Path(__file__).with_name("flags.txt"),
    KNOBS,
    {
        "int": c_int,
        "int:parallel": _slot_count,
        "float": c_float,
        "bool": _truth,
        "json": json_text,
        "text:fit_target": _margin,
        "on": _truth,
        **{f"text:{knob}": ParsedValue for knob in LISTS_OF_CHOICES},
        "text:ui_config": json_text,
    },
    roles={"window": "--ctx-size", "slots": "--parallel"},
    prefixes=("LLAMA_ARG_", "LLAMA_"),
    underscores=True,
    forks=r"(?<![a-z])ik[-_]|beellama|turbo[-_]?quant|koboldcpp|llamafile",
    reads_variables=True,
    parsed_later=("ui_config",),
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    """Read the server's settings from its variables and `words`, and fill in its defaults."""
    if config := next((target for target in builder.launch.mounted_files() if _CONFIG.search(target)), None):
        builder.leave_open(config, "llama.cpp's own config file is not read", builder.launch.span)
    # A negating variable wins over the plain one.
    variables = sorted(read_variables(builder), key=lambda use: use.flag.kind == "off")
    for use in variables:
        builder.take(_as_flag(builder, use))
    arguments = read_arguments(builder, words)
    builder.take(arguments.uses)
    check_formats(builder, [*variables, *arguments.uses])
    settle_loose(builder, arguments)
    report_unread_variables(builder)
    knobs = builder.knobs
    if "models_preset" in knobs and not knobs.keys() & {"model", "hf_repo", "model_url"}:
        builder.doubt = builder.doubt or "each model's preset may set it"
    slots = _slots(builder)
    builder.fill_defaults()
    builder.derive(window=_window(builder, slots), slots=slots, ranks=1)


def _as_flag(builder: ServerBuilder, use: FlagUse) -> list[FlagUse]:
    """Return what a variable amounts to, where its flag takes no value."""
    flag, name, (value,) = use
    if flag.arity != "none" or value.unknown:
        return [use]
    has_opposite = any(
        row.knob == flag.knob and row.kind != flag.kind and row.spelling[0] != "-" for row in builder.table.values()
    )
    if has_opposite and builder.since(*PAIRED_SWITCHES):
        if flag.kind == "on":
            return [use]
        if value.value in _FALSE:
            message = f"{flag.spelling} turns it off whatever its value is"
            builder.report(SETTING_IGNORED, value.span, message, "remove the variable")
        return [FlagUse(flag, name)]
    if value.value in _TRUE:
        return [FlagUse(flag, name)]
    if value.value and value.value.lower() not in (*_FALSE, "no"):
        builder.report(SETTING_IGNORED, value.span, f"{flag.spelling} is ignored unless it is 1 or true", "write 1")
    return []


def _slots(builder: ServerBuilder) -> Formula:
    """Return the number of slots. Automatic slots are four, which share one cache."""
    knobs, given = builder.knobs, builder.number("parallel")
    if builder.since(*AUTO_SLOTS_FLAG):
        is_auto = "parallel" not in knobs or (given is not None and given < 0)
    else:
        is_one = "parallel" not in knobs or given == 1
        is_auto = is_one and not builder.is_on("kv_unified") and "model_draft" not in knobs
        if is_auto and any(builder.since(builds.start) and not builder.since(builds.stop) for builds in SLOTS_CHANGING):
            builder.assume("kv_unified", True)  # with one slot or four, a request may use all of the context
            builder.assume("parallel", CHANGING)
            return lift(CHANGING)
        is_auto = is_auto and builder.since(*ONE_SLOT_MEANS_AUTO)
    if "parallel" in knobs and given is None:
        builder.assume("kv_unified", Unknown("it is on if the slots turn out to be automatic", "set it"))
    if not is_auto:
        builder.assume("parallel", 1)
        return knobs["parallel"]
    unified = knobs.get("kv_unified")
    if unified is not None and unified.value is False and unified.span is not None and (given or not builder.doubt):
        unified.value = True
        message = "automatic slots always share one KV cache, whatever this says"
        builder.report(SETTING_IGNORED, unified.span, message, "set --parallel too")
    builder.assume("kv_unified", True)
    builder.assume("parallel", AUTO_SLOTS)
    if knobs["parallel"].origin == "engine-default":
        knobs["parallel"].format = None  # setting it would also end the sharing
    return knobs["parallel"] if given is None else lift(AUTO_SLOTS)


def _window(builder: ServerBuilder, slots: Formula) -> Formula | Unknown:
    knobs = builder.knobs
    context = knobs["ctx_size"]
    cap = (
        knobs["kv_unified_per_slot"]
        if "kv_unified_per_slot" in knobs and builder.number("kv_unified_per_slot") != 0
        else None
    )
    if cap is not None and context.value == FITTED:
        return cap
    if (size := builder.number("ctx_size")) is not None and size <= 0:
        return FROM_THE_MODEL
    if not builder.since(SLOTS_CHANGING[0].start):
        return floor(context / slots)
    total = round_up(context, PADDING)
    split = round_up(floor(total / slots), PADDING)
    unified = knobs["kv_unified"]
    if isinstance(unified.value, Unknown):
        window = cases(slots == 1, total, unified, total, split)
    else:
        window = cases(unified, total, split)
    return window if cap is None else minimum(window, cap)
