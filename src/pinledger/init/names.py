"""Names what `init` writes: sources, ledgers and schemas."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Container
from itertools import chain, count


def unused(wanted: str, taken: Container[str]) -> str:
    """Return `wanted`, with a number after it if that name is taken."""
    numbered = (f"{wanted}_{number}" for number in count(2))
    return next(name for name in chain([wanted], numbered) if name not in taken)


def stem(path: str) -> str:
    """Return a file's name without its ending."""
    name = posixpath.basename(path)
    return name if name.startswith(".") else posixpath.splitext(name)[0]


def words_of(text: str) -> list[str]:
    """Return the runs of letters and digits in `text`, in lower case."""
    return re.findall(r"[a-z0-9]+", text.lower())


def identifier(text: str) -> str:
    """Return a name that a formula can use."""
    name = "_".join(words_of(text)) or "source"
    return f"_{name}" if name[0].isdigit() else name


def slug(path: str) -> str:
    """Return a name that a file can have."""
    return "-".join(re.findall(r"\w+", path)).lower()[-120:].lstrip("-") or "main"
