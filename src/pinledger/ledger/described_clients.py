"""Reads the clients that a ledger describes under `clients:`, as the built-in rows are read."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.clients.calls import Call, Site
from pinledger.clients.client import Client, Limit
from pinledger.clients.documents import calls_in_document
from pinledger.core.findings import did_you_mean
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Broken
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.validation import INVALID_LEDGER


def described_calls(ledger: Ledger, name: str) -> list[Call]:
    """Return the calls of the ledger's client `name`. Raises InputError if its description matches nothing."""
    spec = ledger.spec.clients[name]
    if (source := ledger.sources.get(spec.source)) is None:
        span, remedy = ledger.node("clients", name, "source").span, did_you_mean(spec.source, ledger.sources)
        raise INVALID_LEDGER.error(span, f"there is no source {spec.source}", remedy or "add it under `sources:`")
    limits = {key: Limit(keys) if (keys := getattr(spec, key)) else None for key in ("context", "input", "output")}
    client = Client(
        title=name,
        source=ledger.path,
        entries=spec.each,
        address=spec.address,
        model=spec.model,
        appends={"": spec.appends},
        context=limits["context"],
        input=limits["input"],
        output=limits["output"],
        sends_tools=spec.tools,
    )
    documents = [part.node for part in source.parts if isinstance(part, DocumentEntry)]
    calls = [call for node in documents for call in calls_in_document(node, node.span.path, Site(), [client])]
    calls = [replace(call, ledger=ledger.path) for call in calls if call.client == name]
    if any(isinstance(part, Broken) for part in source.parts):
        return calls  # The source has a finding of its own.
    for key in ("address", "model", *limits):
        if getattr(spec, key) and not any(getattr(call, key) for call in calls):
            message = f"no entry `{spec.each}` of {spec.source} has a usable {getattr(spec, key)}"
            raise INVALID_LEDGER.error(ledger.node("clients", name, key).span, message, "correct this key, or `each`")
    return calls
