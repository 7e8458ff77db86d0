"""Names what `init` writes: sources, ledgers and schemas."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Container
from itertools import count


def unused(wanted: str, taken: Container[str]) -> str:
    """Return `wanted`, with a number after it if that name is taken."""
    return next(name for number in count(1) if (name := f"{wanted}_{number}" if number > 1 else wanted) not in taken)


def stem(path: str) -> str:
    """Return a file's name without its ending."""
    name = posixpath.basename(path)
    return name if name.startswith(".") else posixpath.splitext(name)[0]


def identifier(text: str) -> str:
    """Return a name that a formula can use."""
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower())) or "source"
    return f"_{name}" if name[0].isdigit() else name


def slug(path: str) -> str:
    """Return a name that a file can have."""
    return "-".join(re.findall(r"\w+", path)).lower()[-120:].lstrip("-") or "main"
