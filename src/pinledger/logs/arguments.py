"""Reads the settings that a log lists. Most such lists are Python reprs, which no literal parser can read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

_PART = re.compile(
    r"""(?:'(\w+)': |\b(\w+)=|\b([A-Z][A-Z0-9_]+):)(?:'([^']*)'|([\w.+-]+)(?![(\w]))?"""
    r"""|'[^']*'|"[^"]*"|([(\[{])|([)\]}])"""
)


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
    listed_whenever_set: Sequence[str] = ()
    """The knobs that even such a list must hold, because they have no default until the engine starts."""
    rewritten_under: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The arguments that it may change before it lists them, each with the argument and value that cause that."""
    variable_prefix: str = ""
    """What precedes each knob's name, in a list of `VARIABLE:value` pairs."""

    def read(self, text: str) -> tuple[dict[str, str], bool]:
        """Return the plain values that are as they were given, and whether the list is whole.

        `text` is what follows the list's opening bracket.
        """
        found, is_whole = self._plain_values(text)
        rewritten = {name for name, (other, value) in self.rewritten_under.items() if found.get(other) == value}
        return {name: value for name, value in found.items() if name not in rewritten}, is_whole

    def _plain_values(self, text: str) -> tuple[dict[str, str], bool]:
        found: dict[str, str] = {}
        depth = 0
        for quoted_key, key, variable, quoted, bare, opens, closes in _PART.findall(text):
            depth += bool(opens) - bool(closes)
            if depth < 0:
                return found, "..." not in text
            if depth == 0 and (quoted or bare) and bare != "None":
                found[quoted_key or key or variable.removeprefix(self.variable_prefix).lower()] = quoted or bare
        return found, False
