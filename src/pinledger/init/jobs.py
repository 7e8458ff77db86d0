"""Writes the text of the nox session and the CI job."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from importlib.resources import files

from msgspec import Struct

from pinledger.core.source import File
from pinledger.init.origin import remote_url
from pinledger.repo.tree import WorkTree

_NOXFILE = "noxfile.py"
_GITLAB = ".gitlab-ci.yml"
# The file or the remote's host that shows a forge to be in use, its template, and where its job goes.
_FORGES = (
    (".forgejo", "codeberg|forgejo", "forgejo", ".forgejo/workflows/pinledger.yml"),
    (".gitea", "gitea", "forgejo", ".gitea/workflows/pinledger.yml"),
    (_GITLAB, "gitlab", "gitlab", _GITLAB),
    (".gitlab", "gitlab", "gitlab", _GITLAB),
    (".github", "", "github", ".github/workflows/pinledger.yml"),
)
_FOR_SUBMODULES = "  # for submodules\n"


class JobFile(Struct, frozen=True):
    """A file that runs pinledger: its whole text if it is new, and whether the repository has one already."""

    path: str
    whole: str
    addition: str
    """The lines to add if the file is there already."""
    is_set_up: bool


def jobs(tree: WorkTree, url: str, wants_nox: bool) -> Iterator[JobFile]:
    """Yield the nox session if it is wanted or nox is in use, then the forge's job. Both install from `url`."""
    if wants_nox or tree.is_file(_NOXFILE):
        session = template("nox", url)
        whole = f'"""Run with `nox -s ledger`."""\n\nimport nox\n\n\n{session}'
        yield JobFile(_NOXFILE, whole, session, "--ledger" in _text(tree, _NOXFILE))
    host = remote_url(tree.root).partition("://")[2].partition("/")[0]
    by_file = (row for row in _FORGES if os.path.exists(os.path.join(tree.root, row[0])))
    *_, forge, path = next(by_file, None) or next(row for row in _FORGES if re.search(row[1], host))
    job = template(forge, url, tree.is_file(".gitmodules"))
    folder = path.rpartition("/")[0]
    workflows = [file for file in tree.files() if file.startswith(f"{folder}/")] if folder else [path]
    running = next((file for file in workflows if _runs_pinledger(_text(tree, file))), None)
    yield JobFile(running or path, job, job, running is not None)


def template(name: str, url: str, has_submodules: bool = False) -> str:
    """Return the text of a session or a job that installs pinledger from `url`."""
    lines = files(__package__).joinpath("templates", f"{name}.txt").read_text(encoding="utf-8").splitlines(True)
    text = "".join(line for line in lines if has_submodules or not line.endswith(_FOR_SUBMODULES))
    return text.replace(_FOR_SUBMODULES, "\n").replace("<url>", url)


def _runs_pinledger(workflow: str) -> bool:
    return any(mark in workflow for mark in ("pinledger", "--ledger", "-s ledger"))


def _text(tree: WorkTree, path: str) -> str:
    with contextlib.suppress(OSError):
        return File.decode(path, tree.read(path)).text
    return ""
