"""The files of a commit, read from git's objects with no checkout."""

from __future__ import annotations

import errno
import os
from functools import cached_property
from typing import Self

from pinledger.repo.git import Repository
from pinledger.repo.ignore import Ignores
from pinledger.repo.tree import NEVER_SEARCHED, OUTSIDE, Tree, WorkTree

_LINK, _SUBMODULE, _FOLDER = "120000", "160000", "040000"
_MOST_LINKS = 40


class GitTree:
    """A `Tree`. What no commit holds, a git-ignored `.env` or a submodule's files, is taken from the work tree.

    Raises InputError if `ref` cannot be read. `ignoring_as` has the .pinledgerignore files to use, if not its own.
    """

    def __init__(self, root: str | Repository, ref: str, ignoring_as: Tree | None = None) -> None:
        self.repository = Repository(root) if isinstance(root, str) else root
        self.commit = self.repository.resolve(ref)
        self.repository.require_whole(self.commit)
        self._work_tree = WorkTree(self.repository.root)
        self._ignoring_as = ignoring_as
        self._entries = {"": (_FOLDER, "")}
        for entry in self.repository.ask("ls-tree", "-r", "-t", "-z", self.commit).split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            self._entries[path] = about[:6], about.rpartition(" ")[2]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.repository.close()

    def read(self, path: str) -> bytes:
        real = self.real_path(path)
        if real not in self._entries:
            if self._is_never_committed(real):
                return self._work_tree.read(real)
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        if self._is_folder(real):
            raise OSError(errno.EISDIR, "it is a folder")
        return self.repository.blob(self._entries[real][1])

    def is_file(self, path: str) -> bool:
        try:
            real = self.real_path(path)
        except OSError:
            return path in self._entries
        if real in self._entries:
            return not self._is_folder(real)
        return path in self._entries or self._is_never_committed(real)

    def blob_at(self, path: str) -> str | None:
        """The id of a plain file's content."""
        return self._entries[path][1] if self._mode(path) not in ("", _LINK, _FOLDER, _SUBMODULE) else None

    def files(self) -> list[str]:
        return self._files

    @cached_property
    def _files(self) -> list[str]:
        ignores = Ignores(".pinledgerignore", (self._ignoring_as or self).read)
        searched = {"": ignores.enter("")}
        """The folders that are looked in, and whether any pattern is in force there."""
        found = []
        for path, (mode, _) in self._entries.items():  # a folder comes before what it holds
            name = path.rpartition("/")[2]
            folder = path[: len(path) - len(name)]
            if not path or folder not in searched or name in NEVER_SEARCHED or mode == _SUBMODULE:
                continue
            entry = f"{path}/" if mode == _FOLDER else path
            if searched[folder] and ignores.hides_entry(folder, entry):
                continue
            if mode != _FOLDER:
                found.append(path)
            elif f"{entry}pyvenv.cfg" not in self._entries:
                searched[entry] = ignores.enter(entry, bool(self._ignoring_as) or entry + ignores.name in self._entries)
        return sorted(found)

    def _mode(self, path: str) -> str:
        return self._entries[path][0] if path in self._entries else ""

    def _is_folder(self, path: str) -> bool:
        return self._mode(path) in (_FOLDER, _SUBMODULE)

    def real_path(self, path: str) -> str:
        if self._mode(path) not in ("", _LINK):
            return path
        reached: list[str] = []
        ahead, links = path.split("/")[::-1], 0
        while ahead:
            step = ahead.pop()
            here = "/".join([*reached, step])
            if step == "..":
                if not reached:
                    raise OSError(errno.EXDEV, OUTSIDE)
                reached.pop()
            elif self._mode(here) == _LINK:
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = os.fsdecode(self.repository.blob(self._entries[here][1]))
                if target.startswith("/"):
                    reached, target = [], os.path.relpath(target, self._work_tree.root)
                ahead += target.split("/")[::-1]
            elif step not in ("", "."):
                reached.append(step)
        return "/".join(reached)

    def _is_never_committed(self, path: str) -> bool:
        if not self._work_tree.is_file(path):
            return False
        folders = (path[:index] for index, character in enumerate(path) if character == "/")
        return any(self._mode(folder) == _SUBMODULE for folder in folders) or self.repository.ignores(path)
