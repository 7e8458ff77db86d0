"""Verifies the chosen servers, and then the host that they were found on."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, field

from pinledger.check.scope import files_under
from pinledger.engines.identify import identify
from pinledger.engines.live import Comparison, UnreachedError
from pinledger.engines.settings import figure
from pinledger.formats.kernel import read_kernel
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Entry
from pinledger.ledger.host import Host, kernel_shape
from pinledger.ledger.ledger import HOST, Ledger
from pinledger.live import host, pods, processes
from pinledger.live.containers import Containers
from pinledger.live.gpu_processes import Declared, gpu_processes, undeclared
from pinledger.live.http import Address, on_this_host
from pinledger.live.instances import Instance, local_endpoint, outermost
from pinledger.live.outcomes import Outcome
from pinledger.live.programs import Programs
from pinledger.live.servers import ServerVisit, is_child, own_key
from pinledger.live.targets import Target
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.ttm import sets_ttm

_NOT_FOUND = {"kubernetes": "the cluster has no pod of it", "shell": "nothing listens on its port"}


class Options(Struct, frozen=True, kw_only=True):
    seconds: float
    url: Address | None = None
    context: str | None = None
    """The kubectl context. Without one, kubectl is never run."""
    key: str = ""
    """The user's key for the one server that is verified."""
    is_named: bool = False
    """Whether the user named the servers, and so expects them to run."""


class _Sighting(Struct, eq=False):
    """What a server's runtime knows of it."""

    target: Target
    instances: list[Instance] = field(default_factory=list)
    fault: UnreachedError | None = None
    """Why the runtime could not tell."""

    def seat(self) -> object:
        """Return what the server would be compared with. Two servers with one seat cannot both be running."""
        if is_child(self.target.server):
            return self
        if self.instances:
            return self.instances[0].name
        try:
            return local_endpoint(self.target.server.launch, None) if self.may_be_asked else self
        except UnreachedError:
            return self

    @property
    def may_be_asked(self) -> bool:
        """Whether it may run here unseen, so that the address which the repository gives it is worth asking."""
        launch = outermost(self.target.server.launch)
        is_alone = launch is self.target.server.launch and is_child(self.target.server)
        return self.fault is not None and launch.active and launch.runtime != "kubernetes" and not is_alone


class Verification:
    """One run of `verify`."""

    def __init__(self, workspace: Workspace, root: str, options: Options) -> None:
        self._workspace = workspace
        self._options = options
        self._programs = Programs(options.seconds)
        self._containers = Containers(self._programs, root)
        self._sightings: list[_Sighting] = []
        self.servers: dict[Target, Outcome] = {}
        self.hosts: dict[Ledger | None, Outcome] = {}

    def verify_servers(self, targets: Sequence[Target]) -> None:
        """Verify each server. Where several could be the one that runs, the nearest is, and the others are not."""
        self._sightings = [self._sight(target) for target in targets]
        seats: dict[object, list[_Sighting]] = {}
        for sighting in self._sightings:
            seats.setdefault(sighting.seat(), []).append(sighting)
        for rivals in seats.values():
            closeness = {one: one.instances[0].closeness if one.instances else 0 for one in rivals}
            closest = [one for one in rivals if closeness[one] == max(closeness.values())]
            # Until it is known whose server that is, it is sent nobody's key.
            outcomes = {one: self._visit(one, may_send_key=len(closest) == 1) for one in closest}
            owner = min(closest, key=lambda one: (outcomes[one].differences, not one.target.server.launch.active))
            for one in rivals:
                if one is not owner:
                    other = owner.target.server
                    outcomes[one] = self._absent(one.target, f"{other.name} of {other.path} is taken to hold its place")
                    one.instances = []
                self.servers[one.target] = outcomes[one]
        self.servers = {target: self.servers[target] for target in targets}

    def _sight(self, target: Target) -> _Sighting:
        launch, url, sighting = outermost(target.server.launch), self._options.url, _Sighting(target)
        if launch.listen is None:
            identify(launch, self._workspace)  # fills in where a router listens
        if url is not None and launch.runtime != "kubernetes" and not _is_deployed_at(target, url):
            return sighting
        try:
            if launch is target.server.launch and is_child(target.server):
                raise UnreachedError("the repository does not start its proxy or router", "give that one's --url")
            if launch.runtime == "kubernetes":
                if url is None or self._options.context is not None:
                    sighting.instances = pods.of_workload(self._programs, self._options.context, launch)
            elif launch.runtime in ("compose", "docker"):
                sighting.instances = self._containers.of(launch)
            elif launch.runtime == "systemd":
                sighting.instances = processes.of_unit(self._programs, launch)
            else:
                sighting.instances = processes.of_script(launch)
        except UnreachedError as fault:
            sighting.fault = fault
        if url is not None and launch.runtime != "kubernetes":  # the port may be a tunnel to another machine
            sighting.instances = [one for one in sighting.instances if not one.state]
        return sighting

    def _visit(self, sighting: _Sighting, may_send_key: bool) -> Outcome:
        options, target, fault = self._options, sighting.target, sighting.fault
        launch, outcome = target.server.launch, Outcome(target.server.name, target.server.launch.span)
        is_in_cluster = outermost(launch).runtime == "kubernetes" and options.context is not None
        not_found = _NOT_FOUND.get(outermost(launch).runtime, "it does not run on this host")
        if options.url is not None and not sighting.instances:
            if is_in_cluster:
                outcome.miss(*((str(fault), fault.remedy) if fault else (not_found,)))
            else:
                outcome.unasked.append("its runtime, for the image and the other flags")
        elif all(one.state for one in sighting.instances) and (not launch.active or not (fault or sighting.instances)):
            return self._absent(target, str(fault or not_found))
        elif fault is not None:
            outcome.miss(str(fault), fault.remedy)
            if not sighting.may_be_asked:
                return outcome
        key = (options.key or own_key(target.server)) if may_send_key else ""
        ServerVisit(target, outcome, self._workspace, options.seconds, options.url, key).run(sighting.instances)
        if outcome.idle and options.is_named and len(self._sightings) == 1:
            outcome.miss(outcome.idle, "send it a request, and try again")
        elif outcome.status == "matches" and not any(one.agrees for _, one in outcome.comparisons):
            outcome.miss("nothing that it tells is settled by the repository", "run this on its host, without --url")
        return outcome

    def _absent(self, target: Target, reason: str) -> Outcome:
        """Return the outcome of a server that was not found, which is as it should be for one that is switched off."""
        launch = target.server.launch
        outcome = Outcome(target.server.name, launch.span)
        if (launch.active and launch.swap_group is None) or (self._options.is_named and len(self._sightings) == 1):
            outcome.miss(reason, "start it, or name only the servers or the folder of this host")
        else:
            outcome.idle = "it is one of several alternatives" if launch.active else "the repository leaves it off"
        return outcome

    def verify_host(self, ledgers: Sequence[Ledger], paths: Sequence[str], is_named: bool) -> None:
        """Verify this machine as the host of each ledger that has a server here, or of every one if it was named."""
        here = [
            one
            for one in self._sightings
            if one.instances and outermost(one.target.server.launch).runtime != "kubernetes"
        ]
        own: list[Ledger | None] = [
            ledger for ledger in ledgers if is_named or any(ledger in one.target.ledgers for one in here)
        ]
        for ledger in own or ([None] if here or is_named else []):
            stated = Host() if ledger is None else ledger.host
            outcome = Outcome(HOST, None if ledger is None else ledger.node(HOST).span)
            with outcome.reaching():
                host.compare_ram(outcome, stated.ram, any(card.unified for card in stated.cards))
            with outcome.reaching():
                self._verify_cards(outcome, stated, here, with_processes=not self.hosts)
            with outcome.reaching():
                kernel = (
                    [part for s in ledger.sources.values() if s.entry in stated.kernel for part in s.parts]
                    if ledger
                    else self._kernel_file(paths)
                )
                outcome.compare("sysfs", host.compare_ttm(kernel))
            self.hosts[ledger] = outcome

    def _verify_cards(self, outcome: Outcome, stated: Host, here: Sequence[_Sighting], with_processes: bool) -> None:
        # Neither program reports the size of unified memory, or of a slice.
        cards = [card for card in stated.cards if not card.unified and not any(p.is_slice for p in card.products)]
        outcome.unasked += [f"the card {card.name}" for card in stated.cards if card not in cards]
        if (tool := host.gpu_tool(self._programs)) is None:
            if cards or any(one.target.server.launch.container.gpu_resource for one in here):
                raise UnreachedError("neither nvidia-smi nor amd-smi is on PATH", "install the one for its cards")
            return
        running = host.read_cards(outcome, self._programs, tool)
        outcome.compare(tool, host.compare_cards(cards, running))
        if not with_processes:
            return
        files = Counter(map(posixpath.basename, self._workspace.tree.files()))
        declared = Declared(
            pids={*(instance.pid for one in here for instance in one.instances), *self._containers.neighbours()} - {0},
            units={
                name.replace(".container", ".service") for name in files if name.endswith((".service", ".container"))
            },
            reserve=int(max((figure(card.reserve) or 0 for card in stated.cards), default=0)),
            has_every_card=sum(card.count for card in stated.cards) >= len(running),
            is_complete=not any(
                one.fault or outermost(one.target.server.launch).runtime == "kubernetes" for one in self._sightings
            ),
        )
        span = outcome.span or next((one.target.server.launch.span for one in here), None)
        found = list(undeclared(gpu_processes(self._programs, tool), declared, span))
        outcome.others += found
        if not found:
            outcome.compare(tool, [Comparison("other processes", "none", "none", True, None)])

    def _kernel_file(self, paths: Sequence[str]) -> list[Entry]:
        """Return the file that sets TTM's parameters, where there is no ledger. Several may be several hosts'."""
        files = [path for path in files_under(self._workspace, paths) if sets_ttm(self._workspace, path)]
        if len(files) != 1:
            return []
        return [DocumentEntry((), read_kernel(self._workspace.file(files[0])), kernel_shape())]


def _is_deployed_at(target: Target, url: Address) -> bool:
    """Return whether a URL is the very address that the repository gives the server on this host."""
    try:
        return bool(on_this_host(url.host)) and local_endpoint(outermost(target.server.launch), None)[1] == url.port
    except UnreachedError:
        return False
