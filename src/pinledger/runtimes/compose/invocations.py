"""Follows the scripts that run Compose, to learn the variables and env files that they start a project with."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.text import Text
from pinledger.formats.shell.substitutions import moved
from pinledger.formats.shell.values import file_name
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.compose.launchers import launchers_of
from pinledger.runtimes.compose.layout import DEFAULT_NAMES
from pinledger.runtimes.host_paths import on_host
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.process_tree import commands_run_by
from pinledger.runtimes.scripts.reader import script_launch
from pinledger.runtimes.wrappers import take_option

_PROGRAMS = ("docker compose", "podman compose", "nerdctl compose", "docker-compose", "podman-compose")
_VALUED = "-f --file -p --project-name --env-file --profile --project-directory --ansi --progress --parallel"
_STARTS = ("up", "run", "create")


class Invocation(NamedTuple):
    """What Compose is given beside its files."""

    exported: dict[str, Text]
    env_files: tuple[str, ...]


def invocation_of(workspace: Workspace, path: str) -> Invocation | None:
    """Return what every command that starts the Compose file at `path` gives it.

    None stands for no such command, for commands that pass different env files, and for an env file that a clone lacks.
    """
    found = [
        _invocation(workspace, script.file.path, command, options)
        for script in launchers_of(workspace, path)
        for command in commands_run_by(script_launch(script.file), workspace, lambda text: True)
        if (options := _options(command)) is not None and _starts(options, path)
    ]
    known = [one for one in found if one is not None]
    if len(known) < len(found) or len({one.env_files for one in known}) != 1:
        return None
    exported = {name: text for one in known for name, text in one.exported.items()}
    for name, text in exported.items():
        if any(name not in one.exported or one.exported[name].value != text.value for one in known):
            exported[name] = Text.unresolved(text.span, "the scripts that run Compose differ on it", f"${{{name}}}")
    return Invocation(exported, known[0].env_files)


def _options(command: Launch) -> list[tuple[str, Text]] | None:
    """Return Compose's own options, or None unless the command has Compose start services."""
    program, words = file_name(command.argv[0]), command.argv[:0:-1]
    if program not in _PROGRAMS and words:
        program += f" {words.pop().value}"
    options = []
    while words and words[-1].value.startswith("-"):
        options += take_option(words, _VALUED.split())
    return options if program in _PROGRAMS and words and words[-1].value in _STARTS else None


def _values(options: list[tuple[str, Text]], *names: str) -> Iterator[Text]:
    return (value for name, value in options if name in names)


def _starts(options: list[tuple[str, Text]], path: str) -> bool:
    named = [file_name(value) for value in _values(options, "-f", "--file")]
    return posixpath.basename(path) in (named or DEFAULT_NAMES)


def _invocation(
    workspace: Workspace, script: str, command: Launch, options: list[tuple[str, Text]]
) -> Invocation | None:
    env_files = []
    for typed in _values(options, "--env-file"):
        found = on_host(workspace, script, moved(command.folder, typed) or typed) or on_host(workspace, script, typed)
        if found is None or git_ignored(workspace)(found[0]):
            return None
        env_files.append(found[0])
    return None if command.env_is_partial else Invocation(command.env, tuple(env_files))
