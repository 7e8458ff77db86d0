"""Applies waivers written beside the finding: `# pinledger: waive RULE because REASON`.

After code, the comment covers that line. On a line of its own it covers the next line of code, with all that is
indented under it or joined to it by backslashes, so that a flag inside a block can be waived from outside the block.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from pinledger.check.report import Waived
from pinledger.check.waivers import can_be_waived, unused_waiver
from pinledger.core.findings import Finding, InputError
from pinledger.core.secrets import mask
from pinledger.core.source import File, Span
from pinledger.formats.registry import format_of, without_sample_suffix
from pinledger.repo.workspace import Workspace, relative_to, under
from pinledger.rules.workflow import BAD_WAIVER
from pinledger.runtimes.registry import may_hold_launches

_COMMENT = re.compile(r"(?:#|;|//)[ \t]*(pinledger:[ \t]*waive\b[ \t]*([\w.-]*)(?:[ \t]+because[ \t]+(\S[^\r\n]*))?)")
_TEMPLATE = re.compile(r"\{[{%]|<<-? ?['\"]?\w")
"""The signs of a Helm or Jinja template, and of a script that writes a file from a here-document."""
_FORM = "write `# pinledger: waive RULE because REASON`"


class _Comment(Struct, frozen=True):
    span: Span
    rule: str
    reason: str
    lines: range

    @property
    def place(self) -> tuple[str, int]:
        return self.span.path, self.span.start


class CommentWaivers(Struct):
    """The waiver comments seen in one batch of files, and which of them were needed."""

    by_path: dict[str, list[_Comment]] = field(default_factory=dict)
    uses: list[tuple[_Comment, Waived]] = field(default_factory=list)

    def look_in(self, workspace: Workspace, paths: Iterable[str]) -> None:
        """Take note of the waivers in these files, so that unused ones are found."""
        for path in paths:
            try:
                self._in(workspace.file(path))
            except InputError:
                continue  # whoever needed the file has reported it

    def look_in_open_files(self, workspace: Workspace) -> None:
        """Take note of the waivers in every deployment file that was read. A template's may serve what it renders."""
        for file in workspace.open_files.values():
            if (
                "pinledger:" in file.text
                and (format_of(file) or may_hold_launches(file.path))
                and not _is_template(file)
            ):
                self._in(file)

    def _in(self, file: File) -> list[_Comment]:
        if "pinledger:" not in file.text:
            return []
        if file.path not in self.by_path:
            self.by_path[file.path] = [_comment(file, match) for match in _COMMENT.finditer(file.text)]
        return self.by_path[file.path]

    def apply(self, findings: Iterable[Finding], waived: list[Waived]) -> list[Finding]:
        """Return the findings that remain, and add the others to `waived`. A guard is waived only in its ledger."""
        kept = []
        for finding in findings:
            excuses = [
                comment
                for span, _ in finding.labels
                for comment in self._in(span.file)
                if comment.rule == finding.rule and comment.reason and span.line in comment.lines
            ]
            if excuses and finding.guard is None and can_be_waived(finding.rule):
                nearest = min(excuses, key=lambda comment: len(comment.lines))  # any other excuses nothing more
                waived.append(Waived(finding, nearest.reason))
                self.uses.append((nearest, waived[-1]))
            else:
                kept.append(finding)
        return kept

    @staticmethod
    def faults(parts: Sequence[CommentWaivers], paths: Sequence[str], waived: Sequence[Waived]) -> Iterator[Finding]:
        """Yield a whole run's invalid and unused waivers. One outside `paths` may serve what the run did not cover.

        Only the findings in the report's `waived` count as a use: a ledger's check of a server replaces its file's.
        """
        reported = set(map(id, waived))
        used = {comment.place for part in parts for comment, use in part.uses if id(use) in reported}
        is_inside = under(paths)
        for comment in (comment for part in parts for found in part.by_path.values() for comment in found):
            if not comment.reason:
                yield BAD_WAIVER.at(comment.span, "this waiver needs a rule and a reason", _FORM)
            elif comment.place not in used and is_inside(comment.span.path):
                remedy = "remove it, or move it to just above the finding's line; a guard is waived in its ledger"
                yield unused_waiver(comment.span, comment.rule, remedy)


def comment_waiver_lines(findings: Iterable[Finding], ledger: str) -> dict[str, str]:
    """Return a pin line for each rule and file in which comments waive some of a ledger's `findings`."""
    waived: list[Waived] = []
    CommentWaivers().apply(findings, waived)
    reasons: dict[str, list[str]] = {}
    for finding, reason in waived:
        # A comment can only reach a finding that has a place.
        name = f"{finding.rule} in {relative_to(ledger, finding.labels[0][0].path)}"
        reasons.setdefault(name, []).append(mask(f"because {reason}"))
    return {name: "; ".join(sorted(set(texts))) for name, texts in reasons.items()}


def _is_template(file: File) -> bool:
    return without_sample_suffix(file.path) != file.path or _TEMPLATE.search(file.text) is not None


def _comment(file: File, match: re.Match[str]) -> _Comment:
    span = Span(file, *match.span(1))
    is_alone = not file.text[file.line_span(span.line).start : match.start()].strip()
    lines = _block_after(file, span.line) if is_alone else range(span.line, span.line + 1)
    return _Comment(span, match[2], (match[3] or "").strip(), lines)


def _block_after(file: File, line: int) -> range:
    first, indent, is_joined = 0, 0, False
    for number in range(line + 1, len(file.line_starts) + 1):
        text = file.line_span(number).text
        code = text.lstrip()
        if not code or code.startswith(("#", ";", "//")):
            continue
        depth = len(text) - len(code)
        # YAML lets a list stand at the indent of its key.
        is_item = depth == indent and code.startswith("- ") and file.line_span(first).text.rstrip().endswith(":")
        if not first:
            first, indent = number, depth
        elif depth <= indent and not is_joined and not is_item:
            return range(first, number)
        is_joined = code.endswith("\\")
    return range(first, len(file.line_starts) + 1) if first else range(0)
