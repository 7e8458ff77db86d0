"""What a unit starts."""

from __future__ import annotations

import re
from functools import partial

from msgspec.structs import replace

from pinledger.core.findings import Label
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Container, FileLaunches, Launch, Privileges, capability_names
from pinledger.runtimes.systemd.environment import LIKE_A_VARIABLE, assignments, expanded, read_environment_file
from pinledger.runtimes.systemd.sizes import size_setting
from pinledger.runtimes.systemd.syntax import (
    IGNORED,
    REFUSED,
    Setting,
    parse_unit,
    unescape,
    values_of,
    with_specifiers,
)
from pinledger.runtimes.systemd.units import SystemdUnit, units_defined_by
from pinledger.runtimes.words import split_words

_PACKAGED_COMMANDS = {"ollama.service": ("ollama", "serve")}
"""For the units that an installer writes, and that repositories only hold drop-ins for."""
_READ_KEYS = ("ExecStart", "Environment", "EnvironmentFile", "MemoryMax", "LimitMEMLOCK")
_SECTIONS_WITH_SETTINGS = ("Service", "Container", "Socket", "Mount", "Swap", "Slice", "Scope")
_PREFIXES = re.compile(r"(?:(?!@@?\w+@)[-@:+!|])*")
"""`@BIN@/llama-server` starts with an installer's placeholder instead."""
ENV_FILES = 16


def read_unit(workspace: Workspace, file: File) -> FileLaunches:
    """Return a launch for each unit that `file` defines. Raises InputError past a limit."""
    found = FileLaunches()
    for unit in units_defined_by(workspace, file.path):
        parsed = [workspace.parsed(path, parse_unit) for path in unit.paths]
        settings = [setting for each in parsed for setting in each.settings]
        findings = [finding for each in parsed for finding in each.findings]
        launch = Launch(unit.name.rpartition(".")[0], file.start, "systemd", [], container=Container(shm="unbounded"))
        starts = [s.value.span for s in settings if s.key in ("ExecStart", "Image") and s.value.span.file is file]
        launch.span = starts[-1] if starts else file.start
        if started := read_settings(launch, unit, settings, workspace):
            found.launches.append(started)
        elif starts:
            findings += launch.findings  # they say why the command does not count
        known = {(finding.span, finding.message) for finding in found.findings}
        found.findings += [finding for finding in findings if (finding.span, finding.message) not in known]
    return found


def read_settings(launch: Launch, unit: SystemdUnit, settings: list[Setting], workspace: Workspace) -> Launch | None:
    """Fill in `launch` from a unit's settings. Return what the unit starts, or None if it has no command."""
    service = partial(values_of, settings, "Service")
    _report_misplaced(launch, settings)
    for line in service("Environment"):
        for word in assignments(line, unit.name, launch):
            name = word.value.partition("=")[0]
            launch.env[name] = word[len(name) + 1 :]
    if len(env_files := service("EnvironmentFile")) > ENV_FILES:
        raise OVER_LIMIT.error(env_files[ENV_FILES].span, f"the unit has more than {ENV_FILES} env files")
    for path in env_files:
        read_environment_file(with_specifiers(path, unit.name)[0], launch, workspace)
    for name in " ".join(line.value for line in service("UnsetEnvironment")).split():
        launch.env.pop(name, None)
    launch.env_is_partial |= bool(service("PassEnvironment")) or not (unit.is_whole or unit.name in _PACKAGED_COMMANDS)
    key = "MemoryMax" if service("MemoryMax") else "MemoryLimit"
    limit = _size(launch, key, service(key))
    launch.container.memory_limit = None if limit is None or isinstance(limit.value, str) else limit
    launch.container.memlock = _size(launch, "LimitMEMLOCK", service("LimitMEMLOCK"))
    launch.privileges = _privileges(settings, unit)
    launch.folder = next((with_specifiers(path, unit.name)[0] for path in service("WorkingDirectory")[-1:]), None)
    launch.setup = tuple(step for line in service("ExecStartPre") if (step := _setup_step(launch, line, unit)).argv)
    if unit.name.endswith(".container"):
        from pinledger.runtimes.systemd.quadlet import read_container

        return read_container(launch, settings, unit.name, workspace)
    if commands := service("ExecStart"):
        _report_second_command(launch, unit, settings, commands)
        launch.argv = _command(launch, commands[-1], unit.name)
    else:
        launch.argv = [Text.placed(word, launch.span) for word in _PACKAGED_COMMANDS.get(unit.name, ())]
    return launch if launch.argv else None


def _privileges(settings: list[Setting], unit: SystemdUnit) -> Privileges:
    service = partial(values_of, settings, "Service")
    is_dynamic = [line for line in service("DynamicUser")[-1:] if line.value.lower() in ("1", "yes", "true", "on")]
    users = service("User") or [Text.placed(unit.name.rpartition(".")[0], line.span) for line in is_dynamic]
    added = service("AmbientCapabilities")
    commands = service("ExecStart")
    return Privileges(
        is_privileged=bool(commands) and re.match(r"[-@:]*\+", commands[-1].value) is not None,
        capabilities=capability_names(added),
        user=users[-1] if users else None,
        # A list that starts with ~ names the capabilities that are left out.
        is_known=not any(line.value.startswith("~") for line in added),
    )


def _setup_step(launch: Launch, line: Text, unit: SystemdUnit) -> Launch:
    """Return an `ExecStartPre=` line as a launch. Its faults are not the server's, so they stay with it."""
    step = replace(launch, span=line.span, findings=[], unresolved=[])
    step.argv = _command(step, line, unit.name)
    return step


def _size(launch: Launch, key: str, lines: list[Text]) -> Input | None:
    knobs = [size_setting(key, line, launch.findings) for line in lines]
    return next((knob for knob in reversed(knobs) if knob is not None), None)


def _report_misplaced(launch: Launch, settings: list[Setting]) -> None:
    by_folded = {key.lower(): key for key in _READ_KEYS}
    for section, key, value in settings:
        meant = by_folded.get(key.lower())
        if meant and section not in _SECTIONS_WITH_SETTINGS and not section.startswith("X-"):
            launch.findings.append(IGNORED.at(value.span, f"{key}= counts only under [Service]", "move it there"))
        elif meant and meant != key and section == "Service":
            launch.findings.append(IGNORED.at(value.span, f"systemd has no {key}=", f"write {meant}="))
        elif section == "Service" and LIKE_A_VARIABLE.fullmatch(key):
            launch.findings.append(IGNORED.at(value.span, f"systemd has no {key}=", f"write Environment={key}=..."))


def _report_second_command(launch: Launch, unit: SystemdUnit, settings: list[Setting], commands: list[Text]) -> None:
    if any(kind.value == "oneshot" for kind in values_of(settings, "Service", "Type")):
        return
    remedy = "put an empty ExecStart= above it, which drops the first"
    is_reset = any(setting.key == "ExecStart" and not setting.value.value for setting in settings)
    if len(commands) > 1:
        first = [Label(commands[0].span, "the first one")]
        launch.findings.append(
            REFUSED.at(commands[-1].span, "the service has a second ExecStart=", remedy, related=first)
        )
    elif not unit.is_whole and not is_reset and ".d/" in unit.paths[0]:
        message = "this adds a second ExecStart= to the installed unit's"
        launch.findings.append(REFUSED.at(commands[-1].span, message, remedy, severity="warning"))


def _command(launch: Launch, line: Text, unit_name: str) -> list[Text]:
    words, open_quote = split_words(line, unescape)
    if open_quote:
        launch.findings.append(REFUSED.at(open_quote.span, "this quote is never closed", "close it"))
    if not words:
        return []
    prefixes = _PREFIXES.match(words[0].value)
    flags = prefixes[0] if prefixes else ""
    words = [words[0][len(flags) :], *words[2 if "@" in flags else 1 :]]
    filled = []
    for word in words:
        word, invalid = with_specifiers(word, unit_name)
        filled.append(word)
        if invalid:
            launch.findings.append(REFUSED.at(invalid.span, "systemd has no such specifier", "write %% for a %"))
    return filled if ":" in flags else expanded(filled, launch)
