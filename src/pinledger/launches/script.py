"""Launch scripts. Each is one launch of itself, which the command reader then sees through."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice

from pinledger.core.limits import EXPANDED_CHARACTERS
from pinledger.core.source import File
from pinledger.launches.launch import Found, Launch
from pinledger.launches.wrappers import WRAPPERS
from pinledger.readers.workspace import Workspace

_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
_LIKELY_NAME = re.compile(r"(?:^|/)(?:bin/[\w-]+|(?:run|start|serve|launch|entrypoint)[\w-]*)\Z")
_SHEBANG = re.compile(r"#![ \t]*\S*/(?:env +(?:-S +)?)?(?:ba|da|a)?sh\b")
_TEST = re.compile(r"(?:^|/)(?:tests?/|test[-_][^/]*\Z)")
"""A test's servers are fakes, or are started only to be stopped again."""
_CLUE = re.compile(r"""(?:server?|run|exec)(?=[\s"')};&]|\Z)|SERVER|BIN""")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"]?(\w+)""")
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|[^;&|])++""")
_ONLY_TALKS = re.compile(r"[\s{]*(?:#|(?:echo|printf|log|info|warn|die|fail|pgrep|pkill|grep|for)\b)")
_STARTS_CONTAINER = re.compile(r"(?i:docker|podman|nerdctl|runtime|engine)\S{0,20} +(?:container +)?run\b")
_ONLY_PROBES = re.compile(r"\s*(?:if|while|until|ssh) .{0,300}? run --rm ")
_STARTS_UNNAMED = re.compile(
    r"""\A\s*exec .*\.sh\b|\$\{?\w{0,40}(?:SERVER\w{0,40}\}?"? +[-\\]|BIN\w{0,40}\}?"? +(?:-m |-hf |--model|\\))"""
    r"|\Aserve(?: +[^a-z]| +\S+ +[-\\]|\Z)"
)
_PROGRAM = re.compile(r"""(?: +serve|(?:[-/]|\.(?:api|launch)_|(?:start|launch|run)_)server)(?=[\s"')};&]|\Z)""")
_COMMAND_START = re.compile(r"""[;&|(`]|(?<![^\s=])["']|\) """)
_LEADS_TO_PROGRAM = re.compile(rf"(?:{'|'.join(WRAPPERS)}|python[\d.]*|then|else|do|if|docker)\Z|[$/.{{-]|\w+\+?=")
_FLAG_OR_SENTENCE = re.compile("--|[A-Z][a-z]")
_MOST_MENTIONS = 4


def may_hold(path: str) -> bool:
    return (path.lower().endswith(_SUFFIXES) or _LIKELY_NAME.search(path) is not None) and not _TEST.search(path)


def is_shell_script(name: str, text: str) -> bool:
    return _SHEBANG.match(text) is not None if text.startswith("#!") else name.lower().endswith(_SUFFIXES)


@lru_cache(maxsize=32)
def may_start_server(text: str) -> bool:
    """A quick look, which spares most of a repository's scripts from being parsed."""
    if len(text) > EXPANDED_CHARACTERS:
        return True  # looking would be slower than the reader's refusal
    document_end = ""
    for line in map(str.strip, text.splitlines()):
        if document_end:
            document_end = "" if line == document_end else document_end
        elif not line.startswith("#"):
            if _CLUE.search(line) and any(map(_starts_server, _COMMAND.findall(line))):
                return True
            if "<<" in line and "((" not in line and (document := _HERE_DOCUMENT.search(line)):
                document_end = document[1]
    return False


def _starts_server(command: str) -> bool:
    """Whether a program named like a server stands where a command does, and not in a sentence."""
    if _ONLY_TALKS.match(command):
        return False
    if _STARTS_CONTAINER.search(command) and not _ONLY_PROBES.match(command):
        return True
    for program in islice(_PROGRAM.finditer(command), _MOST_MENTIONS):
        words = _COMMAND_START.split(command[: program.start()])[-1].split() or [""]
        if _LEADS_TO_PROGRAM.match(words[0]) if len(words) > 1 else not _FLAG_OR_SENTENCE.match(words[0]):
            return True
    return _STARTS_UNNAMED.search(command) is not None


def read(workspace: Workspace, file: File) -> Found:
    name = file.path.rpartition("/")[2]
    if not is_shell_script(name, file.text) or not may_start_server(file.text):
        return Found()
    from pinledger.readers.shell.expansion import FROM_CALLER
    from pinledger.readers.shell.values import Spread, in_checkout

    argv = [in_checkout(file.path, file.start), Spread.of(file.start, FROM_CALLER, '"$@"')]
    return Found([Launch(name.rpartition(".")[0] or name, file.start, "shell", argv)])
