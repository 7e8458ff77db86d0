"""What a running Ollama tells: the models that it has, and the window of each one that is loaded."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.engines.live import Comparison, Inquiry, LiveApi
from pinledger.formats.document import to_plain
from pinledger.models.gguf_shape import GgufMetadata
from pinledger.models.keys import OLLAMA, OllamaKey
from pinledger.models.lock_file import LockedModel, LockEntry

_LEAST_TRAINED = 8192
"""Many models were trained for this many tokens or more, and few that chat for less."""
_OWN_WINDOW = (
    "a request's or a Modelfile's num_ctx may have chosen it, or the model's own length, which `pinledger lock` records"
)


class _Details(Struct):
    family: str = ""
    parent_model: str = ""


class _Model(Struct):
    name: str
    size_vram: int = 0
    context_length: int = 0
    details: _Details = field(default_factory=_Details)


class _Models(Struct):
    models: list[_Model] | None


class _Version(Struct):
    version: str


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    yield inquiry.version(inquiry.json("/api/version", _Version).version)
    models = [(model, entry) for model, entry in inquiry.models if model.role == "model"]
    pulled = {_key(m.key): (m, entry) for m, entry in models if m.key and m.key.startswith(OLLAMA) and not m.parameters}
    stored = {_key(model.name) for model in inquiry.json("/api/tags", _Models).models or ()}
    for key, (model, _) in pulled.items():
        name = key.removeprefix(OLLAMA)
        yield Comparison("model", name if key in stored else "not pulled", name, key in stored, model.span)
    in_memory = inquiry.json("/api/ps", _Models).models or []
    if not any(loaded.context_length for loaded in in_memory):
        inquiry.unasked.append("the window, which it tells only of a loaded model")
    for loaded in in_memory:
        key = _key(loaded.name)
        if pulled and len(pulled) == len(models) and pulled.keys().isdisjoint((key, _key(loaded.details.parent_model))):
            declared = ", ".join(name.removeprefix(OLLAMA) for name in pulled)
            yield Comparison("loaded model", loaded.name, declared, False, None, "warning")
        if loaded.context_length:
            yield _window(inquiry, loaded, pulled[key][1] if key in pulled else None)
            inquiry.keep({"size_vram": loaded.size_vram, "context_length": loaded.context_length})


def _key(name: str) -> str:
    """Return one spelling for all names of a model: Ollama ignores case, and fills in the registry and the tag."""
    return str(OllamaKey.parse(name) or name).lower()


def _window(inquiry: Inquiry, loaded: _Model, entry: LockEntry | None) -> Comparison:
    """Compare a loaded model's window. Its own `num_ctx` wins over the server's, and its trained length caps both."""
    running, declared = loaded.context_length, inquiry.number("window")
    also: list[object] = [node.value for model, _ in inquiry.models if (node := model.parameters.get("num_ctx"))]
    if isinstance(entry, LockedModel):
        own = entry.config.entries.get("ollama.num_ctx")
        asked = declared if own is None else to_plain(own)
        trained = GgufMetadata(entry).count("context_length")
        also += [min(asked, trained or asked)] if isinstance(asked, int) else []
    elif "bert" in loaded.details.family and running < (declared or 0):  # an embedding model's length is short
        also.append(running)
    compared = inquiry.derived("window", running, [figure for figure in also if isinstance(figure, int)])
    may_be_capped = not isinstance(entry, LockedModel) and _LEAST_TRAINED <= running < (declared or 0)
    severity = "warning" if may_be_capped else compared.severity
    return replace(compared, running=f"{running:,} for {loaded.name}", severity=severity, remedy=_OWN_WINDOW)


LIVE = LiveApi(ask=_ask)
