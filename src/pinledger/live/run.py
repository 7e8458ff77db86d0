"""Verifies the chosen servers, and then the host that they were found on."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from pinledger.check.scope import files_under
from pinledger.discovery.kernel_files import parameters_in, sets_ttm
from pinledger.engines.live import Comparison, UnreachedError
from pinledger.engines.settings import figure
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Entry
from pinledger.ledger.host import Host, kernel_shape
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.live import host
from pinledger.live.addresses import BaseUrl
from pinledger.live.containers import Containers
from pinledger.live.gpu_processes import Declared, gpu_processes, undeclared
from pinledger.live.outcomes import LiveOutcome
from pinledger.live.programs import Programs
from pinledger.live.servers import ServerVisit
from pinledger.live.sightings import Runtimes, Sighting, rivals_among
from pinledger.live.targets import Target
from pinledger.repo.workspace import Workspace

_NOT_FOUND = {"kubernetes": "the cluster has no pod of it", "shell": "nothing listens on its port"}
_UNIT_FILES = (".service", ".container")


class VerifyOptions(Struct, frozen=True, kw_only=True):
    """What the command line says of how to reach the servers."""

    seconds: float
    url: BaseUrl | None = None
    context: str | None = None
    key: str = ""
    """The user's key for the one server that is verified."""
    must_run: bool = False
    """Whether the user named just one server, which then may not be idle."""


class Verification:
    """One run of `verify`. `paths` are the files and folders that it covers."""

    def __init__(self, workspace: Workspace, root: str, paths: Sequence[str], options: VerifyOptions) -> None:
        programs = Programs(options.seconds)
        self._workspace = workspace
        self._paths = paths
        self._options = options
        self._runtimes = Runtimes(workspace, programs, Containers(programs, root), options.context)
        self._sightings: list[Sighting] = []
        self.servers: dict[Target, LiveOutcome] = {}
        self.hosts: dict[Ledger | None, LiveOutcome] = {}

    def verify_servers(self, targets: Sequence[Target]) -> None:
        """Verify each server. Where several could be the one that runs, the nearest is, and the others are not."""
        self._sightings = [self._runtimes.sight(target, self._options.url) for target in targets]
        outcomes: dict[Sighting, LiveOutcome] = {}
        for rivals in rivals_among(self._sightings):
            closest = [one for one in rivals if one.closeness == max(each.closeness for each in rivals)]
            # Until it is known whose server that is, it is sent nobody's key.
            outcomes |= {one: self._visit(one, may_send_key=len(closest) == 1) for one in closest}
            owner = min(closest, key=lambda one: (outcomes[one].differences, not one.launch.active))
            reason = f"what runs in its place is more like {owner.target.server.name} of {owner.target.server.path}"
            for one in (one for one in rivals if one is not owner):
                outcomes[one], one.instances = self._absent(one, reason), []
        self.servers = {one.target: outcomes[one] for one in self._sightings}

    def _visit(self, sighting: Sighting, may_send_key: bool) -> LiveOutcome:
        options, server, fault = self._options, sighting.target.server, sighting.fault
        outcome = LiveOutcome(server.name, server.launch.span)
        cause = fault or UnreachedError(_NOT_FOUND.get(sighting.launch.runtime, "it does not run on this host"))
        is_stopped = all(one.state for one in sighting.instances)
        if options.url is not None and not sighting.instances:
            if sighting.is_in_cluster and options.context is not None:
                outcome.miss(str(cause), cause.remedy)
            else:
                outcome.unasked.append("its runtime, for the image and the other flags")
        elif (is_stopped and not server.launch.active) or not (fault or sighting.instances):
            return self._absent(sighting, str(cause))
        elif fault is not None:
            outcome.miss(str(fault), fault.remedy)
            if not sighting.may_run_unseen:
                return outcome
        visit = ServerVisit(sighting.target, outcome, self._workspace, options.seconds, options.url, options.key)
        visit.run(sighting.instances, may_send_key)
        if outcome.idle and options.must_run:
            outcome.miss(outcome.idle, "send it a request, and try again")
        elif outcome.status == "matches" and not any(one.agrees for _, one in outcome.comparisons):
            outcome.miss("nothing that it tells is settled by the repository", "run this on its host, without --url")
        return outcome

    def _absent(self, sighting: Sighting, reason: str) -> LiveOutcome:
        """Return the outcome of a server that was not found, which is as it should be for one that is switched off."""
        launch = sighting.target.server.launch
        outcome = LiveOutcome(launch.name, launch.span)
        if self._options.must_run or (launch.active and not self._has_running_alternative(sighting)):
            outcome.miss(reason, "start it, or name only the servers or the folder of this host")
        else:
            outcome.idle = "an alternative to it is running" if launch.active else "the repository leaves it off"
        return outcome

    def _has_running_alternative(self, sighting: Sighting) -> bool:
        group = sighting.launch.span.path, sighting.launch.swap_group
        running = (one.launch for one in self._sightings if one.instances and one is not sighting)
        return group[1] is not None and any((other.span.path, other.swap_group) == group for other in running)

    @property
    def _here(self) -> list[Sighting]:
        """The servers that were found on this machine."""
        return [one for one in self._sightings if one.instances and not one.is_in_cluster]

    def verify_host(self, ledgers: Sequence[Ledger], is_named: bool) -> None:
        """Verify this machine as the host of each ledger that has a server here, or of every one if it was named."""
        with_servers = {ledger for one in self._here for ledger in one.target.ledgers}
        own: list[Ledger | None] = [ledger for ledger in ledgers if is_named or ledger in with_servers]
        for ledger in own or ([None] if self._here or is_named else []):
            stated = Host() if ledger is None else ledger.host
            outcome = LiveOutcome(HOST, None if ledger is None else ledger.node(HOST).span)
            with outcome.reaching():
                host.compare_ram(outcome, stated.ram, any(card.unified for card in stated.cards))
            with outcome.reaching():
                self._verify_cards(outcome, stated, covers_host=ledger is not None or "" in self._paths)
            with outcome.reaching():
                outcome.compare("sysfs", host.compare_ttm(self._kernel_files(ledger)))
            self.hosts[ledger] = outcome

    def _verify_cards(self, outcome: LiveOutcome, stated: Host, covers_host: bool) -> None:
        programs = self._runtimes.programs
        # Neither program reports the size of unified memory, or of a slice.
        cards = [card for card in stated.cards if not card.unified and not any(p.is_slice for p in card.products)]
        outcome.unasked += [f"the card {card.name}" for card in stated.cards if card not in cards]
        if (tool := host.gpu_tool(programs)) is None:
            if cards or any(one.launch.container.gpu_resource for one in self._here):
                raise UnreachedError("neither nvidia-smi nor amd-smi is on PATH", "install the one for its cards")
            return
        running = host.read_cards(outcome, programs, tool)
        outcome.compare(tool, host.compare_cards(cards, running))
        if self.hosts:  # another ledger of this host has listed the processes
            return
        pids = {instance.pid for one in self._here for instance in one.instances}
        units = (posixpath.basename(path) for path in self._workspace.tree.files() if path.endswith(_UNIT_FILES))
        declared = Declared(
            pids=pids.union(self._runtimes.containers.neighbours()) - {0},
            units={f"{posixpath.splitext(name)[0]}.service" for name in units},
            reserve=int(max((figure(card.reserve) or 0 for card in stated.cards), default=0)),
            has_every_card=sum(card.count for card in stated.cards) >= len(running),
            is_complete=covers_host and not any(one.fault or one.is_in_cluster for one in self._sightings),
        )
        span = outcome.span or next((one.launch.span for one in self._here), None)
        if found := list(undeclared(gpu_processes(programs, tool), declared, span)):
            outcome.others += found
        else:
            outcome.compare(tool, [Comparison("other processes", "none", "none", True, None)])

    def _kernel_files(self, ledger: Ledger | None) -> list[Entry]:
        """Return the files of `host.kernel`, or else the only one that sets TTM's. Several may be several hosts'."""
        if ledger is not None:
            return [part for one in ledger.sources.values() if one.entry in ledger.host.kernel for part in one.parts]
        paths = [path for path in files_under(self._workspace, self._paths) if sets_ttm(self._workspace, path)]
        return [DocumentEntry((), parameters_in(self._workspace, paths[0]), kernel_shape())] if len(paths) == 1 else []
