"""Tells which files git ignores. Those are where people keep secrets, so their text is not passed on."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from pinledger.core.findings import InputError
from pinledger.repo.ignore import Ignores
from pinledger.repo.tree import Overlay, Tree, WorkTree
from pinledger.repo.workspace import Workspace

if TYPE_CHECKING:
    from pinledger.repo.git import Repository


def git_ignored(workspace: Workspace) -> Callable[[str], bool]:
    """Return a test of whether git leaves a file out of every commit. Git is not run until it is first called."""
    return workspace.remember("git-ignored", lambda: _test_for(workspace.tree), repo_wide=True)


def _test_for(tree: Tree) -> Callable[[str], bool]:
    patterns = Ignores(".gitignore", tree.read)
    repository = _repository(tree)
    listed = cache(lambda: frozenset(tree.files()))

    @cache
    def is_ignored(path: str) -> bool:
        # Only git knows the user's own list of exclusions. The patterns answer where there is no git to ask.
        with contextlib.suppress(InputError):
            if repository is not None and repository.ignores(path):
                return True
        return patterns.hides_file(path) and path not in listed()

    return is_ignored


def _repository(tree: Tree) -> Repository | None:
    from pinledger.repo.git import Repository
    from pinledger.repo.git_tree import GitTree

    if isinstance(tree, Overlay):
        return _repository(tree.base)
    if isinstance(tree, GitTree):
        return tree.repository
    try:
        return Repository(tree.root) if isinstance(tree, WorkTree) else None
    except InputError:
        return None


def has_private_settings(path: str, workspace: Workspace) -> bool:
    """Return whether a `.env` that git ignores lies beside or above the file at `path`. CI will not have it."""
    found = workspace.found_above(path, ".env")
    return found is not None and git_ignored(workspace)(found)
