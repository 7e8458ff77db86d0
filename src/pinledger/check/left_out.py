"""Points the warning that a chart is not rendered at the servers which its ledger leaves out."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.check.comment_waivers import CommentWaivers
from pinledger.check.report import Report, ServerKey
from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.discovery.unread_findings import SERVER_UNREAD
from pinledger.engines.server import Server

LeftOut = dict[tuple[str, int], dict[ServerKey, Span]]
"""The places of a chart's other servers, by the path and number of each line that a named server takes text from."""


def left_out_of(servers: Sequence[Server], named: set[ServerKey]) -> LeftOut:
    """Return those of a chart's servers that are not `named`."""
    launches = {(one.path, one.name): one.launch for one in servers}
    others = {key: (one.container.image or one).span for key, one in launches.items() if key not in named}
    texts = (text for key in launches.keys() & named for text in (launches[key].container.image, *launches[key].argv))
    return {(piece.span.path, piece.span.line): others for text in texts if text for piece in text.pieces}


def point_at_left_out(report: Report, left_out: LeftOut, comments: CommentWaivers) -> None:
    """Move each `server-unread` on a named server's line to the others, unless they are read or reported already."""
    misplaced = [(one, left_out[line]) for one in report.findings if (line := _unread_line(one)) and line in left_out]
    report.findings = [one for one in report.findings if _unread_line(one) not in left_out]
    reported = set(map(_unread_line, (*report.findings, *(waived.finding for waived in report.waived))))
    for finding, others in misplaced:
        for key, span in others.items():
            if key not in report.servers and (span.path, span.line) not in reported:
                reported.add((span.path, span.line))
                report.findings += comments.apply([replace(finding, span=span)], report.waived)


def _unread_line(finding: Finding) -> tuple[str, int] | None:
    return (finding.span.path, finding.span.line) if finding.rule == SERVER_UNREAD.id and finding.span else None
