"""Follows a path through a launch's mounts to a place, which is the same for every launch that sees the same file."""

from __future__ import annotations

import hashlib
import posixpath

from pinledger.core.text import Text
from pinledger.formats.shell.values import checkout_path
from pinledger.repo.workspace import beside
from pinledger.runtimes.launch import Launch

VOLUME, CONTAINER = "volume://", "container://"


def place_of(path: Text, launch: Launch, owner: Launch) -> str | None:
    """Return where `path` leads for `launch`, or None if the repository does not say which file it is.

    A place is `./PATH` in the repository, a path on the host as it is typed, `volume://[SCOPE:]NAME/PATH`, or
    `container://SERVER/PATH` for what only the server `owner` and its set-up can see.
    """
    if not path.unknown and not path.value.startswith(("/", "~")) and launch.folder is not None:
        path = launch.folder + Text.placed("/", path.span) + path
    if (in_repository := checkout_path(path)) is not None:
        return _relative(in_repository)
    # A variable may stand for the folder of all models, and the rest of the path then still tells them apart.
    if any(piece.unknown for piece in path.pieces[1:]) or (
        path.unknown and "/" not in path.value[len(path.pieces[0].text) :]
    ):
        return None
    typed = posixpath.normpath(path.value)
    if (mount := launch.mount_at(typed)) is None:
        if not launch.is_host_path(typed):
            return f"{CONTAINER}{owner.span.path}:{owner.name}/{typed.lstrip('/')}"
        return typed if path.unknown or typed.startswith(("/", "~")) else _relative(beside(launch.span.path, typed))
    if isinstance(mounted := launch.mounted_at(typed), str):
        return _relative(mounted)
    inside = posixpath.normpath(f"/{mount.sub_path}/{typed[len(mount.target) :]}").strip("/")
    if not inside and "$" in mount.source.rpartition("/")[2]:
        return None
    if mount.kind == "bind":
        joined = posixpath.normpath(posixpath.join(mount.source, inside))
        return _relative(beside(mount.span.path, joined)) if mount.source.startswith(".") else joined
    if mount.kind in ("volume", "claim") and mount.source:
        # A claim's name is its namespace's, and a Compose volume's is its project's.
        folder = posixpath.dirname(launch.span.path) if launch.runtime in ("compose", "kubernetes") else ""
        scope = launch.network.namespace or folder
        return f"{VOLUME}{scope}{':' if scope else ''}{mount.source}/{inside}".rstrip("/")
    return f"{CONTAINER}{owner.span.path}:{owner.name}/{mount.name or mount.target.strip('/')}/{inside}".rstrip("/")


def is_on_host(place: str) -> bool:
    return "://" not in place


def key_of_place(place: str) -> str:
    """Return a place's key in the lock. A folder of the host or of a container is kept out of it, as a short hash."""
    if not (place.startswith(CONTAINER) or (is_on_host(place) and not place.startswith("."))):
        return place
    folder, name = posixpath.split(place)
    digest = hashlib.sha256(folder.encode(errors="replace")).hexdigest()[:8]
    return f"{'host://' if is_on_host(place) else CONTAINER}{digest}/{name}"


def _relative(path: str) -> str:
    return path if path.startswith("../") else "." if path in ("", ".") else f"./{path}"
