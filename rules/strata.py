"""Models the chunk that Strata prefills by, the GPU slots that a prompt borrows, and the experts that it rereads."""

from fractions import Fraction

from pinledger.api import (
    Builder,
    Expression,
    LineClass,
    Quantity,
    RuleParameters,
    Unknown,
    absolute,
    cases,
    lookup,
    maximum,
)

LINES = [
    LineClass(
        "lend",
        r"lend sizing: the prompt path borrows (?P<lent_slots>[0-9,]+) slots "
        r"\(ring [0-9,]+(?: slots)? at chunk (?P<chunk>[0-9,]+)\), (?P<lent_in_ram>[0-9,]+) (?:of them )?keep their",
        {"lent_slots": "slots", "lent_in_ram": "slots"},
    ),
    LineClass(
        "split lend",
        r"the split stages lend (?P<lent_slots>[0-9,]+) slots(?: to the prompt path)?: (?P<lent_in_ram>[0-9,]+) keep",
        {"lent_slots": "slots", "lent_in_ram": "slots"},
    ),
    LineClass(
        "experts",
        r"(?:RAM budget (?P<ram_budget>[0-9.]+) GiB: [0-9,]+ )?"
        r"of the (?P<experts_off_gpu>[0-9.]+) GiB of experts the GPU cache does not hold",
        {"ram_budget": "GiB", "experts_off_gpu": "GiB"},
    ),
    # Its last figure counts the GPU caches too, so it is not the file set.
    LineClass(
        "file tier",
        r"(?P<boot_mem_available>[0-9.]+) GiB available, (?P<ram_copy_to_come>[0-9.]+) GiB of it still to be taken by "
        r"the RAM copy, (?P<experts_in_files>[0-9.]+) GiB of experts read from the files",
        {"boot_mem_available": "GiB", "ram_copy_to_come": "GiB", "experts_in_files": "GiB"},
        choose="last",
    ),
    # What the plan calls the page cache is the memory that is available, and no measurement of the cache.
    LineClass(
        "plan",
        r"prefill plan: chunk (?P<chunk>[0-9,]+), ring [0-9,]+ kept: file set (?P<plan_file_set>[0-9.]+) GiB "
        r"(?P<plan_verdict>fits|does not fit) the page cache (?P<plan_mem_available>[0-9.]+) GiB",
        {"plan_file_set": "GiB", "plan_verdict": "text", "plan_mem_available": "GiB"},
    ),
    LineClass(
        "plan inputs",
        r"prefill plan inputs: (?P<experts>[0-9.]+) GiB experts, (?P<experts_on_gpu>[0-9.]+) GiB in the GPU caches",
        {"experts": "GiB", "experts_on_gpu": "GiB"},
    ),
]
NOTHING = Quantity.of(0, "GiB")
PRINTED_TO = Quantity.of(Fraction(1, 100), "GiB")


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
    ledger.value("unheld_experts", maximum(given.experts_off_gpu - given.budget, NOTHING), unit="GiB")
    # What the other experts leave of the budget goes to the lent ones.
    left_over = maximum(given.budget - given.experts_off_gpu, NOTHING)
    ledger.value("lent_from_file", maximum(lent - left_over, NOTHING), unit="GiB")

    seen = {name: ledger.formula(f"{given.source}.observed.{name}") for line in LINES for name in line.readings}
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
    ledger.guard(
        "boot-confirms-experts-off-gpu",
        seen["experts_off_gpu"] <= given.experts_off_gpu + PRINTED_TO,
        message="the boot log leaves {left} of experts off the cards, which is more than the ledger counts",
        remedy="copy that figure into the ledger",
        after_boot=True,
        at=("experts_off_gpu",),
    )

    # Not every release prints these, so they are never owed.
    if not isinstance(ledger.evaluate(seen["ram_budget"]), Unknown):
        ledger.guard(
            "boot-confirms-budget",
            absolute(given.budget - seen["ram_budget"]) <= PRINTED_TO,
            message="Strata ran with a RAM budget that is {left} away from this one",
            remedy="Strata cuts a budget that the RAM cannot hold: set the one that the log gives",
            after_boot=True,
        )
    if not isinstance(ledger.evaluate(seen["plan_verdict"]), Unknown):
        ledger.guard(
            "plan-fits",
            seen["plan_verdict"] == "fits",
            message="Strata's own plan says that the file set does not fit the page cache, and it kept the chunk",
            remedy="lower the chunk, or add RAM",
            after_boot=True,
        )
