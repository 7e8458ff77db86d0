"""The waivers in a ledger file. Each names a rule and a reason, and one that excuses nothing is an error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from pinledger.core.findings import PINS_PREFIX, Finding, InputError, nearest
from pinledger.core.quantities import Quantity, describe_dimension
from pinledger.formulas.guards import Outcome, unmet_parts
from pinledger.ledger.facts import figure_at
from pinledger.ledger.ledger import Ledger
from pinledger.rules.workflow import BAD_WAIVER, UNUSED_WAIVER

_DECIMALS = 4
_NEVER_WAIVED = frozenset(
    {"ledger-invalid", "formula-invalid", "unknown-name", "not-a-number", "schema-invalid", "source-not-found"}
    | {"rule-crashed", "nothing-to-check", BAD_WAIVER.id, UNUSED_WAIVER.id}
)


def can_be_waived(rule: str) -> bool:
    """Not where the finding means that something went unchecked."""
    return rule not in _NEVER_WAIVED and not rule.startswith(PINS_PREFIX)


class LedgerWaivers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._specs = ledger.spec.waivers
        self._limits: dict[int, Quantity] = {}
        self._relevant: set[int] = set()
        """Those that excuse something, or would if it were smaller or known."""
        self._invalid: dict[int, Sequence[Finding]] = {}
        for index, spec in enumerate(self._specs):
            if not can_be_waived(spec.rule):
                self._refuse(index, f"{spec.rule} cannot be waived", "mend what it reports")
            elif spec.server is not None and spec.rule in ledger.guards:
                self._refuse(index, f"{spec.rule} is a guard, which belongs to no one server", "remove `server:`")
            elif spec.up_to is not None:
                self._read_limit(index)

    def _read_limit(self, index: int) -> None:
        try:
            limit = figure_at(self._ledger.node("waivers", index, "up_to"))
        except InputError as error:
            self._invalid[index] = error.findings
            return
        if isinstance(limit, Quantity) and limit.is_exact:
            self._limits[index] = limit
        else:
            self._refuse(index, "up_to must be one figure", "write it as `1123 MiB`")

    def _refuse(self, index: int, message: str, remedy: str) -> None:
        self._invalid[index] = [BAD_WAIVER.at(self._ledger.node("waivers", index, "rule").span, message, remedy)]

    def _for(self, rule: str) -> list[int]:
        return [index for index, spec in enumerate(self._specs) if spec.rule == rule and index not in self._invalid]

    def excuse_guard(self, outcome: Outcome) -> str | None:
        """The reason, if the worst shortfall of every part of the guard is known and is within a waiver."""
        indices = [] if outcome.verdict == "holds" else self._for(outcome.guard.id)
        self._relevant.update(indices)
        if not indices or (outcome.slack is None and outcome.verdict != "fails"):
            return None
        parts = unmet_parts(outcome.guard, self._ledger.evaluator)
        return next((self._specs[index].reason for index in indices if self._covers(index, parts)), None)

    def accepted(self, outcome: Outcome) -> Quantity | None:
        limits = [self._limits[index] for index in self._for(outcome.guard.id) if index in self._limits]
        return max(limits, key=lambda limit: limit.high, default=None)

    def _covers(self, index: int, parts: Sequence[Outcome]) -> bool:
        slacks, limit = [part.slack for part in parts if part.slack is not None], self._limits.get(index)
        if limit is None and not slacks:
            return all(part.verdict == "fails" for part in parts)
        if limit is None:
            remedy = f"add `up_to: {_enough_for(slacks[0])}`"
            self._refuse(index, "a guard's waiver must give the largest shortfall that it accepts", remedy)
        elif not slacks:
            self._refuse_limit(index)
        elif not (alike := [slack for slack in slacks if slack.unit.dimension == limit.unit.dimension]):
            self._refuse_unit(index, slacks[0])
        else:
            return len(alike) == len(parts) and all(-slack.low <= limit.high for slack in alike)
        return False

    def _refuse_unit(self, index: int, shortfall: Quantity) -> None:
        self._refuse(index, f"up_to must be {describe_dimension(shortfall.unit.dimension)}", "correct its unit")

    def _refuse_limit(self, index: int) -> None:
        message = f"{self._specs[index].rule} fails by no figure that up_to could limit"
        self._refuse(index, message, "mend what it reports, or remove up_to to accept any such failure")

    def exceeded(self, outcome: Outcome) -> list[str]:
        indices = self._for(outcome.guard.id)
        others = unmet_parts(outcome.guard, self._ledger.evaluator)[1:] if indices else []
        lines = [f"its waiver accepts only {self._limits[index]}" for index in indices if index in self._limits]
        return lines + [f"`{part.guard.that}` does not hold either" for part in others]

    def excuse_finding(self, finding: Finding) -> str | None:
        for index in self._for(finding.rule):
            spec, limit, shortfall = self._specs[index], self._limits.get(index), finding.shortfall
            names = [entry.server.name for entry in self._ledger.servers if entry.steps == (spec.server,)]
            if spec.server is None or finding.server in (spec.server, *names):
                self._relevant.add(index)
                if limit is None:
                    return spec.reason
                if shortfall is None:
                    self._refuse_limit(index)
                elif shortfall.unit.dimension != limit.unit.dimension:
                    self._refuse_unit(index, shortfall)
                elif shortfall.high <= limit.high:
                    return spec.reason
        return None

    def faults(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Asked last, with the ledger's other findings."""
        for faults in self._invalid.values():
            yield from faults
        if any(finding.severity == "error" and not can_be_waived(finding.rule) for finding in findings):
            return  # what a waiver is for may not have been reached
        for index, spec in enumerate(self._specs):
            if index not in self._relevant and index not in self._invalid:
                raised = [finding.rule for finding in findings]
                of_link = (rule for rule in raised if rule.startswith(f"{spec.rule}/"))
                meant = next(of_link, None) or nearest(spec.rule, {*self._ledger.guards, *raised}, 0.8)
                remedy = f"did you mean {meant}?" if meant and meant != spec.rule else ""
                span = self._ledger.node("waivers", index, "rule").span
                yield UNUSED_WAIVER.at(span, f"nothing here needs the waiver of {spec.rule}", remedy)

    def record(self) -> dict[str, str]:
        """As they are pinned."""
        lines: dict[str, str] = {}
        for index, spec in enumerate(self._specs):
            name = spec.rule if spec.server is None else f"{spec.rule} on {spec.server}"
            limit = f"up to {self._limits[index].text(precise=True)}, " if index in self._limits else ""
            lines[name] = "; ".join(filter(None, [lines.get(name), f"{limit}because {' '.join(spec.reason.split())}"]))
        return lines


def _enough_for(slack: Quantity) -> str:
    """Rounded up, so that it covers the shortfall when it is typed in."""
    step = Fraction(slack.unit.scale) / 10**_DECIMALS
    limit = math.ceil(-slack.low / step) * step
    return Quantity(limit, limit, slack.unit).text(precise=True).replace(",", "")
