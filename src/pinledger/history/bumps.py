"""Finds the servers whose image has changed since a commit, and what the new release does to their settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.check.deployments import Address, Deployment, survey
from pinledger.check.report import Report, in_reading_order
from pinledger.check.scope import Scope
from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.engines.args.unknown_names import FLAG_NOT_IN_VERSION
from pinledger.engines.server import Server
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import shown
from pinledger.history.incremental import BothStates, CheckedState
from pinledger.rules.workflow import BUMP_UNCHECKED, DEFAULT_MOVED

_NO_NEWS = ("unknown", "false", "0", "0 GiB", "0 MiB", "1")
"""A new knob with such a default is switched off, as a count of one rank or node is, or else cannot be judged."""


class _Release(NamedTuple):
    """What one server takes from its image."""

    engine: str
    image: str
    span: Span
    defaults: dict[str, str]
    knobs: set[str]
    unknown_names: Sequence[str]
    has_version: bool
    """Whether the tag names the release. Any other is read as the newest, which is only a guess."""
    doubt: str
    """Why its flags and defaults are not known, if they are not."""


def with_bump_findings(both: BothStates) -> Report:
    """Return the work tree's report, with a finding for each default that a new image moves.

    A flag that the new release seems to lack is at least a warning, since the old one had it.
    """
    report, old = both.after.report, _releases(both.before, both)
    new = _releases(both.after, both) if old else {}
    in_ledgers = {server for address, server in new if not address.server}
    found: list[Finding] = []
    dropped: set[tuple[str, str]] = set()
    for (address, server), now in new.items():
        then = old.get((address, server))
        if then and then.engine == now.engine and then.image != now.image:
            dropped |= {(server.server, name) for name in now.unknown_names if name not in then.unknown_names}
            if not (address.server and server in in_ledgers):
                ledger = None if address.server else address.path
                found += (replace(one, ledger=ledger, server=server.server) for one in _findings(then, now))

    def weighed(finding: Finding) -> Finding:
        is_note = finding.rule == FLAG_NOT_IN_VERSION.id and finding.severity == "note"
        names = [name for name in finding.about if (finding.server, name) in dropped] if is_note else []
        if names and names[0] != finding.about[0]:  # One note stands for several flags, and names only the first.
            finding = replace(finding, message=f"the new release seems to lack {', '.join(names)}, which the old had")
        return replace(finding, severity="warning") if names else finding

    if not (found or dropped):
        return report
    return replace(report, findings=in_reading_order([*map(weighed, report.findings), *found]))


def _findings(then: _Release, now: _Release) -> Iterator[Finding]:
    for name, text in now.defaults.items() if then.has_version and now.has_version else ():
        was = then.defaults.get(name, "unknown")
        if was not in (text, "unknown"):
            moved = f"to {text}" if text != "unknown" else "to one that the files do not decide"
            message = f"the new image moves the default of {name} from {was} {moved}"
            yield DEFAULT_MOVED.at(now.span, message, f"set {name} to {was} to keep it, or accept the new default")
        elif name not in then.knobs and text not in _NO_NEWS and not then.doubt:
            yield DEFAULT_MOVED.at(now.span, f"the new image brings {name}, which is {text} by default")
    if now.doubt:
        yield BUMP_UNCHECKED.at(now.span, f"{now.doubt}, so a dropped flag or a moved default may go unseen")


def _releases(state: CheckedState, both: BothStates) -> dict[tuple[Address, Address], _Release]:
    """Return the release of each server that the change reaches, by its deployment and its own address."""
    defining = {file.path for part in state.parts for file in part.found.files if file.servers}
    ledgers = [ledger.path for ledger in state.report.ledgers if ledger.servers and ledger.path in both.reached]
    scope = Scope(ledgers, sorted(defining & both.reached))
    found = survey(state.workspace, scope, _releases_in, both.after.workspace)
    return {(address, server): release for address, servers in found.items() for server, release in servers.items()}


def _releases_in(deployment: Deployment) -> dict[Address, _Release]:
    servers = (entry.server for entry in deployment.servers)
    return {Address(server.path, server.name): release for server in servers if (release := _release_of(server))}


def _release_of(server: Server) -> _Release | None:
    launch, engine = server.launch, server.engine
    image = launch.container.image or (launch.front.container.image if launch.front else None)
    if image is None:
        return None
    doubt = ""
    if server.version is None:
        doubt = "the new image's tag names no release that is known here"
    elif server.is_beyond_tables:
        doubt = f"the flags of this release of {engine.title} are not known here"
    defaults = {
        name: shown(knob, Evaluator()) for name, knob in server.knobs.items() if knob.origin == "engine-default"
    }
    return _Release(
        engine.name,
        image.value,
        image.span,
        defaults,
        set(server.knobs),
        server.unknown_names,
        server.version is not None,
        doubt,
    )
