"""Gathers the arithmetic of all checks and judges it together, so that no fix breaks another check."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Finding, Fix, InputError, Label, Rule, Severity
from pinledger.core.quantities import Number, Quantity
from pinledger.core.source import Span
from pinledger.engines.devices import shows_wsl
from pinledger.engines.engine import Unsupported
from pinledger.engines.ranks import Ranks
from pinledger.formulas.diagnosis import failure
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.guards import Guard, Outcome, judge
from pinledger.formulas.solver import movable_knobs, suggest
from pinledger.formulas.tree import Formula
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry

SKIPPED = Rule(
    "check-skipped",
    "note",
    "A check lacks an input: a setting that cannot be resolved, or a fact that the ledger does not state.",
    "state it, if the check matters",
)
_MOST_FIXES = 6
_MOST_DIAGNOSED = 50
"""Failures in one ledger or file for which a fix is looked for."""


class Check(Struct, frozen=True):
    """A formula that must hold, and what to report if it does not."""

    rule: Rule
    that: Formula
    message: str
    """`{by}` is the shortfall, and `{left}` and `{right}` are the values compared."""
    entry: ServerEntry | None = None
    remedy: str = ""
    severity: Severity | None = None
    at: Span | None = None
    """Where to point, if not at the knob that the diagnosis picks."""
    subject: str = ""
    """Of the checks of one rule, server and subject, only the first that fails is reported."""
    is_about_ranks: bool = False
    """Otherwise no fix changes the number of ranks, which the model and the GPUs decide."""
    spans_servers: bool = False
    family: str = ""
    """Checks of several rules that share this count as one rule's, so that the mildest need not be said as well."""
    ceilings: Mapping[Hashable, Number] = {}
    """By a knob's key, the highest setting that a fix may suggest."""
    about: Sequence[str] = ()
    """The finding's `about`."""


class Checklist:
    """The checks and findings on one ledger's or one file's servers."""

    def __init__(self, ledger: Ledger | None, servers: Sequence[ServerEntry] = ()) -> None:
        self.ledger = ledger
        self.evaluator = Evaluator() if ledger is None else ledger.evaluator
        declared = [entry.server.engine.ranks for entry in servers]
        self._rank_knobs = {
            name for ranks in declared if isinstance(ranks, Ranks) for name in (*ranks.sizes, ranks.nodes)
        }
        self.files_on_wsl = {entry.server.path for entry in servers if shows_wsl(entry.server)}
        """The servers of one file share a host, so any of them can show that it is WSL."""
        self._checks: list[Check] = []
        self._found: list[Finding] = []
        self._notes: dict[ServerEntry, Finding] = {}

    def require(self, check: Check) -> None:
        """Add a check, which `findings` evaluates."""
        self._checks.append(check)

    def report(self, finding: Finding, entry: ServerEntry | None = None) -> None:
        """Add a finding that needs no arithmetic."""
        self._found.append(finding if entry is None else replace(finding, server=entry.server.name))

    def skip(self, entry: ServerEntry, span: Span | None, message: str, remedy: str = "") -> None:
        """Note a check that is not made. A server keeps one note, and none if its arguments have an error."""
        server = entry.server
        if not any(finding.severity == "error" for finding in (*server.findings, *server.launch.findings)):
            self._notes.setdefault(entry, replace(SKIPPED.at(span, message, remedy), server=server.name))

    def skip_unsupported(self, entry: ServerEntry, what: str, unsupported: Unsupported) -> None:
        """Note that `what` is not checked, because the server's engine declares nothing to check it by."""
        self.skip(entry, entry.span, f"{what} is not checked, as {unsupported.reason}", "write a guard, if it matters")

    def number(self, formula: Formula) -> Number | None:
        """Return a formula's least value in base units, if that is known."""
        value = value_or_unknown(formula, self.evaluator)
        return value.low if isinstance(value, Quantity) else None

    def findings(self) -> Iterator[Finding]:
        """Evaluate every check, and yield the failures with their fixes, then the notes."""
        yield from self._found
        judged = [(check, outcome) for check in self._checks if (outcome := self._outcome(_guard(check))) is not None]
        failed: dict[tuple[object, ...], tuple[Check, Outcome]] = {}
        for check, outcome in judged:
            if outcome.verdict == "fails":
                owner = None if check.spans_servers else check.entry
                failed.setdefault((check.family or check.rule.id, owner, check.subject), (check, outcome))
            elif outcome.verdict == "unproven":
                self._note_unresolved(check)
        if failed:
            declared = map(self._outcome, self.ledger.guards.values() if self.ledger else ())
            outcomes = [*(outcome for _, outcome in judged), *filter(None, declared)]
            for count, (check, outcome) in enumerate(failed.values()):
                yield self._diagnose(check, outcome, outcomes if count < _MOST_DIAGNOSED else None)
        yield from self._notes.values()

    def _outcome(self, guard: Guard) -> Outcome | None:
        with suppress(InputError):  # such as a count of zero, which is already reported as refused
            return judge(guard, self.evaluator)
        return None

    def _note_unresolved(self, check: Check) -> None:
        for leaf in self.evaluator.inputs(check.that):
            if check.entry and leaf.typed is not None and leaf.typed.unknown:
                message = f"{check.rule.id} is not checked, as {leaf} is unresolved: {leaf.typed.unknown}"
                self.skip(check.entry, leaf.span, message, "write the value in the repository")

    def _diagnose(self, check: Check, outcome: Outcome, outcomes: list[Outcome] | None) -> Finding:
        found = failure(outcome, None, self.evaluator)
        if check.at is not None and check.at != found.span:
            related = [label for label in found.related if label.span != check.at]
            if found.label and found.span is not None:
                related.insert(0, Label(found.span, found.label))
            found = replace(found, span=check.at, label="", related=related)
        return replace(
            found,
            severity=check.severity or check.rule.severity,
            server=check.entry.server.name if check.entry else None,
            about=check.about,
            fixes=[] if outcomes is None else list(self._fixes(check, outcome.guard, outcomes)),
        )

    def _fixes(self, check: Check, guard: Guard, outcomes: list[Outcome]) -> Iterator[Fix]:
        knobs = movable_knobs(guard, self.evaluator)
        sizes = {knob for knob in knobs if knob.format and knob.format.name in self._rank_knobs}
        knobs = [knob for knob in knobs if knob not in sizes or (check.is_about_ranks and knob.typed is not None)]
        for knob in knobs[:_MOST_FIXES]:
            found, ceiling = suggest(knob, [guard], outcomes, self.evaluator), check.ceilings.get(knob.key)
            if found is not None and (ceiling is None or isinstance(found.setting, str) or found.setting <= ceiling):
                yield (found.in_full() if check.spans_servers else found).fix


def _guard(check: Check) -> Guard:
    """Return a check as a guard. A warning becomes a blocking guard, so that no fix brings one."""
    span = check.entry.span if check.entry else None
    severity: Severity = "note" if check.severity == "note" else "error"
    return Guard(check.rule.id, check.that, span, check.message, check.remedy or check.rule.remedy, severity=severity)
