"""Makes files' new contents, and writes them all or none, so that a kill or a full disk leaves each one whole."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Mapping
from itertools import groupby

from pinledger.core.findings import Rule
from pinledger.core.source import File, Span
from pinledger.repo.tree import Tree, WorkTree

UNWRITABLE = Rule(
    "file-unwritable",
    "error",
    "A file could not be written. The others of the same change were left as they were.",
    "free some disk space, or make the file and its folder writable",
)


def spliced(replacements: Mapping[Span, str]) -> dict[str, bytes]:
    """Each file with only these spans changed. Spans must not overlap, though one may be given twice."""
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
    """`text`, which has LF line ends, with the line ends and encoding of the file that it replaces."""
    try:
        old = File.decode(path, tree.read(path))
    except OSError:
        old = File(path, "")
    is_crlf = old.text.partition("\n")[0].endswith("\r")
    return old.encode(text.replace("\n", "\r\n") if is_crlf else text)


def write_all(tree: WorkTree, contents: Mapping[str, bytes | None]) -> list[str]:
    """None removes a file. Every new content is safely on disk before any file is replaced. Raises InputError.

    Gives the paths that were written or removed. Of several that are links to one file, the last one counts.
    """
    paths: dict[str, str] = {}
    staged: dict[str, str] = {}
    path = ""
    try:
        for path, content in contents.items():
            paths[os.path.join(tree.root, path) if content is None else tree.real_path(path)] = path
        for target, path in paths.items():
            if (content := contents[path]) is not None:
                folder, name = os.path.split(target)
                staged[path] = os.path.join(folder, f".{name[:200]}.{os.getpid()}.new")
                _stage(staged[path], content, target)
        for target, path in paths.items():
            if path in staged:
                os.replace(staged[path], target)
                del staged[path]
            else:
                os.unlink(target)
    except OSError as error:
        raise UNWRITABLE.error(File(path, "").start, f"cannot write {path}: {str(error.strerror).lower()}") from None
    finally:
        for leftover in staged.values():
            with contextlib.suppress(OSError):
                os.unlink(leftover)
    return list(paths.values())


def _stage(temporary: str, content: bytes, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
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
