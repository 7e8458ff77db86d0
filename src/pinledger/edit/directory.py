"""Settles each name on one knob of the repository, or says why it cannot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from pinledger.check.batches import Progress
from pinledger.check.deployments import (
    Address,
    Deployment,
    deployment_at,
    scope_around,
    survey,
    variables_defaulting_to,
)
from pinledger.check.options import Options
from pinledger.check.run import check
from pinledger.check.scope import Scope, scope_of
from pinledger.core.findings import Finding, InputError, nearest
from pinledger.core.source import Span
from pinledger.discovery.duplicates import ServerPlace, started_by_deployments
from pinledger.edit.knob_names import NamedKnob, each_once, knobs_called, short_names
from pinledger.edit.shadowed_edits import as_ledger_reads
from pinledger.formulas.solver import suggestions
from pinledger.ledger.paths import is_ledger
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import NO_SUCH_KNOB

_MOST_CHOICES = 12
_MOST_SEARCHED_FOR_A_HINT = 50


class Request(NamedTuple):
    """A knob that the command line names, with the value to give it."""

    name: str
    value: str | None = None
    """The new value, or None for a knob that is to follow."""
    within: str | None = None
    """The ledger or server file that its name was prefixed with."""


class _Seen(Struct, frozen=True):
    files: set[str]
    knobs: list[list[NamedKnob]]
    """The knobs that answer to each request."""
    faults: list[Finding]
    reread: list[tuple[Address, str]]
    """The servers that a ledger gives env files, overrides or a model, each with its source."""
    places: list[ServerPlace]


class KnobDirectory:
    """Finds the knobs that requests name, in one pass over the whole repository.

    A file that is edited may serve deployments anywhere, but names are looked for only in what `check` would cover
    under `paths`. `shown` gives a path as the user would type it.
    """

    def __init__(
        self,
        workspace: Workspace,
        requests: Sequence[Request],
        paths: Sequence[str],
        shown: Callable[[str], str],
        progress: Progress | None = None,
    ) -> None:
        self.workspace = workspace
        self._requests = requests
        everything = scope_of(workspace, [""])
        # A ledger that is named is meant alone, without the others that read its files.
        if all(map(is_ledger, paths)):
            chosen = Scope(list(paths))
        else:
            chosen = everything if "" in paths else scope_of(workspace, paths)
        self._eligible = {*chosen.ledgers, *chosen.files}
        everything.files = sorted({*everything.files, *chosen.files})
        everything.ledgers = sorted({*everything.ledgers, *chosen.ledgers})
        self._shown = shown
        self._seen = survey(workspace, everything, self._look, progress=progress)
        self.files = {address: seen.files for address, seen in self._seen.items()}
        doubles = started_by_deployments([place for seen in self._seen.values() for place in seen.places])
        self._doubles = {Address(place.found_in, place.name) for place in doubles}
        self._rereaders: dict[Address, list[tuple[Address, str]]] = {}
        for ledger, seen in self._seen.items():
            for server, source in seen.reread:
                self._rereaders.setdefault(server, []).append((ledger, source))

    def has(self, request: Request) -> bool:
        """Return whether anything at all answers to the request's name."""
        return any(seen.knobs[self._requests.index(request)] for seen in self._seen.values())

    def _covers(self, request: Request, address: Address) -> bool:
        return address.path in self._eligible if request.within is None else request.within == address.path

    def _look(self, one: Deployment) -> _Seen:
        knobs = [knobs_called(asked.name, one) if self._covers(asked, one.address) else [] for asked in self._requests]
        specs = one.evaluation.ledger.spec.sources if one.evaluation else {}
        reread = [
            (Address(entry.server.path, entry.server.name), entry.name)
            for entry in one.servers
            if (spec := specs.get(entry.name)) and (spec.env_files or spec.overrides or spec.model)
        ]
        places = [ServerPlace.of(entry.server.path, entry.server) for entry in one.servers]
        return _Seen(one.files, knobs, [] if one.named else list(one.findings), reread, places)

    def _as_deployed(self, knobs: Sequence[NamedKnob]) -> list[NamedKnob]:
        """Replace each lone server's knob with a ledger's reading of it, and a script's with its deployment's."""
        knobs = [knob for knob in knobs if knob.address not in self._doubles] or knobs
        found = [knob for knob in knobs if knob.address not in self._rereaders]
        for knob in knobs:
            for ledger, source in self._rereaders.get(knob.address, ()):
                found += as_ledger_reads(knob, deployment_at(self.workspace, ledger), source)
        return [knob for knob in found if knob.address not in self._rereaders] or found

    def knob_for(self, request: Request, near: Sequence[Address] = ()) -> NamedKnob:
        """Return the knob to set, preferring one in a deployment that is `near`. Raises InputError."""
        knob = self.meanings(request, near)[0]
        if knob.refusal:
            raise InputError(knob.refusal)
        return knob

    def meanings(self, request: Request, near: Sequence[Address] = ()) -> list[NamedKnob]:
        """Return the one knob or value that is meant, in each deployment that knows it by that name.

        Raises InputError.
        """
        index = self._requests.index(request)
        found = self._as_deployed([knob for seen in self._seen.values() for knob in seen.knobs[index]])
        # A ledger's name for a knob comes before its server's.
        found.sort(key=lambda knob: bool(knob.address.server))
        nearby = set(near)
        found = [knob for knob in found if knob.address in nearby] or found
        # A full name as it is spelt comes before those that differ from it in case or in dashes.
        exact = [knob for knob in found if "." in request.name and knob.address.qualified(knob.name) == request.name]
        choices = each_once(exact or found)
        if not choices:
            raise self._unknown(request)
        if len(choices) > 1 and not _are_one_variable(request.name, choices):
            offered = set() if request.value is None else self._offered_as_fix(request, found)
            meant = [
                knob for knob in choices if knob.span and (knob.span.start, knob.span.end, knob.span.path) in offered
            ]
            if len(meant) != 1:
                raise self._ambiguous(request, choices)
            choices = meant
        return [knob for knob in found if knob.place == choices[0].place]

    def _offered_as_fix(self, request: Request, knobs: Sequence[NamedKnob]) -> set[tuple[int, int, str]]:
        """Return the places for which `check` gives this very setting as a fix."""
        wanted, spans = (request.name, request.value), list[Span | None]()
        scope = scope_around([knob.address for knob in knobs])
        for finding in check(self.workspace, [], Options(pins=False), scope).findings:
            if not any(fix[:2] == wanted for fix in finding.fixes):
                continue
            evaluation = deployment_at(self.workspace, Address(finding.ledger)).evaluation if finding.ledger else None
            if evaluation and finding.guard:
                guard = evaluation.ledger.guards[finding.guard]
                found = suggestions(guard, evaluation.outcomes, evaluation.ledger.evaluator)
                spans += [suggestion.knob.span for suggestion in found if suggestion.fix.value == request.value]
            else:
                spans += [label.span for label in finding.labels]
        return {(span.start, span.end, span.path) for span in spans if span}

    def _ambiguous(self, request: Request, choices: Sequence[NamedKnob]) -> InputError:
        is_one_file = len({knob.address.path for knob in choices}) == 1 and request.within is None
        names = [
            ("" if is_one_file else f"{self._shown(knob.address.path)}:") + knob.address.qualified(knob.name)
            for knob in choices[:_MOST_CHOICES]
        ]
        names += [f"and {len(choices) - _MOST_CHOICES:,} more"] if len(choices) > _MOST_CHOICES else []
        message = f"{len(choices):,} knobs are called {request.name}"
        return InputError(NO_SUCH_KNOB.at(None, message, "use one of these names, or --ledger", details=names))

    def names(self, request: Request) -> set[str]:
        """Return the names that an unknown request could have been meant for."""
        covered = [address for address in self._seen if self._covers(request, address)]
        return {
            name
            for one in (deployment_at(self.workspace, address) for address in covered[:_MOST_SEARCHED_FOR_A_HINT])
            for full, formula in one.named.items()
            for name in short_names(full, formula, one)
        }

    def _unknown(self, request: Request) -> InputError:
        covered = [address for address in self._seen if self._covers(request, address)]
        meant = nearest(request.name, self.names(request), 0.75)
        unknown = NO_SUCH_KNOB.at(None, f"no knob is called {request.name}", f"did you mean {meant}?" if meant else "")
        return InputError(*(fault for address in covered for fault in self._seen[address].faults), unknown)


def _are_one_variable(name: str, knobs: Sequence[NamedKnob]) -> bool:
    """Return whether `knobs` are all defaults of the variable `name`, in one file."""
    spans = [knob.span for knob in knobs if knob.span and name in variables_defaulting_to(knob.span)]
    return len(spans) == len(knobs) and len({span.path for span in spans}) == 1
