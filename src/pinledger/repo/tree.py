"""Defines the one interface through which files are seen, and its work-tree and overlay backings."""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.repo.ignore import Ignores
from pinledger.repo.letter_case import composed, folded, names_on_disk, with_folders

OUTSIDE = "it is outside the repository"
_FILE, _FOLDER, _LINK = range(3)
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_TO_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
NEVER_SEARCHED = frozenset({".git", ".hg", ".nox", ".tox", ".venv", "node_modules", "__pycache__"})


def _kind(entry: os.DirEntry[str]) -> int:
    return _LINK if entry.is_symlink() else _FOLDER if entry.is_dir() else _FILE


class Tree(Protocol):
    """A repository's files. Paths are relative to the root, with forward slashes, and the root itself is ""."""

    def read(self, path: str) -> bytes:
        """Return a file's bytes.

        Raises OSError, whose `strerror` says why in words fit to print. Too large a file is `errno.EFBIG`.
        """

    def is_file(self, path: str) -> bool: ...

    def real_path(self, path: str) -> str:
        """Return a name that all links to one file share. Raises OSError for a path that leaves the repository."""

    def files(self) -> list[str]:
        """Return the files that .gitignore and .pinledgerignore leave for discovery, sorted.

        Raises InputError if git is needed to tell and cannot be asked.
        """

    def missing_submodules(self) -> dict[str, str]:
        """Return each submodule that is not ignored and whose files are not in `files`, with the reason."""


class WorkTree:
    """The `Tree` of the files on disk under `root`, those of its submodules included.

    On every system, a file has only the name that a clone on Linux would give it.
    """

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self._prefix = os.path.join(self.root, "")
        self._real_folders: dict[str, str] = {}
        self._files: list[str] | None = None
        self._closed: list[str] = []
        self._missing_submodules: dict[str, str] = {}
        self._opened_at = time.time_ns()
        self._first_read: dict[str, int] = {}
        """The hash of each file's content when this process first read it."""
        self._listings: dict[str, dict[str, int]] = {}
        """What the walk saw in each folder, which saves asking the disk again for each name."""
        self._names: dict[str, set[str]] = {}
        """The names in each folder on the way to a file that the walk did not see."""

    def path_of(self, absolute: str) -> str:
        """Return an absolute path as a path of this tree. Raises ValueError if it is on another drive."""
        relative = os.path.relpath(absolute, self.root).replace(os.sep, "/")
        return "" if relative == "." else self._as_committed(relative)

    @cached_property
    def _committed(self) -> dict[str, set[str]]:
        """Git's spellings of each path, on a disk where git overlooks a change of letter case."""
        spellings: dict[str, set[str]] = {}
        if os.path.lexists(self._prefix + ".GIT"):
            with suppress(InputError):  # `files` reports it, if it needs git
                from pinledger.repo.git import tracked_paths

                for path in with_folders(tracked_paths(self.root)):
                    spellings.setdefault(folded(path), set()).add(path.rpartition("/")[2])
        return spellings

    def _name_in(self, folder: str, name: str) -> str:
        """Return the name that a clone gives to an entry on disk. `folder` is empty, or ends in a slash."""
        spellings = self._committed.get(folded(folder + name)) if self._committed else None
        return min(spellings) if spellings and name not in spellings else name

    def _as_committed(self, path: str) -> str:
        folder = ""
        for name in path.split("/"):
            folder += self._name_in(folder, name) + "/"
        return folder[:-1]

    def _is_spelt_right(self, path: str) -> bool:
        """Return False for a path that this disk opens and Linux would not, as in another case or with backslashes."""
        folder = ""
        for name in path.split("/"):
            is_known = name in self._listings.get(folder, ()) or name in self._names.get(folder, ())
            if name not in ("", ".", "..") and not is_known:
                listed = names_on_disk(self._prefix + folder)
                self._names[folder] = {composed(self._name_in(folder, one)) for one in listed or ()}
                if listed is not None and composed(name) not in self._names[folder]:
                    return False
            folder += f"{name}/"
        return True

    def real_path(self, path: str) -> str:
        """Return where `path` is on disk."""
        if "\0" in path:
            raise OSError(errno.EINVAL, "its name holds a NUL character")
        folder, slash, name = path.rpartition("/")
        if self._listings.get(folder + slash, {}).get(name) == _FILE:
            return self._prefix + path
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.join(os.path.realpath(os.path.join(self.root, folder)), "")
        real = self._real_folders[folder] + name
        if name == ".." or os.path.islink(real):
            real = os.path.realpath(real)
        if not real.startswith(self._prefix):
            raise OSError(errno.EXDEV, OUTSIDE)
        if os.path.lexists(real) and not self._is_spelt_right(path):
            raise OSError(errno.ENOENT, "a file of that name is there in another letter case")
        return real

    def read(self, path: str) -> bytes:
        real = self.real_path(path)
        try:
            descriptor = os.open(real, _TO_READ)
        except PermissionError:
            if os.path.isdir(real):  # Windows does not open a folder
                raise OSError(errno.EISDIR, "it is a folder") from None
            raise
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EISDIR, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a file")
            if status.st_size > limits.FILE_BYTES:
                raise OSError(errno.EFBIG, limits.TOO_LARGE)
            content = os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
        self._first_read.setdefault(path, hash(content))
        return content

    def present_content(self, path: str) -> bytes | None:
        """Return what a file holds now, or None if it cannot be read."""
        try:
            return self.read(path)
        except OSError:
            return None

    def has_changed(self, path: str) -> bool:
        """Return whether a file has been changed, made or removed since this tree was opened."""
        content = hash(self.present_content(path))
        if self._first_read.get(path, content) != content:
            return True
        # What a forked worker read is not in `_first_read`. A time in the future only shows that two clocks differ.
        file = self._prefix + path
        return os.path.isfile(file) and self._opened_at < os.stat(file).st_ctime_ns <= time.time_ns()

    def is_file(self, path: str) -> bool:
        """Return whether `path` is a file. A link that leads nowhere is one, so that reading it says what is wrong."""
        folder, slash, name = path.rpartition("/")
        if (listing := self._listings.get(folder + slash)) is not None and listing.get(name) != _LINK:
            return listing.get(name) == _FILE
        parent, slash, last = folder.rpartition("/")
        if (
            folder
            and (listing := self._listings.get(parent + slash)) is not None
            and last not in listing
            and last.strip(".")
        ):
            return False
        try:
            os.lstat(self._prefix + path)
        except (OSError, ValueError):
            return False
        return not os.path.isdir(self._prefix + path) and self._is_spelt_right(path)

    def files(self) -> list[str]:
        if self._files is None:
            by_git, by_us = Ignores(".gitignore", self.read), Ignores(".pinledgerignore", self.read)
            found = set(self._walk("", by_git, by_us))
            has_submodules = self.is_file(".gitmodules")
            if by_git.has_matched or self._closed or has_submodules:
                from pinledger.repo.git import SUBMODULE_MODE, tracked_paths

                # .gitignore has no say over a file that is committed, and neither has a folder that cannot be listed.
                closed = tuple(self._closed)
                for path, mode in tracked_paths(self.root).items():
                    if mode == SUBMODULE_MODE:
                        found.update(self._submodule_files(path, by_us) if has_submodules else ())
                    elif path not in found and (path.startswith(closed) or self.is_file(path)):
                        found.update(() if by_us.hides_file(path) else [path])
            self._files = sorted(found)
        return self._files

    def missing_submodules(self) -> dict[str, str]:
        self.files()
        return self._missing_submodules

    def _submodule_files(self, path: str, ignores: Ignores) -> list[str]:
        """Return the files of the submodule at `path`, and note it as missing if it is not checked out."""
        if ignores.hides_folder(path):
            return []
        inner = WorkTree(self._prefix + path)
        files = [] if folded(inner.root) != folded(os.path.normpath(self._prefix + path)) else inner.files()
        if not files and not os.path.lexists(os.path.join(inner.root, ".git")):
            self._missing_submodules[path] = "it is not checked out"
        for name, reason in inner._missing_submodules.items():
            if not ignores.hides_folder(f"{path}/{name}"):
                self._missing_submodules[f"{path}/{name}"] = reason
        return [f"{path}/{name}" for name in files if not ignores.hides_file(f"{path}/{name}")]

    def _walk(self, top: str, *ignores: Ignores) -> Iterator[str]:
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(self._prefix + folder) as listing:
                    entries = {entry.name: _kind(entry) for entry in listing}
            except OSError:
                self._closed.append(folder)
                continue
            if self._committed:
                entries = {self._name_in(folder, name): kind for name, kind in entries.items()}
            self._listings[folder] = entries
            if folder and ("pyvenv.cfg" in entries or ".git" in entries):
                continue
            active = [ignore for ignore in ignores if ignore.enter(folder, ignore.name in entries)]
            for name, kind in entries.items():
                path = f"{folder}{name}/" if kind == _FOLDER else folder + name
                if name in NEVER_SEARCHED or (active and any(ignore.hides_entry(folder, path) for ignore in active)):
                    continue
                if kind == _FOLDER:
                    folders.append(path)
                else:
                    yield path


class Overlay:
    """A tree with some files replaced or added: the state that an edit would bring about."""

    def __init__(self, base: Tree, replaced: dict[str, bytes]) -> None:
        self.base = base
        self.replaced = replaced

    def read(self, path: str) -> bytes:
        return self.replaced[path] if path in self.replaced else self.base.read(path)

    def is_file(self, path: str) -> bool:
        return path in self.replaced or self.base.is_file(path)

    def real_path(self, path: str) -> str:
        return self.base.real_path(path)

    def files(self) -> list[str]:
        return sorted({*self.base.files(), *self.replaced})

    def missing_submodules(self) -> dict[str, str]:
        return self.base.missing_submodules()
