"""Renders the servers that `scan` found as a table, with one row for each."""

from __future__ import annotations

import posixpath
from collections import Counter

from pinledger.check.scan import KnobReport, Scan, ServerReport
from pinledger.output.style import Style, printable

_UNKNOWN = "?"
_FIGURES = ("window", "slots", "gpu_fraction", "ranks", "weights", "cache", "clients")
# A column is left out if it has nothing but these.
_SAYS_NOTHING = {"ranks": {"1"}, "weights": {_UNKNOWN}, "cache": {_UNKNOWN}, "gpu_fraction": {_UNKNOWN}}
_LEAST_WIDTH = 100


def servers_table(scan: Scan, style: Style) -> str:
    """Return the table. Where its rows would wrap, the folder that all files share moves up into the heading."""
    clients = Counter((offer.path, offer.name) for link in scan.links for offer in link.servers)
    rows = [_cells(server, clients[server.span.path, server.name]) for server in scan.servers]
    columns = [
        [heading, *(row.get(heading, "") for row in rows)]
        for heading in ("server", "engine", *_FIGURES)
        if {row.get(heading, "") for row in rows} - {"", *_SAYS_NOTHING.get(heading, ())}
    ]
    padded = [
        [(cell.rjust if column[0] in _FIGURES else cell.ljust)(max(map(len, column))) for cell in column]
        for column in columns
    ]
    heading, *lines = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    places, title = [style.place(server.span) for server in scan.servers], "file"
    folder = posixpath.commonpath([posixpath.dirname(place) for place in places])
    if folder and len(places) > 1 and len(heading) + 2 + max(map(len, places)) > max(style.width, _LEAST_WIDTH):
        places, title = [place.removeprefix(f"{folder}/") for place in places], f"file in {folder}/"
    lines = [f"{line}  {style.paint(place, 'faint')}" for line, place in zip(lines, places, strict=True)]
    return "\n".join([style.paint(f"{heading}  {title}", "strong"), *lines])


def _cells(server: ServerReport, clients: int) -> dict[str, str]:
    return {
        "server": printable(server.name) + ("" if server.active else " (off)"),
        "engine": " ".join(filter(None, [server.engine, server.version])),
        **{name: _figure(knob) for name, knob in (server.derived | server.memory).items()},
        "clients": f"{clients:,}" if clients else "",
    }


def _figure(knob: KnobReport) -> str:
    return _UNKNOWN if knob.text.startswith("unknown") else printable(knob.text)
