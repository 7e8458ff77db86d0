"""Tells the boots in a log apart, even where it was cut down to a few lines of each."""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from msgspec import Struct

from pinledger.engines.logs import llama_cpp, ollama
from pinledger.engines.logs.capture import Capture, Hit, Line
from pinledger.engines.logs.line_class import BOOT_ERROR, LineClass

MOST_BOOTS = 200
"""Only the latest are kept."""
MOST_SERVICES = 64
MOST_RANKS = 4_096
MOST_CHILDREN = 4_096
SWAP_MARK = "> Health check passed on "

# In seconds. One process prints a line for each of its workers at once. Separate ranks can be minutes apart.
_AT_ONCE, _BETWEEN_RANKS = 2, 600
_SERVICE = re.compile(r"(?!(?:info|debug|warn|warning|error|stdout|stderr)\b)([a-z][\w.-]{0,100}) +\| ")
_CHILD_PORT = re.compile(r"(?<!\S)\[(?=[ 0-9]{5}\]) *([0-9]+)\] ")
_SWAPPED_IN = re.compile(rf"<([^<>]{{1,200}}){SWAP_MARK}")
_ENGINE_RANK = re.compile(r"(?:_DP|EngineCore_)([0-9]{1,5})|\((ApiServer_[0-9]{1,5}) ")
_SCHEDULER_RANK = re.compile(r" ((?:DP|PP|TP)[0-9]{1,5})(?=[ \]])")
_ENGINE_PROCESS = re.compile(r"\(EngineCore\w{0,10} pid=([0-9]{1,10})")
_TIME = re.compile(r"([0-9]{2})[-/]([0-9]{2})[ T]([0-9]{2}):([0-9]{2}):([0-9]{2})")
_SECONDS = (31 * 86_400, 86_400, 3_600, 60, 1)


class _Said(Struct, frozen=True):
    """A hit, with what its prefix tells."""

    hit: Hit
    rank: str
    """Empty for the first rank, and where there is only one."""
    process: str
    time: int | None

    @property
    def key(self) -> tuple[LineClass, str]:
        return self.hit.line_class, self.rank


def _said(hit: Hit) -> _Said:
    prefix = hit.line.text[: hit.match.start()][-400:]
    engine, process, times = _ENGINE_RANK.search(prefix), _ENGINE_PROCESS.search(prefix), _TIME.findall(prefix)
    ranks = [engine[2] or f"DP{engine[1]}"] if engine else _SCHEDULER_RANK.findall(prefix)
    time = sum(int(part) * seconds for part, seconds in zip(times[-1], _SECONDS, strict=True)) if times else None
    return _Said(hit, " ".join(rank for rank in ranks if rank[2:] != "0"), process[1] if process else "", time)


class Child(NamedTuple):
    """A server that llama.cpp's router started."""

    name: str
    """Empty where the log lacks the line that gives it."""
    port: str = ""
    """Only in place of a name, since each boot gets another."""

    def __str__(self) -> str:
        return self.name or f"the model on port {self.port}"


class Boot(Capture):
    def __init__(self, service: str, child: Child | None = None) -> None:
        super().__init__()
        self.service = service
        """As `docker compose logs` prefixes it. Empty in any other log."""
        self.child = child
        self.swapped_in: set[str] = set()
        """The models that llama-swap says it started, anywhere in this service's log."""
        self._times: dict[tuple[LineClass, str], int | None] = {}
        self._processes: dict[str, str] = {}
        self._ended: dict[str, str] = {}
        """The stage that each rank has come to, once it has a result or has failed."""
        self._last_result: int | None = None
        self._is_aside = False
        self._next_setup: dict[LineClass, _Said] = {}
        self._repeats: dict[tuple[LineClass, str], _Said] = {}
        """These two hold lines that could be another worker's or the next boot's, until a later line shows which."""

    def take(self, said: _Said) -> Boot:
        """Gives the boot that the line belongs to: this one, or a new one."""
        stage = said.hit.line_class.stage
        if self._is_aside and stage == "result" and said.key in self._times:
            return self
        if said.key in self._repeats or stage != "result":
            self._settle_repeats()
        if self._is_ended_by(said):
            return self._following(said)
        if stage == "setup" and said.rank in self._ended:
            self._next_setup.setdefault(said.hit.line_class, said)
        elif stage == "result" and (said.key in self._times or _apart(self._last_result, said.time, _AT_ONCE)):
            self._repeats[said.key] = said
        else:
            self._accept(said)
        return self

    def _following(self, first: _Said) -> Boot:
        """Finishes this boot, and gives the one that `first` shows to have begun."""
        held: list[_Said] = []
        if first.hit.line_class not in ollama.SERVER_LINES:
            held += [_said(hit) for line_class, hit in self.first_hits.items() if line_class in ollama.SERVER_LINES]
        if first.hit.line_class.stage != "start":
            recent = [key for key, repeat in self._repeats.items() if not _apart(repeat.time, first.time, _AT_ONCE)]
            held += [*self._next_setup.values(), *map(self._repeats.pop, recent)]
            self._next_setup = {}
        self.finish()
        following = Boot(self.service, self.child)
        for said in (*held, first):
            following._accept(said)
        return following

    def finish(self) -> None:
        self._settle_repeats()
        for said in self._next_setup.values():
            self.add(said.hit)
        self._next_setup = {}

    def _settle_repeats(self) -> None:
        for said in self._repeats.values():
            self._accept(said)
        self._repeats = {}

    def _accept(self, said: _Said) -> None:
        self.add(said.hit)
        stage = said.hit.line_class.stage
        self._is_aside |= stage == "aside"
        self._last_result = said.time if stage == "result" else self._last_result
        if len(self._times) < MOST_RANKS:
            self._times[said.key] = said.time
            if said.process:
                self._processes[said.rank] = said.process
            if BOOT_ERROR in said.hit.values or stage == "result":
                self._ended[said.rank] = "failure" if BOOT_ERROR in said.hit.values else stage

    def _is_ended_by(self, said: _Said) -> bool:
        line_class, reached = said.hit.line_class, self._ended.get(said.rank)
        stage = line_class.stage
        if said.process and self._processes.get(said.rank, said.process) != said.process:
            return True
        if stage == "start":
            return reached is not None or said.key in self._times
        if self._has_other_window(said.hit):
            return True
        if BOOT_ERROR in said.hit.values:
            return reached == "result" and (stage == "refusal" or bool(self._next_setup))
        if stage != "result":
            return False
        if reached == "failure":
            return True
        if said.key in self._times:
            return bool(self._next_setup) or _apart(self._times[said.key], said.time, _AT_ONCE)
        first = self.first_hits.get(line_class)
        return first is not None and _apart(_said(first).time, said.time, _BETWEEN_RANKS)

    def _has_other_window(self, hit: Hit) -> bool:
        """Setup lines may differ within a boot, as a draft model's does. So may results of different classes."""
        window = self.figure("window") if "window" in hit.values else None
        if window is None or window.value == hit.values["window"] or window.line_class.stage in ("start", "setup"):
            return False
        return window.line_class is hit.line_class or hit.line_class.stage != "result"


def _apart(one: int | None, other: int | None, seconds: int) -> bool:
    return one is not None and other is not None and abs(one - other) > seconds


class Boots:
    """The boots of a log, whose lines may be those of several Compose services, and of a router's children."""

    def __init__(self) -> None:
        self._all: deque[Boot] = deque(maxlen=MOST_BOOTS)
        self._current: dict[tuple[str, Child | None], Boot] = {}
        self._swapped_in: dict[str, set[str]] = {}
        """By service."""
        self._children: dict[tuple[str, str], Child] = {}
        """By service and port."""

    def add(self, hit: Hit) -> None:
        service = self._service(hit.line, hit.match.start())
        key = service, self._child(service, hit)
        current = self._current.get(key)
        if current is None and len(self._current) >= MOST_CHILDREN:
            return
        boot = self._current[key] = (current or Boot(*key)).take(_said(hit))
        if boot is not current:
            self._all.append(boot)

    def note_swap(self, line: Line) -> None:
        if match := _SWAPPED_IN.search(line.text):
            names = self._swapped_in[self._service(line, match.start())]
            if len(names) < MOST_CHILDREN:
                names.add(match[1])

    def _service(self, line: Line, end: int) -> str:
        prefix = _SERVICE.match(line.text, 0, end)
        service = prefix[1] if prefix else ""
        if service not in self._swapped_in and len(self._swapped_in) >= MOST_SERVICES:
            service = ""
        self._swapped_in.setdefault(service, set())
        return service

    def _child(self, service: str, hit: Hit) -> Child | None:
        if hit.line_class is llama_cpp.SPAWN:
            child = self._children[service, hit.match[2]] = Child(hit.match[1])
            if len(self._children) > MOST_CHILDREN:
                del self._children[next(iter(self._children))]
            return child
        port = _CHILD_PORT.search(hit.line.text, 0, hit.match.start() + 1)
        if port is None:
            return None
        # Before another program's line, such a number is more likely a process id.
        unnamed = Child("", port[1]) if hit.line_class in llama_cpp.LINES else None
        return self._children.get((service, port[1]), unnamed)

    def finish(self) -> list[Boot]:
        """Oldest first."""
        for boot in self._current.values():
            boot.finish()
        boots = [*(boot for boot in self._current.values() if boot not in self._all), *self._all]
        for boot in boots:
            boot.swapped_in = self._swapped_in[boot.service]
        return boots
