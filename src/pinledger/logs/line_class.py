"""A kind of line in captured output, and the readings that it gives."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, get_args

from msgspec import Struct, field

from pinledger.core.quantities import PLAIN, UNITS, Quantity, Unit, parse_number

Choice = Literal["least", "first", "last", "range", "total"]
Stage = Literal["start", "setup", "aside", "refusal", "result", "failure"]

BOOT = "boot"
BOOT_ERROR = "boot_error"
TEXT = "text"
KNOB_PREFIX = "knob_"
ARGUMENTS = "arguments"
SERIES = "series"

_UNIT_SUFFIX = "_unit"
_GROUP = re.compile(r"\(\?P<(\w+)>")
_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_TOKEN = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.)([?*+][?+]?|\{[0-9,]+\}[?+]?)?", re.DOTALL)
# A JSON wrapper may escape the last five.
_NOT_LITERAL = '.^$[\\"<>&\t'


class LineClass(Struct, frozen=True, eq=False, dict=True):
    """A kind of line, of which each named group is a reading: `SOURCE.observed.GROUP`.

    A rule module lists these in `LINES`.
    A group `knob_NAME` is no reading: it restates a knob, and `observe` refuses a log in which the two differ.
    A group `GROUP_unit` gives the unit that GROUP was printed in. A group `boot_error` marks the boot as failed.
    """

    name: str
    pattern: str = ""
    """Searched for in each line; `^` rules out any prefix. Without one, this narrows the reading `name`."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By reading: a unit, or "text". Any other reading is a plain number where it looks like one."""
    depends_on: Sequence[str] | None = None
    """The source's knobs whose change makes a reading stale. None is all, bar those known not to matter."""
    choose: Choice = "least"
    """Which of several such lines applies. `total` adds the last line of each `series` group."""
    stage: Stage = "result"
    """Where in a boot it is printed, which is how boots are told apart."""
    report: str = BOOT
    """Lines of one report are recorded together, and replace the last such report."""

    def __post_init__(self) -> None:
        if isinstance(self.depends_on, str):
            raise TypeError(f"line class {self.name}: depends_on must be a list of knobs")
        if not self.pattern and self.depends_on is None:
            raise ValueError(f"line class {self.name} needs a pattern, or depends_on")
        if self.choose not in get_args(Choice) or self.stage not in get_args(Stage):
            raise ValueError(f"line class {self.name}: choose is one of {get_args(Choice)}, stage {get_args(Stage)}")
        for reading, unit in self.units.items():
            if reading not in self.readings or (unit != TEXT and unit not in UNITS):
                raise ValueError(f"line class {self.name}: {reading} is not one of its groups, or {unit} is no unit")

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def readings(self) -> list[str]:
        """The names of the groups that are readings."""
        groups = _GROUP.findall(self.pattern)
        reserved = {ARGUMENTS, SERIES, *(group + _UNIT_SUFFIX for group in groups)}
        return [group for group in groups if group not in reserved and not group.startswith(KNOB_PREFIX)]

    @cached_property
    def mark(self) -> str:
        """The longest text that every such line holds, for finding candidates without the pattern. May be empty."""
        if self.pattern.startswith("(?") and self.regex.flags & (re.IGNORECASE | re.VERBOSE):
            return ""
        runs = [""]
        groups: list[tuple[int, bool]] = []  # where each open group's runs start, and whether it can be gone round
        body = _GROUP.sub("(", self.pattern).replace("(?:", "(")
        for token, repeat in _TOKEN.findall(body):
            is_escape = len(token) == 2 and token[0] == "\\"
            if is_escape and token[1] in "xuUN0":
                return ""
            if token == "(":
                groups.append((len(runs), bool(repeat)))
            elif token == "|":
                if not groups:
                    return ""
                groups[-1] = (groups[-1][0], True)
            elif token == ")":
                start, is_avoidable = groups.pop()
                if is_avoidable or repeat:
                    del runs[start:]
            elif not repeat and (token[1] in ".()[]{}|+*?#-" if is_escape else token[0] not in _NOT_LITERAL):
                runs[-1] += token[-1]
                continue
            runs.append("")
        return max(runs, key=len)

    @property
    def raw_mark(self) -> str:
        """The mark as it stands in unsplit text, where one that opens its line is far rarer."""
        return f"\n{self.mark}" if self.mark and self.pattern.startswith(f"^{self.mark}") else self.mark

    def unit(self, reading: str) -> Unit | None:
        """Return the unit of a reading, or None if it is text."""
        name = self.units.get(reading, TEXT if reading == BOOT_ERROR else "")
        return None if name == TEXT else UNITS.get(name, PLAIN)

    def values(self, match: re.Match[str]) -> dict[str, Quantity | str]:
        """Return the readings in a match. A group that has a unit and holds no number is left out."""
        groups = match.groupdict()
        values: dict[str, Quantity | str] = {}
        for reading in self.readings:
            if not (text := groups.get(reading)):
                continue
            unit = self.unit(reading)
            printed_in = UNITS.get(groups[reading + _UNIT_SUFFIX] or "") if reading + _UNIT_SUFFIX in groups else unit
            number = parse_number(text.replace(",", "") if _GROUPED_DIGITS.fullmatch(text) else text)
            if unit is not None and printed_in is not None and number is not None:
                values[reading] = Quantity.of(number, printed_in)
            elif unit is None or reading not in self.units:
                values[reading] = text.strip()
        return values


def boot_errors(stage: Stage, *patterns: str) -> list[LineClass]:
    """Return a class for each line that ends a boot. Such a line may also state the window."""
    return [
        LineClass(
            stage,
            f"(?P<{BOOT_ERROR}>{pattern})",
            {"window": "tokens"} if "(?P<window>" in pattern else {},
            choose="first",
            stage=stage,
        )
        for pattern in patterns
    ]
