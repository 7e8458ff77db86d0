"""Reads the options of Ollama from its Go source."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rows import Option, variables_in


def options(root: Path) -> Iterator[Option]:
    """Yield each variable that the source mentions."""
    for option in variables_in((file for file in root.rglob("*.go") if not file.name.endswith("_test.go")), "OLLAMA"):
        yield option._replace(knob=option.knob.removeprefix("OLLAMA_").lower())
