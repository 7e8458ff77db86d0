"""Works out how the clients' limits move with their server's window."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pinledger.clients.calls import Call, Tokens
from pinledger.clients.links import Link
from pinledger.edit.directory import Request

CLIENTS = "clients"
"""The name by which `--follow` means every limit of every client."""


def answers_to(limit: Tokens, request: Request) -> bool:
    """Return whether a follower means this limit: `clients`, or the end of the limit's own key."""
    is_within = request.within is None or (limit.typed is not None and limit.typed.span.path == request.within)
    return is_within and (request.name == CLIENTS or f".{limit.key}".endswith(f".{request.name}"))


def limits_of(call: Call) -> list[Tokens]:
    """Return the limits that are typed in a client's settings."""
    return [limit for limit in (call.context, call.input, call.output) if limit is not None and limit.typed is not None]


def moved_limits(before: Sequence[Link], after: Sequence[Link]) -> Iterator[tuple[Tokens, int]]:
    """Yield each limit that has to move, as it was typed `before`, with its new setting.

    A limit comes down until it fits. It goes up only if it filled the old window exactly, since a lower one was chosen.
    """
    windows = {(offer.path, offer.name): offer.window for link in after for offer in link.servers}
    for link in before:
        pairs = [(offer.window, windows.get((offer.path, offer.name))) for offer in link.servers]
        known = [(old, new) for old, new in pairs if old and new]
        if known and len(known) == len(pairs):
            old, new = (max(side) for side in zip(*known, strict=True))
            if old != new:
                yield from _moved(link.call, old, new)


def _moved(call: Call, old: int, new: int) -> Iterator[tuple[Tokens, int]]:
    limit, output = call.context or call.input, call.output
    old_output = new_output = output.count if output else 0
    if output and output.typed and new < old and old_output > new // 2:
        new_output = min(old_output * new // old, new // 2)
        yield output, new_output
    if limit and limit.typed:
        old_room, room = (old, new) if call.context else (old - old_output, new - new_output)
        if room > 0 and room != limit.count and (limit.count > room or limit.count == old_room):
            yield limit, room
