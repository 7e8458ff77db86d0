"""The `--volume`, `--mount` and `--tmpfs` options of `docker run`."""

from __future__ import annotations

import posixpath
import re

from pinledger.core.text import Text
from pinledger.formats.shell.values import checkout_path, masked
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.docker.shm import SHM, bind_shm, covers_shm, mount_shm
from pinledger.runtimes.host_paths import on_host
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.mounts import Mount, MountKind

_VOLUME_PART = re.compile(r"[^:]+")
_READ_ONLY = re.compile(r"(?:^|,)(?:ro|readonly)(?:=(?:true|1))?(?:,|\Z)")


def is_read_only(options: str) -> bool:
    """Return whether a mount's comma-separated options make it read-only."""
    return _READ_ONLY.search(options) is not None


def mount_volume(launch: Launch, value: Text, workspace: Workspace) -> None:
    """Apply `--volume [SOURCE:]TARGET[:OPTIONS]`."""
    parts = [value[slice(*part.span())] for part in _VOLUME_PART.finditer(masked(value))]
    if len(parts) > 1:
        _mount(launch, parts[0], parts[1], is_read_only(parts[-1].value), workspace)
    elif parts and not value.unknown:
        launch.mounts.append(Mount(posixpath.normpath(value.value), "volume", value.span))


def mount_by_keys(launch: Launch, value: Text, workspace: Workspace) -> None:
    """Apply `--mount type=TYPE,source=SOURCE,target=TARGET`."""

    def field(keys: str) -> Text | None:
        found = re.search(rf"(?:^|,)(?:{keys})=([^,]*)", masked(value))
        return value[slice(*found.span(1))] if found else None

    kind, source, target = field("type"), field("source|src"), field("target|destination|dst")
    if target and kind and kind.value == "tmpfs":
        launch.mounts.append(Mount(posixpath.normpath(target.value), "tmpfs", value.span))
        if launch.mounts[-1].target == SHM:
            mount_shm(launch, field("tmpfs-size"))
    elif target and source:
        _mount(launch, source, target, is_read_only(value.value), workspace)


def _mount(launch: Launch, source: Text, destination: Text, read_only: bool, workspace: Workspace) -> None:
    if destination.unknown:
        return
    target, path = posixpath.normpath(destination.value), None
    if covers_shm(launch.container, target):
        bind_shm(launch.container, source, target)
    else:
        path = _in_repository(source, launch.span.path, workspace)
    is_path = "/" in source.value or source.value.startswith(".")
    kind: MountKind = "bind" if is_path else "other" if source.unknown else "volume"
    files: dict[str, str | Text] = {} if path is None else {target: path}
    launch.mounts.append(Mount(target, kind, source.span, source.value, "", read_only, files, condition=source.value))


def _in_repository(source: Text, written_in: str, workspace: Workspace) -> str | None:
    path = checkout_path(source)
    if path is None and not source.unknown and source.value.startswith("."):
        path = beside(written_in, source.value)
    if path is None and "/" in source.value and (found := on_host(workspace, written_in, source)):
        path = found[0]
    return None if path is None or path.startswith("..") else path
