"""Finds the processes that hold GPU memory, and that nothing in the repository starts."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import psutil

from pinledger.core.findings import Finding, Severity
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.engines.live import UnreachedError
from pinledger.live.host import read_system_file
from pinledger.live.programs import Programs
from pinledger.rules.live import DIFFERS

_NVIDIA_QUERY = ("--query-compute-apps=gpu_uuid,pid,used_memory,process_name", "--format=csv,noheader,nounits")
_NVIDIA_ROW = re.compile(r"^([^,\n]+), ([0-9]{1,10}), ([^,\n]*), (.*)$", re.MULTILINE)
_MIB = 2**20
_AMD_UNITS = {"B": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}
_SMALL = 512 * _MIB
"""A desktop or a monitor holds less than this."""


class GpuProcess(NamedTuple):
    """A process that computes on one card."""

    card: str
    pid: int
    size: int | None
    """The bytes that it holds, if the driver tells."""
    name: str


class Declared(NamedTuple):
    """What the repository accounts for on this host."""

    pids: Collection[int]
    """The first process of each of its containers, units and servers."""
    units: Collection[str]
    """The names of all its unit files, whether or not they start a model server."""
    reserve: int
    """The bytes that a ledger sets aside on a card for other programs."""
    has_every_card: bool
    is_complete: bool
    """Whether every server that could run here was looked for."""


def gpu_processes(programs: Programs, tool: str) -> list[GpuProcess]:
    """Return the compute processes on each card. Raises UnreachedError."""
    if tool == "nvidia-smi":
        rows = _NVIDIA_ROW.findall(programs.output(tool, *_NVIDIA_QUERY).decode(errors="replace"))
        return [
            GpuProcess(card, int(pid), int(size) * _MIB if size.isdecimal() else None, name.strip())
            for card, pid, size, name in rows
        ]
    try:
        return list(_amd_processes(programs.json(list[dict[str, Any]], tool, "process", "--json")))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UnreachedError(f"{tool}'s list of processes is not in a known form") from None


def _amd_processes(cards: list[dict[str, Any]]) -> Iterator[GpuProcess]:
    for card in cards:
        for entry in card["process_list"]:
            if isinstance(info := entry["process_info"], dict):  # an idle card has a sentence here
                held = info.get("memory_usage", {}).get("vram_mem")
                size = int(held["value"] * _AMD_UNITS[held["unit"]]) if isinstance(held, dict) else None
                yield GpuProcess(str(card["gpu"]), int(info["pid"]), size, str(info.get("name", "")))


def undeclared(processes: Collection[GpuProcess], declared: Declared, span: Span | None) -> Iterator[Finding]:
    """Yield a finding for each other process on a card that the repository's servers have."""
    strangers = [process for process in processes if not _is_declared(process.pid, declared)]
    used = {process.card for process in processes if process not in strangers}
    for process in strangers:
        together = sum(other.size or 0 for other in strangers if other.card == process.card)
        is_elsewhere = used and process.card not in used and not declared.has_every_card
        severity: Severity = "error" if declared.is_complete and process.size is not None else "warning"
        if is_elsewhere or (process.size is not None and together <= max(declared.reserve, _SMALL)):
            severity = "note"
        held = "memory" if process.size is None else Quantity.of(process.size // _MIB, "MiB")
        # A process may put its arguments, and so a key, in its title.
        name = process.name.partition(" ")[0][:100]
        message = f"{name} (pid {process.pid}) holds {held} on a card, and nothing in the repository starts it"
        yield DIFFERS.at(span, message, "stop it, or allow for it in the card's `reserve:`", severity=severity)


def _is_declared(pid: int, declared: Declared) -> bool:
    family, groups = {pid}, set()
    with contextlib.suppress(psutil.Error):
        family |= {parent.pid for parent in psutil.Process(pid).parents()}
    with contextlib.suppress(UnreachedError):
        groups = set(re.split(r"[/\n]", read_system_file(f"/proc/{pid}/cgroup")))
    return not family.isdisjoint(declared.pids) or not groups.isdisjoint(declared.units)
