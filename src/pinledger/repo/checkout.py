"""Shows a tree as a fresh clone would have it."""

from __future__ import annotations

import errno
import os

from pinledger.repo.ignore import Ignores
from pinledger.repo.tree import Tree


class Checkout:
    """A tree without the files that git ignores, as CI will have it."""

    def __init__(self, base: Tree) -> None:
        self._base = base
        self._listed = set(base.files())
        self._ignores = Ignores(".gitignore", base.read)

    def lacks(self, path: str) -> bool:
        """Return whether git ignores `path`, so that CI will not have it."""
        return path not in self._listed and self._ignores.hides_file(path)

    def read(self, path: str) -> bytes:
        if self.lacks(path):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._base.read(path)

    def is_file(self, path: str) -> bool:
        return self._base.is_file(path) and not self.lacks(path)

    def real_path(self, path: str) -> str:
        return self._base.real_path(path)

    def files(self) -> list[str]:
        return self._base.files()

    def missing_submodules(self) -> dict[str, str]:
        return self._base.missing_submodules()
