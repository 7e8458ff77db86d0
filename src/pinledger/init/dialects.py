"""Tells an env file's dialect from the files that load it, whether or not they start a known engine."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.env import Dialect
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.host_paths import on_host
from pinledger.runtimes.registry import may_hold_launches

_NEARBY = 400
_MOST_MENTIONS = 1000
_LISTED = r":[^:#]*(?:(?:path|required):[^:#]*)*"
# What stands before the file's name, what follows it, and the file that says it. The first that fits decides.
_LOADERS: tuple[tuple[str, str, str, Dialect], ...] = (
    (r"EnvironmentFile=\S*", "", r"\.container$", "raw"),
    (r"EnvironmentFile=\S*", "", "", "systemd"),
    (r"compose(?:\\\n|.)*--env-file[= ]+\S*", "", "", "compose"),
    (r"--env-file[= ]+\S*", "", "", "raw"),
    (rf"env_file{_LISTED}", r"""["']?,?\s*(?:required: *\w+,?\s*)?format: *["']?raw""", "", "raw"),
    (rf"env_file{_LISTED}", "", "", "compose"),
    (rf"envs?{_LISTED}", "", r"kustomization\.ya?ml$", "kustomize"),
    (r"(?:^|[\s;&])(?:source|\.) +[^\s;&]*(?:\$\(.*)?", "", "", "bash"),
)
_MENTION = re.compile(r"\.env(?:\.[\w.-]{1,100})?(?![\w.-])")
# Of a path that starts with a variable, the part that is written out.
_PATH_BEFORE = re.compile(r"(?<![\w.$/-])(?:\$\w++|-(?=/))?([\w./-]*+)\Z")
_COMPOSE_FILE = re.compile(r"compose.*\.ya?ml$")


def dialect_of(workspace: Workspace, path: str) -> Dialect | None:
    """Return an env file's dialect, or None where nothing loads it or programs of several dialects do."""
    folder, name = posixpath.split(path)
    dialects = set(workspace.remember("env loaders", lambda: _index(workspace), repo_wide=True).get(path, ()))
    if name == ".env" and any(map(_COMPOSE_FILE.search, workspace.names_in(folder))):
        dialects.add("compose")
    return dialects.pop() if len(dialects) == 1 else None


def _index(workspace: Workspace) -> dict[str, set[Dialect]]:
    index: dict[str, set[Dialect]] = {}
    for loader in filter(may_hold_launches, workspace.tree.files()):
        with contextlib.suppress(InputError):
            for path, dialect in _loaded_by(workspace, workspace.file(loader)):
                index.setdefault(path, set()).add(dialect)
    return index


def _loaded_by(workspace: Workspace, file: File) -> Iterator[tuple[str, Dialect]]:
    for mention in islice(_MENTION.finditer(file.text), _MOST_MENTIONS):
        start, end = mention.span()
        before, after = file.text[max(start - _NEARBY, 0) : start], file.text[end : end + _NEARBY]
        written = _PATH_BEFORE.search(before)
        if written is None or before.rpartition("\n")[2].lstrip().startswith("#"):
            continue
        for leading, trailing, said_in, dialect in _LOADERS:
            if re.search(rf"{leading}\Z", before) and re.match(trailing, after) and re.search(said_in, file.path):
                if found := on_host(workspace, file.path, Text.at(Span(file, start - len(written[1]), end))):
                    yield found[0], dialect
                break
