"""Reads the two things in an Ollama Modelfile that size a model: its base, and its whole-number parameters."""

from __future__ import annotations

import re
from typing import NamedTuple

from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import Scalar

# A quoted text, such as a system prompt, may run over several lines that look like instructions.
_INSTRUCTION = re.compile(
    r'^[ \t]*(\w+)[ \t]+(?:(\w+)[ \t]+)?(?:"""(?s:.*?)"""|"([^"]*)"|([^\r\n]*[^\s]))', re.MULTILINE | re.ASCII
)
_SIZING = ("num_ctx", "num_gpu")
_WHOLE = re.compile(r"-?[0-9]{1,10}")


class Modelfile(NamedTuple):
    base: Text | None
    """The model or the file after FROM."""
    parameters: dict[str, Scalar]


def read_modelfile(file: File) -> Modelfile:
    """Return what a Modelfile says. Of a parameter that is given twice, the last counts."""
    base, parameters = None, {}
    for found in _INSTRUCTION.finditer(file.text):
        if (group := 3 if found[3] is not None else 4 if found[4] is not None else None) is None:
            continue
        instruction, name, value, span = found[1].lower(), found[2], found[group], Span(file, *found.span(group))
        if instruction == "from" and base is None:
            base = Text.at(span)
        elif instruction == "parameter" and name in _SIZING and _WHOLE.fullmatch(value):
            parameters[name] = Scalar(int(value), value, span)
    return Modelfile(base, parameters)
