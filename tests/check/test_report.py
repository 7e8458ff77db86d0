import pytest

from pinledger.check.report import GuardReport, LedgerReport, Report, in_reading_order, stops_the_run
from pinledger.core.findings import Finding
from pinledger.core.source import File, Span


def finding(rule="fits", severity="error", span=None, **more):
    return Finding(rule, severity, "message", span, **more)


@pytest.mark.parametrize(
    ("findings", "code"),
    [
        ([], 0),
        ([finding(severity="warning"), finding(severity="note")], 0),
        ([finding()], 1),
        ([finding("pins-outdated"), finding(severity="warning")], 3),
        ([finding("pins-outdated"), finding()], 1),
        ([finding("rule-crashed"), finding()], 2),
        ([finding("nothing-to-check")], 2),
    ],
)
def test_exit_codes(findings, code):
    assert Report(findings).exit_code == code


def test_findings_are_sorted_by_place():
    a, b = File("a", "0123456789"), File("b", "0123456789")
    ordered = [finding(span=span) for span in (None, Span(a, 2, 3), Span(a, 5, 6), Span(b, 0, 1))]
    assert in_reading_order(ordered[::-1]) == ordered


@pytest.mark.parametrize(("guard", "count"), [(None, 1), ("fits", 2)])
def test_two_ledgers_share_a_files_finding_and_never_a_guards(guard, count):
    assert len(in_reading_order([finding(ledger=name, guard=guard) for name in "ab"])) == count


@pytest.mark.parametrize("severities", [("warning", "error", "note"), ("error", "note"), ("note", "error")])
def test_a_finding_that_is_met_twice_keeps_its_highest_severity(severities):
    assert in_reading_order([finding(severity=severity) for severity in severities]) == [finding()]


@pytest.mark.parametrize(("severity", "is_owed"), [("note", True), ("error", False)])
def test_an_owed_guard_that_blocks_is_listed_with_the_other_findings(severity, is_owed):
    found = [finding(severity=severity, ledger="a", guard="fits")]
    report = Report(found, [LedgerReport("a", guards={"fits": GuardReport("owed", "owed")})])
    assert report.owed_and_others() == ((found, []) if is_owed else ([], found))


def test_only_an_error_stops_the_run():
    assert [stops_the_run(finding("nothing-to-check", severity)) for severity in ("error", "note")] == [True, False]
