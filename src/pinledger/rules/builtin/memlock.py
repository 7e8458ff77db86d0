"""The locked-memory limit, where it applies. The drivers of NVIDIA and AMD pin memory without regard to it."""

from __future__ import annotations

from pinledger.core.findings import Rule
from pinledger.core.quantities import Quantity
from pinledger.engines.engine import Unsupported
from pinledger.engines.settings import figure, given, setting
from pinledger.formulas.tree import Input, total
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.host_memory import known_terms

TOO_LOW = Rule(
    "memlock-too-low",
    "warning",
    "A server locks more memory than its memlock limit allows.",
    "make memlock unlimited; a number counts bytes",
)
_SMALLEST_MODEL = Quantity.of(256, "MiB")
_UNLIMITED = {
    "compose": "set `ulimits: {memlock: -1}`",
    "docker": "pass --ulimit memlock=-1",
    "kubernetes": "add the capability IPC_LOCK",
    "systemd": "set LimitMEMLOCK=infinity",
}


def check_memlock(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server that locks memory against its memlock limit."""
    server, limit, declared = entry.server, entry.server.launch.memlock, entry.server.engine.weight_locks
    if server.launch.privileges.may_have("IPC_LOCK"):
        return
    if isinstance(declared, Unsupported):
        if figure(limit) is not None:
            checks.skip_unsupported(entry, "memlock", declared)
        return
    locks = next((given(server, name) for name, values in declared.items() if setting(server, name) in values), None)
    if locks is not None:
        _locked_weights(checks, entry, locks, limit)
    elif limit is not None and figure(limit) is not None:
        has_rdma = any("infiniband" in device for device in server.launch.container.devices)
        terms = known_terms(checks, entry, lambda term: term.is_pinned)
        if terms and has_rdma:
            message = "the server pins {left}, and memlock is {right}"
            remedy = _UNLIMITED.get(server.launch.runtime, "")
            checks.require(Check(TOO_LOW, total(term.size for term in terms) <= limit, message, entry, remedy))


def _locked_weights(checks: Checklist, entry: ServerEntry, locks: Input, limit: Input | None) -> None:
    launch = entry.server.launch
    remedy = _UNLIMITED.get(launch.runtime, "")
    if limit is None:
        is_limited = launch.container.image is not None or (
            launch.runtime == "systemd" and launch.privileges.drops_root
        )
        if is_limited and launch.container.shm != "unknown":
            message = "memlock is not raised, and its default of a few MiB locks none of the weights"
            checks.report(TOO_LOW.at(locks.span, message, remedy), entry)
    elif (size := figure(limit)) is not None and size < _SMALLEST_MODEL.low:
        message = f"memlock is {limit.value}, which is too little to lock the weights"
        checks.report(TOO_LOW.at(limit.span, message, remedy), entry)
