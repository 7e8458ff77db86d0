"""Models the chunk that Strata prefills by, the GPU slots that a prompt borrows, and the experts that it rereads."""

from pinledger.api import Builder, Expression, LineClass, Quantity, RuleParameters, Unknown, cases, lookup, maximum

LINES = [
    LineClass(
        "lend",
        r"lend sizing: the prompt path borrows (?P<lent_slots>[0-9,]+) slots "
        r"\(ring [0-9,]+(?: slots)? at chunk (?P<chunk>[0-9,]+)\), (?P<lent_in_ram>[0-9,]+) of them keep their experts",
        {"lent_slots": "slots", "lent_in_ram": "slots"},
    )
]


class Parameters(RuleParameters):
    source: str
    """The source whose boot log is observed."""
    prefill: Expression
    """A chunk, or `auto`."""
    auto_chunk: Expression
    """What `auto` picks on these cards. It looks at VRAM alone."""
    slots_by_chunk: Expression
    """A table of measured rows. The count is close to linear, but not so close as to interpolate."""
    slot_size: Expression
    experts_off_gpu: Expression
    budget: Expression
    """The RAM in which Strata holds experts."""


def build(ledger: Builder, given: Parameters) -> None:
    chunk = ledger.value("chunk", cases(given.prefill == "auto", given.auto_chunk, given.prefill))
    slots = ledger.value("lent_slots", lookup(given.slots_by_chunk, chunk), unit="slots")
    lent = ledger.value("lent_experts", slots * given.slot_size, unit="GiB")
    ledger.value("unheld_experts", maximum(given.experts_off_gpu - given.budget, Quantity.of(0, "GiB")), unit="GiB")

    seen = {name: ledger.formula(f"{given.source}.observed.{name}") for name in LINES[0].readings}
    ledger.guard(
        "lent-slots-kept-in-ram",
        # The budget decides this before any boot, and the log has the last word.
        (seen["lent_slots"] <= seen["lent_in_ram"]) & (given.experts_off_gpu + lent <= given.budget),
        message="lent slots are not kept in RAM ({by} short), so each long prompt rereads their experts",
        remedy="keep the file set within the page cache, or add RAM and raise the budget",
        after_boot=True,
        severity="warning",
    )
    is_measured = not isinstance(ledger.evaluate(slots), Unknown)  # if not, the file set says so already
    for name, figure in ({"chunk": chunk, "lent_slots": slots} if is_measured else {"chunk": chunk}).items():
        ledger.guard(
            f"boot-confirms-{name.replace('_', '-')}",
            seen[name] == figure,
            message=f"the boot log gives {{left}} for {name}, and the ledger {{right}}",
            remedy="correct the ledger's auto_chunk or its table of slots",
            after_boot=True,
        )
