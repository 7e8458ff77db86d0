"""A server that is spread over several pods: its ranks against their GPUs, and its hosts against their number."""

from __future__ import annotations

from pinledger.core.findings import Rule, Severity
from pinledger.engines.constraints import NOT_DIVISIBLE, divides
from pinledger.engines.engine import Unsupported
from pinledger.engines.settings import figure, given, is_several
from pinledger.formulas.tree import Input
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.ranks import ABOVE_GPUS

HOSTS_DIFFER = Rule(
    "hosts-differ-from-group",
    "error",
    "A server expects another number of hosts than its LeaderWorkerSet gives it, so its ranks never all join.",
    "make the two equal, or pass `$(LWS_GROUP_SIZE)`",
)
_GROUP_SIZE = "LWS_GROUP_SIZE"


def check_pod_group(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server in a LeaderWorkerSet or a Ray cluster against all the pods that it is spread over."""
    server, launch, declared = entry.server, entry.server.launch, entry.server.engine.ranks
    if (launch.group_size is None and launch.group_gpus is None) or isinstance(declared, Unsupported):
        return
    if not declared.nodes or not server.has_several_ranks():
        return
    # The tensor and pipeline sizes make one replica. Further replicas may be in other groups.
    ranks = server.knobs[declared.sizes[0]] * server.knobs[declared.sizes[1]]
    hosts = given(server, declared.nodes)
    follows_group = hosts is not None and hosts.typed is not None and hosts.typed.value.strip("$(){}") == _GROUP_SIZE
    is_spread = follows_group or launch.container.gpu_count is None or server.placement() == "elsewhere"
    if launch.group_gpus is not None and is_spread:
        message = "the server needs {left} GPUs, and all the pods that it may use have {right}"
        may_have_more = "RAY_ADDRESS" in launch.env or declared.gpu_share_variable in launch.env
        severity: Severity = "warning" if may_have_more else "error"
        checks.require(
            Check(ABOVE_GPUS, ranks <= launch.group_gpus, message, entry, severity=severity, is_about_ranks=True)
        )
    size = launch.group_size
    if size is None or hosts is None or not figure(size):
        return
    if not follows_group:
        _against_size(checks, entry, hosts, size)
    elif not is_several(server, *declared.sizes[2:]):
        message = f"{checks.number(ranks)} ranks cannot be shared evenly by the {figure(size)} pods of its group"
        firmest = server.unless_altered()
        checks.require(Check(NOT_DIVISIBLE, divides(size, ranks), message, entry, "", firmest, is_about_ranks=True))


def _against_size(checks: Checklist, entry: ServerEntry, hosts: Input, size: Input) -> None:
    # One host in a larger group is a server in each pod, or one that Ray spreads.
    if figure(hosts) in (None, 1, figure(size)):
        return
    joins_its_leader = any("LWS_LEADER_ADDRESS" in word.value for word in entry.server.launch.argv)
    message = "the server expects {left} hosts, and the size of its group is {right}"
    that = hosts <= size if (figure(hosts) or 0) > (figure(size) or 0) else hosts >= size
    checks.require(Check(HOSTS_DIFFER, that, message, entry, severity="error" if joins_its_leader else "warning"))
