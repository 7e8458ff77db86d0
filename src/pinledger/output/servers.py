"""Renders the result of `scan` as text and as JSON."""

from __future__ import annotations

from typing import Any

from pinledger.check.scan import KnobReport, Scan, ServerReport
from pinledger.core.secrets import mask
from pinledger.output.json import number, place
from pinledger.output.links import link_lines, links_data
from pinledger.output.server_table import servers_table
from pinledger.output.style import Style, counted, printable, safe

_VALUE_WIDTH = 44
_MOST_LISTED = 3


def scan_text(scan: Scan, style: Style, in_detail: bool = False) -> str:
    """Return a row for each server, then the first few links and unresolved values. `in_detail` gives all, by knob."""
    if in_detail:
        blocks = [_server_text(server, style) for server in scan.servers]
    else:
        blocks = [servers_table(scan, style)] if scan.servers else []
    gaps = sorted(scan.unresolved, key=lambda item: not item.is_server)
    lists = {
        style.paint("links", "strong"): link_lines(scan.links, style),
        style.paint("unresolved", "warning"): [f"{style.place(u.span)}: {safe(u.what)}: {safe(u.why)}" for u in gaps],
    }
    for title, lines in lists.items():
        if not in_detail and len(lines) > _MOST_LISTED + 1:
            lines = [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED:,} more"]
        blocks += ["\n  ".join([title, *lines])] if lines else []
    inactive = sum(not server.active for server in scan.servers)
    tally = counted(len(scan.servers), "server") + (f" ({inactive:,} not active)" if inactive else "")
    tally += f", {counted(len(scan.links), 'link')}" if scan.links else ""
    tally += f", {len(scan.unresolved):,} unresolved" if scan.unresolved else ""
    hint = "; `pinledger scan --detail [PATH]` shows every knob" if blocks and not in_detail else ""
    return "\n\n".join([*blocks, tally + style.paint(hint, "faint")])


def _server_text(server: ServerReport, style: Style) -> str:
    kind = " ".join(filter(None, [server.engine, server.version])) + ("" if server.active else ", not active")
    lines = [f"{style.paint(printable(server.name), 'strong')} ({kind}) {style.place(server.span)}"]
    typed = {name: knob for name, knob in server.knobs.items() if knob.origin != "engine-default"}
    if any(size.value is not None for size in server.memory.values()):
        typed |= {f"memory.{key}": size for key, size in server.memory.items()}
    rows = {printable(name): (_cut(printable(knob.text)), knob) for name, knob in (server.derived | typed).items()}
    name_width, value_width = max(map(len, rows), default=0), max((len(text) for text, _ in rows.values()), default=0)
    for name, (text, knob) in rows.items():
        lines.append(
            f"  {name:{name_width}}  {text:{value_width}}  {style.paint(_origin_text(knob, server, style), 'faint')}"
        )
    return "\n".join(lines)


def _cut(text: str) -> str:
    return text if len(text) <= _VALUE_WIDTH else text[: _VALUE_WIDTH - 3] + "..."


def _origin_text(knob: KnobReport, server: ServerReport, style: Style) -> str:
    origin = knob.origin.replace("-", " ")
    if knob.origin == "engine-default" or knob.span is None:
        return origin
    where = f"line {knob.span.line}" if knob.span.path == server.span.path else style.place(knob.span)
    return where if knob.origin == "literal" else f"{where}, {origin}"


def scan_data(scan: Scan, style: Style) -> dict[str, Any]:
    return {
        "servers": [
            {
                "name": server.name,
                "engine": server.engine,
                "version": server.version,
                "image": server.image and mask(server.image),
                **place(server.span, style),
                "active": server.active,
                "argv": server.argv,
                "knobs": {name: _knob_data(knob, style) for name, knob in (server.knobs | server.derived).items()},
                "memory": {key: size.value for key, size in server.memory.items()},
            }
            for server in scan.servers
        ],
        "links": links_data(scan.links, style),
        "unresolved": [{"what": mask(u.what), "why": mask(u.why), **place(u.span, style)} for u in scan.unresolved],
    }


def _knob_data(knob: KnobReport, style: Style) -> dict[str, Any]:
    value = knob.value if isinstance(knob.value, str) else number(knob.value)
    return {"value": value, "text": knob.text, **place(knob.span, style), "origin": knob.origin}
