"""Finds a server that runs directly on this host: through its systemd unit, or by the port that it listens on."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial

import psutil

from pinledger.engines.live import UnreachedError
from pinledger.live.instances import CommandLine, Instance, listening_port, own_name
from pinledger.live.programs import Programs
from pinledger.runtimes.launch import Launch

AS_ITS_USER = "run this as the server's own user, or as root"
_PROPERTIES = "--property=Id,LoadState,ActiveState,MainPID,InvocationID"


def of_unit(programs: Programs, launch: Launch) -> list[Instance]:
    """Return the unit that runs `launch`, from the system's manager or else the user's. Raises UnreachedError."""
    name = own_name(launch)
    pattern = f"{name}*.service" if name.endswith("@") else f"{name}.service"
    found = _units(programs, "--system", pattern)
    if all(unit.state for unit in found):
        with contextlib.suppress(UnreachedError):  # root and services often have no manager of their own
            found += _units(programs, "--user", pattern)
    return [unit for unit in found if not unit.state] or found


def _units(programs: Programs, manager: str, pattern: str) -> list[Instance]:
    found = []
    printed = programs.output("systemctl", manager, "show", _PROPERTIES, "--", pattern).decode(errors="replace")
    for block in printed.strip().split("\n\n"):
        unit = {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}
        if unit.get("LoadState", "not-found") == "not-found":
            continue
        pid, state = unit.get("MainPID", ""), unit.get("ActiveState", "unknown")
        instance = Instance(name=f"unit {unit.get('Id', pattern)}", state="" if state == "active" else state)
        if not instance.state and pid.isdecimal() and int(pid):
            # The unit's own ExecStart is what systemd last loaded, which a running process may be older than.
            with contextlib.suppress(psutil.Error):
                main = psutil.Process(int(pid))
                _read_processes(instance, [main, *main.children(recursive=True)])
            match = f"_SYSTEMD_INVOCATION_ID={unit.get('InvocationID', '')}"
            instance.log = partial(programs.output, "journalctl", "--no-pager", "--output=cat", match, is_log=True)
        found.append(instance)
    return found


def of_script(launch: Launch) -> list[Instance]:
    """Return the process that listens on the port of `launch`. Raises UnreachedError."""
    if (port := listening_port(launch)) is None:
        raise UnreachedError("the repository does not settle its port", "give its address with --url")
    try:
        sockets = psutil.net_connections("tcp")
        pids = [one.pid for one in sockets if one.status == psutil.CONN_LISTEN and one.laddr and one.laddr.port == port]
        if not pids:
            return []
        if any(pids):
            process, instance = psutil.Process(min(filter(None, pids))), Instance(name=f"the process on port {port}")
            # A worker may hold the socket, under a title of its own.
            _read_processes(instance, [process, *process.parents()[:2]])
            return [instance]
    except psutil.Error:
        pass
    raise UnreachedError(f"the process on port {port} cannot be read", AS_ITS_USER)


def _read_processes(instance: Instance, processes: Sequence[psutil.Process]) -> None:
    """Give `instance` the command line of each process, and the variables of each, which a script may add to."""
    instance.pid = processes[0].pid
    for process in processes:
        with contextlib.suppress(psutil.Error):
            argv, variables = process.cmdline(), None
            with contextlib.suppress(psutil.AccessDenied):
                variables = process.environ()
            if argv:
                instance.commands.append(CommandLine([*argv], None if variables is None else {**variables}))
