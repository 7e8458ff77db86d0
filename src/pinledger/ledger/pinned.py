"""Decides which values and inputs a ledger pins, and which edition of the pin file brought each one."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core.text import Text
from pinledger.engines.engine import PulledModels, Unsupported
from pinledger.engines.server import Server
from pinledger.formulas.tree import Formula, Input, Named, spell_path
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.pins import EDITION, FIRST_EDITION
from pinledger.ledger.servers import ServerEntry
from pinledger.ledger.sources import open_source
from pinledger.repo.checkout import cloned
from pinledger.repo.private_files import git_ignored, has_private_settings
from pinledger.repo.workspace import Workspace

_SERVER_FIGURES = dict.fromkeys(("window", "slots", "gpu_fraction", "ranks", "host_memory", "image"), FIRST_EDITION)
"""The edition of each figure in `ServerEntry.pinned`, by the last part of its name. Any other is of the newest."""


def pinned_parts(ledger: Ledger) -> dict[str, tuple[Named | Input, int]]:
    """Return every value and input that the ledger defines or rests on, by name, each with its edition.

    A part takes the earliest edition of whatever rests on it, so only a root ever has to be marked as new.
    """
    roots: dict[int, list[Formula]] = {}
    for root, edition in _roots(ledger):
        roots.setdefault(edition, []).append(root)
    parts: dict[str, tuple[Named | Input, int]] = {}
    for edition in sorted(roots):
        nodes = ledger.evaluator.parts(*roots[edition])
        found = {node.name: (node, edition) for node in nodes if type(node) is Named or type(node) is Input}
        parts |= {name: part for name, part in found.items() if name not in parts}
    return parts


def _roots(ledger: Ledger) -> Iterator[tuple[Formula, int]]:
    for value in (*ledger.host.facts(), *ledger.values.values()):
        yield value, ledger.editions.get(value, FIRST_EDITION)
    withheld = private_images(ledger)
    for figure in (figure for server in ledger.servers for figure in server.pinned()):
        if str(figure) not in withheld:
            yield figure, _SERVER_FIGURES.get(str(figure).rpartition(".")[2], EDITION)
    for guard in ledger.guards.values():
        yield guard.that, ledger.editions.get(guard, FIRST_EDITION)
    for formula in ledger.consulted:
        yield from ((leaf, 2) for leaf in ledger.evaluator.inputs(formula))


def private_images(ledger: Ledger) -> set[str]:
    """Return the names of the servers' images that have text from a git-ignored file."""
    return {
        f"{entry.name}.image"
        for entry in ledger.servers
        if _is_private(entry.server.launch.container.image, ledger.workspace)
    }


def identity_knobs(ledger: Ledger) -> Iterator[Input]:
    """Yield the knobs that name each server's image and models, as a fresh clone would read them.

    A git-ignored file may choose others on one machine. That must neither be published nor outdate CI's pins.
    """
    workspace = ledger.workspace
    for entry in ledger.servers:
        knobs, name = list(_identity_of(entry)), str(entry.steps[0])
        # A volume has no located text to show whether a git-ignored file filled it in.
        is_unsure = any(knob.typed is None for knob in knobs) and has_private_settings(entry.server.path, workspace)
        if is_unsure or any(_is_private(knob.typed, workspace) for knob in knobs):
            source = open_source(cloned(workspace), name, ledger.spec.sources[name], ledger.node("sources", name))
            twin = next((part for part in source.parts if part.steps == entry.steps), None)
            knobs = list(_identity_of(twin)) if isinstance(twin, ServerEntry) else []
        yield from knobs


def _identity_of(entry: ServerEntry) -> Iterator[Input]:
    """Yield a server's image, the knobs that name its models, and the volumes that those models are in."""
    server = entry.server
    if server.launch.container.image is not None and isinstance(image := entry.select(["image"])[0].formula, Input):
        yield image
    knobs = _model_knobs(server)
    yield from knobs
    for target, source in server.launch.volumes.items():
        if any(f"{knob.value}/".startswith(f"{target}/") for knob in knobs):
            yield Input(spell_path((*entry.steps, "volumes", target)), source)


def _model_knobs(server: Server) -> list[Input]:
    """Return the knobs that name the weights, and those from which the engine takes any model that it loads."""
    declared, loads = server.engine.model, server.engine.loads
    sources = () if isinstance(declared, Unsupported) else declared.source
    references = () if isinstance(loads, PulledModels) else loads(server)
    texts = [text for reference in references for text in (reference.text, reference.variant) if text is not None]
    return [
        knob
        for name, knob in server.knobs.items()
        if knob.typed is not None and (name in sources or any(text is knob.typed for text in texts))
    ]


def _is_private(text: Text | None, workspace: Workspace) -> bool:
    return text is not None and any(git_ignored(workspace)(piece.span.path) for piece in text.pieces)


def note_words_read(ledger: Ledger) -> None:
    """Pin each scalar of a data file whose text has been read so far, which is how a rule module takes a word."""
    for source in ledger.sources.values():
        for part in source.parts:
            if isinstance(part, DocumentEntry):
                ledger.consulted += [entry.formula for entry in part.words_read()]
