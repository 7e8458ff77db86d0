"""The host memory that settings ask for, against the container's limit, /dev/shm and the host's RAM."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pinledger.core.findings import Rule, Severity
from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.constraints import ABOVE_RAM
from pinledger.engines.engine import Unsupported
from pinledger.engines.host_memory import MemoryTerm
from pinledger.engines.settings import given
from pinledger.formulas.tree import Formula, Input, Named, total
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.colocation import ServerGroup, at_once, mildest, name_of, replicas, server_groups

ABOVE_LIMIT = Rule(
    "host-memory-above-limit",
    "error",
    "The caches and offloads that a server keeps in host memory leave nothing of its memory limit.",
    "lower them, or raise the limit to cover them and the process itself",
)
SHM_TOO_SMALL = Rule(
    "shm-too-small",
    "warning",
    "A container's /dev/shm is too small for several ranks, or for the KV offload that is kept there.",
    "give it more shared memory",
)
_DEFAULT_SHM = Quantity.of(64, "MiB")
_SHM_FOR_RANKS = Quantity.of(256, "MiB")
_MORE_SHM = {
    "compose": "set `shm_size: 8g` or more, or `ipc: host`",
    "docker": "pass --shm-size 8g or more, or --ipc host",
    "kubernetes": "mount an emptyDir with `medium: Memory` at /dev/shm, with a sizeLimit that is large enough",
}

Choice = Callable[[MemoryTerm], bool]
TIERS: tuple[tuple[Choice, Severity], ...] = ((lambda term: term.is_certain, "error"), (lambda term: True, "warning"))
"""What will be taken makes an error. With defaults, and bounds that may not be reached, it is a warning."""


def known_terms(checks: Checklist, entry: ServerEntry, choice: Choice) -> list[MemoryTerm]:
    """Return the chosen terms whose size is known. Any other can only add to them, so it is safe to leave out."""
    return [term for term in entry.host_memory.terms.values() if choice(term) and checks.number(term.size)]


def taken_by(checks: Checklist, members: Sequence[ServerEntry], choice: Choice) -> dict[ServerEntry, Formula]:
    """Return what each of `members` takes, over all its replicas."""
    uses: dict[ServerEntry, Formula] = {}
    for entry in members:
        if terms := known_terms(checks, entry, choice):
            size, count = total(term.size for term in terms), replicas(entry)
            uses[entry] = size if count == 1 else Named(f"{count} replicas of {name_of(entry)}", count * size)
    return uses


def check_container_memory(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server's host memory against its container's limit or request, and against /dev/shm."""
    container, declared = entry.server.launch.container, entry.server.engine.host_memory
    if isinstance(declared, Unsupported) and checks.ledger is not None and container.memory_limit is not None:
        checks.skip_unsupported(entry, "host memory", declared)
    if entry.host_memory.terms:
        if container.memory_limit is not None:
            _against_limit(checks, entry, container.memory_limit)
        elif container.memory_request is not None and entry.server.launch.runtime == "kubernetes":
            _against_request(checks, entry, container.memory_request)
        _note_gaps(checks, entry)
    has_own_shm = container.image is not None and container.shm in ("default", "sized")
    if has_own_shm and (entry.host_memory.terms or entry.server.has_several_ranks()):
        _against_shm(checks, entry)


def _against_limit(checks: Checklist, entry: ServerEntry, limit: Input) -> None:
    launch = entry.server.launch
    most: Severity = "error" if launch.active or launch.profiles else "warning"
    for choice, severity in TIERS:
        if terms := known_terms(checks, entry, choice):
            message = f"{_subject(terms, severity)} {{left}} of host memory, and the limit is {{right}}"
            that = total(term.size for term in terms) < limit
            checks.require(Check(ABOVE_LIMIT, that, message, entry, severity=mildest(severity, most)))
    for key, term in entry.host_memory.terms.items():
        if term.unbounded_remedy:
            message = (
                f"the {key.replace('_', ' ')} has no limit, so it grows until the container's limit ends the server"
            )
            checks.report(ABOVE_LIMIT.at(term.knob.span, message, term.unbounded_remedy, severity="warning"), entry)


def _against_request(checks: Checklist, entry: ServerEntry, request: Input) -> None:
    if terms := known_terms(checks, entry, lambda term: term.is_certain):
        message = f"{_subject(terms, 'error')} {{left}} of host memory, and the pod is placed by a request of {{right}}"
        remedy = "lower them, or raise the request: a pod above its request is among the first to be evicted"
        checks.require(Check(ABOVE_LIMIT, total(t.size for t in terms) <= request, message, entry, remedy, "warning"))


def _subject(terms: list[MemoryTerm], severity: Severity) -> str:
    names = [term.size.name.rpartition(".")[2] + " (by default)" * (term.knob.typed is None) for term in terms]
    verb = "may take" if severity != "error" else "takes" if len(names) == 1 else "take"
    return f"{' and '.join(names)} {verb}"


def _note_gaps(checks: Checklist, entry: ServerEntry) -> None:
    has_ram = checks.ledger is not None and checks.ledger.host.ram is not None
    container = entry.server.launch.container
    has_bound = has_ram or container.memory_limit is not None
    for term in entry.host_memory.terms.values():
        typed = term.knob.typed
        is_held = has_bound or (term.is_certain and container.memory_request is not None)
        if has_bound and typed is not None and typed.unknown:
            checks.skip(entry, typed.span, f"{term.size} is not counted: {typed.unknown}")
        elif checks.ledger is not None and not is_held and typed is not None and checks.number(term.size):
            checks.skip(entry, typed.span, f"{term.size} is held against no limit", "state `host: {ram: ...}`")


def _against_shm(checks: Checklist, entry: ServerEntry) -> None:
    server, launch = entry.server, entry.server.launch
    size = launch.container.shm_size
    shm = Input("/dev/shm", _DEFAULT_SHM, note="the runtime's default") if size is None else size
    remedy = _MORE_SHM.get(launch.runtime, _MORE_SHM["docker"]) if size is None else ""
    for term in entry.host_memory.terms.values():
        if term.is_in_shm:
            outcome = f"so {server.engine.title} does not start"
            message = f"the KV offload of {{left}} is kept in /dev/shm, which has {{right}}, {outcome}"
            checks.require(Check(SHM_TOO_SMALL, term.size < shm, message, entry, remedy, server.by_version()))
    ranks = checks.number(server.local_ranks()) if server.has_several_ranks() else None
    if ranks is not None and ranks > 1:
        message = f"{ranks} ranks talk through /dev/shm, which has only {{left}}"
        sizes = (given(server, name) for name in server.parallel_sizes()[:1])
        at = next((knob.span for knob in sizes if knob is not None), entry.span) if size is None else None
        checks.require(Check(SHM_TOO_SMALL, shm >= _SHM_FOR_RANKS, message, entry, remedy, at=at))


def check_ram(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check the host memory of the servers that run together against the RAM that a ledger states."""
    ram = None if checks.ledger is None else checks.ledger.host.ram
    if ram is None:
        return
    for entry in servers:
        if isinstance(declared := entry.server.engine.host_memory, Unsupported):
            checks.skip_unsupported(entry, "host memory", declared)
    for group in server_groups(servers, checks.ledger) if any(entry.host_memory.terms for entry in servers) else ():
        for choice, tier in TIERS:
            _against_ram(checks, group, choice, tier, ram)


def _against_ram(checks: Checklist, group: ServerGroup, choice: Choice, tier: Severity, ram: Input) -> None:
    uses = taken_by(checks, group.members, choice)
    if not uses:
        return
    # Kubernetes may put a replica on another node.
    may_spread = any(entry.server.launch.runtime == "kubernetes" and replicas(entry) > 1 for entry in uses)
    severity = mildest(tier, group.severity, "warning" if may_spread else "error")
    verb = "come to" if tier == "error" else "may come to"
    message = f"caches and offloads {verb} {{left}}{group.when}, and the host has {{right}}"
    last, is_shared = [*uses][-1], len(group.members) > 1
    that = Named("host memory", at_once(uses), None, UNITS["GiB"]) < ram
    at = known_terms(checks, last, choice)[0].knob.span
    checks.require(Check(ABOVE_RAM, that, message, last, "", severity, at, group.when, spans_servers=is_shared))
