"""A tree of files, with each one decoded, vetted and parsed at most once."""

from __future__ import annotations

import errno
import posixpath
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from pinledger.core import limits
from pinledger.core.findings import InputError, Rule, nearest
from pinledger.core.source import File, Span
from pinledger.repo.letter_case import case_remedy, folded, spelt_as, with_folders
from pinledger.repo.tree import Tree

T = TypeVar("T")
Gist = Callable[[str, str], object]
"""Returns, from a file's path and text, all that a search takes from it, which is false if it passes it over."""

UNREADABLE = Rule(
    "file-unreadable",
    "error",
    "A file that is needed is missing, binary, outside the repository, or a Git LFS pointer.",
    "point at a text file inside the repository",
)
MERGE_CONFLICT = Rule(
    "merge-conflict",
    "error",
    "A file still holds merge-conflict markers, so it has two values for some knobs.",
    "finish the merge, and remove the markers",
)
_CONFLICT = re.compile(r"^<{7}(?: .*)?\r?$", re.MULTILINE)
LFS_POINTER = "version https://git-lfs.github.com/spec/"


def beside(path: str, relative: str) -> str:
    """Return the path that `relative` names when it is written in the file at `path`."""
    joined = posixpath.normpath(relative if relative[:1] == "/" else path[: path.rfind("/") + 1] + relative)
    return "" if joined == "." else joined


def relative_to(path: str, target: str) -> str:
    """Return `target` as the file at `path` would name it."""
    return posixpath.relpath(f"/{target}", posixpath.dirname(f"/{path}"))


def folders_above(path: str) -> Iterator[str]:
    """Yield each folder from the file's own up to the root, which is the empty path."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def under(places: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a path is one of these files or folders, or is inside one.

    "" is the whole repository.
    """
    folders = tuple(f"{place}/" if place else "" for place in places)
    return lambda path: f"{path}/".startswith(folders)


def vetted(file: File) -> File:
    """Return `file` if it is fit to read.

    Raises InputError if it is binary, too long, an LFS pointer or half merged.
    """
    text = file.text
    if "\0" in text:
        looks_wide = text[:64].count("\0") >= min(len(text), 64) // 3
        cause = "holds NUL bytes: it is binary" + (", or UTF-16 without a byte-order mark" if looks_wide else "")
        raise UNREADABLE.error(File(file.path, "").start, f"{file.path} {cause}", "save it as UTF-8 text")
    if len(text) > limits.FILE_LINES and max(text.count("\n"), text.count("\r")) > limits.FILE_LINES:
        message = f"{file.path} has more than {limits.FILE_LINES:,} lines"
        raise limits.OVER_LIMIT.error(File(file.path, "").start, message)
    if text.startswith(LFS_POINTER):
        raise UNREADABLE.error(file.start, f"{file.path} is a Git LFS pointer, not the file", "run `git lfs pull`")
    if "<<<<<<<" in text and (marker := _CONFLICT.search(text)) and "\n>>>>>>>" in text:
        raise MERGE_CONFLICT.error(file.line_span(Span(file, *marker.span()).line), "an unfinished merge starts here")
    return file


class Workspace:
    """A tree, with a cache of its decoded files and of what was parsed from them."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.open_files: dict[str, File] = {}
        """The files that were read since `forget`."""
        self._kept: dict[Hashable, Any] = {}
        self._recent: dict[Hashable, Any] = {}

    def file(self, path: str, named_at: Span | None = None) -> File:
        """Return a decoded file. Raises InputError, which points at `named_at`, where the path was written."""
        file = self.open_files.get(path)
        if file is None:
            try:
                file = self.open_files[path] = vetted(File.decode(path, self.tree.read(path)))
            except OSError as error:
                raise self._unreadable(path, error, named_at or File(path, "").start) from None
        return file

    def found_above(self, path: str, relative: str) -> str | None:
        """Return the nearest file that `relative` names from the folder of `path`, or from one above it."""
        if self.tree.is_file(found := beside(path, f"./{relative}")):
            return found
        folder = path.rpartition("/")[0]
        key = "found above", folder.rpartition("/")[0], relative
        return self.remember(key, lambda: self.found_above(folder, relative)) if folder else None

    def parsed(self, path: str, read: Callable[[File], T], named_at: Span | None = None) -> T:
        """Return `read(file)`, worked out once. Callers share the result, so they must not change it."""
        file = self.file(path, named_at)
        return self.remember((read, path), lambda: read(file))

    def remember(self, key: Hashable, make: Callable[[], T], *, repo_wide: bool = False) -> T:
        """Return `make()`, worked out once. What is `repo_wide`, such as an index, outlives `forget`.

        Of the rest, a refusal is remembered too, since reaching one may take as long as a limit allows.
        """
        store = self._kept if repo_wide else self._recent
        if key not in store:
            try:
                store[key] = make()
            except InputError as error:
                if repo_wide:
                    raise
                store[key] = InputError(*error.findings)
        value: T | InputError = store[key]
        if isinstance(value, InputError):
            raise InputError(*value.findings)
        return value

    def keep(self, attributes: dict[str, Any], name: str, make: Callable[[], T]) -> T:
        """Return `make()`, and store it among an object's attributes. See `remembered`."""
        attributes[name] = value = make()
        return value

    def narrowed(self, search: Callable[[], T], gist: Gist) -> T:
        """Return `search()`, which looks through many files and yet rests only on the `gist` of each.

        Without this, `diff` and `replay` take whatever uses the search to be reached by a change to any of them.
        """
        return search()

    def rest_on_everything(self) -> None:
        """Have `diff` and `replay` take the present work to be reached by any change.

        Call it on using a `repo_wide` result that goes on reading files, and caching them, without `remembered`.
        """

    def forget(self) -> None:
        """Free single files, so that memory stays flat over a large repository."""
        self.open_files.clear()
        self._recent.clear()

    def names_in(self, folder: str) -> list[str]:
        """Return the names of the discoverable files directly in `folder`."""
        return self.remember("folders", self._by_folder, repo_wide=True).get(folder, [])

    def _by_folder(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for path in self.tree.files():
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, []).append(name)
        return folders

    def in_other_case(self, path: str) -> str | None:
        """Return the discoverable file or folder that a missing `path` would name if letter case did not count."""
        spellings = self.remember("spellings", self._by_folded_path, repo_wide=True).get(folded(path), ())
        meant = spelt_as(path, spellings)
        return None if meant == path or self.tree.is_file(path) else meant

    def _by_folded_path(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for path in with_folders(self.tree.files()):
            spellings.setdefault(folded(path), []).append(path)
        return spellings

    def _unreadable(self, path: str, error: OSError, span: Span) -> InputError:
        if error.errno == errno.EFBIG:
            return limits.OVER_LIMIT.error(span, f"cannot read {path}: {error.strerror}")
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            if meant := self.in_other_case(path):
                return UNREADABLE.error(span, f"{path} does not exist in that letter case", case_remedy(meant))
            folder, _, name = path.rpartition("/")
            match = nearest(name, set(self.names_in(folder)) - {name}, cutoff=0.8)
            remedy = f"did you mean {match}?" if match else "correct the path, or add the file"
            return UNREADABLE.error(span, f"{path} does not exist", remedy)
        cause = "its symbolic links form a loop" if error.errno == errno.ELOOP else str(error.strerror).lower()
        remedy = "make it readable to this user" if error.errno == errno.EACCES else ""
        return UNREADABLE.error(span, f"cannot read {path}: {cause}", remedy)


class remembered(Generic[T]):
    """A `cached_property` for an object that reads files through its `workspace`, and outlives `forget`.

    `diff` and `replay` follow who uses it. With `cached_property` they would miss all but the first.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, owner: Any, _: object = None) -> T:
        value: T = owner.workspace.keep(owner.__dict__, self._make.__name__, lambda: self._make(owner))
        return value
