"""Holds the files of each server's models against the size of the volume that keeps them."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from pinledger.engines.floors import GIB
from pinledger.formulas.tree import Named, total
from pinledger.ledger.servers import ServerEntry
from pinledger.models.lock_file import LockedModel
from pinledger.models.references import ServerModel
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.fit import CANNOT_FIT, UNLIKELY_TO_FIT
from pinledger.runtimes.mounts import Mount


def check_volumes(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check that each volume of a stated size holds its models. A claim holds those of all servers that mount it."""
    volumes: dict[object, tuple[ServerEntry, Mount, dict[str, Named]]] = {}
    for entry in servers:
        for model, locked in entry.models.entries:
            if isinstance(locked, LockedModel) and (mount := _mount_of(entry, model)) is not None:
                is_shared = mount.kind == "claim" and entry.server.launch.active
                key = (entry.server.launch.network.namespace, mount.source) if is_shared else (entry, mount.target)
                size = Named(model.name, locked.download(f"the files of {model.name}"), None, GIB)
                volumes.setdefault(key, (entry, mount, {}))[2][locked.key] = size
    for entry, mount, sizes in volumes.values():
        if (limit := mount.size()) is None:
            continue
        # A claim's size is only a request, which some storage classes exceed or do not enforce.
        rule = UNLIKELY_TO_FIT if mount.kind == "claim" else CANNOT_FIT
        message = (
            f"the files of {' and '.join(map(str, sizes.values()))} are {{left}}, and their volume holds {{right}}"
        )
        that = total(sizes.values()) <= limit
        checks.require(Check(rule, that, message, entry, "enlarge the volume", at=limit.span, subject=mount.target))


def _mount_of(entry: ServerEntry, model: ServerModel) -> Mount | None:
    """Return the mount that holds a model: the one that its path lies on, or the one that the engine downloads to."""
    floor = entry.memory.floor
    path = model.name if model.place else floor.downloads_to if floor is not None else ""
    return entry.server.launch.mount_at(posixpath.normpath(path)) if path.startswith("/") else None
