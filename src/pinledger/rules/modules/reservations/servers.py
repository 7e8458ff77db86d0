"""Joins the serves to the servers that run them, since an engine takes its memory whatever the manifest says."""

from pinledger.api import Builder, Entry, Formula, Unknown, absolute
from pinledger.rules.modules.reservations.node import ReservationNode, Serve
from pinledger.rules.modules.reservations.parameters import Parameters

FRACTION_TOLERANCE = 0.0001
"""A fraction is typed to four places, rounded or cut."""


def match_servers(ledger: Builder, node: ReservationNode, entries: list[Entry], given: Parameters) -> None:
    """Require each reservation to match its server's memory fraction, and each server to have a reservation."""
    servers: dict[str, list[Entry]] = {}
    for server in (item for entry in entries for item in ([entry] if entry.get("engine") else entry.items())):
        if (name := server.get("name")) is not None and name.text:
            servers.setdefault(name.text, []).append(server)
    exempt = node.named(given.no_fraction, "no_fraction")
    listed: dict[Entry, Serve] = {}
    for serve in node.serves.values():
        wanted = (given.stated[serve.name].server if serve.name in given.stated else None) or serve.name
        found = servers.get(wanted) or servers.get(serve.identity, [])
        listed |= {server: serve for server in found if serve.sizes or server not in listed}
        if serve.name in exempt:
            continue
        fraction: Formula | Unknown = Unknown(
            f"{given.servers} does not have exactly one server {wanted} with a memory fraction",
            f"name its server under `stated`, or list {serve.name} under `no_fraction`",
        )
        if len(found) == 1 and (knob := found[0].get("gpu_fraction")) is not None:
            fraction = knob.formula
        for card, size in serve.sizes.items():
            whole = node.cards[card].capacity if given.fraction_of == "capacity" else node.cards[card].budget
            share = ledger.value(("share", serve.name, card), size / whole)
            is_known = not isinstance(ledger.evaluate(share), Unknown)
            ledger.guard(
                f"fraction-matches-{serve.name}-on-{card}",
                absolute(fraction - share) <= FRACTION_TOLERANCE,
                message=f"the memory fraction of {serve.name} is {{left}} away from its reservation's share of {card}",
                remedy=f"its reservation asks for a fraction of {ledger.evaluate(share)}" if is_known else "",
                at=serve.entry,
            )
    for server_name, (first, *_) in servers.items():
        _require_reservation(ledger.since(2), server_name, first, listed.get(first))


def _require_reservation(ledger: Builder, name: str, server: Entry, serve: Serve | None) -> None:
    """Report a server that no reservation covers. It blocks if it takes a share of a card and is in no manifest."""
    takes_share = server.get("gpu_fraction") is not None
    if serve is None:
        message, remedy = "is in no manifest", "add a serve for it, with a size and a card"
    elif takes_share and serve.uses_gpu and not (serve.sizes or serve.is_reported):
        message, remedy = "takes a share of a card", "give its serve a size and a card"
    else:
        return
    ledger.guard(
        f"reserved-{name}",
        False,
        message=f"the server {name} {message}, and nothing is reserved for it",
        remedy=remedy,
        severity="error" if serve is None and takes_share else "warning",
        at=server,
    )
