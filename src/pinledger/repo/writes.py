"""Makes files' new contents, and writes them all or none, so that a kill or a full disk leaves each one whole."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from itertools import groupby

from pinledger.core.findings import InputError, Rule
from pinledger.core.source import File, Span
from pinledger.repo.signals import deferred_signals
from pinledger.repo.tree import Tree, WorkTree

UNWRITABLE = Rule(
    "file-unwritable",
    "error",
    "A file could not be written, is read-only, or changed while the command ran. Any file that was changed is named.",
    "free some disk space, or make the file and its folder writable",
)
_REMEDIES: dict[int | None, str] = {
    errno.EISDIR: "move the folder of this name out of the way",
    errno.EXDEV: "replace the link with a file inside the repository",
    errno.EINTR: "run the command again",
}


def spliced(replacements: Mapping[Span, str]) -> dict[str, bytes]:
    """Return each file's content with only these spans changed.

    Spans must not overlap, though one may be given twice.
    """
    once = {(span.path, span.start): (span, text) for span, text in replacements.items()}
    contents = {}
    for path, group in groupby((once[place] for place in sorted(once)), lambda edit: edit[0].path):
        edits = list(group)
        file, position, parts = edits[0][0].file, 0, []
        for span, text in edits:
            parts += [file.text[position : span.start], text]
            position = span.end
        contents[path] = file.encode("".join(parts) + file.text[position:])
    return contents


def in_style_of(tree: Tree, path: str, text: str) -> bytes:
    """Encode `text`, which has LF line ends, with the line ends and encoding of the file that it replaces."""
    try:
        old = File.decode(path, tree.read(path))
    except OSError:
        old = File(path, "")
    is_crlf = old.text.partition("\n")[0].endswith("\r")
    return old.encode(text.replace("\n", "\r\n") if is_crlf else text)


def write_all(tree: WorkTree, contents: Mapping[str, bytes | None]) -> list[str]:
    """Give each file its new content, or remove it for None, and return the paths.

    Every new content is safely on disk before any file is replaced. Of several paths that are links to one file, the
    last one counts. Raises InputError if a file is read-only, has changed since `tree` read it, or cannot be written.
    """
    paths: dict[str, str] = {}
    staged: dict[str, str] = {}
    changed: list[str] = []
    path = ""
    with _locked(tree.root), deferred_signals() as signals:
        try:
            for path, content in contents.items():
                paths[os.path.join(tree.root, path) if content is None else tree.real_path(path)] = path
            for target, path in paths.items():
                if (content := contents[path]) is not None and not signals:
                    folder, name = os.path.split(target)
                    staged[path] = os.path.join(folder, f".{name[:200]}.pinledger-new")
                    _stage(staged[path], content, target)
            for target, path in paths.items():
                _refuse_to_overwrite(tree, path, target, contents[path])
            if signals:
                raise OSError(errno.EINTR, "it was interrupted")
            for target, path in paths.items():
                if path in staged:
                    os.replace(staged[path], target)
                    del staged[path]
                else:
                    os.unlink(target)
                changed.append(path)
        except OSError as error:
            message = f"cannot write {path}: {str(error.strerror).lower()}"
            details = [f"{done} was changed already" for done in changed]
            remedy = _REMEDIES.get(error.errno, "")
            raise InputError(UNWRITABLE.at(File(path, "").start, message, remedy, details=details)) from None
        finally:
            for leftover in staged.values():
                with contextlib.suppress(OSError):
                    os.unlink(leftover)
            if signals:
                # The signal ends the process before any report is printed.
                outcome = f"after changing {', '.join(map(repr, changed))}" if changed else "and changed no file"
                with contextlib.suppress(OSError):
                    print(f"pinledger: interrupted {outcome}", file=sys.stderr, flush=True)
    return changed


@contextlib.contextmanager
def _locked(root: str) -> Iterator[None]:
    """Keep other pinledger processes from writing under `root`. Locking the folder itself leaves no file behind."""
    with contextlib.ExitStack() as stack:
        # Windows and some network file systems cannot lock a folder.
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(root, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _refuse_to_overwrite(tree: WorkTree, path: str, target: str, content: bytes | None) -> None:
    """Raise InputError if the file is read-only, or if writing `content` would undo another program's change."""
    start = File(path, "").start
    # Renaming over a file ignores its mode, and so does root.
    if os.path.isfile(target) and not (os.stat(target).st_mode & 0o222 and os.access(target, os.W_OK)):
        raise UNWRITABLE.error(start, f"cannot write {path}: it is read-only", "make the file writable")
    if tree.has_changed(path) and tree.present_content(path) != content:
        message = f"cannot write {path}: another program changed it while this command ran"
        raise UNWRITABLE.error(start, message, "run the command again")


def _stage(temporary: str, content: bytes, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(temporary)  # left by a run that was killed outright
    old = os.stat(target) if os.path.exists(target) else None
    # An env file may hold secrets, so its copy is never more widely readable than it was.
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
        if old:
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(temporary, old.st_uid, old.st_gid)
            os.chmod(temporary, mode)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
