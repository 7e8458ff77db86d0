"""The models that ds4-server loads."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core.text import Text
from pinledger.engines.settings import Settings, text_of
from pinledger.models.references import ModelReference, Role

_FLAGS: dict[Role, str] = {"model": "model", "draft": "mtp"}


def models(server: Settings) -> Iterator[ModelReference]:
    """Yield its GGUF file, and that of `--mtp`. A relative path starts at `--chdir`."""
    folder = text_of(server, "chdir")
    for role, knob in _FLAGS.items():
        if path := text_of(server, knob):
            is_relative = not path.unknown and not path.value.startswith("/")
            yield ModelReference(role, folder + Text.placed("/", path.span) + path if folder and is_relative else path)
