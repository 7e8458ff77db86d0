"""Tells the boots in a log apart, even where it was cut down to a few lines of each."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from pinledger.logs.capture import Capture, Hit, Line
from pinledger.logs.line_class import BOOT_ERROR, LineClass
from pinledger.logs.log_format import LogFormat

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
_TIME = re.compile(r"([0-9]{2})[-/]([0-9]{2})[ T]([0-9]{2}):([0-9]{2}):([0-9]{2})")
_SECONDS = (31 * 86_400, 86_400, 3_600, 60, 1)


class _RankedHit(Struct, frozen=True):
    """A hit, with the rank, process and time that its prefix gives."""

    hit: Hit
    rank: str
    """Empty for the first rank, and where there is only one."""
    process: str
    time: int | None

    @property
    def key(self) -> tuple[LineClass, str]:
        return self.hit.line_class, self.rank


def _ranked(hit: Hit, formats: Collection[LogFormat]) -> _RankedHit:
    """Return the hit with what its prefix says. A rule module's line may follow any engine's prefix."""
    prefix = hit.line.text[: hit.match.start()][-400:]
    ranks = next((found for one in formats if one.ranks_in and (found := one.ranks_in(prefix))), [])
    process = next((named[1] for one in formats if one.process and (named := re.search(one.process, prefix))), "")
    times = _TIME.findall(prefix)
    time = sum(int(part) * seconds for part, seconds in zip(times[-1], _SECONDS, strict=True)) if times else None
    return _RankedHit(hit, " ".join(rank for rank in ranks if rank[2:] != "0"), process, time)


class RouterChild(NamedTuple):
    """A server that a router started."""

    name: str
    """Empty where the log lacks the line that gives it."""
    port: str = ""
    """Only in place of a name, since each boot gets another."""

    def __str__(self) -> str:
        return self.name or f"the model on port {self.port}"


class Boot(Capture):
    """The lines of one start of one server."""

    def __init__(self, service: str, child: RouterChild | None, formats: Collection[LogFormat]) -> None:
        super().__init__()
        self._formats = formats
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
        self._next_setup: dict[LineClass, _RankedHit] = {}
        self._repeats: dict[tuple[LineClass, str], _RankedHit] = {}
        """These two hold lines that could be another worker's or the next boot's, until a later line shows which."""

    def take(self, ranked: _RankedHit) -> Boot:
        """Add the line to the boot that it belongs to, which is this one or a new one, and return that boot."""
        stage = ranked.hit.line_class.stage
        if self._is_aside and stage == "result" and ranked.key in self._times:
            return self
        if ranked.key in self._repeats or stage != "result":
            self._settle_repeats()
        if self._is_ended_by(ranked):
            return self._following(ranked)
        if stage == "setup" and ranked.rank in self._ended:
            self._next_setup.setdefault(ranked.hit.line_class, ranked)
        elif stage == "result" and (ranked.key in self._times or _apart(self._last_result, ranked.time, _AT_ONCE)):
            self._repeats[ranked.key] = ranked
        else:
            self._accept(ranked)
        return self

    def _following(self, first: _RankedHit) -> Boot:
        """Finish this boot, and return the one that `first` shows to have begun."""
        held: list[_RankedHit] = []
        lasting = {line_class for log_format in self._formats for line_class in log_format.lasting}
        if first.hit.line_class not in lasting:
            held += [_ranked(hit, self._formats) for hit in self.first_hits.values() if hit.line_class in lasting]
        if first.hit.line_class.stage != "start":
            recent = [key for key, repeat in self._repeats.items() if not _apart(repeat.time, first.time, _AT_ONCE)]
            held += [*self._next_setup.values(), *map(self._repeats.pop, recent)]
            self._next_setup = {}
        self.finish()
        following = Boot(self.service, self.child, self._formats)
        for ranked in (*held, first):
            following._accept(ranked)
        return following

    def finish(self) -> None:
        """Accept the lines that were held back, now that no later boot can claim them."""
        self._settle_repeats()
        for ranked in self._next_setup.values():
            self.add(ranked.hit)
        self._next_setup = {}

    def _settle_repeats(self) -> None:
        for ranked in self._repeats.values():
            self._accept(ranked)
        self._repeats = {}

    def _accept(self, ranked: _RankedHit) -> None:
        self.add(ranked.hit)
        stage = ranked.hit.line_class.stage
        self._is_aside |= stage == "aside"
        self._last_result = ranked.time if stage == "result" else self._last_result
        if len(self._times) < MOST_RANKS:
            self._times[ranked.key] = ranked.time
            if ranked.process:
                self._processes[ranked.rank] = ranked.process
            if BOOT_ERROR in ranked.hit.values or stage == "result":
                self._ended[ranked.rank] = "failure" if BOOT_ERROR in ranked.hit.values else stage

    def _is_ended_by(self, ranked: _RankedHit) -> bool:
        line_class, reached = ranked.hit.line_class, self._ended.get(ranked.rank)
        stage = line_class.stage
        if ranked.process and self._processes.get(ranked.rank, ranked.process) != ranked.process:
            return True
        if stage == "start":
            return reached is not None or ranked.key in self._times
        if self._has_other_window(ranked.hit):
            return True
        if BOOT_ERROR in ranked.hit.values:
            return reached == "result" and (stage == "refusal" or bool(self._next_setup))
        if stage != "result":
            return False
        if reached == "failure":
            return True
        if ranked.key in self._times:
            return bool(self._next_setup) or _apart(self._times[ranked.key], ranked.time, _AT_ONCE)
        first = self.first_hits.get(line_class)
        return first is not None and _apart(_ranked(first, self._formats).time, ranked.time, _BETWEEN_RANKS)

    def _has_other_window(self, hit: Hit) -> bool:
        """Return whether the line states a window that this boot cannot have.

        Setup lines may differ within a boot, as a draft model's does. So may results of different classes.
        """
        window = self.figure("window") if "window" in hit.values else None
        if window is None or window.value == hit.values["window"] or window.line_class.stage in ("start", "setup"):
            return False
        return window.line_class is hit.line_class or hit.line_class.stage != "result"


def _apart(one: int | None, other: int | None, seconds: int) -> bool:
    return one is not None and other is not None and abs(one - other) > seconds


class BootSplitter:
    """Sorts a log's lines into boots. They may be those of several Compose services, and of a router's children."""

    def __init__(self, formats: Collection[LogFormat]) -> None:
        self._formats = formats
        self._routers = [log_format for log_format in formats if log_format.spawn]
        self._all: deque[Boot] = deque(maxlen=MOST_BOOTS)
        self._current: dict[tuple[str, RouterChild | None], Boot] = {}
        self._swapped_in: dict[str, set[str]] = {}
        """By service."""
        self._children: dict[tuple[str, str], RouterChild] = {}
        """By service and port."""

    def add(self, hit: Hit) -> None:
        """Give the line to the current boot of its service and child, or begin another."""
        service = self._service(hit.line, hit.match.start())
        key = service, self._child(service, hit)
        current = self._current.get(key)
        if current is None and len(self._current) >= MOST_CHILDREN:
            return
        boot = self._current[key] = (current or Boot(*key, self._formats)).take(_ranked(hit, self._formats))
        if boot is not current:
            self._all.append(boot)

    def note_swap(self, line: Line) -> None:
        """Remember the model that a line of llama-swap says it started."""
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

    def _child(self, service: str, hit: Hit) -> RouterChild | None:
        if any(hit.line_class is router.spawn for router in self._routers):
            child = self._children[service, hit.match[2]] = RouterChild(hit.match[1])
            if len(self._children) > MOST_CHILDREN:
                del self._children[next(iter(self._children))]
            return child
        port = _CHILD_PORT.search(hit.line.text, 0, hit.match.start() + 1)
        if port is None:
            return None
        # Before another program's line, such a number is more likely a process id.
        unnamed = RouterChild("", port[1]) if any(hit.line_class in one.lines for one in self._routers) else None
        return self._children.get((service, port[1]), unnamed)

    def finish(self) -> list[Boot]:
        """Return the boots, oldest first."""
        for boot in self._current.values():
            boot.finish()
        boots = [*(boot for boot in self._current.values() if boot not in self._all), *self._all]
        for boot in boots:
            boot.swapped_in = self._swapped_in[boot.service]
        return boots
