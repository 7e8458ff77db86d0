"""Unquoted YAML scalars as Compose types them, and as it then prints them."""

from __future__ import annotations

import contextlib
import math
import re
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from pinledger.formats.document import Scalar

_INTEGER = re.compile(r"([-+]?)(?:(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]*)|(0[0-7]*))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TIMESTAMP = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:([Tt ])(\d\d?):(\d\d?):(\d\d?)(\.\d{1,9})?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)
_LONGEST_NUMBER = 400


class Timestamp(Struct, frozen=True):
    """A scalar that Compose's YAML library reads as a date or a time."""

    printed: str


Typed = str | int | float | bool | Timestamp | None


def typed(scalar: Scalar) -> Typed:
    """Return a scalar's value as Compose's YAML library types it."""
    raw = scalar.raw
    if not scalar.plain or (scalar.tag or "").startswith("!"):
        return raw
    if not raw or raw[0] not in "0123456789+-." or raw.startswith("--"):
        return scalar.value
    if len(raw) > _LONGEST_NUMBER:
        return raw
    digits = raw.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        number = int(digits, 0 if match[2] else 8)
        if -(2**63) <= number < 2 ** (63 if match[1] else 64):
            return -0.0 if raw == "-0" else number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    if _NOT_FINITE.fullmatch(raw):
        return float(raw.replace(".", ""))
    return _timestamp(raw) or raw


def printed(value: Typed) -> str:
    """Return a scalar as Go's `fmt.Sprint` writes it."""
    if isinstance(value, Timestamp):
        return value.printed
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and math.isfinite(value):
        shortest = Decimal(repr(value)).normalize()
        exponent = shortest.adjusted()
        return f"{shortest:f}" if -4 <= exponent < 6 else f"{shortest.scaleb(-exponent):f}e{exponent:+03}"
    return str(value)


def _timestamp(raw: str) -> Timestamp | None:
    match = _TIMESTAMP.fullmatch(raw)
    if match and bool(match[9]) == (match[4] in ("T", "t")):
        with contextlib.suppress(ValueError):
            year, month, day, hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3, 5, 6, 7))
            moment = datetime(year, month, day, hour, minute, second).isoformat(" ")
            offset = (match[9] or "Z").replace(":", "")
            zone = "+0000 UTC" if offset in ("Z", "+0000") else f"{offset} {offset}"
            return Timestamp(f"{moment}{(match[8] or '').rstrip('0').rstrip('.')} {zone}")
    return None
