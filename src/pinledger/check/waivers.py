"""Applies the waivers in a ledger file. Each names a rule and a reason, and one that excuses nothing is an error."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from pinledger.core.findings import PINS_PREFIX, Finding, InputError, Severity, nearest
from pinledger.core.quantities import Number, Quantity, describe_dimension
from pinledger.core.source import Span
from pinledger.discovery.unread_findings import SERVER_UNREAD
from pinledger.discovery.wiring import CLIENT_UNREAD
from pinledger.formulas.arithmetic import negate
from pinledger.formulas.guards import Outcome, unmet_parts
from pinledger.ledger.facts import figure_at
from pinledger.ledger.ledger import Ledger
from pinledger.rules.builtin import clients
from pinledger.rules.workflow import BAD_WAIVER, UNUSED_WAIVER

LINK_RULES = frozenset(rule.id for rule in (*clients.RULES, CLIENT_UNREAD))
"""The rules of the repository-wide pass on clients."""
_DECIMALS = 4
_NEVER_WAIVED = frozenset(
    {"ledger-invalid", "formula-invalid", "unknown-name", "not-a-number", "schema-invalid", "source-not-found"}
    | {"rule-crashed", "nothing-to-check", BAD_WAIVER.id, UNUSED_WAIVER.id}
)


def can_be_waived(rule: str) -> bool:
    """Return whether a rule's findings may be waived. Those which mean that something went unchecked may not."""
    return rule not in _NEVER_WAIVED and not rule.startswith(PINS_PREFIX)


def unused_waiver(span: Span, rule: str, remedy: str) -> Finding:
    """Return the finding on a waiver that excuses nothing. Being able to read one more server never blocks."""
    if rule == SERVER_UNREAD.id:
        return UNUSED_WAIVER.at(span, f"no server here is unread, so the waiver of {rule} may go", severity="note")
    return UNUSED_WAIVER.at(span, f"nothing here needs the waiver of {rule}", remedy)


class LedgerWaivers:
    """A ledger's waivers. It remembers which of them were needed, so that `faults` can report the rest."""

    def __init__(self, ledger: Ledger, *, of_links: bool = False) -> None:
        """With `of_links`, only the waivers of `LINK_RULES` are reported as unused. Without it, only the others."""
        self._ledger, self._of_links = ledger, of_links
        self._specs = ledger.spec.waivers
        self._limits: dict[int, Quantity] = {}
        self._relevant: set[int] = set()
        """The waivers that excuse something, or whose guard or finding blocks or is still to be settled."""
        self._too_small: dict[int, Quantity] = {}
        """The waivers of a warning or a note that is beyond their limit, each with that shortfall."""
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
        """Return the valid waivers of `rule` in the order that they are tried: by server first, then the largest."""

        def order(index: int) -> tuple[bool, Number | float]:
            return self._specs[index].server is None, -self._limits[index].high if index in self._limits else -math.inf

        found = [index for index, spec in enumerate(self._specs) if spec.rule == rule and index not in self._invalid]
        return sorted(found, key=order)

    def _missed(self, indices: Iterable[int], severity: Severity, shortfall: Quantity | None) -> None:
        """Note waivers that were too small. An error blocks by itself, but a warning would leave them in place."""
        if severity == "error" or shortfall is None:
            self._relevant.update(indices)
        else:
            self._too_small |= {index: shortfall for index in indices if index in self._limits}

    def excuse_guard(self, outcome: Outcome) -> str | None:
        """Return a waiver's reason if the worst shortfall of every part of the guard is known and within its limit."""
        indices = [] if outcome.verdict == "holds" else self._for(outcome.guard.id)
        if not indices or (outcome.slack is None and outcome.verdict != "fails"):
            self._relevant.update(indices[:1])
            return None
        parts = unmet_parts(outcome.guard, self._ledger.evaluator)
        for index in indices:
            if self._covers(index, parts):
                self._relevant.add(index)
                return self._specs[index].reason
        shortfall = negate(outcome.slack) if outcome.slack is not None and outcome.verdict == "fails" else None
        self._missed(indices, outcome.guard.severity, shortfall)
        return None

    def accepted(self, outcome: Outcome) -> Quantity | None:
        """Return the largest shortfall that a waiver of this guard accepts."""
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
        """Return the lines that tell why a failing guard is not covered by its waivers."""
        indices = self._for(outcome.guard.id)
        others = unmet_parts(outcome.guard, self._ledger.evaluator)[1:] if indices else []
        lines = [f"its waiver accepts only {self._limits[index]}" for index in indices if index in self._limits]
        return lines + [f"`{part.guard.that}` does not hold either" for part in others]

    def excuse_finding(self, finding: Finding) -> str | None:
        """Return the reason of the waiver that covers a rule's finding, if there is one."""
        indices = [index for index in self._for(finding.rule) if self._is_for_server(index, finding.server)]
        for index in indices:
            if self._accepts(index, finding.shortfall):
                self._relevant.add(index)
                return self._specs[index].reason
        self._missed(indices, finding.severity, finding.shortfall)
        return None

    def _is_for_server(self, index: int, server: str | None) -> bool:
        source = self._specs[index].server
        names = [entry.server.name for entry in self._ledger.servers if entry.steps == (source,)]
        return source is None or server in (source, *names)

    def _accepts(self, index: int, shortfall: Quantity | None) -> bool:
        limit = self._limits.get(index)
        if limit is None:
            return True
        if shortfall is None:
            self._refuse_limit(index)
        elif shortfall.unit.dimension != limit.unit.dimension:
            self._refuse_unit(index, shortfall)
        else:
            return shortfall.high <= limit.high
        return False

    def faults(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Yield a finding for each waiver that is invalid or unused. Call it last, with the ledger's other findings."""
        for faults in self._invalid.values():
            yield from faults
        if any(finding.severity == "error" and not can_be_waived(finding.rule) for finding in findings):
            return  # what a waiver is for may not have been reached
        for index, spec in enumerate(self._specs):
            is_of_link = spec.rule in LINK_RULES and spec.rule not in self._ledger.guards
            if is_of_link == self._of_links and index not in self._relevant and index not in self._invalid:
                yield self._unused(index, [finding.rule for finding in findings])

    def _unused(self, index: int, raised: Sequence[str]) -> Finding:
        rule, span = self._specs[index].rule, self._ledger.node("waivers", index, "rule").span
        if (shortfall := self._too_small.get(index)) is not None:
            message = f"the waiver of {rule} accepts only {self._limits[index]}, and the shortfall is {shortfall}"
            return UNUSED_WAIVER.at(span, message, f"remove it, or write `up_to: {_enough_for(negate(shortfall))}`")
        if not self._relevant.isdisjoint(self._for(rule)):
            return UNUSED_WAIVER.at(span, f"this waiver of {rule} excuses nothing that another does not")
        of_link = (other for other in raised if other.startswith(f"{rule}/"))
        meant = next(of_link, None) or nearest(rule, {*self._ledger.guards, *raised}, 0.8)
        remedy = f"did you mean {meant}?" if meant and meant != rule else ""
        return unused_waiver(span, rule, remedy)

    def record(self) -> dict[str, str]:
        """Return the waivers' lines for the pin file."""
        lines: dict[str, str] = {}
        for index, spec in enumerate(self._specs):
            name = spec.rule if spec.server is None else f"{spec.rule} on {spec.server}"
            limit = f"up to {self._limits[index].text(precise=True)}, " if index in self._limits else ""
            lines[name] = "; ".join(filter(None, [lines.get(name), f"{limit}because {' '.join(spec.reason.split())}"]))
        return lines


def _enough_for(slack: Quantity) -> str:
    """Return the `up_to` that covers a negative slack, rounded up so that it still does when it is typed in."""
    step = Fraction(slack.unit.scale) / 10**_DECIMALS
    limit = math.ceil(-slack.low / step) * step
    return Quantity(limit, limit, slack.unit).text(precise=True).replace(",", "")
