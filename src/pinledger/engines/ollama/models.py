"""The models that Ollama loads. Its server names none: they are those that the repository pulls, runs or creates."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pinledger.core.text import Text
from pinledger.models.keys import OllamaKey
from pinledger.models.references import ModelReference

_API_CALL = re.compile(r"""["'](?:model|name)["']\s*:\s*["']([^"']+)["']""")
_VALUED_OPTIONS = ("--keepalive", "--format", "--dimensions")


def models_pulled_by(argv: Sequence[Text]) -> Iterator[ModelReference]:
    """Yield the model that a command such as `docker exec ollama ollama pull NAME` names, with its projector."""
    if created := _created_by(argv):
        yield created
    if (name := _name_in(argv)) is None:
        return
    if name.unknown:
        yield ModelReference("model", name)
    elif key := OllamaKey.parse(name.value):
        yield ModelReference("model", name, str(key))
        yield ModelReference("projector", name, f"{key}#mmproj", is_optional=True)


def _created_by(argv: Sequence[Text]) -> ModelReference | None:
    """Return the Modelfile of a command `ollama create NAME -f PATH`."""
    pairs = enumerate(pairwise(word.value for word in argv))
    start = next((at + 2 for at, pair in pairs if (pair[0].rpartition("/")[2], pair[1]) == ("ollama", "create")), None)
    if start is None:
        return None
    path, key, words = Text.placed("Modelfile", argv[start - 1].span), None, iter(argv[start:])
    for word in words:
        option, equals, _ = word.value.partition("=")
        if option in ("-f", "--file"):
            path = word[len(option) + 1 :] if equals else next(words, path)
        elif word.value in ("-q", "--quantize"):
            return None  # its weights are no longer those of its base
        elif key is None and not word.unknown:
            key = OllamaKey.parse(word.value)
    return ModelReference("model", path, created_as=str(key or "?"))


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
