"""Compares each marked figure with its ledger's value."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from msgspec.structs import replace

from pinledger.check.doc_figures.markers import Marker, markers_in
from pinledger.check.evaluation import evaluate
from pinledger.check.ledger_report import ledger_report, value_report
from pinledger.check.report import LedgerReport, ValueReport, blocking
from pinledger.core.findings import Finding, InputError, did_you_mean
from pinledger.core.quantities import PLAIN, UNITS
from pinledger.core.source import Span
from pinledger.formulas.explanation import shown, value_or_unknown
from pinledger.formulas.values import Table
from pinledger.ledger.paths import is_ledger
from pinledger.repo.workspace import Workspace, beside, folders_above, under
from pinledger.rules.loader import blaming_modules
from pinledger.rules.workflow import BAD_MARKER, STALE_PROSE

_NOW = "is now "


def prose_findings(
    workspace: Workspace, reports: Sequence[LedgerReport], paths: Sequence[str], unmarked: Container[str]
) -> Iterator[Finding]:
    """Yield the findings of the markers under `paths`, and of others whose ledger is among `reports`."""
    ledgers, is_under_paths = _LedgerLookup(workspace, reports), under(paths)
    covered = {report.path for report in reports}
    for marker in markers_in(workspace.tree, unmarked):
        is_inside = is_under_paths(marker.span.path)
        if is_inside or not covered.isdisjoint(ledgers.near(marker)):
            try:
                ledger, value = ledgers.value_of(marker)
                if value and (is_inside or ledger in covered) and (finding := _judge(marker, value)):
                    yield replace(finding, ledger=ledger)
            except InputError as error:
                yield from error.findings


def rewrites(findings: Iterable[Finding]) -> dict[Span, str]:
    """Return the new text of each stale figure, by its place."""
    return {f.span: f.label.removeprefix(_NOW) for f in findings if f.rule == STALE_PROSE.id and f.span}


def _judge(marker: Marker, value: ValueReport) -> Finding | None:
    from pinledger.check.doc_figures.figures import figure_ending

    name, figure = marker.name, figure_ending(marker.lead)
    if figure is None:
        return BAD_MARKER.at(marker.span, f"no figure comes just before the marker of {name}")
    if value.text == "unknown":
        message = f"{name} is not known, so this figure is not checked"
        return BAD_MARKER.at(figure.span, message, "observe or state what it rests on", severity="warning")
    if value.low is None or value.high is None:
        return BAD_MARKER.at(marker.span, f"{name} is {value.text}, which is not a figure", "remove the marker")
    unit = figure.unit(UNITS.get(value.text.lstrip("-0123456789,. "), PLAIN))
    if unit is None:
        message = f"{name} is {value.text}, which cannot be given in `{figure.word}`"
        return BAD_MARKER.at(figure.span, message, "write a unit as a ledger does, such as MiB, GB or s")
    low, high = Fraction(value.low) / unit.scale, Fraction(value.high) / unit.scale
    last = figure.last_number
    if last and figure.dash and low == high:  # "raised from 2 to 4"
        figure, last = last, None
    now = figure.rewritten(low, high)
    if now == figure.span.text:
        return None
    if last and not figure.dash and last.rewritten(low, high) == last.span.text:
        message = f"`{figure.span.text}` reads as one number, with a space between its thousands"
        return BAD_MARKER.at(figure.span, message, f"put a word or a colon before {last.span.text}")
    said, meant = (f"{digits} {figure.word}".rstrip() for digits in (figure.span.text, now))
    return STALE_PROSE.at(figure.span, f"this says {said}, and {name} is {meant}", label=_NOW + now)


class _LedgerLookup:
    def __init__(self, workspace: Workspace, reports: Sequence[LedgerReport]) -> None:
        self._workspace = workspace
        self._reports = {report.path: report for report in reports}

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        by_folder = defaultdict(list)
        for path in filter(is_ledger, self._workspace.tree.files()):
            by_folder[posixpath.dirname(path)].append(path)
        return dict(by_folder)

    def near(self, marker: Marker) -> list[str]:
        """Return the ledger that a marker names, or those in the nearest folder upwards, or else all ledgers."""
        if marker.ledger:
            place = beside(marker.span.path, marker.ledger)
            is_file = is_ledger(place) and self._workspace.tree.is_file(place)
            return [place] if is_file else self._by_folder.get(place, [])
        above = (self._by_folder.get(folder) for folder in folders_above(marker.span.path))
        return next(filter(None, above), None) or self._all

    @cached_property
    def _all(self) -> list[str]:
        return [path for paths in self._by_folder.values() for path in paths]

    def value_of(self, marker: Marker) -> tuple[str, ValueReport | None]:
        """Return a marker's ledger and its value, which is None while that ledger blocks. Raises InputError."""
        name, near = marker.name, self.near(marker)
        if not near:
            where = f"there is no ledger at {marker.ledger}" if marker.ledger else "there is no ledger"
            raise BAD_MARKER.error(marker.span, f"{where} to give {name}", "after `in`, give its path from this file")
        reports = [self._report(path) for path in near]
        found = [(report.path, report.values[name]) for report in reports if name in report.values]
        sound = [report.path for report in reports if not blocking(report.findings)]
        found = found or [(path, value) for path in sound if (value := self._unpinned(path, name))]
        if len(found) > 1:
            listed = ", ".join(path for path, _ in found[:4])
            remedy = f"say which, as `{name} in PATH`, with its path from this file"
            raise BAD_MARKER.error(marker.span, f"{len(found)} ledgers have {name}, such as {listed}", remedy)
        if found and found[0][0] in sound:
            return found[0]
        if len(sound) < len(near):
            return near[0], None
        known = {known for report in reports for known in report.values}
        lacking = f"{near[0]} has no" if len(near) == 1 else "no ledger has a"
        raise BAD_MARKER.error(marker.span, f"{lacking} value named `{name}`", did_you_mean(name, known))

    def _report(self, path: str) -> LedgerReport:
        if path not in self._reports:
            try:
                with blaming_modules(None):
                    self._reports[path] = ledger_report(evaluate(self._workspace, path))
            except InputError as error:
                self._reports[path] = LedgerReport(path, findings=list(error.findings))
        return self._reports[path]

    def _unpinned(self, path: str, text: str) -> ValueReport | None:
        """Return the value of a knob that no value or guard uses, and that the report therefore lacks."""
        ledger = evaluate(self._workspace, path).ledger
        if (formula := ledger.find(text)) is None:
            return None
        value = value_or_unknown(formula, ledger.evaluator)
        return None if isinstance(value, Table) else value_report(shown(formula, ledger.evaluator), value)
