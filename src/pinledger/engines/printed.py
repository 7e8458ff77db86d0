"""Holds what an engine prints of its own settings, in a log or an answer, against those that it was given."""

from __future__ import annotations

import re
from fractions import Fraction

from pinledger.core.quantities import Quantity, parse_number
from pinledger.engines.settings import Settings
from pinledger.formulas.values import Value

_ROUNDING = Fraction(1, 200)
"""The most that is lost when a fraction is printed with two decimals."""
_RELEASE = re.compile(r"([0-9]{1,6})(?:\.([0-9]{1,4})\.([0-9]{1,4}))?(?![0-9]|\.dev)")


def is_same_release(settings: Settings, printed: str) -> bool | None:
    """Return whether a printed version is that of the server's image, or None if either does not tell."""
    version, release = settings.version, _RELEASE.match(printed)
    if version is None or release is None or not settings.is_official:
        return None
    theirs = tuple(int(part) for part in release.groups() if part)
    # A build without its git history calls itself 0 or 1, and a release image may call itself the next one's draft.
    is_nameless = len(theirs) != len(version) or max(theirs) <= 1 > sum(theirs[:-1])
    is_next_draft = "dev" in printed and theirs == (*version[:-1], version[-1] + 1)
    return None if is_nameless or is_next_draft else theirs == version


def is_copy_of(printed: str, model: str) -> bool:
    """Return whether a printed path is where an engine keeps a model that it fetched, and lists in its place."""
    if not printed.startswith("/") or model.startswith("/"):
        return False
    spelled = r"[\W_]+".join(re.findall(r"[^\W_]+", model))
    return "://" in model or re.search(rf"\b{spelled}(?:/|$)", printed, re.IGNORECASE) is not None


def disagree(value: Value, printed: str, is_rounded: bool) -> bool:
    """Return whether the two are known, of one kind, and different."""
    number = parse_number(printed.replace(",", ""))
    if isinstance(value, Quantity) and number is not None:
        leeway = _ROUNDING if is_rounded and len(printed.partition(".")[2]) == 2 else 0
        return abs(Fraction(value.low) / value.unit.scale - number) > leeway
    if isinstance(value, bool):
        return printed in ("True", "False") and value != (printed == "True")
    return isinstance(value, str) and number is None and _plain(value) != _plain(printed)


def _plain(text: str) -> str:
    return text.strip().rstrip("/").casefold()
