"""Reads the files of a commit from git's objects, with no checkout."""

from __future__ import annotations

import errno
import os
from functools import cached_property
from typing import Self

from pinledger.core.findings import InputError
from pinledger.repo.git import SUBMODULE_MODE, Repository
from pinledger.repo.ignore import Ignores
from pinledger.repo.tree import NEVER_SEARCHED, OUTSIDE, Tree, WorkTree

LINK_MODE, _FOLDER = "120000", "040000"
_MOST_LINKS = 40


class GitTree:
    """The `Tree` of one commit and its submodules. A git-ignored file such as `.env` is taken from the work tree.

    Raises InputError if `ref` cannot be read. `ignoring_as` has the .pinledgerignore files to use, if not its own.
    """

    def __init__(self, root: str | Repository, ref: str, ignoring_as: Tree | None = None) -> None:
        self.repository = Repository(root) if isinstance(root, str) else root
        self.commit = self.repository.resolve(ref)
        self.repository.require_whole(self.commit)
        self._work_tree = WorkTree(self.repository.root)
        self._ignoring_as = ignoring_as
        self._entries = {"": (_FOLDER, "")}
        self._holders: dict[str, Repository] = {}
        """The repository of each path that is inside a submodule."""
        self._unread: dict[str, str] = {}
        """Why each submodule that is not among the entries could not be read."""
        self._add_entries(self.repository, self.commit, "")

    def _add_entries(self, repository: Repository, commit: str, prefix: str) -> None:
        """Add the files of `commit` under `prefix`, and those of its submodules at the commits that it records."""
        submodules = {}
        for entry in repository.ask("ls-tree", "-r", "-t", "-z", commit).split("\0")[:-1]:
            about, _, name = entry.partition("\t")
            mode, content = self._entries[prefix + name] = about[:6], about.rpartition(" ")[2]
            if prefix:
                self._holders[prefix + name] = repository
            if mode == SUBMODULE_MODE:
                submodules[name] = content
        for name, recorded in submodules.items() if f"{prefix}.gitmodules" in self._entries else ():
            try:
                inner = repository.submodule(name)
                inner.require_whole(recorded)
                self._add_entries(inner, recorded, f"{prefix}{name}/")
                self._entries[prefix + name] = _FOLDER, ""
            except InputError:
                self._unread[prefix + name] = f"its commit {recorded[:9]} is not in this clone"

    def missing_submodules(self) -> dict[str, str]:
        """Return the unread submodules that today's .pinledgerignore leaves, since a past commit's cannot be mended."""
        ignores = Ignores(".pinledgerignore", self._work_tree.read)
        return {path: reason for path, reason in self._unread.items() if not ignores.hides_folder(path)}

    def _blob(self, path: str) -> bytes:
        return self._holders.get(path, self.repository).blob(self._entries[path][1])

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
        if self.is_folder(real):
            raise OSError(errno.EISDIR, "it is a folder")
        return self._blob(real)

    def is_file(self, path: str) -> bool:
        try:
            real = self.real_path(path)
        except OSError:
            return path in self._entries
        if real in self._entries:
            return not self.is_folder(real)
        return path in self._entries or self._is_never_committed(real)

    def blobs(self) -> dict[str, str]:
        """Return the id of each plain file's content, whether or not the file is ignored."""
        others = (LINK_MODE, _FOLDER, SUBMODULE_MODE)
        return {path: blob for path, (mode, blob) in self._entries.items() if mode not in others}

    def links(self) -> dict[str, str]:
        """Return the text of each symbolic link."""
        return {path: os.fsdecode(self._blob(path)) for path, (mode, _) in self._entries.items() if mode == LINK_MODE}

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
            if not path or folder not in searched or name in NEVER_SEARCHED or mode == SUBMODULE_MODE:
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

    def is_folder(self, path: str) -> bool:
        return self._mode(path) in (_FOLDER, SUBMODULE_MODE)

    def real_path(self, path: str) -> str:
        if self._mode(path) not in ("", LINK_MODE):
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
            elif self._mode(here) == LINK_MODE:
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = os.fsdecode(self._blob(here))
                if target.startswith("/") or os.path.isabs(target):
                    try:
                        reached, target = [], self._work_tree.path_of(target)
                    except ValueError:
                        raise OSError(errno.EXDEV, OUTSIDE) from None
                ahead += target.split("/")[::-1]
            elif step not in ("", "."):
                reached.append(step)
        return "/".join(reached)

    def _is_never_committed(self, path: str) -> bool:
        if not self._work_tree.is_file(path):
            return False
        folders = (path[:index] for index, character in enumerate(path) if character == "/")
        return any(self._mode(folder) == SUBMODULE_MODE for folder in folders) or self.repository.ignores(path)
