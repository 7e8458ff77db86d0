"""The GGUF files that llama-server loads."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.engines.settings import Settings, setting, since, text_of
from pinledger.models.keys import DEFAULT_QUANT, HubKey, remote_key
from pinledger.models.references import ModelReference, Role

_LOADS_PROJECTORS = 5332
_DRAFT_BESIDE_MODEL = re.compile(r"draft-(mtp|dflash|eagle3|dspark)")
_CACHED_MODEL = re.compile(r"\[?([\w.-]+/[\w.-]+(?::[\w.+-]+)?)\]?")


def models(server: Settings) -> Iterator[ModelReference]:
    """Yield its model, projector and draft. With `-hf`, the last two may come from the model's own repository."""
    path, url = text_of(server, "model"), text_of(server, "model_url")
    repo = text_of(server, "hf_repo") or (None if path or url else _preset_name(server))
    # With a repository, `-m` names a file in it.
    file = text_of(server, "hf_file") or path
    if repo:
        yield _from_hub("model", repo, file)
    elif docker := text_of(server, "docker_repo"):
        yield ModelReference("model", docker, None if docker.unknown else f"docker://{docker.value}")
    elif model := url or path:
        yield _from_file("model", model)

    if setting(server, "mmproj_auto") is not False:
        if projector := text_of(server, "mmproj_url") or text_of(server, "mmproj"):
            yield _from_file("projector", projector)
        elif repo and since(server, _LOADS_PROJECTORS):
            yield replace(_from_hub("projector", repo, file, "mmproj"), is_optional=True)

    draft = text_of(server, "model_draft")
    if draft_repo := text_of(server, "spec_draft_hf"):
        yield _from_hub("draft", draft_repo, draft, "" if draft else "draft")
    elif draft:
        yield _from_file("draft", draft)
    elif repo and (kind := _DRAFT_BESIDE_MODEL.search(str(setting(server, "spec_type")))):
        yield replace(_from_hub("draft", repo, file, kind[1]), is_optional=True)


def _from_file(role: Role, path_or_url: Text) -> ModelReference:
    return ModelReference(role, path_or_url, None if path_or_url.unknown else remote_key(path_or_url.value))


def _from_hub(role: Role, repo: Text, file: Text | None, companion: str = "") -> ModelReference:
    if unknown := next((text for text in (repo, file) if text and text.unknown), None):
        return ModelReference(role, Text.unresolved(unknown.span, unknown.unknown))
    name, _, quant = repo.value.partition(":")
    key = HubKey(name, path=file.value.lstrip("/")) if file else HubKey(name, quant=quant or DEFAULT_QUANT)
    return ModelReference(role, repo, str(replace(key, companion=companion)), variant=file)


def _preset_name(server: Settings) -> Text | None:
    """Return a router preset's name if it stands for a model in llama.cpp's cache, as `[org/repo:Q8_0]` does."""
    section = server.launch.home
    name = _CACHED_MODEL.fullmatch(section.text) if section else None
    return Text.at(section)[slice(*name.span(1))] if section and name else None
