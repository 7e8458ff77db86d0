"""Spells commands and their arguments so that they can be pasted into a shell."""

from __future__ import annotations

import shlex


def shell_word(text: str) -> str:
    """Return `text` as one word of a shell command, quoted only if it has to be."""
    if text.isprintable() and "`" not in text:
        return shlex.quote(text)
    # Reports spell control characters out, and take a backtick for the end of a command, so neither may be left bare.
    data = text.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and chr(b) not in "`'\\" else f"\\x{b:02x}" for b in data) + "'"


def shell_command(*words: str) -> str:
    """Return the command line that gives a program exactly these words."""
    return " ".join(map(shell_word, words))


def path_argument(path: str) -> str:
    """Return `path` spelt so that no program takes it for an option."""
    return f"./{path}" if path.startswith("-") else path
