"""A shell's variables at one point of a script, and what is left of them where two ways through it meet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.shell.syntax import Statement
from pinledger.formats.shell.values import UNDECIDED, Spread, either_text, either_words, known, same

STEPS = 20_000
"""The most words that are expanded for one launch, with the scripts that it runs."""

Status = bool | None
"""Whether a command succeeds. None where only running it could tell."""
Value = Text | tuple[Text, ...] | dict[str, Text] | None
"""A string, an array, an associative array, or None for a variable that is known to be unset."""


class ShellLimits:
    """Counts the steps that following a script takes, against a limit."""

    def __init__(self) -> None:
        self.left = STEPS

    def spend(self, steps: int, at: Text) -> None:
        self.left -= steps
        if self.left < 0:
            raise limits.OVER_LIMIT.error(at.span, f"reading this shell text takes more than {STEPS:,} steps")


class Variable(NamedTuple):
    value: Value
    exported: bool = False
    attributes: str = ""
    """The letters given to `declare`, such as `r` for read-only."""
    named_at: Span | None = None
    is_only_named: bool = False
    """True after a bare `export NAME`, which leaves the value to the caller."""


class ShellState(Struct):
    """Everything that is known at one point of a script."""

    variables: dict[str, Variable] = field(default_factory=dict)
    arguments: tuple[Text, ...] = ()
    folder: Text | None = None
    exports_all: bool = False
    unread: str = ""
    """Why any variable may have been set by something that could not be read."""
    is_live: bool = True
    """False once this way through the script has ended or jumped."""
    functions: Mapping[str, tuple[Statement, ...]] = field(default_factory=dict)
    """Each body that a name may have by now. Copies share it, so it is replaced and never changed."""
    earlier: int = 0
    """A bit for each of the shell's commands that may have been started on the way here."""

    def copy(self) -> ShellState:
        return replace(self, variables=self.variables.copy())

    def environment(self) -> dict[str, Text]:
        """Return the variables that a command started now would inherit."""
        return {name: v.value for name, v in self.variables.items() if v.exported and isinstance(v.value, Text)}


def words_of(value: Value) -> tuple[Text, ...]:
    """Return the items of an array, or a plain value as a single item."""
    if isinstance(value, dict):
        return tuple(value.values())
    return (value,) if isinstance(value, Text) else value or ()


def joined(states: Iterable[ShellState]) -> ShellState:
    """Return the state that holds whichever of `states` was reached. They must not be used afterwards."""
    live = [state for state in states if state.is_live]
    if not live:
        return ShellState(is_live=False)
    result = live[0]
    for other in live[1:]:
        ours, theirs = result.variables, other.variables
        differing = [name for name, variable in theirs.items() if ours.get(name) is not variable]
        for name in differing + sorted(ours.keys() - theirs.keys()):
            ours[name] = _either_variable(name, ours.get(name), theirs.get(name))
        if result.arguments is not other.arguments:
            result.arguments = tuple(either_words(result.arguments, other.arguments))
        if result.folder is not other.folder:
            result.folder = None
        if result.functions is not other.functions:
            result.functions = _either_functions(result, other)
        # As with Compose's env file, defaults stand where a file is only read if it exists.
        result.unread = other.unread and result.unread
        result.earlier |= other.earlier
    return result


def _either_functions(one: ShellState, other: ShellState) -> dict[str, tuple[Statement, ...]]:
    functions = dict(one.functions)
    for name, bodies in other.functions.items():
        if functions.setdefault(name, bodies) is not bodies:
            functions[name] = tuple({id(body): body for body in functions[name] + bodies}.values())
    return functions


def is_unchanged(before: ShellState, after: ShellState) -> bool:
    """Return whether a round of a loop left what is known as it was."""
    ours, theirs = before.variables, after.variables
    return (
        ours.keys() == theirs.keys()
        and _same_value(before.arguments, after.arguments)
        and all(v is theirs[name] or _same_value(v.value, theirs[name].value) for name, v in ours.items())
    )


def _same_value(one: Value, other: Value) -> bool:
    ours, theirs = words_of(one), words_of(other)
    return len(ours) == len(theirs) and all(map(same, ours, theirs))


def _covers(variable: Variable, other: Variable | None) -> bool:
    """Return whether `variable` is already so unknown that it stands for `other` too."""
    if not isinstance(variable.value, Text) or variable.value.unknown != UNDECIDED or known(variable.value):
        return False
    return not other or (other.exported <= variable.exported and not isinstance(other.value, tuple | dict))


def _either_variable(name: str, one: Variable | None, other: Variable | None) -> Variable:
    present = [variable for variable in (one, other) if variable]
    for variable in present:
        if _covers(variable, other if variable is one else one):
            return variable
    lead = present[-1]._replace(exported=any(variable.exported for variable in present))
    ours, theirs = (variable.value if variable else None for variable in (one, other))
    words = words_of(ours) + words_of(theirs)
    if not words:
        return lead
    if isinstance(ours, tuple) or isinstance(theirs, tuple):
        return lead._replace(value=tuple(either_words(words_of(ours), words_of(theirs))))
    if isinstance(ours, Text) and isinstance(theirs, Text) and present[0].exported == present[1].exported:
        return lead._replace(value=either_text(ours, theirs))
    if isinstance(ours, dict) or isinstance(theirs, dict):
        is_same = isinstance(ours, dict) and isinstance(theirs, dict) and [*ours] == [*theirs]
        unknown = (Spread.of(words[0].span, UNDECIDED, f"${name}"),)
        return lead._replace(value=ours if is_same and _same_value(ours, theirs) else unknown)
    return lead._replace(value=Text.unresolved(words[0].span, UNDECIDED, f"${name}"))
