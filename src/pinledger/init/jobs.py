"""Writes the text of the nox session and the CI job."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from importlib.resources import files

from msgspec import Struct

from pinledger.core.source import File
from pinledger.repo.tree import WorkTree

_NOXFILE = "noxfile.py"
_GITLAB = ".gitlab-ci.yml"
# What shows that a forge is in use, its template, and where its job goes. The first that is there decides.
_FORGES = (
    (".forgejo", "forgejo", ".forgejo/workflows/pinledger.yml"),
    (".gitea", "forgejo", ".gitea/workflows/pinledger.yml"),
    (_GITLAB, "gitlab", _GITLAB),
    (".gitlab", "gitlab", _GITLAB),
    ("", "github", ".github/workflows/pinledger.yml"),
)


class Job(Struct, frozen=True):
    """A file that runs pinledger: its whole text if it is new, and whether the repository has one already."""

    path: str
    whole: str
    addition: str
    """The lines to add if the file is there already."""
    is_set_up: bool


def jobs(tree: WorkTree, requirement: str) -> Iterator[Job]:
    """Yield the nox session, then the job for the forge in use. Both install `requirement`."""
    session = _template("nox", requirement)
    whole = f'"""Run with `nox -s ledger`."""\n\nimport nox\n\n\n{session}'
    yield Job(_NOXFILE, whole, session, "--ledger" in _text(tree, _NOXFILE))
    _, forge, path = next(row for row in _FORGES if os.path.exists(os.path.join(tree.root, row[0])))
    job = _template(forge, requirement)
    folder = path.rpartition("/")[0]
    workflows = [file for file in tree.files() if file.startswith(f"{folder}/")] if folder else [path]
    running = next((file for file in workflows if _runs_pinledger(_text(tree, file))), None)
    yield Job(running or path, job, job, running is not None)


def _template(name: str, requirement: str) -> str:
    text = files(__package__).joinpath("templates", f"{name}.txt").read_text(encoding="utf-8")
    return text.replace("<requirement>", requirement)


def _runs_pinledger(workflow: str) -> bool:
    return any(mark in workflow for mark in ("pinledger", "--ledger", "-s ledger"))


def _text(tree: WorkTree, path: str) -> str:
    with contextlib.suppress(OSError):
        return File.decode(path, tree.read(path)).text
    return ""
