"""The one command reader: what a launch really starts, behind shells, wrappers and `docker run`."""

from __future__ import annotations

from pinledger.core.limits import Work
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.wrappers import WRAPPERS

SHELLS = frozenset({"sh", "bash", "dash", "ash"})
CONTAINER_TOOLS = frozenset({"docker", "podman", "nerdctl", "nvidia-docker"})
_STARTS_ANOTHER = SHELLS | CONTAINER_TOOLS | WRAPPERS.keys()


def see_through(launch: Launch, workspace: Workspace, work: Work | None = None) -> list[Launch]:
    """Each command of `launch` that may be a server. The main one keeps its name; the others are `NAME/PROGRAM`."""
    launches = [launch]
    if launch.argv and _may_start_another(launch.argv[0].value, launch):
        from pinledger.runtimes.process_tree import started_by

        launches = started_by(launch, workspace, work)
    if any(inner.mounts for inner in launches):
        from pinledger.runtimes.router import mounted_presets

        launches += [model for inner in launches for model in mounted_presets(inner, workspace)]
    return launches


def _may_start_another(program: str, launch: Launch) -> bool:
    _, slash, name = program.rpartition("/")
    if name in _STARTS_ANOTHER or name.endswith((".sh", ".bash")):
        return True
    return bool(slash) and (launch.runtime == "shell" or program.startswith(tuple(launch.mounts)))
