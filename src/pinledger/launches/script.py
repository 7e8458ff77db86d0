"""Launch scripts. Each is one launch of itself, which the command reader then sees through."""

from __future__ import annotations

import re

from pinledger.core.source import File
from pinledger.launches.launch import Found, Launch
from pinledger.readers.workspace import Workspace

_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
_LIKELY_NAME = re.compile(r"(?:^|/)(?:bin/[\w-]+|(?:run|start|serve|launch|entrypoint)[\w-]*)\Z")
_SHEBANG = re.compile(r"#![ \t]*\S*/(?:env +(?:-S +)?)?(?:ba|da|a)?sh\b")
_STARTS_SERVER = re.compile(
    r"serve\b(?<=[-_./ \t]serve)|server\b(?<=[-_./]server)|run(?<=[ \t(]run)(?=[ \t])|exec(?= .{0,200}\.sh\b)"
)
_RUNS_CONTAINER = re.compile(r"docker|podman|nerdctl|runtime|engine", re.IGNORECASE)
_ONLY_TALKS = re.compile(r"[ \t]*(?:#|(?:echo|printf|log|info|warn|die|fail|pgrep|pkill|grep)\b[^;&|]*\Z)")
_LONGEST_LINE_START = 400


def may_hold(path: str) -> bool:
    return path.endswith(_SUFFIXES) or _LIKELY_NAME.search(path) is not None


def is_shell_script(name: str, text: str) -> bool:
    return _SHEBANG.match(text) is not None if text.startswith("#!") else name.endswith(_SUFFIXES)


def may_start_server(text: str) -> bool:
    """A quick look, which spares most of a repository's scripts from being parsed."""
    for match in _STARTS_SERVER.finditer(text):
        before = text[max(match.start() - _LONGEST_LINE_START, 0) : match.start()].rpartition("\n")[2]
        if not _ONLY_TALKS.match(before) and (match[0] != "run" or _RUNS_CONTAINER.search(before)):
            return True
    return False


def read(workspace: Workspace, file: File) -> Found:
    name = file.path.rpartition("/")[2]
    if not is_shell_script(name, file.text) or not may_start_server(file.text):
        return Found()
    from pinledger.readers.shell.expansion import FROM_CALLER
    from pinledger.readers.shell.values import Spread, in_checkout

    argv = [in_checkout(file.path, file.start), Spread.of(file.start, FROM_CALLER, '"$@"')]
    return Found([Launch(name.rpartition(".")[0] or name, file.start, "shell", argv)])
