"""The limit on locked memory that a shell sets with `ulimit` before it starts a server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown

_LOCKED_MEMORY = re.compile(r"-[HS]*l[HS]*")


def set_by_ulimit(argv: Sequence[Text]) -> Input | None:
    """Return the soft limit that the command `argv` sets, or None if it sets none. `ulimit -l` counts KiB."""
    if argv[0].value != "ulimit":
        return None
    options = "".join(word.value for word in argv if word.value.startswith("-"))
    if "H" in options and "S" not in options:
        return None
    for option, value in pairwise(argv):
        if _LOCKED_MEMORY.fullmatch(option.value) and not value.value.startswith("-"):
            knob = Input("memlock", "unlimited", value.span, origin=value.origin, typed=value)
            if re.fullmatch("[0-9]{1,19}", value.value):
                knob.value = Quantity.of(int(value.value), "KiB")
            elif value.value != "unlimited":
                knob.value = Unknown(value.unknown or "it depends on the hard limit", unit=UNITS["B"])
            return knob
    return None
