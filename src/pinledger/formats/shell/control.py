"""Follows branches and loops. Where a condition is not decided, both ways are read and then joined."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pinledger.core.text import Text
from pinledger.formats.shell.conditions import all_of, any_of, fits
from pinledger.formats.shell.context import ShellContext
from pinledger.formats.shell.files import NOT_IN_REPOSITORY
from pinledger.formats.shell.state import ShellState, Status, is_unchanged
from pinledger.formats.shell.syntax import Block, Case, Chain, Characters, For, If, Statement, While, Word
from pinledger.formats.shell.values import Spread

ROUNDS = 64
"""A loop that is longer is read as one of unknown length."""
_SETTLING_ROUNDS = 6
_WILDCARD = re.compile(r"[*?]|\[.*\]")

Arm = tuple[Callable[[], Status], Statement]


def chain(shell: ShellContext, statement: Chain) -> Status:
    """Follow commands that are joined by `&&` and `||`."""
    # The ways on which the chain has succeeded and failed so far are kept apart, so that `a && b || c` is exact.
    status = shell.run(statement.first)
    ways = _by_status(shell.state, status)
    doubts = shell.doubts
    for sign, step in statement.rest:
        wanted = sign == "&&"
        if not ways[wanted]:
            continue
        shell.doubts = doubts + bool(ways[not wanted])
        shell.state, ways[wanted] = shell.join(ways[wanted]), []
        status = shell.run(step)
        for outcome, states in _by_status(shell.state, status).items():
            ways[outcome] += states
    shell.doubts = doubts
    shell.state = shell.join(ways[True] + ways[False])
    return None if ways[True] and ways[False] else bool(ways[True])


def _by_status(state: ShellState, status: Status) -> dict[bool, list[ShellState]]:
    if not state.is_live:
        return {True: [], False: []}
    return {True: [state], False: [state.copy()]} if status is None else {status: [state], not status: []}


def choose(shell: ShellContext, statement: If) -> Status:
    """Follow an `if` statement."""
    arms = [(partial(shell.run, condition), body) for condition, body in statement.arms]
    return _first_that_holds(shell, [*arms, (lambda: True, statement.otherwise)])


def one_of(shell: ShellContext, bodies: Sequence[Statement]) -> Status:
    """Follow each of `bodies` as an alternative, where only running the script could tell which one runs."""
    *others, last = bodies
    if not others:
        return shell.run(last)
    arms: list[Arm] = [(lambda: None, body) for body in others]
    return _first_that_holds(shell, [*arms, (lambda: True, last)])


def match_case(shell: ShellContext, statement: Case) -> Status:
    """Follow a `case` statement."""
    subject = shell.string(statement.subject)

    def matches(patterns: list[Word]) -> Status:
        return any_of(*[fits(shell, subject, shell.pattern(pattern)) for pattern in patterns])

    arms: list[Arm] = []
    after: Statement = Block([])
    for at in reversed(range(len(statement.arms))):
        patterns, body, terminator = statement.arms[at]
        if terminator == ";;&":
            after = Case(statement.subject, statement.arms[at + 1 :])
        after = Block([body, after]) if terminator in (";&", ";;&") else body
        arms.append((partial(matches, patterns), after))
    return _first_that_holds(shell, [*reversed(arms), (lambda: True, Block([]))])


def _first_that_holds(shell: ShellContext, arms: Iterable[Arm]) -> Status:
    ends: list[ShellState] = []
    statuses: set[Status] = set()
    doubts = shell.doubts
    for condition, body in arms:
        holds = condition()
        if holds is False:
            continue
        skipped = None if holds else shell.state.copy()
        shell.doubts += not holds
        status = shell.run(body)
        ends.append(shell.state)
        if shell.state.is_live:
            statuses.add(status)
        if not skipped:
            break
        shell.state = skipped
    shell.doubts = doubts
    shell.state = shell.join(ends)
    return statuses.pop() if len(statuses) == 1 else None


def for_each(shell: ShellContext, statement: For) -> None:
    """Follow a `for` loop."""
    name = statement.variable.typed
    items = list(shell.state.arguments) if statement.items is None else []
    for word in statement.items or ():
        is_glob = any(isinstance(p, Characters) and not p.quoted and _WILDCARD.search(p.text.value) for p in word.parts)
        items += [Spread.of(word.typed.span, "it depends on which files exist")] if is_glob else shell.fields(word)
    if len(items) > ROUNDS:
        items = [Spread.of(name.span, f"the loop has more than {ROUNDS} rounds", f"${name.value}")]

    def one_round(item: Text) -> Status:
        shell.set(name.value, Text(item.pieces).coming_from("variable"), name)
        return shell.landing_after("continue", partial(shell.run, statement.body))

    def every_round() -> Status:
        for item in items:
            if isinstance(item, Spread):
                settle(shell, partial(one_round, item))
            elif shell.state.is_live:
                one_round(item)
        return None

    _loop(shell, every_round)


def repeat(shell: ShellContext, statement: While) -> None:
    """Follow a `while` or `until` loop."""

    def one_round() -> Status:
        """False once the loop has ended, and None if it may have."""
        holds = shell.run(statement.condition)
        if holds is not True:
            going_on = shell.state.copy()
            shell.jump("break", 1, None)
            if holds is False:
                return False
            shell.state = going_on
        shell.landing_after("continue", partial(shell.run, statement.body))
        shell.run(statement.step or Block([]))
        return all_of(holds, shell.state.is_live)

    def every_round() -> Status:
        for _ in range(ROUNDS):
            before, known_commands = shell.state.copy(), len(shell.commands)
            goes_on = one_round()
            if goes_on is False:
                return None
            if goes_on is None or is_unchanged(before, shell.state):
                del shell.commands[known_commands:]
                shell.state = before
                break
        settle(shell, one_round)
        shell.state = ShellState(is_live=False)
        return None

    _loop(shell, every_round)


def _loop(shell: ShellContext, every_round: Callable[[], Status]) -> None:
    known_unread = len(shell.unread)
    shell.landing_after("break", every_round)
    if unread := [text for text in shell.unread[known_unread:] if text.unknown != NOT_IN_REPOSITORY]:
        # A loop that loads settings line by line is there to go round at least once.
        shell.state.unread = f"{unread[-1].value} may set it"


def settle(shell: ShellContext, one_round: Callable[[], Status]) -> None:
    """Follow a loop of unknown length, by going round until what is known stops changing."""
    known_commands = len(shell.commands)
    shell.doubts += 1
    for _ in range(_SETTLING_ROUNDS):
        del shell.commands[known_commands:]
        before = shell.state.copy()
        one_round()
        shell.state = shell.join([before.copy(), shell.state])
        if is_unchanged(before, shell.state):
            break
    shell.doubts -= 1
