"""systemd services with their templates and drop-ins, and Podman's quadlets."""

from __future__ import annotations

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches


def may_hold(path: str) -> bool:
    """Return whether a file of this name may be a unit, a quadlet or a drop-in."""
    return path.endswith((".service", ".container", ".conf"))


def read(workspace: Workspace, file: File) -> FileLaunches:
    """Return the launches of the units that `file` defines. Raises InputError past a limit."""
    is_any_conf = file.path.endswith(".conf") and ".service.d/" not in file.path
    if is_any_conf and "[Service]" not in file.text and "[Container]" not in file.text:
        return FileLaunches()
    from pinledger.runtimes.systemd.service import read_unit

    return read_unit(workspace, file)
