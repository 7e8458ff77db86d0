"""Which of the servers that a script starts never run together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from pinledger.formats.shell.interpreter import Command
from pinledger.formats.shell.values import file_name
from pinledger.runtimes.wrappers import CONTAINER_TOOLS

_KILLERS = frozenset({"kill", "pkill", "killall", "fuser"})
_STOP_SCRIPT = re.compile(r"(?:stop|kill|down|cleanup).*\.sh\Z")
_STOPS_CONTAINER = frozenset({"stop", "kill", "rm"})
_LEADING_WORDS = 4
"""Where the program stands, as in `sudo xargs -r kill`."""


def rival_servers(commands: Sequence[Command], servers: Sequence[int], left_running: Mapping[int, str]) -> set[int]:
    """Return the `servers` that have a rival: one in another branch, or one that is stopped between their starts.

    Both are places in `commands`. `left_running` has the detached servers, each with its container's name or "".
    """
    by_name: dict[str, int] = {}
    for place, name in left_running.items():
        by_name[name] = by_name.get(name, 0) | 1 << place
    detached = sum(by_name.values())
    rivals = started = before_a_server = 0
    for place in servers:
        earlier = commands[place].state.earlier
        if apart := started & ~(earlier & detached):
            rivals |= apart | 1 << place
        started |= 1 << place
        before_a_server |= earlier
    for place, command in enumerate(commands):
        if before_a_server >> place & 1 and (stopped := command.state.earlier & _stopped_by(command, by_name)):
            rivals |= stopped | started >> place << place
    return {place for place in servers if rivals >> place & 1}


def _stopped_by(command: Command, by_name: Mapping[str, int]) -> int:
    """Return the servers that `command` may stop, as bits."""
    leading = {file_name(word) for word in command.argv[:_LEADING_WORDS]}
    words = {word.value for word in command.argv}
    if leading & CONTAINER_TOOLS and leading & _STOPS_CONTAINER:
        names = by_name.keys() if any(word.unknown for word in command.argv) else by_name.keys() & words
        return sum(by_name[name] for name in names)
    if any(map(_STOP_SCRIPT.search, leading)):
        return sum(by_name.values())
    return by_name.get("", 0) if words == {"wait"} or (leading & _KILLERS and "-0" not in words) else 0
