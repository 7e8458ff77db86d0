"""Holds TTM's limit on the RAM that an AMD GPU may hold against the host's RAM and what the servers pin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pinledger.core.findings import Finding, Rule
from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.devices import vendor
from pinledger.engines.host_memory import MemoryTerm
from pinledger.engines.settings import figure
from pinledger.formats.document import Mapping, Scalar, entries_at
from pinledger.formats.kernel import PARAMETER_UNITS, is_boot_config, precedence
from pinledger.formulas.tree import Formula, Input, Named, minimum
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Broken, Entry
from pinledger.ledger.host import kernel_shape
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.colocation import at_once, mildest, server_groups
from pinledger.rules.builtin.host_memory import taken_by
from pinledger.rules.builtin.kernel_parameters import NOT_APPLIED, misplaced, misread

ABOVE_LIMIT = Rule(
    "ttm-above-limit",
    "warning",
    "TTM's page pool, or the GTT size, is above ttm.pages_limit, which neither of them raises.",
    "raise ttm.pages_limit to match, or lower this",
)
NO_ROOM = Rule(
    "ttm-leaves-no-room",
    "warning",
    "TTM may hold nearly all of the host's RAM, so a model that is too large brings the OOM killer.",
    "lower ttm.pages_limit",
)
BELOW_PINNED = Rule(
    "ttm-below-pinned",
    "warning",
    "The servers pin more host memory than TTM's limit lets an AMD GPU hold.",
    "raise ttm.pages_limit, or pin less",
)
_NAME_A_READABLE_FILE = (
    "name GRUB's defaults, a kernel command line, a modprobe.d file, or a file that writes a plain number to "
    "/sys/module/ttm/parameters/pages_limit; or take this source out of `host.kernel`"
)
_GIB = UNITS["GiB"]
_ROOM_SHARE, _MOST_ROOM = 16, Quantity.of(8, _GIB)


def check_kernel_file(parameters: Mapping) -> Iterator[Finding]:
    """Run the checks on one file's parameters that need no fact of the host."""
    checks = Checklist(None)
    _check(checks, [DocumentEntry((), parameters, kernel_shape())], None)
    return checks.findings()


def check_ttm(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    """Check the sources of `host.kernel` against the host's RAM and the servers, or say that there are none."""
    if checks.ledger is None:
        return
    host = checks.ledger.host
    if host.kernel:
        sources = [source for source in checks.ledger.sources.values() if source.entry in host.kernel]
        unread = [source for source in sources if all(map(_yields_nothing, source.parts))]
        for source in unread:
            message = f"no parameter could be read from {source.name}, so TTM's limit is not known"
            checks.report(NOT_APPLIED.at(source.entry.span, message, _NAME_A_READABLE_FILE, severity="warning"))
        files = [part for source in sources for part in source.parts]
        _against_pinned(checks, servers, _check(checks, files, host.ram, has_default=not unread))
        return
    for entry in servers:
        if _pins_through_ttm(entry) and any(map(_is_allocated, entry.host_memory.terms.values())):
            remedy = "add the kernel command line as a source, and name it in `host: {kernel: ...}`"
            checks.skip(entry, entry.span, "pinned memory is not checked against TTM's limit", remedy)


def _yields_nothing(source: Entry) -> bool:
    """Return whether a source has no parameter, or is another kind of file whose words were only taken for some."""
    if not isinstance(source, DocumentEntry):
        return not isinstance(source, Broken)  # that has an error of its own
    given = [node for module in PARAMETER_UNITS for node in entries_at(source.node, module).values()]
    has_figure = any(isinstance(node, Scalar) and not node.text.unknown for node in given)
    return not (has_figure or (source.keys() and is_boot_config(source.node.span.file)))


def _pins_through_ttm(entry: ServerEntry) -> bool:
    """Return whether ROCm is told to take pinned memory from TTM. By default it registers the process's own pages."""
    setting = entry.server.launch.env.get("HSA_USERPTR_FOR_PAGED_MEM")
    return setting is not None and setting.value == "0" and vendor(entry.server) != "nvidia"


def _is_allocated(term: MemoryTerm) -> bool:
    """Return whether the GPU's runtime allocates a term. Shared memory is only ever registered with it."""
    return term.is_pinned and not term.is_in_shm


def kernel_parameters(checks: Checklist, sources: Sequence[Entry], ram: Input | None) -> dict[str, Input | None]:
    """Return the knobs by `module.parameter`, with None for a value that is unknown, or wrong and reported."""
    found: dict[str, Input | None] = {}
    size = ram.value if ram is not None and isinstance(ram.value, Quantity) else None
    documents = [source for source in sources if isinstance(source, DocumentEntry)]
    for source in sorted(documents, key=lambda source: precedence(source.node.span.file)):
        for finding in misplaced(source.node) if isinstance(source.node, Mapping) else ():
            checks.report(finding)
        for module, units in PARAMETER_UNITS.items():
            for key, scalar in entries_at(source.node, module).items():
                knob = source.select((module, key))[0].formula if key in units else None
                if isinstance(knob, Input) and isinstance(scalar, Scalar):
                    if fault := misread(f"{module}.{key}", scalar, knob, size):
                        checks.report(fault)
                    found[f"{module}.{key}"] = None if fault or figure(knob) is None else knob
    return {name: knob for name, knob in found.items() if knob is None or (figure(knob) or 0) > 0}


def _check(checks: Checklist, sources: Sequence[Entry], ram: Input | None, has_default: bool = True) -> Formula | None:
    """Check the parameters, and return the limit that is in force, if that is known."""
    given = kernel_parameters(checks, sources, ram)
    has_ttm, has_dkms = (any(name.startswith(f"{module}.") for name in given) for module in ("ttm", "amdttm"))
    lone = next((knob for name, knob in given.items() if name.startswith("amdttm.") and name[3:] not in given), None)
    if lone is not None:
        message = "only amdgpu-dkms has a module amdttm, so the kernel's own driver ignores this"
        remedy = "set it under ttm too; with both prefixes it holds for either driver"
        checks.report(NOT_APPLIED.at(lone.span, message, remedy, severity="warning"))
    limit: Formula | None = None
    for module in ("amdttm",) * has_dkms + ("ttm",) * (has_ttm or not has_dkms):
        limit = given.get(f"{module}.pages_limit")
        if f"{module}.pages_limit" not in given and ram is not None and has_default:
            limit = Named("TTM's default limit", ram / 2, None, _GIB)
        if limit is not None:
            _within_limit(checks, limit, given.get(f"{module}.page_pool_size"), given.get("amdgpu.gttsize"))
        if isinstance(limit, Input) and ram is not None:
            usable = Named("RAM less room for the host", ram - minimum(ram / _ROOM_SHARE, _MOST_ROOM), None, _GIB)
            message = f"TTM may hold {{left}} of the host's {ram.value}"
            checks.require(Check(NO_ROOM, _in_gib(limit) <= usable, message, at=limit.span))
    return limit


def _in_gib(size: Formula) -> Formula:
    return Named(str(size), size, getattr(size, "span", None), _GIB)


def _describe(limit: Formula) -> str:
    return "TTM's limit" if isinstance(limit, Input) else "TTM's default limit (half of RAM)"


def _within_limit(checks: Checklist, limit: Formula, pool: Input | None, gtt: Input | None) -> None:
    for what, knob in (("the page pool", pool), ("the GTT size", gtt)):
        if knob is not None:
            message = f"{what}, {{left}}, is above {_describe(limit)}, {{right}}"
            checks.require(Check(ABOVE_LIMIT, _in_gib(knob) <= _in_gib(limit), message, at=knob.span, subject=what))


def _against_pinned(checks: Checklist, servers: Sequence[ServerEntry], limit: Formula | None) -> None:
    if limit is None:
        return
    for group in server_groups(servers, checks.ledger):
        members = [entry for entry in group.members if _pins_through_ttm(entry)]
        if uses := taken_by(checks, members, _is_allocated):
            message = f"the servers pin {{left}}{group.when}, and {_describe(limit)} is {{right}}"
            that, severity = at_once(uses) <= _in_gib(limit), mildest("warning", group.severity)
            last, is_shared = [*uses][-1], len(uses) > 1
            checks.require(
                Check(BELOW_PINNED, that, message, last, "", severity, subject=group.when, spans_servers=is_shared)
            )
