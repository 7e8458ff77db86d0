"""Compares this machine with what the repository says of its host: the RAM, the cards and TTM's limits."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from pinledger.core.findings import Severity
from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.live import Comparison, UnreachedError
from pinledger.engines.settings import figure
from pinledger.formats.kernel import PARAMETER_UNITS
from pinledger.formulas.tree import Input
from pinledger.formulas.values import show
from pinledger.hardware.names import find_products
from pinledger.ledger.entries import Entry
from pinledger.ledger.host import Card
from pinledger.live.outcomes import LiveOutcome
from pinledger.live.programs import Programs
from pinledger.logs import memory
from pinledger.logs.gpu_report import MODEL, QUERIES, Cell
from pinledger.logs.reports import cards_in, read_output
from pinledger.rules.builtin.checklist import Checklist
from pinledger.rules.builtin.ttm import kernel_parameters

ROOT = Path("/")
"""Where /proc and /sys are."""
_CARD_QUERIES = {query.split()[0]: query.split() for query in QUERIES.values()}
_TOLERANCE = Fraction(1, 10)
"""Firmware, the kernel and ECC each keep a few hundredths of a nominal size."""
_CORRECT_IT = "correct the ledger, or verify it on its own host"
_TTM_MODULES = ("amdttm", "ttm")


def read_system_file(path: str) -> str:
    """Return a file of /proc or /sys. Raises UnreachedError."""
    try:
        return (ROOT / path.lstrip("/")).read_text(errors="replace")
    except OSError as error:
        raise UnreachedError(f"{path} cannot be read: {str(error.strerror).lower()}", "run this on that host") from None


def compare_ram(outcome: LiveOutcome, ram: Input | None, is_shared_with_gpu: bool) -> None:
    """Compare MemTotal with `host.ram`. Raises UnreachedError."""
    if ram is None and not (ROOT / "proc/meminfo").exists():
        return
    text = read_system_file("/proc/meminfo").encode()
    outcome.outputs.append(text)
    report = read_output(io.BytesIO(text), memory.LINES, ()).reports.get("meminfo")
    total = report.figure("ram") if report else None
    if ram is not None and total is not None and isinstance(total.value, Quantity):
        # Firmware may set much of the RAM aside for an integrated GPU.
        outcome.compare("/proc/meminfo", [_size("RAM", total.value, ram, is_certain=not is_shared_with_gpu)])


def _size(subject: str, running: Quantity, declared: Input, is_certain: bool = True) -> Comparison:
    """Compare a size. Having more than is declared breaks no guard, and so is a warning."""
    size = figure(declared) or 0
    agrees = abs(int(running.low - size)) <= size * _TOLERANCE if size else None
    is_short = is_certain and running.low < size
    shown = show(running.shown_in(UNITS["GiB"]))
    severity: Severity = "error" if is_short else "warning"
    return Comparison(subject, shown, show(declared.value), agrees, declared.span, severity, _CORRECT_IT)


def gpu_tool(programs: Programs) -> str | None:
    """Return the program that reports this host's GPUs, if it has one."""
    return next(filter(programs.has, _CARD_QUERIES), None)


def read_cards(outcome: LiveOutcome, programs: Programs, tool: str) -> list[dict[str, Cell]]:
    """Return this host's cards. Raises UnreachedError."""
    printed = programs.output(*_CARD_QUERIES[tool])
    cards = cards_in(read_output(io.BytesIO(printed), (), ()).head)
    if not cards:
        raise UnreachedError(f"{tool} lists no card", "see whether its driver is loaded")
    outcome.outputs.append(printed)
    return list(cards.values())


def compare_cards(declared: Sequence[Card], running: Sequence[dict[str, Cell]]) -> Iterator[Comparison]:
    """Give each declared card the running one that is most like it, and compare the two. A host may have more."""
    left, wanted = list(running), [card for card in declared for _ in range(card.count)]
    if len(wanted) > len(left):
        place = wanted[-1].facts().get("count", wanted[-1].memory).span
        yield Comparison("number of cards", str(len(left)), str(len(wanted)), False, place, remedy=_CORRECT_IT)
    # Those with an exact match choose first, so that a missing card does not take another's.
    for card in sorted(wanted, key=lambda card: min(_misfit(card, one) for one in running))[: len(left)]:
        nearest = min(left, key=lambda one: _misfit(card, one))
        left.remove(nearest)
        yield from _of_card(card, nearest)


def _misfit(card: Card, cells: dict[str, Cell]) -> int:
    return sum(1 + (one.severity == "error") for one in _of_card(card, cells) if one.agrees is False)


def _of_card(card: Card, cells: dict[str, Cell]) -> Iterator[Comparison]:
    if card.stated_product is not None and MODEL in cells:
        name = str(cells[MODEL].value)
        families = {product.family for product in find_products(name)}
        agrees = any(product.family in families for product in card.products) if families and card.products else None
        stated = card.stated_product
        yield Comparison(f"product of {card.name}", name, show(stated.value), agrees, stated.span, remedy=_CORRECT_IT)
    if "total" in cells and isinstance(total := cells["total"].value, Quantity):
        yield _size(f"memory of {card.name}", total, card.memory)


def compare_ttm(sources: Sequence[Entry]) -> Iterator[Comparison]:
    """Compare TTM's parameters with those in force. Raises UnreachedError if neither of its modules is loaded."""
    stated = kernel_parameters(Checklist(None), sources, None)
    for key, unit in PARAMETER_UNITS["ttm"].items():
        knobs = {module: knob for module in _TTM_MODULES if (knob := stated.get(f"{module}.{key}")) is not None}
        if not knobs:
            continue
        # amdgpu-dkms brings amdttm, which then counts in place of the kernel's own module.
        module = "amdttm" if (ROOT / "sys/module/amdttm").exists() else "ttm"
        knob = knobs.get(module, next(iter(knobs.values())))
        text = read_system_file(f"/sys/module/{module}/parameters/{key}").strip()
        pages = (figure(knob) or 0) // UNITS[unit].scale
        remedy = "rebuild the boot configuration or the initramfs, and reboot"
        yield Comparison(f"{module}.{key}", text, str(pages), text == str(pages), knob.span, remedy=remedy)
