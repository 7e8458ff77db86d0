"""The values that llama-server parses by hand: lists, ranges, masks and overrides."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pinledger.core.findings import did_you_mean
from pinledger.core.text import Text
from pinledger.engines.args.command_line import MALFORMED
from pinledger.engines.args.values import VALUE_REFUSED, is_typo, quoted
from pinledger.engines.builder import FlagUse, ServerBuilder

_WHOLE = r"\s*[-+]?[0-9].*"
_NUMBER = r"\s*[-+]?(?:\.?[0-9]|(?i:inf|nan)).*"
_CPU = r"(?:0*(?:[0-9]{1,2}|[1-4][0-9]{2}|50[0-9]|51[01])(?![0-9]).*)?"
_BETWEEN_GPUS = r"[,/]+(?![,/]*\Z)"
_FLASH_ATTN_TAKES_A_VALUE = 6341


class ValueFormat(NamedTuple):
    """The shape of a value, or of each of its items. As in C, whatever follows a number is ignored."""

    pattern: str
    remedy: str
    separator: str = ""
    since: int = 0
    """The first build that is known to read it so."""


_FORMATS = {
    knob: shape
    for knobs, shape in {
        "seed poll cpu_strict control_vector_layer_range": ValueFormat(_WHOLE, "write a whole number"),
        "n_cpu_moe n_cpu_ffn spec_draft_n_cpu_moe": ValueFormat(r"\s*(?:\+?[0-9]|-0).*", "write a number of layers"),
        "cpu_mask cpu_mask_batch spec_draft_cpu_mask spec_draft_cpu_mask_batch": ValueFormat(
            "(?:0x)?(?:[0-9a-fA-F]*|[0-9a-fA-F]{128}.*)", "write hexadecimal digits, such as 0xff"
        ),
        "cpu_range cpu_range_batch spec_draft_cpu_range": ValueFormat(
            rf"(?=[^-]*-{_CPU}\Z)(?:-.*|(?!\Z){_CPU})", "write one range of CPUs below 512, such as 0-7"
        ),
        "tensor_split": ValueFormat(_NUMBER, "write a number for each GPU, such as 3,1", _BETWEEN_GPUS),
        "fit_target": ValueFormat(_WHOLE, "write MiB for each GPU, such as 1024,512", _BETWEEN_GPUS, 7836),
        "logit_bias": ValueFormat(rf"\s*[-+]?[0-9]+\s*[-+]{_NUMBER}", "write a token's id and a signed bias: 15043-1"),
        "override_tensor spec_draft_override_tensor": ValueFormat(
            r"[^=]*=[A-Z].*", "write PATTERN=BUFFER for each item, such as exps=CPU", ","
        ),
        "override_kv": ValueFormat(
            r"[^=]{0,127}=(?:(?:int|float):.*|bool:(?:true|false)|str:.{0,127})",
            "write KEY=TYPE:VALUE, with the type int, float, bool or str",
            ",",
            7698,
        ),
        "lora_scaled control_vector_scaled": ValueFormat(rf"[^:]*:(?!.*:){_NUMBER}", "write FILE:SCALE", ",", 7698),
        "connect_code": ValueFormat(r"[- ]*(?:[^- ][- ]*){40}", "write all 40 characters"),
    }.items()
    for knob in knobs.split()
}
LISTS_OF_CHOICES = ("spec_type", "tools")


def check_formats(builder: ServerBuilder, uses: Iterable[FlagUse]) -> None:
    """Report each value that does not have its flag's shape."""
    for flag, name, values in uses:
        for value in (value for value in values if not value.unknown):
            if flag.knob in LISTS_OF_CHOICES:
                _check_choices(builder, flag.spelling, value)
            elif (shape := _FORMATS.get(flag.knob)) and builder.since(shape.since):
                _check_shape(builder, flag.spelling, value, shape)
        # The table knows only that the change came between two of its builds.
        is_bare = flag.knob == "flash_attn" and flag.spelling[0] == "-" and not values
        if is_bare and builder.version is not None and builder.since(_FLASH_ATTN_TAKES_A_VALUE):
            message = f"{flag.spelling} takes a value from b{_FLASH_ATTN_TAKES_A_VALUE}, so {builder.title} exits"
            builder.report(MALFORMED, name.span, message, f"write {flag.spelling} on", builder.settings.by_version())


def _check_shape(builder: ServerBuilder, spelling: str, value: Text, shape: ValueFormat) -> None:
    text = value.value
    # Double quotes may keep a comma inside an item.
    items = re.split(shape.separator, text) if shape.separator and '"' not in text else [text]
    if text.startswith('"') or all(re.fullmatch(shape.pattern, item, re.DOTALL) for item in items):
        return
    severity = builder.settings.by_version() if shape.since else builder.settings.unless_altered()
    shown = spelling if spelling.lower().endswith("code") else f"{spelling} {quoted(text)}"
    builder.report(VALUE_REFUSED, value.span, f"{builder.title} cannot read {shown}", shape.remedy, severity)


def _check_choices(builder: ServerBuilder, spelling: str, value: Text) -> None:
    history = builder.grammar.history
    below, above = history.around(builder.version)
    rows = history.rows.get(spelling, ())
    possible = [row for row in rows if builder.version is None or (row.first <= above and row.last >= below)]
    choices = sorted({choice for row in possible for choice in row.choices})
    # The server stops reading the list at `none`.
    items = re.sub(r"(?<![^,])none,.*", "none", value.value).split(",")
    wrong = next((item for item in items if item not in choices), None) if choices and value.value else None
    if wrong is not None and (builder.is_stock or is_typo(wrong, choices)):
        message = f"{builder.title} refuses {spelling} {quoted(wrong)}: it is not one of its choices"
        # These names change often, so one may have come and gone between two builds that were read.
        severity = builder.settings.by_version("error" if below == above else "warning")
        builder.report(VALUE_REFUSED, value.span, message, did_you_mean(wrong, choices), severity)
