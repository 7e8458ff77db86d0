"""The repository-wide pass: links clients to servers from what the batches gathered, and checks each link."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pinledger.check.batches import in_batches
from pinledger.clients.links import Link
from pinledger.clients.listeners import listener_of
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.discovery.links import Wiring, has_local_call, linked, now_needed, sorted_by_text
from pinledger.engines.server import Server
from pinledger.ledger.described_clients import described_calls
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import is_ledger, owner_of
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.clients import ABOVE_WINDOW, SUM, check_links

if TYPE_CHECKING:
    from pinledger.ledger.spec import SourceSpec

_BEARS_ON_WIRING = re.compile(r"\b(?:clients|chart|model|overrides|env_files|settings_in_secrets)\W?\s*:")
"""The keys by which a ledger describes a client, or reads a server otherwise than its own file does."""


def gather(
    workspace: Workspace, paths: Sequence[str], opened: Sequence[Ledger] | None = None, *, is_needed: bool = False
) -> Wiring:
    """Return the calls in `paths`. Their listeners come too if there is a call among them, or if `is_needed`.

    `opened` are the ledgers that are loaded already. Without it, those among `paths` are loaded here.
    """
    wiring, files = Wiring(), [path for path in paths if not is_ledger(path)]
    ledgers = _loaded(workspace, filter(is_ledger, paths)) if opened is None else opened
    wiring.add_calls(workspace, files)
    for ledger in ledgers:
        for name in ledger.spec.clients:
            with suppress(InputError):  # It is among the ledger's own findings.
                wiring.calls += described_calls(ledger, name)
        wiring.calls += [call for one in ledger.sources.values() if one.rendered for call in one.rendered.calls]
    reread = {ledger.path: entries for ledger in ledgers if (entries := _reread_servers(ledger))}
    if not (wiring.calls or is_needed):
        wiring.put_off = dict.fromkeys(reread)
        wiring.put_off_listeners(workspace, files)
        return wiring
    wiring.add_listeners(workspace, files, lambda server: ServerEntry((), server, workspace=workspace).server)
    with suppress(InputError):
        wiring.replacements = [listener_of(one.launch, path, one) for found in reread.values() for path, one in found]
        for source in (source for ledger in ledgers for source in ledger.sources.values()):
            others = source.rendered.defined.others if source.rendered else ()
            wiring.replacements += [listener_of(launch, source.paths[0]) for launch in others]
    return wiring


def _loaded(workspace: Workspace, paths: Iterable[str]) -> list[Ledger]:
    ledgers = []
    for path in paths:
        with suppress(InputError, OSError):  # It is reported when that ledger is checked.
            if _BEARS_ON_WIRING.search(File.decode(path, workspace.tree.read(path)).text):
                ledgers.append(load_ledger(workspace, path))
    return ledgers


def _reread_servers(ledger: Ledger) -> list[tuple[str, Server]]:
    """Return the servers that a ledger reads with more than their own files give, each with that file."""
    return [
        (source.paths[0], entry.server)
        for name, source in ledger.sources.items()
        for entry in (source.parts if source.rendered else [source.entry])
        if isinstance(entry, ServerEntry) and (source.rendered or _is_reread(ledger.spec.sources[name]))
    ]


def _is_reread(spec: SourceSpec) -> bool:
    return bool(spec.model or spec.overrides or spec.env_files or spec.settings_in_secrets)


def links_of(workspace: Workspace, parts: Sequence[Wiring] = (), read: Collection[str] | None = ()) -> list[Link]:
    """Return the repository's links.

    `parts` were gathered from the files in `read`, and any other file is read now. With None, no other file matters.
    """

    def gathered(paths: Iterable[str]) -> list[Wiring]:
        def work(batch: Sequence[str]) -> Wiring:
            wiring = gather(workspace, batch, is_needed=True)
            workspace.forget()
            return wiring

        return in_batches(sorted(paths), work)

    rest = [] if read is None else [path for path in workspace.tree.files() if path not in read and not owner_of(path)]
    with_clients, others = sorted_by_text(workspace, (path for path in rest if not is_ledger(path)))
    ledgers = [path for path in rest if is_ledger(path) and _describes_clients(workspace, path)]
    parts = [*parts, *gathered([*with_clients, *ledgers])]
    if not has_local_call(parts):
        return []
    others += [path for path in rest if is_ledger(path) and path not in ledgers]
    return linked(workspace, [*parts, *gathered([*others, *now_needed(parts)])])


def _describes_clients(workspace: Workspace, path: str) -> bool:
    try:
        return "clients" in File.decode(path, workspace.tree.read(path)).text
    except OSError:
        return False


def touching(links: Iterable[Link], files: Collection[str]) -> list[Link]:
    """Return the links that have either end, or their gateway, in one of `files`."""
    return [link for link in links if any(path in files for path in link.paths)]


def link_findings(links: Iterable[Link], known: Iterable[Finding]) -> list[tuple[Finding, Link]]:
    """Return each fault with its link, without those that a guard among the `known` findings has reported already."""
    guarded = {(span.path, span.start) for finding in known if finding.guard for span, _ in finding.labels}
    return [
        (finding, link)
        for link in links
        for finding in check_links([link])
        if finding.rule not in (ABOVE_WINDOW.id, SUM.id)
        or not finding.span
        or (finding.span.path, finding.span.start) not in guarded
    ]
