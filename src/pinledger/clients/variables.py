"""Finds the calls that a set of environment variables configures."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.clients.calls import Call, SettingsNode, Site, read_calls
from pinledger.clients.registry import ANY_PROGRAM, IN_VARIABLES, SDK_VARIABLES
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Scalar

_ENDING = r"(?:_API)?(?:_BASE_URLS?|_BASE|_URL|_BINDING_HOST|_HOST|_ENDPOINT)"
ADDRESS_VARIABLE = re.compile(
    rf"((?:[A-Z0-9]+_){{0,4}}(?:OPENAI|ANTHROPIC|OLLAMA|[A-Z]*LLM|LLAMA(?:_?CPP)?|SGLANG|TEI|MLX|EMBED(?:DINGS?)?|INFERENCE))"
    rf"(?:_COMPATIBLE)?{_ENDING}"
)
"""The name of a variable that says where a model server is. Its first group is shared with the model's variable."""
_ASSIGNED_ENDING = re.compile(r"_(?:URLS?|BASE|HOST|ENDPOINT)\b")
_NAME_BEFORE = re.compile(r"[A-Z0-9_]+\Z")
_NEED_A_SCHEME = frozenset({*SDK_VARIABLES, *(name for client in IN_VARIABLES for name in client.address.split())})
_PLAIN_MODEL_VARIABLES = "MODEL MODEL_NAME LLM_MODEL DEFAULT_MODEL"


def mentions_address_variable(text: str) -> bool:
    """Return whether `text` names an address variable. Searching for the ending first is many times quicker."""
    names = (_NAME_BEFORE.search(text, max(0, end.end() - 60), end.end()) for end in _ASSIGNED_ENDING.finditer(text))
    return any(name and ADDRESS_VARIABLE.fullmatch(name[0]) for name in names)


def address_variables(variables: dict[str, Text]) -> dict[str, str]:
    """Return the stem of each variable that holds a model server's URL, by the variable's name."""
    urls = (name for name, text in variables.items() if "://" in text.value or name in _NEED_A_SCHEME)
    named = map(ADDRESS_VARIABLE.fullmatch, urls)
    return {match[0]: match[1] for match in named if match}


def calls_in_variables(variables: dict[str, Text], program: str, found_in: str, site: Site) -> Iterator[Call]:
    """Yield the calls of a process with these variables. `program` is its image, or other text that names it."""
    stems = address_variables(variables)
    if not stems:
        return
    span = variables[next(iter(stems))].span
    entry = SettingsNode(Mapping({name: Scalar.of_text(text) for name, text in variables.items()}, {}, span))
    left = dict(stems)
    for client in IN_VARIABLES:
        names = client.address.split()
        is_this = not client.needs_sign or re.search(client.sign, program)
        if is_this and not left.keys().isdisjoint(names) and all(map(entry.find, client.requires)):
            yield from read_calls(client, entry, found_in, site)
            left = {name: stem for name, stem in left.items() if name not in names}
    for name, stem in left.items():
        models = f"{stem}_MODEL {stem}_MODEL_NAME {_PLAIN_MODEL_VARIABLES if len(stems) == 1 else ''}"
        appends = {"": SDK_VARIABLES[name]} if name in SDK_VARIABLES else {}
        yield from read_calls(replace(ANY_PROGRAM, address=name, model=models, appends=appends), entry, found_in, site)
