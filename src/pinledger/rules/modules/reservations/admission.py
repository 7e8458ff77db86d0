"""Admits and evicts serves as anvil-serving does, in plain Python over exact sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from pinledger.api import Quantity
from pinledger.rules.modules.reservations.node import Serve
from pinledger.rules.modules.reservations.parameters import ScenarioStep, StepVerdict

Bytes = int | Fraction


@dataclass(frozen=True)
class NodeState:
    running: frozenset[str]
    quiesced: frozenset[str] = frozenset()
    """Router tiers that take no requests."""


@dataclass(frozen=True)
class StepResult:
    """The outcome of one step, and the state that it leaves."""

    verdict: StepVerdict
    state: NodeState
    why: str = ""
    victims: tuple[str, ...] = ()
    transitions: tuple[str, ...] = ()
    hint: str = ""


def mib(size: Bytes) -> Quantity:
    return Quantity(size, size).shown_in("MiB")


@dataclass(frozen=True)
class AdmissionRules:
    """Decides each step for one set of budgets and sizes."""

    serves: Mapping[str, Serve]
    budgets: Mapping[str, Bytes]
    sizes: Mapping[str, Mapping[str, Bytes]]
    """The reservations, by card and then by serve."""

    def free(self, card: str, state: NodeState) -> Bytes:
        return self.budgets[card] - sum(size for name, size in self.sizes[card].items() if name in state.running)

    def take(self, step: ScenarioStep, targets: list[str], state: NodeState) -> StepResult:
        """Return the outcome of applying `step` to `targets` in `state`."""
        if step.down:
            stops = tuple(f"stop {name}" for name in targets if name in state.running)
            return StepResult("admitted", replace(state, running=state.running - {*targets}), transitions=stops)
        if step.readmit:
            return self._readmit(targets, state)
        if why := self._exclusive_conflict(step, targets, state):
            return StepResult("denied", state, why)
        return self._enter(step, targets[0], state) if step.enter else self._up(step, targets, state)

    def _readmit(self, targets: list[str], state: NodeState) -> StepResult:
        if stopped := [name for name in targets if name not in state.running]:
            return StepResult("denied", state, f"{stopped[0]} is not running")
        tiers = [tier for tier in self._tiers(targets) if tier in state.quiesced]
        after = replace(state, quiesced=state.quiesced - {*tiers})
        return StepResult("admitted", after, transitions=tuple(f"readmit {tier}" for tier in tiers))

    def _exclusive_conflict(self, step: ScenarioStep, targets: list[str], state: NodeState) -> str:
        exclusive = [name for name in targets if self.serves[name].exclusive]
        if step.up and exclusive:
            return f"{exclusive[0]} is exclusive, and starts only by `enter`"
        if step.enter and (len(targets) > 1 or not exclusive):
            return "`enter` takes one exclusive serve, alone"
        owners = sorted(name for name in state.running if self.serves[name].exclusive)
        if len(owners) > 1:
            return f"{' and '.join(owners)} both own the cards"
        if owners and any(self.serves[name].uses_gpu for name in targets if name != owners[0]):
            return f"{owners[0]} owns the cards"
        return ""

    def _enter(self, step: ScenarioStep, target: str, state: NodeState) -> StepResult:
        victims = sorted(name for name in state.running if self.serves[name].uses_gpu and name != target)
        if deficits := self._deficits([target], replace(state, running=state.running - {*victims})):
            card, deficit = next(iter(deficits.items()))
            return StepResult("denied", state, f"{mib(deficit)} short on {card}")
        return self._swap(step, victims, [target], state)

    def _up(self, step: ScenarioStep, targets: list[str], state: NodeState) -> StepResult:
        victims: list[str] = []
        deficits = self._deficits(targets, state)
        for card, deficit in deficits.items():
            sizes, short = self.sizes[card], f"{mib(deficit)} short on {card}"
            asking = [name for name in targets if name in sizes and name not in state.running]
            if barred := [name for name in asking if self.serves[name].residency != "on-demand"]:
                why = f"{short}, and {barred[0]} is not on-demand, so it may not evict" if step.evict else short
                return StepResult("denied", state, why)
            running = [name for name in sizes if name in state.running and name not in targets]
            candidates = [name for name in running if self.serves[name].residency == "evictable"]
            if (evictable := sum(sizes[name] for name in candidates)) < deficit:
                return StepResult("denied", state, f"{short}, with {mib(evictable)} evictable")
            for name in sorted(candidates, key=lambda name: (-sizes[name], name)):
                if deficit > 0:
                    victims.append(name)
                    deficit -= sizes[name]
        victims = list(dict.fromkeys(victims))
        if victims and not step.evict:
            card, deficit = next(iter(deficits.items()))
            hint = f"`evict: true` would stop {', '.join(victims)}"
            return StepResult("denied", state, f"{mib(deficit)} short on {card}", hint=hint)
        return self._swap(step, victims, targets, state)

    def _deficits(self, targets: list[str], state: NodeState) -> dict[str, Bytes]:
        """Return what each card lacks for `targets`. A serve that already runs asks for nothing."""
        deficits = {}
        for card in sorted(self.sizes):
            asked = [self.sizes[card][name] for name in {*targets} - state.running if name in self.sizes[card]]
            if asked and (deficit := sum(asked) - self.free(card, state)) > 0:
                deficits[card] = deficit
        return deficits

    def _swap(self, step: ScenarioStep, victims: list[str], targets: list[str], state: NodeState) -> StepResult:
        """Quiesce, drain and stop the victims, and then start the targets."""
        tiers, done = self._tiers(victims), []
        for verb in ("quiesce", "drain"):
            for count, tier in enumerate(tiers, 1):
                done.append(f"{verb} {tier}")
                if step.failing == verb:
                    reopened = tiers[:count] if verb == "quiesce" else tiers
                    done += [f"readmit {tier}" for tier in reopened]
                    after = replace(state, quiesced=state.quiesced - {*reopened})
                    return StepResult("aborted", after, f"{tier} did not {verb}", transitions=tuple(done))
        done += [f"stop {name}" for name in victims]
        done += [f"start {name}" for name in targets if name not in state.running]
        after = NodeState((state.running - {*victims}) | {*targets}, state.quiesced | {*tiers})
        return StepResult("admitted", after, victims=tuple(victims), transitions=tuple(done))

    def _tiers(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(self.serves[name].tier for name in names if self.serves[name].tier))
