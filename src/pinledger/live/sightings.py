"""Asks each server's runtime whether it runs here, and finds the servers that claim the same thing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, field

from pinledger.engines.identify import identify
from pinledger.engines.live import UnreachedError
from pinledger.live import pods, processes
from pinledger.live.addresses import BaseUrl, on_this_host
from pinledger.live.containers import Containers
from pinledger.live.instances import Instance, local_endpoint, outermost
from pinledger.live.programs import Programs
from pinledger.live.servers import is_child
from pinledger.live.targets import Target
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch

_MANAGED = ("compose", "docker", "kubernetes", "systemd")
"""The runtimes that can be asked. Any other server is known only by its port."""


class Sighting(Struct, eq=False):
    """What a server's runtime knows of it."""

    target: Target
    instances: list[Instance] = field(default_factory=list)
    fault: UnreachedError | None = None
    """Why the runtime could not tell."""

    @property
    def launch(self) -> Launch:
        """What the runtime starts: the server, or its proxy or router."""
        return outermost(self.target.server.launch)

    @property
    def is_in_cluster(self) -> bool:
        return self.launch.runtime == "kubernetes"

    @property
    def lacks_front(self) -> bool:
        """Whether a proxy or a router starts it, and the repository does not start that one."""
        return is_child(self.target.server) and self.target.server.launch.front is None

    @property
    def may_run_unseen(self) -> bool:
        """Whether the address that the repository gives it is worth asking, though its runtime did not answer."""
        return self.fault is not None and self.launch.active and not (self.is_in_cluster or self.lacks_front)

    @property
    def closeness(self) -> int:
        return self.instances[0].closeness if self.instances else 0

    def endpoint(self) -> tuple[str, int] | None:
        """Return its address on this host, if it has one."""
        try:
            return None if self.is_in_cluster else local_endpoint(self.launch, next(iter(self.instances), None))
        except UnreachedError:
            return None


class Runtimes(Struct):
    """The runtimes that may be asked."""

    workspace: Workspace
    programs: Programs
    containers: Containers
    context: str | None
    """The kubectl context. Without one, kubectl is never run."""

    def sight(self, target: Target, url: BaseUrl | None) -> Sighting:
        """Look for a server. Given a URL, this host's runtimes are asked only if that is the server's own port here."""
        sighting = Sighting(target)
        if sighting.launch.listen is None:
            identify(sighting.launch, self.workspace)  # fills in where a router listens
        if url is not None and not self._is_asked_beside(sighting, url):
            return sighting
        try:
            sighting.instances = self._instances(sighting)
        except UnreachedError as fault:
            sighting.fault = fault
        if url is not None and not sighting.is_in_cluster:  # the port may be a tunnel to another machine
            sighting.instances = [one for one in sighting.instances if not one.state]
        return sighting

    def _is_asked_beside(self, sighting: Sighting, url: BaseUrl) -> bool:
        if sighting.is_in_cluster:
            return self.context is not None
        endpoint = sighting.endpoint()
        return endpoint is not None and endpoint[1] == url.port and on_this_host(url.host) is not None

    def _instances(self, sighting: Sighting) -> list[Instance]:
        if sighting.lacks_front:
            raise UnreachedError("the repository does not start its proxy or router", "give that one's --url")
        match sighting.launch.runtime:
            case "kubernetes":
                return pods.of_workload(self.programs, self.context, sighting.launch)
            case "compose" | "docker":
                return self.containers.of(sighting.launch)
            case "systemd":
                return processes.of_unit(self.programs, sighting.launch)
        return processes.of_script(sighting.launch)


def rivals_among(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    """Group the servers that claim one container, unit, pod or port. At most one of each group is running."""
    claims: dict[Sighting, object] = {}
    by_endpoint: dict[object, object] = {}
    own = [one for one in sightings if not is_child(one.target.server)]
    for one in own:
        if one.instances and one.launch.runtime in _MANAGED:
            program = "" if one.launch.swap_group else one.launch.name.partition("/")[2]
            claims[one] = one.instances[0].name, program
            if not one.instances[0].state:
                by_endpoint[one.endpoint()] = claims[one]
    # The log of a container that runs several servers is not any one's.
    sharing = Counter(claim[0] for claim in set(claims.values()) if isinstance(claim, tuple))
    for instance in (instance for one in claims for instance in one.instances if sharing[instance.name] > 1):
        instance.log = None
    for one in own:
        if one not in claims and (one.instances or one.may_run_unseen) and (endpoint := one.endpoint()):
            claims[one] = by_endpoint.get(endpoint, endpoint)
    groups: dict[object, list[Sighting]] = {}
    for one in sightings:
        groups.setdefault(claims.get(one, one), []).append(one)
    return list(groups.values())
