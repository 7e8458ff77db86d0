"""Reads the settings that a log lists. Most such lists are Python reprs, which no literal parser can read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

_PART = re.compile(
    r"""(?:'(\w+)': |\b(\w+)=|\b([A-Z][A-Z0-9_]+):)(?:'([^']*)'|([\w.+-]+)(?![(\w]))?"""
    r"""|'[^']*'|"[^"]*"|([(\[{])|([)\]}])"""
)


class ListedArguments(Struct):
    """The arguments that one line lists."""

    names: set[str] = field(default_factory=set)
    values: dict[str, str] = field(default_factory=dict)
    """The plain values that are printed as they were given."""
    unset: set[str] = field(default_factory=set)
    """The names that are listed with no value."""
    is_whole: bool = False
    """Whether the list is closed, and nothing was cut from it."""


class ArgumentList(Struct, frozen=True, eq=False):
    """How an engine lists its settings at start-up."""

    compared: Sequence[str] = ()
    """The knobs that bear on memory, and that it prints as they were given."""
    window: str = ""
    """The argument that sets the window."""
    model: str = ""
    """The argument that names the model."""
    changes_mark: str = ""
    """Text that marks a list of only what differs from the defaults."""
    defaults: Mapping[str, str | None] = field(default_factory=dict)
    """What such a list leaves out, as it would be printed. None is an argument that is listed whenever it is set."""
    rewritten_under: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The arguments that it may change before it lists them, each with the argument and value that cause that."""
    variable_prefix: str = ""
    """What precedes each knob's name, in a list of `VARIABLE:value` pairs."""

    def read(self, text: str) -> ListedArguments:
        """Return the arguments in `text`, which is what follows the list's opening bracket."""
        listed, depth = ListedArguments(), 0
        for quoted_key, key, variable, quoted, bare, opens, closes in _PART.findall(text):
            depth += bool(opens) - bool(closes)
            if depth < 0:
                listed.is_whole = "..." not in text
                break
            if depth == 0 and (name := quoted_key or key or variable.removeprefix(self.variable_prefix).lower()):
                listed.names.add(name)
                if bare == "None" or (variable and not bare):
                    listed.unset.add(name)
                elif quoted or bare:
                    listed.values[name] = quoted or bare
        for name in [
            name for name, (other, value) in self.rewritten_under.items() if listed.values.get(other) == value
        ]:
            listed.values.pop(name, None)
        return listed
