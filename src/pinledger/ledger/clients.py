"""A server's clients as entries for formulas."""

from __future__ import annotations

from collections import Counter

from pinledger.clients.calls import Call
from pinledger.core.quantities import Quantity
from pinledger.discovery.links import links_of_files
from pinledger.engines.server import Server
from pinledger.formulas.tree import Input, KnobFormat, Step, spell_path
from pinledger.ledger.entries import Entry, Group, Leaf
from pinledger.repo.workspace import Workspace


def clients_entry(steps: tuple[Step, ...], server: Server, workspace: Workspace) -> Entry:
    """Return the calls that reach `server`, each under the name `CLIENT/MODEL`."""
    members: dict[str, Entry] = {}
    taken: Counter[str] = Counter()
    for link in links_of_files(workspace):
        if any((offer.path, offer.name) == (server.path, server.name) for offer in link.servers):
            name = "/".join(filter(None, (link.call.client, link.call.offered_as or link.call.model_name)))
            taken[name] += 1
            name += f"/{taken[name]}" if taken[name] > 1 else ""
            members[name] = _call_entry((*steps, name), link.call)
    return Group(steps, server.launch.span, members)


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
