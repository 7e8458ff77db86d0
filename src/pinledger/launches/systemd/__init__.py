"""systemd services with their templates and drop-ins, and Podman's quadlets."""

from __future__ import annotations

from pinledger.core.source import File
from pinledger.launches.launch import Found
from pinledger.readers.workspace import Workspace


def may_hold(path: str) -> bool:
    return path.endswith((".service", ".container", ".conf"))


def read(workspace: Workspace, file: File) -> Found:
    is_any_conf = file.path.endswith(".conf") and ".service.d/" not in file.path
    if is_any_conf and "[Service]" not in file.text and "[Container]" not in file.text:
        return Found()
    from pinledger.launches.systemd.service import read_unit

    return read_unit(workspace, file)
