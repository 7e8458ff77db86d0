"""What a source is set to, as far as it can bear on a measurement."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from pinledger.core.quantities import SIZE, Quantity, format_number, unit_of_name
from pinledger.core.secrets import is_secret, mask, mask_words
from pinledger.engines.server import Server
from pinledger.formats.document import Scalar
from pinledger.formulas.tree import Formula, Input, spell_path
from pinledger.formulas.values import Unknown, show
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Entry, Group
from pinledger.ledger.servers import OTHER_ENGINE, ServerEntry

# Where the server listens, what it is called, and how it logs. PINNED_PER_HOST and TRANSPORT do matter.
_DOES_NOT_MATTER = re.compile(
    r"(?:\w*_)?(?:port|hostname|proxy|origins)|(?:(?:vllm|sglang|llama_arg|ollama|api|bind|listen|server)_)?host"
    r"|tz|served_model_name|alias|api_prefix|root_path|ssl_\w+|allowed_\w+"
    r"|(?:\w*_)?(?:log_?level|logging_level|no_usage_stats|do_not_track)|(?:disable|enable)_log_\w+|log_\w+"
    r"|\w*uvicorn_\w+|max_log_len|verbose|verbosity|metrics|enable_metrics|otlp_\w+|otel_\w+|pythonunbuffered",
    re.IGNORECASE,
)
_CONTAINER_KNOBS = ("gpu_count", "memory_limit")
_MOST_CHANGES = 3


class Condition(NamedTuple):
    knob: Input
    text: str | None
    """As it is recorded. None for an engine's default, which the image stands for."""


def conditions_of(source: Entry) -> dict[str, Condition]:
    """By name within the source. The host has none."""
    return dict(_conditions(source)) if source.name != "host" else {}


def recorded(conditions: Mapping[str, Condition]) -> dict[str, str]:
    return {name: condition.text for name, condition in conditions.items() if condition.text is not None}


def changes(then: Mapping[str, str], now: Mapping[str, str], names: Collection[str] | None) -> str:
    """Such as `max_model_len was 8192 and is now 16384`, for `names` or for all. Empty if nothing changed."""
    found = [
        f"{name} was {_shown(then.get(name))} and is now {_shown(now.get(name))}"
        for name in ({**now, **then} if names is None else names)
        if then.get(name) != now.get(name)
    ]
    more = len(found) - _MOST_CHANGES
    return "; ".join(found[:_MOST_CHANGES]) + (f"; and {more} more" if more > 0 else "")


def _shown(text: str | None) -> str:
    return "not set" if text is None else text or "empty"


@lru_cache(maxsize=4096)
def _matters(name: str) -> bool:
    is_incidental = _DOES_NOT_MATTER.fullmatch(name.replace("-", "_")) and unit_of_name(name).dimension != SIZE
    return not (is_incidental or is_secret(name))


def _conditions(entry: Entry) -> Iterator[tuple[str, Condition]]:
    if isinstance(entry, ServerEntry):
        yield from _of_server(entry)
    elif isinstance(entry, DocumentEntry):
        # A copy, so that the source does not count every key as one that a formula uses.
        yield from _of_document(DocumentEntry(entry.steps, entry.node, entry.shape), len(entry.steps))
    elif isinstance(entry, Group):
        for key, member in entry.members.items():
            yield from ((f"{key}:{name}", condition) for name, condition in _conditions(member))


def _of_server(entry: ServerEntry) -> Iterator[tuple[str, Condition]]:
    server, container = entry.server, entry.server.launch.container
    if container.image is not None:
        yield "image", _as_typed(entry.select(["image"])[0].formula)
    for name, knob in server.knobs.items():
        if _matters(name):
            yield name, Condition(knob, None) if knob.origin == "engine-default" else _as_understood(knob)
    if server.engine.name == OTHER_ENGINE and (words := _words_beside_flags(entry)):
        yield "arguments", _as_understood(Input("arguments", " ".join(words)))
    read_as_knobs = {id(knob.typed) for knob in server.knobs.values()}
    for name, text in server.launch.env.items():
        if _matters(name) and id(text) not in read_as_knobs:
            yield f"env.{name}", _as_typed(Input(name, text.value, text.span, typed=text))
    for name in _CONTAINER_KNOBS:
        if (limit := getattr(container, name)) is not None:
            yield f"container.{name}", _as_understood(limit)
    if container.gpu_ids:
        yield "container.gpu_ids", _as_understood(Input("gpu_ids", ",".join(container.gpu_ids)))
    built = {f"build.{key}": text for key, text in container.build.items() if _matters(key.rpartition(".")[2])}
    for name, stated in (built | _volumes_in_use(server)).items():
        yield name, _as_understood(Input(name, stated))


def _volumes_in_use(server: Server) -> dict[str, str]:
    """Those under a path that a setting names, as the model's is. A cache or a log folder may move."""
    paths = [f"{knob.value}/" for name, knob in server.knobs.items() if isinstance(knob.value, str) and _matters(name)]
    paths += [f"{word.value}/" for word in server.launch.argv if server.engine.name == OTHER_ENGINE]
    return {
        spell_path(("volumes", target)): source
        for target, source in server.launch.volumes.items()
        if any(path.startswith(f"{target}/") for path in paths)
    }


def _words_beside_flags(entry: ServerEntry) -> list[str]:
    """An unknown engine's subcommand and model, which no knob stands for."""
    argv, knobs = entry.server.launch.argv, entry.server.knobs.values()
    values = {
        (piece.span.start, piece.span.end) for knob in knobs if knob.typed is not None for piece in knob.typed.pieces
    }
    return [
        text
        for word, text in zip(argv, mask_words(word.value for word in argv), strict=True)
        if not text.startswith("-") and (word.pieces[0].span.start, word.pieces[0].span.end) not in values
    ]


def _of_document(entry: Entry, depth: int) -> Iterator[tuple[str, Condition]]:
    for item in entry.items():
        key = item.steps[-1]
        # A list item goes by its name, as in `name: HF_TOKEN` over `value: ...`.
        is_section = key == "host" and item.keys()  # the machine's settings, not an address
        if not (is_section or _matters(str(getattr(key, "value", key)))):
            continue
        if not (isinstance(item, DocumentEntry) and isinstance(item.node, Scalar)):
            yield from _of_document(item, depth)
        elif not item.is_hidden:
            yield spell_path(item.steps[depth:]), _as_typed(item.formula)


def _as_understood(knob: Input) -> Condition:
    """The same for two spellings of one value, such as 32K and 32768."""
    value = knob.value
    if isinstance(value, Quantity):
        number = format_number(Fraction(value.low) / value.unit.scale, 12, grouped=False)
        return Condition(knob, f"{number} {value.unit.name}".rstrip())
    return _as_typed(knob) if isinstance(value, Unknown) else Condition(knob, _recordable(show(value)))


def _as_typed(knob: Formula) -> Condition:
    """Where the program that reads it is not known, 1.10 may well differ from 1.1."""
    assert isinstance(knob, Input)
    return Condition(knob, _recordable(show(knob.value) if knob.typed is None else knob.typed.value))


def _recordable(text: str) -> str:
    text = text if text.isalnum() else mask(text)
    return text if text.isprintable() else text.encode("unicode_escape").decode()
