"""Replays a declared sequence of starts and stops, and holds it against the expected outcomes."""

from collections.abc import Iterator, Sequence

from pinledger.api import Builder, Formula, Judgement, Quantity, computed, total
from pinledger.rules.modules.reservations.admission import AdmissionRules, Bytes, NodeState, StepResult, mib
from pinledger.rules.modules.reservations.node import ReservationNode, excess
from pinledger.rules.modules.reservations.parameters import AdmissionScenario, ScenarioStep


def add_scenario(
    ledger: Builder, node: ReservationNode, name: str, scenario: AdmissionScenario, usual: list[str]
) -> None:
    """Add the scenario's guard and, if its sizes are exact, each step's figures."""
    at = ("scenarios", name)
    run = _ScenarioRun(node, scenario, usual if scenario.running is None else node.named(scenario.running, *at), at)
    ledger.guard(f"scenario-{name}", computed("admission", run.judge, *run.operands), at=at)

    figures = [ledger.evaluate(operand) for operand in run.operands]
    exact = [figure for figure in figures if isinstance(figure, Quantity) and figure.is_exact]
    if len(exact) == len(figures):
        for path, formula in run.figures(run.rules(exact)):
            ledger.value(("scenario", name, *path), formula, unit="MiB")


class _ScenarioRun:
    """One scenario, with the budgets and sizes that its outcome depends on."""

    def __init__(
        self, node: ReservationNode, scenario: AdmissionScenario, running: list[str], at: tuple[str, str]
    ) -> None:
        self.node = node
        self.scenario = scenario
        self.start = NodeState(frozenset(running))
        self.targets = []
        for index, step in enumerate(scenario.steps):
            self.targets += [node.named(names, *at, "steps", index) for names in step.actions.values()]
            node.named(step.evicts or [], *at, "steps", index)
        asked = [name for names in self.targets for name in names]
        self.cards = sorted({card for name in asked for card in node.serves[name].sizes})
        involved = sorted({*running, *asked})
        self.reservations = [
            (card, name) for name in involved for card in self.cards if card in node.serves[name].sizes
        ]
        self.operands = [node.cards[card].budget for card in self.cards]
        self.operands += [node.serves[name].sizes[card] for card, name in self.reservations]

    def rules(self, figures: Sequence[Quantity]) -> AdmissionRules:
        """Return the admission rules for `figures`, which are the values of `operands`."""
        numbers = (figure.low for figure in figures)
        budgets = {card: next(numbers) for card in self.cards}
        sizes: dict[str, dict[str, Bytes]] = {card: {} for card in self.cards}
        for card, name in self.reservations:
            sizes[card][name] = next(numbers)
        return AdmissionRules(self.node.serves, budgets, sizes)

    def results(self, rules: AdmissionRules) -> Iterator[tuple[ScenarioStep, list[str], NodeState, StepResult]]:
        """Yield each step with its targets, the state before it and its result."""
        state = self.start
        for step, targets in zip(self.scenario.steps, self.targets, strict=True):
            result = rules.take(step, targets, state)
            yield step, targets, state, result
            state = result.state

    def figures(self, rules: AdmissionRules) -> Iterator[tuple[tuple[str | int, ...], Formula]]:
        """Yield what each step leaves free on its cards, and how short it was before any eviction."""
        for number, (step, targets, before, result) in enumerate(self.results(rules), 1):
            for card in self.cards:
                if self.node.sizes(card, targets) and result.state.running != before.running:
                    yield (number, "free", card), self.node.free(card, sorted(result.state.running))
                asked = self.node.sizes(card, [name for name in targets if name not in before.running])
                if step.up and asked:
                    yield (
                        (number, "short", card),
                        excess(total(asked), self.node.free(card, sorted(before.running))),
                    )

    def judge(self, *figures: Quantity) -> Judgement:
        rules, state = self.rules(figures), self.start
        outcomes, timeline = [], [f"at the start: {_state(rules, state)}"]
        for number, (step, targets, before, result) in enumerate(self.results(rules), 1):
            outcomes.append(f"{_asked(step)}: {_outcome(result)}")
            timeline.append(f"{number}. {outcomes[-1]}")
            timeline += [f"   {line}" for line in (", ".join(result.transitions), result.hint) if line]
            state = result.state
            timeline += [f"   then: {_state(rules, state)}"] if state != before else []
            if mismatch := self._mismatch(step, result):
                span = self.node.serves[targets[0]].entry.span
                return Judgement(False, f"step {number}, {_asked(step)}, {mismatch}", timeline, span=span)
        if self.scenario.restores and state != self.start:
            return Judgement(False, f"the first state is not restored: {_difference(self.start, state)}", timeline)
        return Judgement(True, "; ".join([*outcomes, *["restored"] * self.scenario.restores]), timeline)

    def _mismatch(self, step: ScenarioStep, result: StepResult) -> str:
        """Return how the result differs from what the step expects, or an empty string."""
        if result.verdict != step.expect:
            return f"must be {step.expect}, and is {_outcome(result)}"
        if step.evicts is not None and {*self.node.named(step.evicts)} != {*result.victims}:
            return f"must evict {_listing(step.evicts)}, and evicts {_listing(result.victims)}"
        if step.transitions is not None and not _matches(step.transitions, result.transitions):
            return (
                f"must go through [{', '.join(step.transitions)}], and goes through [{', '.join(result.transitions)}]"
            )
        return ""


def _matches(expected: Sequence[str], actual: Sequence[str]) -> bool:
    """Return whether the transitions are as expected. `stop` matches any stop, and `stop vision` only that one."""
    pairs = zip(expected, actual, strict=False)
    return len(expected) == len(actual) and all(wanted in (done, done.partition(" ")[0]) for wanted, done in pairs)


def _asked(step: ScenarioStep) -> str:
    ((verb, names),) = step.actions.items()
    return f"{verb} {' + '.join(names)}{' with eviction' if step.evict else ''}"


def _outcome(result: StepResult) -> str:
    reason = result.why or (f"evicting {', '.join(result.victims)}" if result.victims else "")
    return f"{result.verdict} ({reason})" if reason else result.verdict


def _listing(names: Sequence[str]) -> str:
    return ", ".join(names) or "nothing"


def _state(rules: AdmissionRules, state: NodeState) -> str:
    free = [f"{mib(rules.free(card, state))} free on {card}" for card in rules.budgets]
    return "; ".join([f"{_listing(sorted(state.running))} running", *free])


def _difference(first: NodeState, last: NodeState) -> str:
    changes = {
        "is still running": last.running - first.running,
        "is stopped": first.running - last.running,
        "is still quiesced": last.quiesced,
    }
    return ", ".join(f"{name} {change}" for change, names in changes.items() for name in sorted(names))
