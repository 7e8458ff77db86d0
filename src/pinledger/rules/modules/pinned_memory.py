"""Checks pinned host memory against a TTM minimum, a TTM target and the host's RAM."""

from functools import partial

from pydantic import model_validator

from pinledger.api import Builder, Expression, RuleParameters, total


class Parameters(RuleParameters):
    ranks: Expression | None = None
    per_rank: dict[str, Expression] = {}
    """Terms that each rank pins for itself."""
    per_host: dict[str, Expression] = {}
    """Terms that are pinned once."""
    ttm_minimum: Expression | None = None
    """The least TTM limit that the deployment asks for."""
    ttm_target: Expression | None = None
    """The limit that the host is given."""
    ram: Expression | None = None
    host_reserve: Expression | None = None
    """RAM that must stay unpinned."""

    @model_validator(mode="after")
    def _has_terms_and_limit(self) -> "Parameters":
        if not self.per_rank and not self.per_host:
            raise ValueError("give at least one term, in per_rank or per_host")
        if self.per_rank and self.ranks is None:
            raise ValueError("per_rank needs ranks")
        if self.ttm_minimum is None and self.ttm_target is None and self.ram is None:
            raise ValueError("give at least one limit: ttm_minimum, ttm_target or ram")
        if self.host_reserve is not None and self.ram is None:
            raise ValueError("host_reserve needs ram")
        return self


def build(ledger: Builder, given: Parameters) -> None:
    term, terms = partial(ledger.value, unit="MiB", amount=True), []
    if given.ranks is not None:
        for name, size in given.per_rank.items():
            terms.append(term(("pin", name), size * given.ranks, note="once on each rank"))
    terms += [term(("pin", name), size) for name, size in given.per_host.items()]
    pinned = ledger.value("pinned", total(terms), unit="MiB")

    if given.ttm_minimum is not None:
        ledger.value("ttm_spare", given.ttm_minimum - pinned, unit="MiB")
        message = f"pinned host memory is {{by}} above {given.ttm_minimum}"
        ledger.guard("ttm-covers-pins", pinned <= given.ttm_minimum, message=message)
    if given.ttm_target is not None:
        needed = pinned if given.ttm_minimum is None else given.ttm_minimum
        message = f"{needed} is {{by}} above the TTM limit that the host is given"
        ledger.guard("ttm-target-suffices", needed <= given.ttm_target, message=message)
    if given.ram is not None:
        usable = given.ram if given.host_reserve is None else given.ram - given.host_reserve
        ledger.guard("ram-covers-pins", pinned <= usable, message="pinned host memory is {by} above the usable RAM")
        if given.ttm_target is not None:
            message = "the TTM target lets {by} more be pinned than the usable RAM"
            ledger.guard("ram-covers-ttm-target", given.ttm_target <= usable, message=message)
