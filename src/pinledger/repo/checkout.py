"""Shows a tree as a fresh clone would have it."""

from __future__ import annotations

import errno
import os

from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace


def cloned(workspace: Workspace) -> Workspace:
    """Return a workspace without the files that git ignores, as CI will have it."""
    return Workspace(workspace.remember("checkout", lambda: _Checkout(workspace), repo_wide=True))


class _Checkout:
    """The `Tree` of a workspace's files that git does not ignore."""

    def __init__(self, workspace: Workspace) -> None:
        self._base = workspace.tree
        self._lacks = git_ignored(workspace)

    def read(self, path: str) -> bytes:
        if self._lacks(path):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._base.read(path)

    def is_file(self, path: str) -> bool:
        return self._base.is_file(path) and not self._lacks(path)

    def real_path(self, path: str) -> str:
        return self._base.real_path(path)

    def files(self) -> list[str]:
        return [path for path in self._base.files() if not self._lacks(path)]

    def missing_submodules(self) -> dict[str, str]:
        return self._base.missing_submodules()
