"""Renders a report as JUnit XML, with the cases that the pytest plugin makes."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec.structs import replace

from pinledger.check.report import Report, blocking, stops_the_run
from pinledger.output.cases import ReportCase, cases_of
from pinledger.output.style import Style, printable, safe
from pinledger.output.text import finding_text

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
# The only characters that XML forbids and `printable` lets through.
_NOT_XML = str.maketrans({"\ufffe": r"\ufffe", "\uffff": r"\uffff"})


def render(report: Report, style: Style) -> str:
    style, root = replace(style, colour=False), Element("testsuites", name="pinledger")
    suites: dict[str, Element] = {}
    for case in cases_of(report):
        path = printable(style.path(case.path)) if case.path else "pinledger"
        if path not in suites:
            suites[path] = SubElement(root, "testsuite", name=path)
        element = SubElement(suites[path], "testcase", classname=path, name=printable(case.name))
        if case.path:
            element.set("file", path)
        _add_outcome(element, case, style)
    for holder in (root, *suites.values()):
        holder.attrib.update({name: str(len(holder.findall(f".//{tag}"))) for name, tag in _COUNTED.items()})
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode").translate(_NOT_XML)}\n'


def _add_outcome(element: Element, case: ReportCase, style: Style) -> None:
    """Add a case's outcome to its element. A guard that is owed or waived is skipped, not passed."""
    text = "\n\n".join(finding_text(finding, style) for finding in case.findings)
    if error := next((finding for finding in case.findings if finding.severity == "error"), None):
        tag = "error" if any(map(stops_the_run, case.findings)) else "failure"
        SubElement(element, tag, type=printable(error.rule), message=safe(error.message)).text = text
        return
    if case.guard and case.guard.verdict != "holds":
        SubElement(element, "skipped", message=safe(case.guard.summary))
    elif case.is_pins and case.ledger and blocking(case.ledger.findings):
        SubElement(element, "skipped", message="its ledger blocks")
    if text:
        SubElement(element, "system-out").text = text
