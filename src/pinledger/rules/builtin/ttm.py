"""TTM's limit on the RAM that an AMD GPU may hold, against the host's RAM and what the servers pin."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pinledger.core.findings import Finding, InputError, Rule
from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.source import File
from pinledger.engines.settings import figure
from pinledger.engines.topology import vendor
from pinledger.formats.document import Mapping, Scalar, entries_at
from pinledger.formats.kernel import PARAMETER_UNITS, is_modprobe, read_kernel
from pinledger.formulas.tree import Formula, Input, Named, minimum
from pinledger.ledger.documents import DocumentEntry
from pinledger.ledger.entries import Entry
from pinledger.ledger.host import kernel_shape
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.checklist import Check, Checklist
from pinledger.rules.builtin.colocation import at_once, companies, mildest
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
_GIB = UNITS["GiB"]
_ROOM_SHARE, _MOST_ROOM = 16, Quantity.of(8, _GIB)
_KERNEL_FILE = re.compile(
    r"(?:^|[/._-])(?:grub|cmdline)(?:[._-](?:txt|default|example))?$|\.conf$|(?:grub\.d/[^/]+|grub)\.cfg$|modprobe\.d/"
)
_SETS_TTM = re.compile(r"^[^#\n]*?(?:ttm\b|amdgpu[. \t]+gt|pages?_limit|gttsize)", re.MULTILINE | re.IGNORECASE)
_IS_KERNEL_TEXT = re.compile(r"^[ \t]*(?:GRUB_CMDLINE_LINUX|options[ \t]+[\w-]+[ \t]+[\w.-]+=)", re.MULTILINE)


def may_hold_kernel_parameters(path: str) -> bool:
    return _KERNEL_FILE.search(path) is not None


def sets_ttm(workspace: Workspace, path: str) -> bool:
    """For a file that was only come across."""
    if not may_hold_kernel_parameters(path):
        return False
    try:
        file = workspace.file(path)
    except InputError:
        return False
    is_named_so = "cmdline" in file.path or "modprobe.d/" in file.path
    return bool((is_named_so or _IS_KERNEL_TEXT.search(file.text)) and _SETS_TTM.search(file.text))


def check_kernel_file(file: File) -> Iterator[Finding]:
    """What needs no fact of the host. Raises InputError."""
    checks = Checklist(None)
    _check(checks, [DocumentEntry((), read_kernel(file), kernel_shape())], None)
    return checks.findings()


def check_ttm(checks: Checklist, servers: Sequence[ServerEntry]) -> None:
    if checks.ledger is None:
        return
    host = checks.ledger.host
    if host.kernel:
        _against_pinned(checks, servers, _check(checks, host.kernel, host.ram))
        return
    for entry in servers:
        if any(term.is_pinned for term in entry.host_memory.terms.values()) and vendor(entry.server) == "amd":
            remedy = "add the kernel command line as a source, and name it in `host: {kernel: ...}`"
            checks.skip(entry, entry.span, "pinned memory is not checked against TTM's limit", remedy)


def _parameters(checks: Checklist, sources: Sequence[Entry], ram: Input | None) -> dict[str, Input | None]:
    """By `module.parameter`. None for a value that is wrong, and has been reported."""
    found: dict[str, Input | None] = {}
    size = ram.value if ram is not None and isinstance(ram.value, Quantity) else None
    documents = [source for source in sources if isinstance(source, DocumentEntry)]
    # modprobe puts the command line's options after those of its own files.
    for source in sorted(documents, key=lambda source: not is_modprobe(source.node.span.file)):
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


def _check(checks: Checklist, sources: Sequence[Entry], ram: Input | None) -> Formula | None:
    """Returns the limit that is in force, if that is known."""
    given = _parameters(checks, sources, ram)
    has_ttm, has_dkms = (any(name.startswith(f"{module}.") for name in given) for module in ("ttm", "amdttm"))
    lone = next((knob for name, knob in given.items() if name.startswith("amdttm.") and name[3:] not in given), None)
    if lone is not None:
        message = "only amdgpu-dkms has a module amdttm, so the kernel's own driver ignores this"
        remedy = "set it under ttm too; with both prefixes it holds for either driver"
        checks.report(NOT_APPLIED.at(lone.span, message, remedy, severity="warning"))
    limit: Formula | None = None
    for module in ("amdttm",) * has_dkms + ("ttm",) * (has_ttm or not has_dkms):
        limit = given.get(f"{module}.pages_limit")
        if f"{module}.pages_limit" not in given and ram is not None:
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
    # Nobody sets the limit on a host without an AMD GPU. Left at its default, it says nothing of the vendor.
    vendors = ("amd", None) if isinstance(limit, Input) else ("amd",)
    for company in companies(servers, checks.ledger):
        members = [entry for entry in company.members if vendor(entry.server) in vendors]
        if uses := taken_by(checks, members, lambda term: term.is_pinned):
            message = f"the servers pin {{left}}{company.when}, and {_describe(limit)} is {{right}}"
            that, severity = at_once(uses) <= _in_gib(limit), mildest("warning", company.severity)
            last, is_shared = [*uses][-1], len(uses) > 1
            checks.require(
                Check(BELOW_PINNED, that, message, last, "", severity, subject=company.when, spans_servers=is_shared)
            )
