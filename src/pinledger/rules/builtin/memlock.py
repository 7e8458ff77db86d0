"""The locked-memory limit, where it applies. CUDA pins memory without regard to it."""

from __future__ import annotations

import re

from pinledger.core.findings import Rule
from pinledger.core.quantities import Quantity
from pinledger.engines.settings import figure, file_mentions, given
from pinledger.engines.topology import vendor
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
_LOCKING = (True, "mlock", "mmap+mlock")
_MAY_BE_EXEMPT = re.compile(r"IPC_LOCK|privileged|ulimit -[HS]*l")
_OWN_USER = re.compile(r"^(?:User=(?!root\b|0\b)|DynamicUser=)", re.MULTILINE)
_UNLIMITED = {
    "compose": "set `ulimits: {memlock: -1}`",
    "docker": "pass --ulimit memlock=-1",
    "kubernetes": "add the capability IPC_LOCK",
    "systemd": "set LimitMEMLOCK=infinity",
}


def check_memlock(checks: Checklist, entry: ServerEntry) -> None:
    server = entry.server
    limit = server.launch.container.memlock
    if server.engine.name == "llama.cpp":
        modes = (given(server, "mlock"), given(server, "load_mode"))
        locks = next((mode for mode in modes if mode is not None and mode.value in _LOCKING), None)
        if locks is not None and not file_mentions(server, _MAY_BE_EXEMPT):
            _locked_weights(checks, entry, locks, limit)
    elif limit is not None and figure(limit) is not None and not file_mentions(server, _MAY_BE_EXEMPT):
        has_rdma = any("infiniband" in device for device in server.launch.container.devices)
        terms = known_terms(checks, entry, lambda term: term.is_pinned)
        if terms and (has_rdma or vendor(server) == "amd"):
            message = "the server pins {left}, and memlock is {right}"
            remedy = _UNLIMITED.get(server.launch.runtime, "")
            checks.require(Check(TOO_LOW, total(term.size for term in terms) <= limit, message, entry, remedy))


def _locked_weights(checks: Checklist, entry: ServerEntry, locks: Input, limit: Input | None) -> None:
    server, launch = entry.server, entry.server.launch
    remedy = _UNLIMITED.get(launch.runtime, "")
    if limit is None:
        is_limited = launch.container.image is not None or (
            launch.runtime == "systemd" and file_mentions(server, _OWN_USER)
        )
        if is_limited and launch.container.shm != "unknown":
            message = "memlock is not raised, and its default of a few MiB locks none of the weights"
            checks.report(TOO_LOW.at(locks.span, message, remedy), entry)
    elif (size := figure(limit)) is not None and size < _SMALLEST_MODEL.low:
        message = f"memlock is {limit.value}, which is too little to lock the weights"
        checks.report(TOO_LOW.at(limit.span, message, remedy), entry)
