"""Replays ds4's disk store in whole seconds under one budget."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pinledger.api import Quantity
from pinledger.rules.modules.checkpoint_store.scores import Number, Scorer, Undecided, decayed

MOST_WORK = 150_000
"""The most files that are looked at for one scenario, over every budget that is tried."""
_NEW_SCORE = 30
"""The work that is charged for evaluating one new score."""
MIB = 2**20


@dataclass(frozen=True, slots=True)
class StoredFile:
    name: str
    reason: str
    tokens: Number
    size: int
    conversation: str = ""
    hits: Number = 0
    last_used: int = 0

    def is_superseded_by(self, other: "StoredFile | None") -> bool:
        is_prefix = other is not None and other.conversation == self.conversation and self.tokens < other.tokens
        return is_prefix and self.reason == "continued" and bool(self.conversation)


class StoreEvent(NamedTuple):
    """A write or a load of one file."""

    second: int
    file: StoredFile
    is_load: bool = False


@dataclass
class StoreWorkload:
    """The files and events to replay, with a count of the work spent on them."""

    on_disk: list[StoredFile]
    events: list[StoreEvent]
    """The writes and loads, in order of time."""
    keeps: StoredFile
    score: Scorer
    evicts_first: bool
    half_life: Number
    cold_max: Number
    scored: int
    """How many scores have been paid for."""
    work: int = 0

    def spend(self, work: int) -> None:
        self.work += work + _NEW_SCORE * (len(self.score.known) - self.scored)
        self.scored = len(self.score.known)
        if self.work > MOST_WORK:
            raise Undecided(f"the simulation needs over {MOST_WORK:,} steps", "shorten the scenario, or split it")


def required_budget(size: int) -> int:
    """Return the budget that a write needs, which is 1% more than its size."""
    return size - (-size // 100)


def format_time(second: Number) -> str:
    return f"{second // 60}m{second % 60:02}s"


def format_size(size: Number) -> str:
    return str(Quantity.of(size, "B"))


class StoreReplay:
    """One replay of a workload, which stops as soon as the kept file is lost."""

    def __init__(self, workload: StoreWorkload, budget: Number, keeps_timeline: bool = False) -> None:
        self.workload = workload
        self.budget = budget
        self.files = list(workload.on_disk)
        self.loss = ""
        self.timeline: list[str] = []
        self.changes_at: Number | None = None
        """The least larger budget under which any decision of this run would go otherwise."""
        self._keeps_timeline = keeps_timeline
        self._now = 0
        self._evict()
        for event in workload.events:
            if self.loss:
                break
            self._now = event.second
            workload.spend(1 + len(self.files) // 10)
            (self._load if event.is_load else self._write)(event.file)

    def _log(self, text: str) -> None:
        self.timeline.append(f"{format_time(self._now):>6}  {text}")

    def _exceeds(self, size: int) -> bool:
        if size > self.budget:
            self.changes_at = min(size, self.changes_at or size)
        return size > self.budget

    def _drop(self, file: StoredFile, how: str) -> None:
        self.files = [other for other in self.files if other is not file]
        self.loss = f"{how} at {format_time(self._now)}" if file.name == self.workload.keeps.name else self.loss

    def _write(self, file: StoredFile) -> None:
        if self._exceeds(required_budget(file.size)):
            self._log(f"refuse {file.name}: it needs a budget of {format_size(required_budget(file.size))}")
            self._drop(file, "refused as too large")
            return
        if self.workload.evicts_first:
            self._evict(incoming=file)
        self.files.append(replace(file, last_used=self._now))
        if self._keeps_timeline:
            held = format_size(sum(file.size for file in self.files))
            self._log(f"write {file.name} ({file.reason}, {format_size(file.size)}); the store holds {held}")
        if not self.workload.evicts_first:
            self._evict(protected=self.files[-1])

    def _load(self, loaded: StoredFile) -> None:
        name = loaded.name
        for index, file in enumerate(self.files):
            if file.name == name and 0 < self.workload.cold_max < file.tokens:
                self._log(f"load {name}, which deletes it: it has over {self.workload.cold_max:,} tokens")
                self._drop(file, "deleted by its own load")
            elif file.name == name:
                self._log(f"load {name}")
                self.files[index] = replace(file, hits=file.hits + 1, last_used=self._now)

    def _evict(self, incoming: StoredFile | None = None, protected: StoredFile | None = None) -> None:
        held = sum(file.size for file in self.files) + (incoming.size if incoming else 0)
        if not self._exceeds(held):
            return
        ranked = sorted(self._scored(incoming, protected), key=lambda pair: (pair[0], pair[1].last_used))
        for place, (score, file) in enumerate(ranked, 1):
            if self.loss or not self._exceeds(held):
                break
            held -= file.size
            self._drop(file, "evicted")
            if self._keeps_timeline:
                self._log(f"evict {file.name}, which scores {float(score):.4g}{_runner_up(ranked[place:])}")

    def _scored(self, incoming: StoredFile | None, protected: StoredFile | None) -> Iterator[tuple[Number, StoredFile]]:
        workload = self.workload
        for file in self.files:
            workload.spend(2 if file.hits else 1)
            if file is not protected:
                idle = self._now - file.last_used
                hits, superseded = decayed(file.hits, idle, workload.half_life), file.is_superseded_by(incoming)
                yield workload.score(file.reason, file.tokens, file.size, hits, idle, superseded), file


def _runner_up(rest: Sequence[tuple[Number, StoredFile]]) -> str:
    return f" against {float(rest[0][0]):.4g} for {rest[0][1].name}" if rest else " and is the only one that may go"


def least_budget(workload: StoreWorkload, at_least: Number, grain: int) -> int | None:
    """Return the least multiple of `grain` that keeps the file, or None if no budget does.

    More room can lose a file that less room keeps, by letting in a write that was refused, so this cannot bisect. It
    visits each budget at which some decision changes.
    """
    budget: Number | None = at_least
    while budget is not None:
        whole = math.ceil(budget) + -math.ceil(budget) % grain
        run = StoreReplay(workload, whole)
        if not run.loss:
            return whole
        budget = run.changes_at
    return None
