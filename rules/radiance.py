"""Models Radiance's checkpoint ladder, its expert floor, its split of VRAM and its queue."""

from pinledger.api import Builder, Expression, Formula, LineClass, RuleParameters, cases, floor, log2, maximum, minimum

QUEUE_PER_SLOT = 8

LINES = [
    LineClass(
        "pool",
        r"kv: the cache can grow to [0-9.]+ [MG]iB a card -- (?P<kv_pool>[0-9]+) tokens of context"
        r"(?:, [0-9.]+ sessions at (?P<knob_MAX_MODEL_LEN>[0-9]+))?",
        units={"kv_pool": "tokens"},
    ),
    LineClass(
        "worst case",
        r"kv: the pool backs [0-9.]+% of the worst case \((?P<knob_MAX_SEQS>[0-9]+) sequences all at",
    ),
    # Radiance's refusal of too many slots starts alike.
    LineClass(
        "checkpoints",
        r"checkpoint slots: (?:auto: )?(?P<checkpoint_slots>[0-9]+) linear-state snapshot(?!.*Lower --checkpoint)",
    ),
    # This line's wording is composed, and has not been seen in a real log.
    LineClass("queue", r"\bqueue_cap[ =](?P<queue_cap>[0-9]+)", depends_on=["IMAGE", "MAX_SEQS"]),
]


class Parameters(RuleParameters):
    source: str
    """The source whose boot log is observed."""
    slots: Expression
    window: Expression
    host_pool: Expression
    """The pinned pool of one rank."""
    experts: Expression
    """One rank's expert plane."""
    largest_unit: Expression | None = None
    """The largest expert unit. Radiance keeps room for two, so leave it out where `experts` already counts them."""
    elastic: Expression
    """The VRAM of one card that the cache and the experts share."""
    token_cost: Expression
    sequence_state: Expression
    checkpoint_interval: int = 2048
    checkpoint_slots: Expression | None = None
    """The store's size as the ledger counts it, to hold against the boot log."""


def checkpoints_per_slot(window: Formula, interval: int) -> Formula:
    """Return the checkpoints that a slot keeps: a doubling ladder and the tip, or all of a short window's."""
    marks = floor((window - interval / 2) / interval)
    return cases(marks >= 4, floor(log2(maximum(marks, 1))) + 4, maximum(marks, 1) + 1)


def build(ledger: Builder, given: Parameters) -> None:
    ledger.value("checkpoints_per_slot", checkpoints_per_slot(given.window, given.checkpoint_interval))
    queue_cap = ledger.value("queue_cap", QUEUE_PER_SLOT * given.slots)

    unhoused = given.experts - given.host_pool
    if given.largest_unit is not None:
        unhoused = unhoused + 2 * given.largest_unit
    expert_floor = ledger.value("expert_floor", minimum(given.experts, maximum(unhoused, 0)), unit="GiB")

    demand = ledger.value("demand", given.slots * given.window, unit="tokens")
    state = ledger.value("slot_state", given.slots * given.sequence_state, unit="GiB")
    wanted = ledger.value("kv_wanted", demand * given.token_cost + state, unit="GiB")
    one_sequence = given.window * given.token_cost + given.sequence_state
    funded = ledger.value("kv_funded", minimum(wanted, maximum(given.elastic - expert_floor, one_sequence)), unit="GiB")
    ledger.value("experts_in_vram", minimum(given.experts, given.elastic - funded), unit="GiB")
    ledger.value("forecast_pool", floor(maximum(funded - state, 0) / given.token_cost), unit="tokens")

    # The cache gets one full sequence whatever is left, and is otherwise cut to fit, so only that can overflow.
    ledger.guard(
        "card-holds-floor-and-cache",
        expert_floor + ledger.value("kv_least", one_sequence, unit="GiB") <= given.elastic,
        message="the expert floor and the cache for one full sequence are {by} above what a card has for them",
        remedy="move more experts to the host pool, or lower the window",
    )

    expected = {"queue_cap": queue_cap, "checkpoint_slots": given.checkpoint_slots}
    for name, figure in expected.items():
        if figure is not None:
            ledger.guard(
                f"boot-confirms-{name.replace('_', '-')}",
                ledger.formula(f"{given.source}.observed.{name}") == figure,
                message=f"the boot log gives {{left}} for {name}, and the ledger {{right}}",
                remedy="this release of Radiance counts otherwise: correct rules/radiance.py",
                after_boot=True,
            )
