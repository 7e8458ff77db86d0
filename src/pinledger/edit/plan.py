"""Turns settings into edits, and the edits into a state of the repository that the ordinary check can run on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pinledger.check.deployments import Address, deployment_at, scope_around, typed_spans, variables_defaulting_to
from pinledger.check.options import Options
from pinledger.check.report import Report, ServerKey, blocking
from pinledger.check.run import check
from pinledger.check.wiring import links_of
from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.edit.client_limits import CLIENTS, answers_to, limits_of, moved_limits
from pinledger.edit.directory import KnobDirectory, Request
from pinledger.edit.followers import input_of, offered_setting, solved_setting
from pinledger.edit.knob_names import NamedKnob, knobs_called
from pinledger.edit.quotes import spelling_of
from pinledger.edit.shadowed_edits import refuse_if_overridden
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import spliced
from pinledger.rules.builtin.clients import ABOVE_WINDOW, OUTPUT
from pinledger.rules.workflow import NO_SUCH_KNOB

_MOST_SEARCHED_FOR_FOLLOWERS = 50


class Edit(Struct, frozen=True):
    """One value that is replaced in a file."""

    request: Request
    value: str
    span: Span
    """The old value."""
    replaced: Span
    """The old value, with its quotes if they have to change."""
    text: str
    follower: str = ""
    """The name after `--follow` that moved it, where that stands for several limits."""


class EditPlan:
    """The edits that a command asks for, before any is written. Its methods raise InputError."""

    def __init__(self, directory: KnobDirectory) -> None:
        self._directory = directory
        self._edits: dict[tuple[str, int], Edit] = {}

    @property
    def edits(self) -> list[Edit]:
        return list(self._edits.values())

    @property
    def contents(self) -> dict[str, bytes]:
        """The new content of each file that changes."""
        return spliced({edit.replaced: edit.text for edit in self.edits if edit.text != edit.replaced.text})

    @property
    def workspace(self) -> Workspace:
        """The repository as it would be."""
        contents = self.contents
        linked = {link: content for path, content in contents.items() for link in self._links_to(path)}
        return Workspace(Overlay(self._directory.workspace.tree, linked | contents))

    @property
    def affected(self) -> list[Address]:
        """The deployments that read an edited file."""
        edited = {link for path in {edit.span.path for edit in self.edits} for link in self._links_to(path)}
        return [address for address, files in self._directory.files.items() if not edited.isdisjoint(files)]

    def _links_to(self, path: str) -> set[str]:
        return self._linked.get(path, {path})

    @cached_property
    def _linked(self) -> dict[str, set[str]]:
        """The paths that are links to each file. It covers prose too, which must be rewritten from the edited text."""
        by_real_path: dict[str, set[str]] = {}
        for path in set(self._directory.workspace.tree.files()).union(*self._directory.files.values()):
            with suppress(OSError):
                by_real_path.setdefault(self._directory.workspace.tree.real_path(path), set()).add(path)
        return {path: paths for paths in by_real_path.values() if len(paths) > 1 for path in paths}

    def assign(self, request: Request) -> None:
        """Add the edit that gives a knob the value of `request`."""
        assert request.value is not None
        knob = self._directory.knob_for(request)
        self._refuse_twice(request, knob)
        self._put(request, knob, request.value)
        readers = dict.fromkeys([knob.address, *self.affected])
        refuse_if_overridden(knob, (deployment_at(self._directory.workspace, address) for address in readers))

    def follow(self, requests: Sequence[Request]) -> None:
        """Move each follower, in turn and for as long as that helps, to the nearest setting that holds."""
        of_clients = [request for request in requests if not self._directory.has(request)]
        self._move_knobs([request for request in requests if request not in of_clients])
        if of_clients:
            self._move_clients(of_clients)

    def _move_clients(self, requests: Sequence[Request]) -> None:
        """Move the clients' limits that `requests` name with their servers' windows."""
        before = links_of(self._directory.workspace)
        limits = [limit for link in before for limit in limits_of(link.call)]
        for request in requests:
            if request.name != CLIENTS and not any(answers_to(limit, request) for limit in limits):
                self._directory.knob_for(request)  # raises, with the nearest name
        # Of several settings for a limit that two links share, the lowest comes first and stays.
        for limit, count in sorted(moved_limits(before, links_of(self.workspace)), key=lambda move: move[1]):
            span = limit.typed.editable if limit.typed else None
            if span and (follower := next((one for one in requests if answers_to(limit, one)), None)):
                edit = Edit(Request(limit.key), str(count), span, span, str(count), follower.name)
                self._edits.setdefault((span.path, span.start), edit)

    def _move_knobs(self, requests: Sequence[Request]) -> None:
        near = self.affected
        followers = {request: self._directory.knob_for(request, near) for request in requests}
        for request, knob in followers.items():
            self._refuse_twice(request, knob)
        for _ in range(len(followers) + 1):
            before = self.contents
            for request, knob in followers.items():
                others = [other for other in followers.values() if other is not knob]
                if (value := self._setting_for(knob, others)) is not None:
                    self._put(request, knob, value)
            if self.contents == before:
                return

    def _setting_for(self, follower: NamedKnob, others: Sequence[NamedKnob]) -> str | None:
        workspace = self.workspace
        if not (blockers := blocking(self._check(workspace, Options(pins=False)).findings)):
            return None
        home = deployment_at(workspace, follower.address)
        leaf = input_of(follower, home)
        leaves = [input_of(other, deployment_at(workspace, other.address)) for other in others]
        for ledger in dict.fromkeys(finding.ledger for finding in blockers if finding.ledger and finding.guard):
            judged = deployment_at(workspace, Address(ledger))
            if leaf is not None and (value := solved_setting(leaf, [x for x in leaves if x is not None], judged)):
                return value
        return offered_setting(follower, home, blockers)

    def possible_followers(self, blockers: Sequence[Finding]) -> list[str]:
        """Return the knobs in the fixes of `blockers` that `--follow` could move, which are those not being set."""
        workspace, found = self._directory.workspace, dict[str, None]()
        edited = {(link, start) for path, start in self._edits for link in self._links_to(path)}
        readers = [deployment_at(workspace, address) for address in self.affected[:_MOST_SEARCHED_FOR_FOLLOWERS]]
        if any(finding.rule in (ABOVE_WINDOW.id, OUTPUT.id) for finding in blockers):
            found[CLIENTS] = None
        for finding in blockers:
            homes = [one for one in readers if finding.ledger in (None, one.address.path)]
            homes = [one for one in homes if one.address.server == finding.server] or homes
            for fix in finding.fixes:
                knobs = [knob for one in homes for knob in knobs_called(fix.knob, one)]
                if any(not knob.refusal and knob.place[:2] not in edited for knob in knobs):
                    found[fix.knob] = None
        return list(found)

    def _refuse_twice(self, request: Request, knob: NamedKnob) -> None:
        earlier = self._edits.get(knob.place[:2])
        if earlier is not None and earlier.value != request.value:
            names = " and ".join(dict.fromkeys([earlier.request.name, request.name]))
            raise NO_SUCH_KNOB.error(knob.span, f"one knob is named twice, as {names}", "name it once")

    def _put(self, request: Request, knob: NamedKnob, value: str) -> None:
        assert knob.span is not None
        replaced, text = spelling_of(value, knob, self._directory.workspace.tree)
        self._edits[knob.place[:2]] = Edit(request, value, knob.span, replaced, text)
        if request.name in variables_defaulting_to(knob.span):
            for span in _defaults_of(request.name, knob.span):
                self._edits.setdefault((span.path, span.start), Edit(request, value, span, span, text))

    def servers_moved_by(self, edit: Edit) -> list[ServerKey]:
        """Return the servers that read the edited text."""
        links, moved = self._links_to(edit.span.path), set()
        for address in self.affected:
            for entry in deployment_at(self._directory.workspace, address).servers:
                spans = typed_spans(entry.server)
                if any(s.path in links and s.start <= edit.span.end and edit.span.start <= s.end for s in spans):
                    moved.add((entry.server.path, entry.server.name))
        return sorted(moved)

    def report(self, workspace: Workspace) -> Report:
        """Check what the edits reach, leaving out what was already wrong with a server that only shares a file."""
        report = self._check(workspace, Options())
        moved = {None, *(name for edit in self.edits for _, name in self.servers_moved_by(edit))}
        if all(finding.ledger or finding.server in moved for finding in report.findings):
            return report
        before = self.report_before.findings
        old = {(f.rule, f.server, f.message) for f in before if not f.ledger and f.server not in moved}
        return replace(report, findings=[f for f in report.findings if (f.rule, f.server, f.message) not in old])

    @cached_property
    def report_before(self) -> Report:
        """The check of the same deployments without the edits."""
        return self._check(self._directory.workspace, Options(pins=False))

    def _check(self, workspace: Workspace, options: Options) -> Report:
        return check(workspace, [], options, scope_around(self.affected))


def _defaults_of(variable: str, first: Span) -> Iterator[Span]:
    """Yield each default of `variable` in the file, since setting a variable moves every use of it."""
    for match in re.finditer(rf"""\$\{{{variable}:?[-=]["']?([^{{}}$"'\r\n]*)["']?\}}""", first.file.text):
        span = Span(first.file, *match.span(1))
        if not first.file.line_span(span.line).text.lstrip().startswith("#"):
            yield span
