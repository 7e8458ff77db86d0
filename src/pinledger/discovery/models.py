"""Works out which models a server loads, and the key of each in the lock, from the repository's files alone."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.secrets import mask
from pinledger.core.text import Text
from pinledger.discovery.model_commands import DOWNLOADS, PULLS, commands_in, files_with, own_commands
from pinledger.discovery.model_places import CONTAINER, is_on_host, key_of_place, place_of
from pinledger.discovery.servers import discover
from pinledger.engines.engine import PulledModels
from pinledger.engines.server import Server
from pinledger.models.downloads import downloads_in
from pinledger.models.keys import HUB, OLLAMA, OllamaKey, key_inside, remote_key
from pinledger.models.modelfile import read_modelfile
from pinledger.models.references import ModelReference, ServerModel
from pinledger.repo.checkout import cloned
from pinledger.repo.private_files import has_private_settings
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch

# By a key's scheme: each variable that moves the cache, with the cache's place in it, and then its usual place.
_CACHES = {
    HUB: ({"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HOME": "/hub"}, "/root/.cache/huggingface/hub"),
    OLLAMA: ({"OLLAMA_MODELS": ""}, "/root/.ollama/models"),
}
_ADDRESS = re.compile(r"([a-z][a-z0-9+]*://)(?:[^/?#]*@)?([^?#]*)")


def server_models(server: Server, workspace: Workspace) -> list[ServerModel]:
    """Return the models that a server loads, each once."""
    loads = server.engine.loads
    references = _pulled(server, loads, workspace) if isinstance(loads, PulledModels) else loads(server)
    models = [_resolved(reference, server.launch, workspace) for reference in references]
    if any(model.place for model in models) and has_private_settings(server.path, workspace):
        models = _as_committed(models, server, workspace)
    return list({_identity(model): model for model in reversed(models)}.values())[::-1]


def _identity(model: ServerModel) -> tuple[object, ...]:
    return model.role, model.key or model.name, *sorted((name, each.value) for name, each in model.parameters.items())


def _as_committed(models: list[ServerModel], server: Server, workspace: Workspace) -> list[ServerModel]:
    """Give paths the keys that they have without an ignored `.env`, which often moves the folder of all models."""
    clean = workspace.remember("cloned", lambda: cloned(workspace))
    twins = (each for each in discover(clean, server.path).servers if each.name == server.name)
    by_name = {model.name: model for twin in twins for model in server_models(twin, clean) if model.key}
    return [replace(by_name[m.name], folders=m.folders) if m.place and m.name in by_name else m for m in models]


def _pulled(server: Server, pulled: PulledModels, workspace: Workspace) -> Iterator[ModelReference]:
    """Yield the models that commands fetch into a server, where its engine takes them that way."""
    commands = own_commands(server.launch, workspace, PULLS)
    near = workspace.narrowed(
        lambda: [path for path in files_with(PULLS, workspace) if _is_near(path, server.path)],
        lambda path, text: (path.endswith(".sh") or _is_near(path, server.path)) and text,
    )
    for path in near:
        # A file with servers of this engine speaks for those, and a server's own container only for that server.
        peers = [each for each in discover(workspace, path).servers if each.engine is server.engine]
        others = {each.launch.span.start for each in peers} - {server.launch.span.start}
        if path == server.path or not peers:
            found = commands_in(path, workspace, PULLS)
            commands += [each.command for each in found if each.launch.span.start not in others]
    named = [(command, reference) for command in commands for reference in pulled.named_by(command.argv)]
    created = {reference.created_as for _, reference in named if reference.created_as}
    for command, reference in named:
        model = _base_of(reference, command, server.launch, workspace) if reference.created_as else reference
        if model is not None and (model.key or "").partition("#")[0] not in created - {reference.created_as}:
            yield model


def _base_of(modelfile: ModelReference, command: Launch, server: Launch, workspace: Workspace) -> ModelReference | None:
    """Return the pulled model that a Modelfile of the repository builds on, with the parameters that it sets."""
    places = (place_of(modelfile.text, launch, server) for launch in (command, server))
    paths = (place[2:] for place in places if place and place.startswith("./"))
    if (path := next(filter(workspace.tree.is_file, paths), None)) is None:
        return None
    try:
        base, parameters = read_modelfile(workspace.file(path))
    except InputError:
        return None
    if base is None or base.value.endswith(".gguf") or (key := OllamaKey.parse(base.value)) is None:
        return None
    return ModelReference("model", base, str(key), parameters=parameters)


def _is_near(path: str, server_path: str) -> bool:
    """Return whether one file's folder holds the other's, where a `scripts` or `bin` folder counts as its parent."""
    folder, own = (re.sub(r"(?:(?<![^/])(?:scripts|bin)/)?[^/]*\Z", "", each, count=1) for each in (path, server_path))
    return folder.startswith(own) or own.startswith(folder)


def _resolved(reference: ModelReference, launch: Launch, workspace: Workspace) -> ServerModel:
    text, key = reference.text, reference.key
    address = _ADDRESS.match(text.value)
    name = mask("".join(address.groups()) if address else text.value)
    model = ServerModel(reference.role, name, text.span, key, reference.is_optional, parameters=reference.parameters)
    if staged := next((path for path in launch.staged if f"{text.value}/".startswith(f"{path}/")), None):
        inside = "" if text.value in launch.staged else text.value[len(staged) + 1 :]
        key = _key_of_source(launch.staged.get(text.value) or launch.staged[staged])
        return replace(model, key=key_inside(key, inside), name=key_inside(key, inside))
    if key is not None:
        return replace(model, folders=_mounted_cache(key, launch))
    if address and not text.unknown:
        return replace(model, key=name)
    if (place := place_of(text, launch, launch)) is None:
        return replace(model, unknown=text.unknown or "it depends on a variable that nothing here sets")
    key = _downloaded_to(place, launch, workspace) or key_of_place(place)
    return replace(model, key=key, place=place, folders=(place,) if is_on_host(place) else ())


def _key_of_source(source: str) -> str:
    """Return the key for an operator's source: an address, `pvc://CLAIM/PATH`, a path, or a Hub repository's name."""
    if source.startswith(("/", "file://")):
        return key_of_place(source.removeprefix("file://"))
    address = _ADDRESS.match(source)
    return remote_key(source) or ("".join(address.groups()) if address else remote_key(HUB + source) or source)


def _mounted_cache(key: str, launch: Launch) -> tuple[str, ...]:
    """Return the host's folder that the server uses as its Hugging Face cache or Ollama store, if there is one."""
    for scheme, (variables, usual) in _CACHES.items():
        if key.startswith(scheme):
            moved = (
                text + Text.placed(inside, text.span)
                for name, inside in variables.items()
                if (text := launch.env.get(name, launch.chart_env.get(name)))
            )
            place = place_of(next(moved, Text.placed(usual, launch.span)), launch, launch)
            return (place,) if place and is_on_host(place) else ()
    return ()


def _downloaded_to(place: str, launch: Launch, workspace: Workspace) -> str | None:
    """Return the key of what the repository downloads to `place`, unless equally likely downloads disagree."""
    commands = [(True, command) for command in own_commands(launch, workspace, DOWNLOADS)]
    if not place.startswith(CONTAINER):
        # A file that writes there names the model or, since it may fetch a whole repository, a GGUF file's folder.
        names = [name for name in re.split("[/:]", place)[-2 if place.endswith(".gguf") else -1 :] if name.strip(".")]
        paths = [path for path, text in files_with(DOWNLOADS, workspace).items() if any(name in text for name in names)]
        commands += [(False, each.command) for path in paths for each in commands_in(path, workspace, DOWNLOADS)]
    keys: dict[tuple[bool, int, bool], set[str]] = {}
    for is_own, command in commands:
        for download in downloads_in(command.argv):
            target = place_of(download.target, command, launch)
            if target and f"{place}/".startswith(f"{target}/") and (key := download.key_of(place[len(target) + 1 :])):
                keys.setdefault((is_own, len(target), bool(download.files)), set()).add(key)
    best = keys[max(keys)] if keys else set()
    return best.pop() if len(best) == 1 else None
