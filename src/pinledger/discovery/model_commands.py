"""Finds the commands by which a repository fetches its models: a server's own, and those of other jobs and scripts."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.text import Text
from pinledger.formats.shell.values import in_checkout
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.process_tree import commands_run_by
from pinledger.runtimes.registry import may_hold_launches, read_launches
from pinledger.runtimes.scripts.reader import is_shell_script

# Following a script is slow, so it needs one of these. Each starts with plain text, which is quick to find.
DOWNLOADS = (re.compile(r"""hf["',\s-]+download"""), re.compile(r"huggingface(?:.cli|\.co/)"), re.compile(r"hf\.co/"))
PULLS = (re.compile(r"""ollama(?:["',\s-]+(?:pull|run|create)\b|/ollama)"""), re.compile("/api/pull"))
Clues = tuple[re.Pattern[str], ...]

_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)


class FileCommand(NamedTuple):
    launch: Launch
    """The service, container or script that runs it."""
    command: Launch


def own_commands(launch: Launch, workspace: Workspace, clues: Clues) -> list[Launch]:
    """Return what runs before and after a server in its own container, and in its init containers."""
    outer = [*launch.setup, *launch.setup_elsewhere(), *(replace(launch, argv=argv) for argv in launch.after_start)]
    return [command for each in outer for command in _run_by(each, workspace, clues)]


def files_with(clues: Clues, workspace: Workspace) -> dict[str, str]:
    """Return each file that has one of the clues or names a script that has, with its text and that script's."""

    def find() -> dict[str, str]:
        texts = {}
        for path in filter(may_hold_launches, workspace.tree.files()):
            with suppress(OSError):
                texts[path] = _COMMENT_LINE.sub("", workspace.tree.read(path).decode(errors="replace"))
        found = {path: text for path, text in texts.items() if any(clue.search(text) for clue in clues)}
        scripts = [(posixpath.basename(path), text) for path, text in found.items() if path.endswith(".sh")]
        for path, text in texts.items():
            if not path.endswith(".sh") and (named := [script for name, script in scripts if name in text]):
                found[path] = "\n".join([text, *named])
        return found

    def gist(path: str, text: str) -> object:
        code = _COMMENT_LINE.sub("", text)
        return may_hold_launches(path) and (".sh" in code or any(clue.search(code) for clue in clues)) and text

    return workspace.narrowed(lambda: workspace.remember(("files with", clues), find, repo_wide=True), gist)


def commands_in(path: str, workspace: Workspace, clues: Clues) -> list[FileCommand]:
    """Return the commands that a script, or a file's services and containers, run."""

    def read() -> list[FileCommand]:
        try:
            file = workspace.file(path)
            if is_shell_script(path, file.text):
                launches = [Launch(path, file.start, "shell", [in_checkout(path, file.start)])]
            else:
                launches = read_launches(workspace, file).launches
            return [FileCommand(each, command) for each in launches for command in _run_by(each, workspace, clues)]
        except InputError:
            return []  # it is reported where the file is checked for its own sake

    return workspace.remember(("commands in", path, clues), read, repo_wide=True)


def _run_by(launch: Launch, workspace: Workspace, clues: Clues) -> Iterator[Launch]:
    for command in commands_run_by(launch, workspace, lambda text: any(clue.search(text) for clue in clues)):
        if command.after_entrypoint and command.container.image:
            # An image such as ollama/ollama or curlimages/curl runs the program that it is named after.
            program = re.split("[:@]", command.container.image.value.rpartition("/")[2])[0]
            yield replace(command, argv=[Text.placed(program, command.span), *command.argv])
        yield command
