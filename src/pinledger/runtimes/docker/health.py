"""Health checks, as `docker run`, Compose and quadlets all write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction

from pinledger.core.quantities import PLAIN, UNITS, Quantity
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.probes import Probe

_SECONDS = {"h": Fraction(3600), "m": Fraction(60), "s": Fraction(1), "ms": Fraction(1, 1000)}
_TERM = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(h|ms|m|s)"
_DEFAULT_INTERVAL, _DEFAULT_RETRIES = 30, 3


def in_shell(script: Text) -> list[Text]:
    """Return the command that a check in shell form stands for."""
    return [Text.placed("/bin/sh", script.span), Text.placed("-c", script.span), script]


def health_check(
    span: Span, command: Sequence[Text], start_period: Text | None, interval: Text | None, retries: Text | None
) -> Probe:
    """Return a health check, with Docker's default for each timing that is missing or zero."""
    if command and command[0].value == "CMD":
        command = command[1:]
    elif len(command) > 1 and command[0].value == "CMD-SHELL":
        command = in_shell(command[1])
    failures = Input("retries", Quantity.of(_DEFAULT_RETRIES), span, origin="engine-default")
    if retries and retries.value != "0":
        is_number = re.fullmatch("[0-9]{1,9}", retries.value)
        value = Quantity.of(int(retries.value)) if is_number else Unknown("it is not a whole number", unit=PLAIN)
        failures = Input("retries", value, retries.span, origin=retries.origin, typed=retries)
    delay = _duration("start_period", start_period, 0, span)
    period = _duration("interval", interval, _DEFAULT_INTERVAL, span)
    return Probe("health", span, delay, period, failures, tuple(command))


def _duration(name: str, text: Text | None, default: int, span: Span) -> Input:
    """Read a duration in Go's notation, such as `1m30s`."""
    if text is None or text.value in ("0", "0s"):
        return Input(name, Quantity.of(default, "s"), span, origin="engine-default")
    knob = Input(name, Unknown(text.unknown or "it is not a duration", unit=UNITS["s"]), text.span, typed=text)
    if re.fullmatch(f"(?:{_TERM})+", text.value):
        seconds = sum(Fraction(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, text.value))
        knob.value = Quantity.of(seconds, "s")
    return knob
