"""Recognises a finding in another revision, whatever line or file it has moved to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from pinledger.check.report import ServerKey
from pinledger.core.findings import Finding

_RANK = {"note": 0, "warning": 1, "error": 2}
_LINE = re.compile(r"(?<=\bline )\d+|(?<=[a-z]:)\d+(?::\d+)?\b")
_RELEASE = re.compile(r"(?<![\w.])(?:\d+\.\d+\.\d+|b\d{4,6})(?!\.?\d)")
_FIGURE = re.compile(r"\d[\d,.]*(?: ?[kKMGT]i?B)?")


class FindingMatches(NamedTuple):
    """The findings of two revisions, paired."""

    earlier: list[Finding | None]
    """The earlier self of each present finding, or None for a new one."""
    gone: list[Finding]


def match_findings(
    before: Sequence[Finding], now: Sequence[Finding], former: Mapping[str, str], servers: Collection[ServerKey]
) -> FindingMatches:
    """Pair the findings `now` with those `before`.

    `former` gives the earlier paths of renamed files, and `servers` are those that there are now.
    """
    present = {name for _, name in servers}

    def wording(finding: Finding, paths: Mapping[str, str]) -> str:
        message = finding.message
        for path in (finding.span and finding.span.path, finding.ledger):
            message = message.replace(path, paths[path]) if path and path in paths else message
        return _LINE.sub("", message)

    def home(finding: Finding, paths: Mapping[str, str]) -> Hashable:
        """Return its rule and file. A guard belongs to its ledger, whichever knob it points at."""
        path = (finding.ledger if finding.guard else finding.span and finding.span.path) or ""
        return finding.rule, paths.get(path, path)

    def subject(finding: Finding, paths: Mapping[str, str]) -> str:
        """Return its wording, less the figures if it has a shortfall. Elsewhere another figure is another mistake."""
        if finding.shortfall is None:
            return wording(finding, paths)
        return "" if finding.guard else _FIGURE.sub("", wording(finding, paths))

    def under_any_name(finding: Finding, paths: Mapping[str, str]) -> Hashable:
        """Return a key that survives the renaming of its server, provided that the old name is gone."""
        if not finding.server or (paths is not former and finding.server in present):
            return id(finding)
        return home(finding, paths), re.sub(rf"\b{re.escape(finding.server)}\b", "", subject(finding, paths))

    keys: list[Callable[[Finding, Mapping[str, str]], Hashable]] = [
        lambda finding, paths: (home(finding, paths), finding.server, wording(finding, paths)),
        lambda finding, paths: (home(finding, paths), finding.server, subject(finding, paths)),
        # A message may name the engine's release, and a bump does not make an old mistake new.
        lambda finding, paths: (home(finding, paths), finding.server, _RELEASE.sub("", subject(finding, paths))),
        under_any_name,
    ]
    earlier: list[Finding | None] = [None] * len(now)
    unmatched = list(before)
    for key in keys:
        waiting = defaultdict(list)
        for finding in unmatched:
            waiting[key(finding, {})].append(finding)
        for index, finding in enumerate(now):
            if earlier[index] is None and (same := waiting.get(key(finding, former))):
                earlier[index] = same.pop(0)
        unmatched = [finding for left in waiting.values() for finding in left]
    return FindingMatches(earlier, unmatched)


def is_worse(now: Finding, before: Finding) -> bool:
    """Return whether a finding has become graver, or its arithmetic is further from holding."""
    if _RANK[now.severity] != _RANK[before.severity]:
        return _RANK[now.severity] > _RANK[before.severity]
    if now.part_shortfalls and before.part_shortfalls:
        return bool(worse_parts(now, before))
    return now.shortfall is not None and before.shortfall is not None and now.shortfall.high > before.shortfall.high


def worse_parts(now: Finding, before: Finding) -> list[str]:
    """Return the parts of a guard `a and b` that have begun to fail or are further from holding."""
    earlier = dict(before.part_shortfalls)
    return [part for part, shortfall in now.part_shortfalls if part not in earlier or shortfall > earlier[part]]
