"""Lists what a source is set to, as far as it can bear on a measurement."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

from pinledger.core.quantities import SIZE, Quantity, format_number, unit_of_name
from pinledger.core.secrets import is_secret, mask, mask_words
from pinledger.core.text import Piece, Text
from pinledger.engines.identify import as_other_engine
from pinledger.engines.images import names_image
from pinledger.engines.registry import ENGINES
from pinledger.engines.server import Server
from pinledger.formats.document import Scalar
from pinledger.formulas.tree import Formula, Input, spell_path
from pinledger.formulas.values import Unknown, show
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Entry, Group
from pinledger.ledger.newly_read import was_other_engine
from pinledger.ledger.observations.engine_logs import log_formats
from pinledger.ledger.servers import OTHER_ENGINE, ServerEntry

_ENGINE_PREFIXES = "|".join(prefix for engine in ENGINES for prefix in engine.grammar.prefixes)
# Where the server listens, what it is called, and how it logs. PINNED_PER_HOST and TRANSPORT do matter.
_DOES_NOT_MATTER = re.compile(
    rf"(?:\w*_)?(?:port|hostname|proxy|origins)|(?:{_ENGINE_PREFIXES}|(?:api|bind|listen|server)_)?host"
    r"|tz|served_model_name|alias|api_prefix|root_path|ssl_\w+|allowed_\w+"
    r"|(?:\w*_)?(?:log_?level|logging_level|no_usage_stats|do_not_track)|(?:disable|enable)_log_\w+|log_\w+"
    r"|\w*uvicorn_\w+|max_log_len|verbose|verbosity|metrics|enable_metrics|otlp_\w+|otel_\w+|pythonunbuffered",
    re.IGNORECASE,
)
_CONTAINER_KNOBS = ("gpu_count", "memory_limit")
_READ_BY_GPU_LIBRARIES = re.compile(
    r"(?:CUDA|HIP|ROCR|NVIDIA)_VISIBLE_DEVICES|PYTORCH_\w*ALLOC_CONF|HSA_OVERRIDE_GFX_VERSION|(?:NCCL|GGML)_\w+"
)

ConditionKind = Literal["knob", "flag", "variable"]
"""A `knob` is known to be read by an engine. A `flag` or a `variable` is not, and so could hold anything."""


class RecordedCondition(NamedTuple):
    """One setting that a reading may depend on."""

    knob: Input
    text: str | None
    """The value as it is compared. None for an engine's default, which the image stands for."""
    kind: ConditionKind = "knob"


def conditions_of(source: Entry) -> dict[str, RecordedCondition]:
    """Return a source's conditions, by their names within it. The host has none."""
    return dict(_conditions(source)) if source.name != "host" else {}


def pieces_of(knob: Input) -> Sequence[Piece]:
    """Return the located text that sets a knob. A switch has no value's text, so its flag stands for it."""
    if knob.typed is not None:
        return knob.typed.pieces
    is_switch = isinstance(knob.value, bool) and knob.origin != "engine-default"
    return Text.at(knob.span).pieces if knob.span and is_switch else ()


def typed_texts(source: Entry) -> list[Text]:
    """Return the text of a source's conditions and, for a server, of its other arguments and variables too."""
    texts = [one.knob.typed for one in conditions_of(source).values() if one.knob.typed is not None]
    if isinstance(source, ServerEntry):
        texts += [*source.server.launch.argv, *source.server.launch.env.values()]
    return texts


def is_known_knob(server: Server, name: str) -> bool:
    """Return whether the server's engine is known to read the knob of that name."""
    unknown = (spelling.lstrip("-").replace("-", "_") for spelling in server.unknown_names)
    return server.engine.name != OTHER_ENGINE and name not in unknown


@lru_cache(maxsize=4096)
def _matters(name: str) -> bool:
    is_incidental = _DOES_NOT_MATTER.fullmatch(name.replace("-", "_")) and unit_of_name(name).dimension != SIZE
    return not (is_incidental or is_secret(name))


def _conditions(entry: Entry) -> Iterator[tuple[str, RecordedCondition]]:
    if isinstance(entry, ServerEntry):
        yield from _of_server(_as_other_engine(entry) if was_other_engine(entry.server) else entry)
    elif isinstance(entry, DocumentEntry):
        # A copy, so that the source does not count every key as one that a formula uses.
        yield from _of_document(DocumentEntry(entry.steps, entry.node, entry.shape), len(entry.steps))
    elif isinstance(entry, Group):
        for key, member in entry.members.items():
            yield from ((f"{key}:{name}", condition) for name, condition in _conditions(member))


def _as_other_engine(entry: ServerEntry) -> ServerEntry:
    """Return a server as release 0.1 recorded it: each flag and variable as typed, in the units of its schema."""
    server, known = as_other_engine(entry.server.launch), entry.server.knobs
    for name, knob in server.knobs.items():
        if isinstance(knob.value, Quantity) and name in known and isinstance(known[name].value, Quantity):
            knob.value = known[name].value
    return ServerEntry(entry.steps, server)


def _of_server(entry: ServerEntry) -> Iterator[tuple[str, RecordedCondition]]:
    server, container = entry.server, entry.server.launch.container
    if container.image is not None:
        yield "image", _as_typed(entry.select(["image"])[0].formula)
    for name, knob in server.knobs.items():
        if _matters(name):
            kind: ConditionKind = "knob" if is_known_knob(server, name) else "flag"
            yield name, RecordedCondition(knob, None) if knob.origin == "engine-default" else _as_understood(knob, kind)
    if server.engine.name == OTHER_ENGINE and (words := _words_beside_flags(entry)):
        yield "arguments", _as_understood(Input("arguments", " ".join(words)), "variable")
    read_as_knobs = {id(knob.typed) for knob in server.knobs.values()}
    for name, text in server.launch.env.items():
        if _matters(name) and id(text) not in read_as_knobs:
            yield f"env.{name}", _as_typed(Input(name, text.value, text.span, typed=text), _kind_of_variable(name))
    is_of_job = server.launch.job is not None
    for name in _CONTAINER_KNOBS:
        # A job's request is no condition, since the command that submits it may ask for something else.
        if (limit := getattr(container, name)) is not None and not (name == "gpu_count" and is_of_job):
            yield f"container.{name}", _as_understood(limit)
    if container.gpu_ids:
        yield "container.gpu_ids", _as_understood(Input("gpu_ids", ",".join(container.gpu_ids)))
    built = {f"build.{key}": text for key, text in container.build.items() if _matters(key.rpartition(".")[2])}
    # These texts do not remember their files, which may be git-ignored.
    for name, stated in (built | _volumes_in_use(server)).items():
        yield name, _as_understood(Input(name, stated), "variable")


def _kind_of_variable(name: str) -> ConditionKind:
    return "knob" if _READ_BY_GPU_LIBRARIES.fullmatch(name) else "variable"


def _kind_of_key(key: str) -> ConditionKind:
    """Return the kind of a document's key. A launcher passes on one that is named after an engine's argument."""
    is_argument = any(key.lower() in log_format.arguments.compared for log_format in log_formats().values())
    return "knob" if is_argument else _kind_of_variable(key)


def _volumes_in_use(server: Server) -> dict[str, str]:
    """Return the volumes that a setting names a path in, as the model does. A cache or a log folder may move."""
    paths = [f"{knob.value}/" for name, knob in server.knobs.items() if isinstance(knob.value, str) and _matters(name)]
    paths += [f"{word.value}/" for word in server.launch.argv if server.engine.name == OTHER_ENGINE]
    return {
        spell_path(("volumes", target)): source
        for target, source in server.launch.volumes.items()
        if any(path.startswith(f"{target}/") for path in paths)
    }


def _words_beside_flags(entry: ServerEntry) -> list[str]:
    """Return an unknown engine's subcommand and model, which no knob stands for."""
    argv, knobs = entry.server.launch.argv, entry.server.knobs.values()
    values = {
        (piece.span.start, piece.span.end) for knob in knobs if knob.typed is not None for piece in knob.typed.pieces
    }
    return [
        text
        for word, text in zip(argv, mask_words(word.value for word in argv), strict=True)
        if not text.startswith("-") and (word.pieces[0].span.start, word.pieces[0].span.end) not in values
    ]


def _of_document(entry: Entry, depth: int) -> Iterator[tuple[str, RecordedCondition]]:
    for item in entry.items():
        key = item.steps[-1]
        # A list item goes by its name, as in `name: HF_TOKEN` over `value: ...`.
        is_section = key == "host" and item.keys()  # the machine's settings, not an address
        if not (is_section or _matters(str(getattr(key, "value", key)))):
            continue
        if not (isinstance(item, DocumentEntry) and isinstance(item.node, Scalar)):
            yield from _of_document(item, depth)
        elif not item.is_hidden:
            name = spell_path(item.steps[depth:])
            # An image is recorded as typed, as a flag is, so that a bump can be told from any other change.
            yield name, _as_typed(item.formula, "flag" if names_image(name) else _kind_of_key(str(key)))


def _as_understood(knob: Input, kind: ConditionKind = "knob") -> RecordedCondition:
    """Return a condition that is the same for two spellings of one value, such as 32K and 32768."""
    value = knob.value
    if isinstance(value, Quantity):
        number = format_number(Fraction(value.low) / value.unit.scale, 12, grouped=False)
        return RecordedCondition(knob, f"{number} {value.unit.name}".rstrip(), kind)
    return (
        _as_typed(knob, kind) if isinstance(value, Unknown) else RecordedCondition(knob, _recordable(show(value)), kind)
    )


def _as_typed(knob: Formula, kind: ConditionKind = "knob") -> RecordedCondition:
    """Return a condition that keeps its spelling. To an unknown program, 1.10 may well differ from 1.1."""
    assert isinstance(knob, Input)
    return RecordedCondition(knob, _recordable(show(knob.value) if knob.typed is None else knob.typed.value), kind)


def _recordable(text: str) -> str:
    text = text if text.isalnum() else mask(text)
    return text if text.isprintable() else text.encode("unicode_escape").decode()
