"""Renders the links between clients and servers as text, as JSON and as a Mermaid graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pinledger.clients.calls import Call
from pinledger.clients.links import Link
from pinledger.core.secrets import mask
from pinledger.output.json import place
from pinledger.output.style import Style, printable

_MOST_NAMED = 3


def link_lines(links: Sequence[Link], style: Style) -> list[str]:
    """Return a line for each link. Those that reach a server of the repository come first."""
    ordered = sorted(links, key=lambda link: not link.servers)
    return [f"{printable(_sentence(link))}  {style.paint(style.place(link.call.span), 'faint')}" for link in ordered]


def _sentence(link: Link) -> str:
    names = [offer.name for offer in link.servers]
    more = f" or {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    servers = " or ".join(names[:_MOST_NAMED]) + more
    through = f", through {link.gateway.site.name}" if link.gateway and servers else ""
    servers = servers or next((route.first.site.name for route in link.routes if not route.miss), "nothing")
    return mask(f"{link.call.label} -> {servers}{through} ({link.url})")


def limits_text(call: Call) -> str:
    """Return a client's limits in brackets after a space, or "" if it has none."""
    limits = {"context": call.context, "input": call.input, "output": call.output}
    stated = ", ".join(f"{name} {limit.count:,}" for name, limit in limits.items() if limit)
    return f" ({stated})" if stated else ""


def links_data(links: Sequence[Link], style: Style) -> list[dict[str, Any]]:
    """Return the links as `scan --format json` prints them."""
    return [
        {
            "client": mask(link.call.client),
            **place(link.call.span, style),
            "address": mask(str(link.url)),
            "model": link.call.model_name and mask(link.call.model_name),
            "through": link.gateway and link.gateway.site.name,
            "servers": [{"name": offer.name, **place(offer.span, style)} for offer in link.servers],
        }
        for link in links
    ]


def links_mermaid(links: Sequence[Link], servers: Sequence[tuple[str, str]]) -> str:
    """Return a flowchart of the links, and of `servers`, each of which is a path and a name."""
    ids: dict[tuple[str, str], str] = {}
    nodes: list[str] = []

    def node(path: str, name: str, shape: str) -> str:
        if (path, name) not in ids:
            ids[path, name] = f"n{len(ids)}"
            nodes.append(ids[path, name] + shape.replace("_", _label(name)))
        return ids[path, name]

    def edges(link: Link) -> Iterator[str]:
        call, gateway = link.call, link.gateway
        if call.offered_as and link.owner:
            start = node(link.owner.site.project, link.owner.site.name, "{{_}}")
        else:
            start = node("" if call.offered_as else call.found_in, call.client, "(_)")
        label = f"|{_label(name)}|" if (name := call.model_name) else ""
        if gateway:
            middle = node(gateway.site.project, gateway.site.name, "{{_}}")
            yield f"{start} -->{label} {middle}"
            # A gateway's own link draws the rest.
            start, label = ("" if any(route.via for route in link.routes) else middle), label
        arrow = "-.->" if len(link.servers) > 1 else "-->"
        for offer in link.servers if start else ():
            yield f"{start} {arrow}{label} {node(offer.path, offer.name, '[_]')}"
        for route in link.routes if all(route.miss for route in link.routes) else ():
            yield f"{start} --x{label} {node(route.first.span.path, route.first.site.name, '[_]')}"

    for path, name in servers:
        node(path, name, "[_]")
    arrows = dict.fromkeys(edge for link in links for edge in edges(link))
    return "\n".join(["flowchart LR", *(f"  {line}" for line in (*nodes, *arrows))]) + "\n"


def _label(text: str) -> str:
    """Return `text` in quotes, with every character that Mermaid, Markdown or HTML could act on as an entity."""
    return '"' + "".join(c if c.isalnum() or c in " ./-" else f"#{ord(c)};" for c in printable(mask(text))) + '"'
