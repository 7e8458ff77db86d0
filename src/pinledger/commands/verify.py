"""`pinledger verify` compares what is running with the repository."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from pinledger.check.ledger_report import summarise
from pinledger.check.report import BLOCKED, COULD_NOT_RUN, OK
from pinledger.commands.context import Answer, Context
from pinledger.core.findings import Finding
from pinledger.core.secrets import mask
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.ledger.paths import is_ledger
from pinledger.live.addresses import KEY_VARIABLE, parse_url
from pinledger.live.instances import outermost
from pinledger.live.record import plan_recording
from pinledger.live.run import Verification, VerifyOptions
from pinledger.live.servers import is_child
from pinledger.live.targets import Target, Targets, find_targets, named
from pinledger.output.live import folded, live_data, live_text
from pinledger.output.redaction import redacted
from pinledger.output.style import safe
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import under
from pinledger.repo.writes import write_all
from pinledger.rules.live import DIFFERS, UNREACHED
from pinledger.rules.workflow import NOTHING_TO_CHECK, USAGE

_MOST_SECONDS = 3600


def run(context: Context) -> Answer:
    arguments, workspace = context.arguments, context.workspace
    paths, found, name = _scope(context)
    targets = found.servers if name in (None, HOST) else named(found, str(name))
    if name == HOST and found.ledgers[1:]:
        context.one_ledger([ledger.path for ledger in found.ledgers], "a host")
    if not targets and name != HOST:
        return context.answer(found.findings or [NOTHING_TO_CHECK.at(None, "found no model server")], "")
    if arguments.record and not found.ledgers:
        raise USAGE.error(None, "there is no ledger to record readings in", "start one with `pinledger init`")

    verification = Verification(workspace, context.tree.root, paths, _options(context, targets, name))
    verification.verify_servers(targets)
    if name in (None, HOST) and arguments.url is None:
        verification.verify_host(found.ledgers, is_named=name == HOST)
    if name == HOST:  # its servers were looked for only to tell their processes from others
        verification.servers.clear()
    servers = list(verification.servers.values())
    hosts = [outcome for outcome in verification.hosts.values() if outcome.comparisons or outcome.others]
    # What hides other servers does not matter to one that is named, unless it is in a ledger.
    unread = [one for one in found.findings if name is None or (one.span and is_ledger(one.span.path))]
    findings = [*unread, *(f for one in (*servers, *hosts) for f in one.findings())]
    if not findings and not any(one.agrees for outcome in (*servers, *hosts) for _, one in outcome.comparisons):
        findings.append(UNREACHED.at(None, "nothing was found running that the repository describes"))

    lines, recorded = _record(context, found.ledgers, verification) if arguments.record else ([], {})
    is_ignored = git_ignored(workspace)
    answer = context.answer(
        folded(findings) if context.format == "text" else redacted(findings, workspace),
        "\n".join([live_text(servers, hosts, context.style), *lines]),
        servers=[live_data(outcome, context.style, is_ignored) for outcome in servers],
        hosts=[live_data(outcome, context.style, is_ignored) for outcome in hosts],
        **recorded,
    )
    return Answer(answer.text, _exit_code(findings))


def _exit_code(findings: Sequence[Finding]) -> int:
    """Return 1 for a difference, whatever else went wrong, and 2 if anything could not be compared."""
    errors = {finding.rule for finding in findings if finding.severity == "error"}
    return BLOCKED if DIFFERS.id in errors else COULD_NOT_RUN if errors else OK


def _scope(context: Context) -> tuple[list[str], Targets, str | None]:
    """Return the paths to search, what is found there, and SOURCE unless that is itself a path."""
    source: str | None = context.arguments.source
    paths = [] if context.arguments.ledger else [context.path(".")]
    ledgers = context.ledgers()
    if source is None and paths:  # in a folder, another folder's ledger is not meant
        ledgers = list(filter(under(paths), ledgers)) if paths != [""] else ledgers
    found = find_targets(context.workspace, ledgers, paths)
    if source in (None, HOST) or any(source in one.names for one in found.servers) or not os.path.lexists(str(source)):
        return paths, found, source
    path = context.path(str(source))
    if is_ledger(path):
        return [], find_targets(context.workspace, [path], []), None
    found, is_inside = find_targets(context.workspace, ledgers, [path]), under([path])
    found.servers = [
        one for one in found.servers if any(map(is_inside, (one.server.path, *(each.path for each in one.ledgers))))
    ]
    found.findings = [one for one in found.findings if one.span is None or is_inside(one.span.path)]
    return [path], found, None


def _options(context: Context, targets: Sequence[Target], name: str | None) -> VerifyOptions:
    arguments, key = context.arguments, os.environ.get(KEY_VARIABLE, "").strip()
    if not 0 < arguments.timeout <= _MOST_SECONDS:
        raise USAGE.error(None, "--timeout is out of range", f"give seconds above 0, and at most {_MOST_SECONDS}")
    if arguments.url is not None and name == HOST:
        raise USAGE.error(None, "the host has no address to ask", "run this on that host, without --url")
    # A proxy and its models have one address.
    fronts = {
        (one.server.path, "") if is_child(one.server) and one.server.launch.front is None else _place(one)
        for one in targets
    }
    if len(fronts) > 1 and (arguments.url is not None or key):
        what = KEY_VARIABLE if arguments.url is None else "--url"
        listed = ", ".join(f"{one.server.name} ({context.style.path(one.server.path)})" for one in targets[:8])
        message = f"{what} is for one server, and there are {len(targets)}: {listed}{', ...' if targets[8:] else ''}"
        raise USAGE.error(None, message, "name the server or its file, or run this in its folder")
    url = None if arguments.url is None else parse_url(arguments.url)
    must_run = len(targets) == 1 and (name not in (None, HOST) or url is not None)
    return VerifyOptions(seconds=arguments.timeout, url=url, context=arguments.context, key=key, must_run=must_run)


def _place(target: Target) -> tuple[str, str]:
    launch = outermost(target.server.launch)
    return launch.span.path, launch.name


def _record(context: Context, ledgers: Sequence[Ledger], done: Verification) -> tuple[list[str], dict[str, Any]]:
    """Record readings from what matches, and return the lines and the JSON that say so."""
    lines: list[str] = []
    writes: dict[str, bytes] = {}
    readings: dict[str, str] = {}
    guards: dict[str, dict[str, str]] = {}
    by_place = {(target.server.path, target.server.name): outcome for target, outcome in done.servers.items()}
    for ledger in ledgers:
        outcomes = {entry.name: by_place.get((entry.server.path, entry.server.name)) for entry in ledger.servers}
        # A card's free memory is of no use if it was read beside a server that differs.
        if not any(outcome and outcome.differences for outcome in outcomes.values()):
            outcomes[HOST] = done.hosts.get(ledger)
        # A server that a pattern gathers has no readings of its own.
        named_ones = ((name, outcomes.get(name)) for name in (*ledger.sources, HOST))
        outputs = {name: one.outputs for name, one in named_ones if one and one.is_fit_to_record}
        if not any(outcomes.values()):
            continue
        recording = plan_recording(context.workspace, ledger.path, outputs)
        writes |= recording.writes
        readings |= {name: mask(text) for name, text in recording.readings.items()}
        lines += [f"recorded in {context.style.path(path)}" for path in recording.writes]
        lines += [f"  {name} = {text}" for name, text in recording.readings.items()]
        was = {outcome.guard.id: outcome.verdict for outcome in recording.before.outcomes}
        for outcome in recording.after.outcomes:
            guards[outcome.guard.id] = {"verdict": outcome.verdict}
            if outcome.verdict == "owed" or was.get(outcome.guard.id) != outcome.verdict:
                why = f": {outcome.gap.reason}; {outcome.gap.remedy}" if outcome.gap else ""
                lines.append(f"{outcome.guard.id}: {summarise(outcome)}{why}")
    written = [context.style.path(path) for path in write_all(context.tree, writes)] if writes else []
    lines.append("run `pinledger update` to bring the pins up to date" if writes else "recorded nothing")
    return [safe(line) for line in lines], {"written": written, "readings": readings, "guards": guards}
