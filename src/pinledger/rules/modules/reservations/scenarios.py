"""A declared sequence of starts and stops, held against the outcome that the ledger expects."""

from collections.abc import Iterator, Sequence

from pinledger.api import Builder, Formula, Judgement, Quantity, computed, total
from pinledger.rules.modules.reservations.admission import Arbiter, Bytes, NodeState, Result, mib
from pinledger.rules.modules.reservations.node import ReservationNode, excess
from pinledger.rules.modules.reservations.parameters import AdmissionScenario, Step


def add_scenario(
    ledger: Builder, node: ReservationNode, name: str, scenario: AdmissionScenario, standing: list[str]
) -> None:
    at = ("scenarios", name)
    play = _Play(node, scenario, standing if scenario.running is None else node.named(scenario.running, *at), at)
    ledger.guard(f"scenario-{name}", computed("admission", play.judge, *play.operands), at=at)

    figures = [ledger.evaluate(operand) for operand in play.operands]
    exact = [figure for figure in figures if isinstance(figure, Quantity) and figure.is_exact]
    if len(exact) == len(figures):
        for path, formula in play.figures(play.arbiter(exact)):
            ledger.value(("scenario", name, *path), formula, unit="MiB")


class _Play:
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
        cast = sorted({*running, *asked})
        self.seats = [(card, name) for name in cast for card in self.cards if card in node.serves[name].sizes]
        self.operands = [node.cards[card].budget for card in self.cards]
        self.operands += [node.serves[name].sizes[card] for card, name in self.seats]

    def arbiter(self, figures: Sequence[Quantity]) -> Arbiter:
        """`figures` are the values of `operands`."""
        numbers = (figure.low for figure in figures)
        budgets = {card: next(numbers) for card in self.cards}
        sizes: dict[str, dict[str, Bytes]] = {card: {} for card in self.cards}
        for card, name in self.seats:
            sizes[card][name] = next(numbers)
        return Arbiter(self.node.serves, budgets, sizes)

    def turns(self, arbiter: Arbiter) -> Iterator[tuple[Step, list[str], NodeState, Result]]:
        state = self.start
        for step, targets in zip(self.scenario.steps, self.targets, strict=True):
            result = arbiter.take(step, targets, state)
            yield step, targets, state, result
            state = result.state

    def figures(self, arbiter: Arbiter) -> Iterator[tuple[tuple[str | int, ...], Formula]]:
        """For each step, what its cards have free afterwards, and how short it was before any eviction."""
        for number, (step, targets, before, result) in enumerate(self.turns(arbiter), 1):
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
        arbiter, state = self.arbiter(figures), self.start
        outcomes, story = [], [f"at the start: {_state(arbiter, state)}"]
        for number, (step, targets, before, result) in enumerate(self.turns(arbiter), 1):
            outcomes.append(f"{_asked(step)}: {_outcome(result)}")
            story.append(f"{number}. {outcomes[-1]}")
            story += [f"   {line}" for line in (", ".join(result.transitions), result.hint) if line]
            state = result.state
            story += [f"   then: {_state(arbiter, state)}"] if state != before else []
            if surprise := self._surprise(step, result):
                span = self.node.serves[targets[0]].entry.span
                return Judgement(False, f"step {number}, {_asked(step)}, {surprise}", story, span=span)
        if self.scenario.restores and state != self.start:
            return Judgement(False, f"the first state is not restored: {_difference(self.start, state)}", story)
        return Judgement(True, "; ".join([*outcomes, *["restored"] * self.scenario.restores]), story)

    def _surprise(self, step: Step, result: Result) -> str:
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
    """`stop` stands for the stop of any serve, and `stop vision` for that one's."""
    pairs = zip(expected, actual, strict=False)
    return len(expected) == len(actual) and all(wanted in (done, done.partition(" ")[0]) for wanted, done in pairs)


def _asked(step: Step) -> str:
    ((verb, names),) = step.actions.items()
    return f"{verb} {' + '.join(names)}{' with eviction' if step.evict else ''}"


def _outcome(result: Result) -> str:
    reason = result.why or (f"evicting {', '.join(result.victims)}" if result.victims else "")
    return f"{result.verdict} ({reason})" if reason else result.verdict


def _listing(names: Sequence[str]) -> str:
    return ", ".join(names) or "nothing"


def _state(arbiter: Arbiter, state: NodeState) -> str:
    free = [f"{mib(arbiter.free(card, state))} free on {card}" for card in arbiter.budgets]
    return "; ".join([f"{_listing(sorted(state.running))} running", *free])


def _difference(first: NodeState, last: NodeState) -> str:
    changes = {
        "is still running": last.running - first.running,
        "is stopped": first.running - last.running,
        "is still quiesced": last.quiesced,
    }
    return ", ".join(f"{name} {change}" for change, names in changes.items() for name in sorted(names))
