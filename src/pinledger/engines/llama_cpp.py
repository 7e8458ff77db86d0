"""llama.cpp's `llama-server`, and the forks that keep its name."""

from __future__ import annotations

import re

from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments, settle_loose
from pinledger.engines.args.scalars import c_float, c_int, json_text, truth
from pinledger.engines.args.variables import read_variables, report_unread_variables
from pinledger.engines.builder import SETTING_IGNORED, FlagUse, ServerBuilder
from pinledger.engines.engine import FROM_THE_MODEL, Engine, KnobSpec, ParsedValue
from pinledger.engines.flags import history_of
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
    "kv_unified_per_slot": KnobSpec(minimum=0),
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
    """One figure for every device, or a list with one for each."""
    return ParsedValue(text) if "," in text or "/" in text else c_int(text)


def _slot_count(text: str) -> ParsedValue:
    parsed = c_int(text)
    return (
        ParsedValue(None, "it needs a slot", "write 1 or more, or -1 for automatic slots")
        if parsed.value == 0
        else parsed
    )


ENGINE = Engine(
    "llama.cpp",
    "llama-server",
    history_of("llama.cpp"),
    KNOBS,
    {
        "int": c_int,
        "int:parallel": _slot_count,
        "float": c_float,
        "bool": _truth,
        "json": json_text,
        "text:fit_target": _margin,
        "on": _truth,
    },
    roles={"window": "--ctx-size", "slots": "--parallel"},
    prefixes=("LLAMA_ARG_", "LLAMA_"),
    underscores=True,
    is_forked=True,
    reads_variables=True,
)


def read(reading: ServerBuilder, program: str, words: list[Text]) -> None:
    if config := next((target for target in reading.launch.mounts if _CONFIG.search(target)), None):
        reading.leave_open(config, "llama.cpp's own config file is not read", reading.launch.span)
    # A negating variable wins over the plain one.
    variables = sorted(read_variables(reading), key=lambda given: given.flag.kind == "off")
    for given in variables:
        reading.take(_as_flag(reading, given))
    arguments = read_arguments(reading, words)
    reading.take(arguments.givens)
    settle_loose(reading, arguments)
    report_unread_variables(reading)
    knobs = reading.knobs
    if "models_preset" in knobs and not knobs.keys() & {"model", "hf_repo", "model_url"}:
        reading.doubt = reading.doubt or "each model's preset may set it"
    slots = _slots(reading)
    reading.fill_defaults()
    reading.derive(window=_window(reading, slots), slots=slots, ranks=1)


def _as_flag(reading: ServerBuilder, given: FlagUse) -> list[FlagUse]:
    """What a variable amounts to, where its flag takes no value."""
    flag, name, (value,) = given
    if flag.arity != "none" or value.unknown:
        return [given]
    has_opposite = any(
        row.knob == flag.knob and row.kind != flag.kind and row.spelling[0] != "-" for row in reading.table.values()
    )
    if has_opposite and reading.since(*PAIRED_SWITCHES):
        if flag.kind == "on":
            return [given]
        if value.value in _FALSE:
            message = f"{flag.spelling} turns it off whatever its value is"
            reading.report(SETTING_IGNORED, value.span, message, "remove the variable")
        return [FlagUse(flag, name)]
    if value.value in _TRUE:
        return [FlagUse(flag, name)]
    if value.value and value.value.lower() not in (*_FALSE, "no"):
        reading.report(SETTING_IGNORED, value.span, f"{flag.spelling} is ignored unless it is 1 or true", "write 1")
    return []


def _slots(reading: ServerBuilder) -> Formula:
    """Automatic slots are four, which share one cache."""
    knobs, given = reading.knobs, reading.number("parallel")
    if reading.since(*AUTO_SLOTS_FLAG):
        is_auto = "parallel" not in knobs or (given is not None and given < 0)
    else:
        is_one = "parallel" not in knobs or given == 1
        is_auto = is_one and not reading.is_on("kv_unified") and "model_draft" not in knobs
        if is_auto and any(reading.since(builds.start) and not reading.since(builds.stop) for builds in SLOTS_CHANGING):
            reading.assume("kv_unified", True)  # with one slot or four, a request may use all of the context
            reading.assume("parallel", CHANGING)
            return lift(CHANGING)
        is_auto = is_auto and reading.since(*ONE_SLOT_MEANS_AUTO)
    if "parallel" in knobs and given is None:
        reading.assume("kv_unified", Unknown("it is on if the slots turn out to be automatic", "set it"))
    if not is_auto:
        reading.assume("parallel", 1)
        return knobs["parallel"]
    unified = knobs.get("kv_unified")
    if unified is not None and unified.value is False and unified.span is not None and (given or not reading.doubt):
        unified.value = True
        message = "automatic slots always share one KV cache, whatever this says"
        reading.report(SETTING_IGNORED, unified.span, message, "set --parallel too")
    reading.assume("kv_unified", True)
    reading.assume("parallel", AUTO_SLOTS)
    if knobs["parallel"].origin == "engine-default":
        knobs["parallel"].format = None  # setting it would also end the sharing
    return knobs["parallel"] if given is None else lift(AUTO_SLOTS)


def _window(reading: ServerBuilder, slots: Formula) -> Formula | Unknown:
    knobs = reading.knobs
    context = knobs["ctx_size"]
    cap = (
        knobs["kv_unified_per_slot"]
        if "kv_unified_per_slot" in knobs and reading.number("kv_unified_per_slot") != 0
        else None
    )
    if cap is not None and context.value == FITTED:
        return cap
    if (size := reading.number("ctx_size")) is not None and size <= 0:
        return FROM_THE_MODEL
    if not reading.since(SLOTS_CHANGING[0].start):
        return floor(context / slots)
    total = round_up(context, PADDING)
    split = round_up(floor(total / slots), PADDING)
    unified = knobs["kv_unified"]
    if isinstance(unified.value, Unknown):
        window = cases(slots == 1, total, unified, total, split)
    else:
        window = cases(unified, total, split)
    return window if cap is None else minimum(window, cap)
