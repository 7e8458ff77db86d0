"""Declares the warning on a server that cannot be read, and folds those that say the same."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.core.findings import Finding, Rule

SERVER_UNREAD = Rule(
    "server-unread",
    "warning",
    "A model server is seen, but its settings cannot be read, so nothing about it is checked.",
    "write `# pinledger: waive server-unread because REASON` above this line",
)

_FEWEST_FOLDED = 4
_MOST_NAMED = 6


def folded(findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with one warning for a service that several files of a folder leave unread.

    The same goes for many files of one folder that are unread for one reason. A warning that also blocks, since its
    path was named, is left to that error.
    """
    blocking = {f.span for f in findings if f.rule == SERVER_UNREAD.id and f.severity == "error"}
    groups: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        is_unread = finding.rule == SERVER_UNREAD.id and finding.severity != "error"
        if is_unread and finding.span in blocking:
            continue
        key = (posixpath.dirname(_path(finding)), finding.server or finding.message) if is_unread else index
        groups.setdefault(key, []).append(finding)
    kept = []
    for group in groups.values():
        if len(group) < (2 if group[0].server else _FEWEST_FOLDED):
            kept += group
            continue
        # The shortest name is most likely the file that the others add to.
        first = min(group, key=lambda finding: len(_path(finding)))
        names = [posixpath.basename(_path(other)) for other in group if other is not first]
        more = f", and {len(names) - _MOST_NAMED:,} more that `pinledger scan` lists" if names[_MOST_NAMED:] else ""
        kept.append(replace(first, details=[f"also in {', '.join(names[:_MOST_NAMED])}{more}"]))
    return kept


def _path(finding: Finding) -> str:
    return finding.span.path if finding.span else ""
