"""Matches file patterns: `*` and `?` within a name, and `**` across folders."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pinledger.repo.letter_case import folded
from pinledger.repo.workspace import Workspace, beside


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def matching_files(workspace: Workspace, written_in: str, pattern: str) -> list[str]:
    """Return the discoverable files that `pattern` names, relative to the file that it is written in."""
    parts = pattern.split("/")
    fixed = next(index for index, part in enumerate(parts) if is_glob(part))
    base = beside(written_in, "/".join(parts[:fixed]) or ".")
    prefix, wanted = f"{base}/" if base else "", parts[fixed:]
    if len(wanted) == 1 and wanted != ["**"]:
        return [prefix + name for name in workspace.names_in(base) if fnmatchcase(name, wanted[0])]
    below = (path for path in workspace.tree.files() if path.startswith(prefix))
    return [path for path in below if _matches(path[len(prefix) :].split("/"), wanted)]


def match_in_other_case(workspace: Workspace, written_in: str, pattern: str) -> str | None:
    """Return a file that `pattern` would name if letter case did not count."""
    wanted = folded(beside(written_in, pattern)).split("/")
    return next((path for path in workspace.tree.files() if _matches(folded(path).split("/"), wanted)), None)


def _matches(names: list[str], pattern: list[str]) -> bool:
    reached = {0}  # how many names the pattern so far can have used up
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {count + 1 for count in reached if count < len(names) and fnmatchcase(names[count], part)}
        if not reached:
            return False
    return len(names) in reached
