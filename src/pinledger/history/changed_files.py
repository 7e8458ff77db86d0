"""Lists the files that differ between two states of a repository."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pinledger.repo.git import Repository
from pinledger.repo.git_log import Commit
from pinledger.repo.git_tree import GitTree
from pinledger.repo.tree import Tree

_DECIDE_WHAT_IS_LISTED = (".gitignore", ".pinledgerignore", ".gitmodules", "pyvenv.cfg")


class ChangedFiles(NamedTuple):
    """The files that differ between a state and the next."""

    paths: Collection[str]
    added_or_removed: Collection[str]
    contents: Callable[[str], list[bytes | None]]
    """Returns what a file holds in the two states, in either order, with None where it cannot be read."""
    is_unbounded: bool
    """Whether it may alter anything, as a change to a symbolic link, a submodule or an ignore file may."""


def changed_since(base: GitTree, now: Tree) -> ChangedFiles:
    """Return how `now`, which is the work tree or an overlay of it, differs from a commit."""
    root, blobs, links = base.repository.root, base.blobs(), base.links()
    # A ledger may name a file that discovery leaves out, so git is asked for the others.
    known = base.repository.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    added = {path for path in known if path not in blobs and path not in links and not base.is_folder(path)}
    edited = {path for path, blob in blobs.items() if not _is_blob(_content(now, path), blob)}
    moved = added | {path for path in edited if not now.is_file(path)} | (set(base.files()) ^ set(now.files()))
    paths = edited | moved
    is_unbounded = (
        any(path.endswith((*_DECIDE_WHAT_IS_LISTED, "/")) for path in paths)  # "/" ends a nested repository
        or any(_link_text(root, path) is not None for path in paths)
        or any(_link_text(root, path) != text for path, text in links.items())
        or base.missing_submodules() != now.missing_submodules()
    )
    return ChangedFiles(paths, moved, lambda path: [_content(base, path), _content(now, path)], is_unbounded)


def changed_by(commit: Commit, repository: Repository) -> ChangedFiles:
    """Return how a commit differs from its first parent."""
    moved = {path for path, blobs in commit.changes.items() if len(blobs) < 2}
    is_unbounded = commit.moves_links or any(path.endswith(_DECIDE_WHAT_IS_LISTED) for path in commit.changes)
    return ChangedFiles(commit.changes, moved, partial(_contents_in, commit, repository), is_unbounded)


def _contents_in(commit: Commit, repository: Repository, path: str) -> list[bytes | None]:
    contents: list[bytes | None] = [None, None]
    for side, blob in enumerate(commit.changes[path]):
        with suppress(OSError):
            contents[side] = repository.blob(blob)
    return contents


def _content(tree: Tree, path: str) -> bytes | None:
    try:
        return tree.read(path)
    except OSError:
        return None


def _is_blob(content: bytes | None, blob: str) -> bool:
    """Return whether git would store `content` under this id."""
    if content is None:
        return False
    algorithm = hashlib.sha1 if len(blob) == 40 else hashlib.sha256
    return algorithm(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() == blob


def _link_text(root: str, path: str) -> str | None:
    try:
        return os.readlink(os.path.join(root, path))
    except OSError:
        return None
