"""Decides which values and inputs a ledger pins, and which edition of the pin file brought each one."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.formulas.tree import Formula, Input, Named
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.pins import EDITION, FIRST_EDITION
from pinledger.ledger.servers import ServerEntry
from pinledger.ledger.sources import open_source
from pinledger.repo.checkout import Checkout
from pinledger.repo.workspace import Workspace

_SERVER_FIGURES = dict.fromkeys(("window", "slots", "gpu_fraction", "ranks", "host_memory", "image"), FIRST_EDITION)
"""The edition of each figure in `ServerEntry.pinned`, by the last part of its name. Any other is of the newest."""
_MODEL_KNOBS = ("model", "model_path", "hf_repo", "hf_file", "model_url", "docker_repo", "revision")


def pinned_parts(ledger: Ledger) -> dict[str, tuple[Named | Input, int]]:
    """Return every value and input that the ledger defines or rests on, by name, each with its edition.

    A part takes the earliest edition of whatever rests on it, so only a root ever has to be marked as new.
    """
    roots = list(_roots(ledger))
    parts: dict[str, tuple[Named | Input, int]] = {}
    for edition in sorted({edition for _, edition in roots}):
        nodes = ledger.evaluator.parts(*(root for root, since in roots if since == edition))
        found = {node.name: (node, edition) for node in nodes if isinstance(node, Named | Input)}
        parts |= {name: part for name, part in found.items() if name not in parts}
    return parts


def _roots(ledger: Ledger) -> Iterator[tuple[Formula, int]]:
    yield from ((fact, FIRST_EDITION) for fact in ledger.host.facts())
    yield from ((value, ledger.editions.get(value, FIRST_EDITION)) for value in ledger.values.values())
    for server in ledger.servers:
        for figure in server.pinned():
            yield figure, _SERVER_FIGURES.get(str(figure).rpartition(".")[2], EDITION)
    yield from ((guard.that, ledger.editions.get(guard, FIRST_EDITION)) for guard in ledger.guards.values())
    for formula in ledger.consulted:
        yield from ((leaf, 2) for leaf in ledger.evaluator.inputs(formula))


def model_knobs(ledger: Ledger) -> Iterator[Input]:
    """Yield the knobs that name each server's model, as a fresh clone would read them.

    A git-ignored file may choose another model on one machine. That must neither be published nor outdate CI's pins.
    """
    workspace = ledger.workspace
    for entry in ledger.servers:
        knobs, name = _model_knobs_of(entry), str(entry.steps[0])
        checkout = workspace.remember("checkout", lambda: Checkout(workspace.tree), repo_wide=True)
        if any(
            checkout.lacks(piece.span.path) for knob in knobs if knob.typed is not None for piece in knob.typed.pieces
        ):
            cloned = open_source(Workspace(checkout), name, ledger.spec.sources[name], ledger.node("sources", name))
            knobs = _model_knobs_of(cloned.entry) if isinstance(cloned.entry, ServerEntry) else []
        yield from knobs


def _model_knobs_of(entry: ServerEntry) -> list[Input]:
    return [knob for knob in map(entry.server.knobs.get, _MODEL_KNOBS) if knob is not None and knob.typed is not None]


def note_words_read(ledger: Ledger) -> None:
    """Pin each scalar of a data file whose text has been read so far, which is how a rule module takes a word."""
    for source in ledger.sources.values():
        for part in source.parts:
            if isinstance(part, DocumentEntry):
                ledger.consulted += [entry.formula for entry in part.words_read()]
