"""A server's clients as entries for formulas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from pinledger.clients.calls import Call
from pinledger.clients.links import Link
from pinledger.core.quantities import Quantity
from pinledger.engines.server import Server
from pinledger.formulas.tree import Formula, Input, KnobFormat, Named, Step, lift, maximum, spell_path
from pinledger.ledger.entries import Entry, Group, Leaf


def clients_entry(steps: tuple[Step, ...], server: Server, links: Sequence[Link]) -> Entry:
    """Return the calls that reach `server`, each under the name `CLIENT/MODEL`."""
    calls = _calls(server, links)
    return Group(steps, server.launch.span, {name: _call_entry((*steps, name), link.call) for name, link in calls})


def client_limits(steps: tuple[Step, ...], server: Server, links: Sequence[Link]) -> list[Formula]:
    """Return the limit that each client states on one request, where only `server` can answer it.

    `steps` are the server's own. A client that can send its window with the request is left out.
    """
    limits = []
    for name, link in _calls(server, links):
        call = link.call
        key, limit = ("context", call.context) if call.context else ("input", call.input)
        sets_window = any((route.via or call).can_set_window for route in link.routes)
        if limit is not None and limit.typed is not None and len(link.servers) == 1 and not sets_window:
            limits.append(_call_entry((*steps, "clients", name), call).select([key])[0].formula)
    return limits


def largest_client(steps: tuple[Step, ...], server: Server, links: Sequence[Link]) -> Entry:
    """Return the largest of a server's `client_limits`, which is 0 if it has none."""
    limits = client_limits(steps[:-1], server, links)
    return Leaf(steps, Named(spell_path(steps), maximum(*limits) if limits[1:] else limits[0] if limits else lift(0)))


def _calls(server: Server, links: Sequence[Link]) -> Iterator[tuple[str, Link]]:
    taken: Counter[str] = Counter()
    for link in links:
        if any((offer.path, offer.name) == (server.path, server.name) for offer in link.servers):
            name = "/".join(filter(None, (link.call.client, link.call.offered_as or link.call.model_name)))
            taken[name] += 1
            yield name + (f"/{taken[name]}" if taken[name] > 1 else ""), link


def _call_entry(steps: tuple[Step, ...], call: Call) -> Entry:
    leaves = {}
    for key, word in (("client", call.client), ("model", call.model_name)):
        if word is not None:
            leaves[key] = Input(spell_path((*steps, key)), word, call.span, origin="derived")
    for key, limit in (("context", call.context), ("input", call.input), ("output", call.output)):
        name = spell_path((*steps, key))
        if limit is not None and limit.typed is not None and limit.typed.value == str(limit.count):
            typed = limit.typed
            leaves[key] = Input(
                name, Quantity.of(limit.count), typed.span, "knob", typed.origin, typed, KnobFormat(key)
            )
        elif limit is not None:
            leaves[key] = Input(name, Quantity.of(limit.count), call.span, origin="derived")
    return Group(steps, call.span, {key: Leaf((*steps, key), leaf) for key, leaf in leaves.items()})
