"""Merges the readings of one step, for each way that its unknown conditions may turn out, and for each host."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import reduce
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.jinja.values import either_string
from pinledger.formats.shell.values import UNDECIDED, either_words
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.ansible.runs import Run
from pinledger.runtimes.launch import FileLaunches, Launch
from pinledger.runtimes.started import program_of

_INCIDENTAL = ("setup", "unresolved")
MAY_NOT_RUN = "under a condition"
"""The swap group of the servers that are not sure to run, so that they are never added up."""


def likeness(value: Any) -> Hashable:
    """Return a key that is equal for two values that say the same, in the same places."""
    if isinstance(value, Span):
        return value.path, value.start
    if isinstance(value, Text):
        return value.value, tuple(likeness(piece.span) for piece in value.pieces)
    if isinstance(value, Struct):
        return tuple(likeness(getattr(value, name)) for name in value.__struct_fields__ if name not in _INCIDENTAL)
    if isinstance(value, dict | list | tuple):
        return tuple(map(likeness, value.items() if isinstance(value, dict) else value))
    return None if callable(value) else value


def in_every_outcome(readings: list[FileLaunches]) -> FileLaunches:
    """Return one reading, in which what differs between `readings` is unresolved."""
    if len(readings) == 1:
        return readings[0]
    by_name: dict[tuple[str, str], list[Launch]] = {}
    for launch in (launch for reading in readings for launch in reading.launches):
        by_name.setdefault((launch.name, program_of(launch)), []).append(launch)
    launches = []
    for twins in by_name.values():
        launch = reduce(_either, twins)
        launches.append(launch if len(twins) >= len(readings) else replace(launch, swap_group=MAY_NOT_RUN))
    findings = reduce(_shared, (reading.findings for reading in readings))
    return FileLaunches(launches, findings, distinct([gap for reading in readings for gap in reading.unresolved]))


def distinct(values: list[Any]) -> list[Any]:
    return list({likeness(value): value for value in values}.values())


def _shared(one: Any, other: Any) -> list[Any]:
    theirs = set(map(likeness, other))
    return [value for value in one if likeness(value) in theirs]


def _either(one: Launch, other: Launch) -> Launch:
    def differ(name: str, first: Any = one, second: Any = other) -> bool:
        return likeness(getattr(first, name)) != likeness(getattr(second, name))

    env = {
        name: either_string(one.env[name], other.env[name])
        if name in one.env and name in other.env
        else Text.unresolved(value.span, UNDECIDED, f"${name}")
        for name, value in (one.env | other.env).items()
    }
    container = replace(one.container)
    for name in (name for name in container.__struct_fields__ if differ(name, one.container, other.container)):
        ours, theirs = getattr(one.container, name), getattr(other.container, name)
        if isinstance(knob := theirs if ours is None else ours, Input):
            setattr(container, name, Input(knob.name, Unknown(UNDECIDED), knob.span))
        elif isinstance(knob, Text):
            setattr(container, name, either_string(knob, theirs or knob))
        else:
            setattr(container, name, {"shm": "unknown", "gpu_ids": ()}.get(name, ours or theirs))
    return replace(
        one,
        argv=either_words(one.argv, other.argv),
        env=env,
        env_is_partial=one.env_is_partial or other.env_is_partial,
        container=container,
        mounts=distinct(one.mounts + other.mounts),
        privileges=replace(one.privileges, is_known=False) if differ("privileges") else one.privileges,
        network=replace(one.network, mode="unknown", published=()) if differ("network") else one.network,
        probes=tuple(_shared(one.probes, other.probes)),
        findings=_shared(one.findings, other.findings),
        unresolved=distinct(one.unresolved + other.unresolved),
    )


class HostLaunch(NamedTuple):
    """A launch on the host of one run."""

    launch: Launch
    run: Run


def across_hosts(placed: list[HostLaunch]) -> list[Launch]:
    """Return each different launch once. Those that share a name become `NAME@HOST`, after their first host.

    A launch that is skipped on one host is left out if another host runs it.
    """
    running = {launch.name for launch, _ in placed if launch.active}
    alike: dict[Hashable, list[HostLaunch]] = {}
    for each in placed:
        if each.launch.active or each.launch.name not in running:
            alike.setdefault(likeness(each.launch), []).append(each)
    by_name: dict[str, list[HostLaunch]] = {}
    for same in alike.values():
        launch, run = same[0]
        hosts = frozenset((each.inventory, each.host, each.playbook) for _, each in same)
        by_name.setdefault(launch.name, []).append(HostLaunch(replace(launch, hosts=hosts), run))
    launches = []
    for name, group in by_name.items():
        taken: Counter[str] = Counter()
        for (launch, _), label in zip(group, _labels([run for _, run in group]), strict=True):
            taken[label] += 1
            launch.name = name + label + (f"-{taken[label]}" if taken[label] > 1 else "")
            launches.append(launch)
    return launches


def _labels(runs: list[Run]) -> list[str]:
    """Return what tells each run from the others: its host, and its inventory or playbook where that is not enough."""
    if len(set(runs)) == 1:
        return [""] * len(runs)
    labels = []
    for run in runs:
        twins = [other for other in runs if other.host == run.host]
        parts = [run.host]
        if any(other.inventory != run.inventory for other in twins):
            path = PurePosixPath(run.inventory)
            parts.insert(0, path.parent.name if path.stem in ("hosts", "inventory") and path.parent.name else path.stem)
        if any(other.playbook != run.playbook for other in twins if other.inventory == run.inventory):
            parts.append(PurePosixPath(run.playbook).stem)
        labels.append("@" + "-".join(parts))
    return labels
