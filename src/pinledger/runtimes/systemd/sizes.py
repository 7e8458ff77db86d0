"""`MemoryMax=` and `LimitMEMLOCK=`. The suffixes K, M, G, T, P and E are binary, and only these spellings count."""

from __future__ import annotations

import re
from fractions import Fraction

from pinledger.core.findings import Finding
from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.sizes import SMALLEST_LIKELY, size_format
from pinledger.runtimes.systemd.syntax import IGNORED

_NUMBER = r"([0-9]{1,20}(?:\.[0-9]{0,9})?)[ \t]*"
_SUFFIXES = ("B", "K", "M", "G", "T", "P", "E")
_TERM = re.compile(rf"[ \t]*{_NUMBER}([EPTGMKB]?)")
_MEANT = re.compile(rf"{_NUMBER}([kmgtp])", re.IGNORECASE)


def size_setting(key: str, text: Text, findings: list[Finding]) -> Input | None:
    """Return a limit as a knob, or None where systemd skips the line and so keeps any earlier value.

    `infinity` becomes the word "unlimited".
    """
    if key == "LimitMEMLOCK":
        text = text[: len(text.value.partition(":")[0])]
    knob = Input(key, "unlimited", text.span, typed=text)
    if text.value == "infinity":
        return knob
    if key != "LimitMEMLOCK" and re.fullmatch(r"[0-9.]+%", text.value):
        knob.value = Unknown("it is a share of the host's RAM", f"write {key}= as a size", UNITS["B"])
        return knob
    terms = list(_TERM.finditer(text.value))
    powers = [_SUFFIXES.index(term[2] or "B") for term in terms]
    size = int(sum(Fraction(term[1].rstrip(".")) * 1024**power for term, power in zip(terms, powers, strict=True)))
    is_valid = (
        terms and "".join(term[0] for term in terms) == text.value and powers == sorted(set(powers), reverse=True)
    )
    if not is_valid or (not size and key != "LimitMEMLOCK"):
        findings.append(IGNORED.at(text.span, f"systemd skips this {key}=, so it sets no limit", _remedy(text.value)))
        return None
    suffix = terms[-1][2]
    if not suffix and key != "LimitMEMLOCK" and size < SMALLEST_LIKELY:
        message = f"{key}= has no suffix, so it is {size:,} bytes"
        findings.append(IGNORED.at(text.span, message, "add M or G", severity="warning"))
    unit = UNITS.get(f"{suffix}iB", UNITS["B"])
    knob.value = Quantity(size, size, unit)
    if len(terms) == 1 and suffix != "E":
        knob.format = size_format(key, unit, suffix)
    return knob


def _remedy(typed: str) -> str:
    if "#" in typed:
        return "move the comment to a line of its own"
    meant = _MEANT.match(typed)
    return f"write {meant[1]}{meant[2].upper()}" if meant else "write a number and one of K, M, G or T, or infinity"
