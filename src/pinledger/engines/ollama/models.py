"""The models that Ollama loads. Its server names none: they are those that the repository pulls or runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pinledger.core.text import Text
from pinledger.models.keys import OllamaKey
from pinledger.models.references import ModelReference

_API_CALL = re.compile(r"""["'](?:model|name)["']\s*:\s*["']([^"']+)["']""")
_VALUED_OPTIONS = ("--keepalive", "--format", "--dimensions")


def models_pulled_by(argv: Sequence[Text]) -> Iterator[ModelReference]:
    """Yield the model that a command such as `docker exec ollama ollama pull NAME` names, with its projector."""
    if (name := _name_in(argv)) is None:
        return
    if name.unknown:
        yield ModelReference("model", name)
    elif key := OllamaKey.parse(name.value):
        yield ModelReference("model", name, str(key))
        yield ModelReference("projector", name, f"{key}#mmproj", is_optional=True)


def _name_in(argv: Sequence[Text]) -> Text | None:
    words = [word.value for word in argv]
    if any(word.endswith("/api/pull") for word in words):
        return next((word[slice(*call.span(1))] for word in argv if (call := _API_CALL.search(word.value))), None)
    for index in range(1, len(words)):
        if words[index] in ("pull", "run") and words[index - 1].rpartition("/")[2] == "ollama":
            later = range(index + 1, len(words))
            names = (argv[at] for at in later if words[at][:1] != "-" and words[at - 1] not in _VALUED_OPTIONS)
            return next(names, None)
    return None
