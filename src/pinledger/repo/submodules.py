"""Reports the submodules whose files a tree could not supply."""

from __future__ import annotations

from collections.abc import Sequence

from pinledger.core.findings import Finding, Rule
from pinledger.core.source import File
from pinledger.repo.tree import Tree
from pinledger.repo.workspace import under

SUBMODULE_UNCHECKED = Rule(
    "submodule-unchecked",
    "error",
    "A submodule is not checked out, or lacks the commit that is compared, so its files were not checked.",
    "run `git submodule update --init --recursive`, with its full history for a past commit; "
    "if it holds no deployment, list it in .pinledgerignore",
)


def unchecked_submodules(tree: Tree, paths: Sequence[str]) -> list[Finding]:
    """Return a finding for each submodule that cannot be read and lies under, or holds, one of `paths`."""
    return [
        SUBMODULE_UNCHECKED.at(File(".gitmodules", "").start, f"the submodule {path} was not checked: {reason}")
        for path, reason in sorted(tree.missing_submodules().items())
        if under(paths)(path) or any(map(under([path]), paths))
    ]
