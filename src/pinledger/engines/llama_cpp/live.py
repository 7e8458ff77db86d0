"""What a running llama-server tells. Neither `/props` nor `/v1/models` wakes it or loads a router's model."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.engines.live import Child, Comparison, Inquiry, LiveApi
from pinledger.engines.llama_cpp.arguments import AUTO_SLOTS_FLAG
from pinledger.engines.settings import figure, is_given, text_of
from pinledger.models.keys import DEFAULT_QUANT


class _Slot(Struct):
    n_ctx: int


class _Props(Struct):
    default_generation_settings: _Slot
    total_slots: int = 0
    model_path: str = ""
    build_info: str = ""
    role: str = ""


class _Meta(Struct):
    n_ctx_train: int = 0


class _Status(Struct):
    value: str = ""
    args: list[str] = []


class _Model(Struct):
    id: str
    aliases: list[str] = []
    meta: _Meta | None = None
    status: _Status = field(default_factory=_Status)


class _Models(Struct):
    data: list[_Model]


def _ask(inquiry: Inquiry) -> Iterator[Comparison]:
    settings, props = inquiry.settings, inquiry.json("/props", _Props)
    build = re.match(r"b([0-9]{1,6})\b", props.build_info)
    if build:
        yield inquiry.version(build[1])
    if props.role == "router":
        has_model = is_given(settings, "model", "hf_repo", "model_url", "docker_repo")
        yield Comparison("role", "a router", "one model" if has_model else "a router", not has_model, None)
        return
    models = inquiry.json("/v1/models", _Models).data
    if props.model_path:
        yield _model(inquiry, props.model_path)
    yield from inquiry.names(sorted({name for m in models for name in (m.id, *m.aliases)}), text_of(settings, "alias"))

    window, slots = props.default_generation_settings.n_ctx, props.total_slots
    # Where the repository does not say which build runs, an early one may: it has one slot, and pads no context.
    is_early = settings.version is None and build is not None and 1 < int(build[1]) < AUTO_SLOTS_FLAG[0]
    context, declared = figure(settings.knobs.get("ctx_size")), inquiry.number("window")
    also = [int(context) // slots] if is_early and context and slots else []
    also += [min(declared, model.meta.n_ctx_train) for model in models if declared and model.meta]
    yield inquiry.derived("window", window, also)
    if slots:
        yield inquiry.derived("slots", slots, [1] if is_early and not is_given(settings, "parallel") else [])
        inquiry.keep({"default_generation_settings": {"n_ctx": window}, "total_slots": slots})


def _model(inquiry: Inquiry, path: str) -> Comparison:
    """Compare the file that is loaded. One that the server fetched is in its cache, named after its source."""
    settings = inquiry.settings
    file = text_of(settings, "model")
    source = text_of(settings, "hf_repo") or (None if file else text_of(settings, "model_url"))
    if source is None or source.unknown:
        return inquiry.model(path, source or file)
    if is_given(settings, "hf_repo"):
        repo, _, quant = source.value.partition(":")
        named = text_of(settings, "hf_file") or file
        parts = [repo, named.value.rpartition("/")[2] if named and not named.unknown else quant]
    else:
        parts = [source.value.partition("?")[0].rpartition("/")[2]]
    agrees = all(_words(part) in _words(path) for part in parts if part and part != DEFAULT_QUANT)
    return replace(inquiry.model(path, source), agrees=agrees)


def _words(name: str) -> str:
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "


def _children(inquiry: Inquiry) -> dict[str, Child]:
    """Return a router's models. It lists the arguments of those that are not loaded too."""
    models = inquiry.json("/v1/models", _Models).data
    return {model.id: Child(model.status.args, model.status.value in ("loaded", "sleeping")) for model in models}


LIVE = LiveApi(ask=_ask, children=_children)
