"""Implements `check --base`: what was already wrong at a commit, and is no worse now, becomes a note."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pinledger.check.options import Options
from pinledger.check.report import Report, stops_the_run
from pinledger.check.scope import files_under
from pinledger.core.findings import PINS_PREFIX, Finding
from pinledger.history.bumps import with_bump_findings
from pinledger.history.changes import in_words
from pinledger.history.finding_matches import is_worse, match_findings, worse_parts
from pinledger.history.incremental import check_both
from pinledger.history.renames import former_paths
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.git_tree import GitTree
from pinledger.repo.submodules import SUBMODULE_UNCHECKED, unchecked_submodules
from pinledger.repo.workspace import Workspace, under
from pinledger.runtimes.kubernetes.rendering import NOT_RENDERED


def check_since(workspace: Workspace, base: GitTree, ref: str, paths: Sequence[str], options: Options) -> Report:
    """Return the report of `check` on `paths`, with the findings that `base` already had as notes."""
    moved_in = {} if "" in paths else former_paths(base, workspace.tree, files_under(workspace, paths))
    both = check_both(base, workspace, paths_before(paths, moved_in), paths, options)
    before, report = both.before.report, with_bump_findings(both)
    if not unchecked_submodules(workspace.tree, paths):
        report = replace(report, findings=[*unchecked_submodules(base, paths), *report.findings])
    places = [finding.span.path for finding in filter(_may_be_old, report.findings) if finding.span]
    return with_old_as_notes(
        report, before, former_paths(base, workspace.tree, places) if places else {}, f"at {in_words(ref)}"
    )


def with_old_as_notes(report: Report, before: Report, former: Mapping[str, str], when: str) -> Report:
    """Return `report`, in which each finding that `before` had is a note, unless it is worse than `when`."""
    suspects = [finding for finding in report.findings if _may_be_old(finding)]
    judged = {}
    matches = match_findings(before.findings, suspects, former, report.servers)
    for finding, earlier in zip(suspects, matches.earlier, strict=True):
        if earlier is not None and is_worse(finding, earlier):
            was = "" if earlier.severity == finding.severity else f"only a {earlier.severity}: "
            details = [*finding.details, f"worse than {when}: {was}{earlier.message}"]
            details += [f"`{part}` is new or worse" for part in worse_parts(finding, earlier)]
            judged[id(finding)] = replace(finding, details=details)
        elif earlier is not None:
            judged[id(finding)] = replace(finding, severity="note", message=f"already so {when}: {finding.message}")
    findings = [judged.get(id(finding), finding) for finding in report.findings]
    ledgers = [replace(one, findings=[judged.get(id(f), f) for f in one.findings]) for one in report.ledgers]
    return replace(report, findings=findings, ledgers=ledgers)


def paths_before(paths: Sequence[str], former: dict[str, str]) -> list[str]:
    """Return `paths`, and the former paths of the files that were moved into them."""
    is_inside = under(paths)
    return [*paths, *(old for new, old in former.items() if "" not in paths and is_inside(new))]


def _may_be_old(finding: Finding) -> bool:
    """Return whether a finding can be excused. Stale pins are one `update` away, and an empty check must not pass."""
    is_excusable = not (finding.rule.startswith(PINS_PREFIX) or stops_the_run(finding))
    is_excusable &= finding.rule not in (INVALID_LEDGER.id, SUBMODULE_UNCHECKED.id, NOT_RENDERED.id)
    return is_excusable and finding.severity != "note"
