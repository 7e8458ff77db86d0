"""`pinledger init` writes a ledger for each host, with its pins, and a CI job."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from pinledger.commands.context import Answer, Context
from pinledger.commands.lock import write_lock
from pinledger.init.cards import Cards, stated_cards
from pinledger.init.jobs import jobs
from pinledger.init.origin import own_url, stated_url
from pinledger.init.plan import plan_for
from pinledger.init.survey import survey
from pinledger.models.lock_file import LOCK_PATH
from pinledger.output.init import init_data, init_text
from pinledger.output.style import printable
from pinledger.repo.tree import WorkTree
from pinledger.repo.writes import write_all
from pinledger.runtimes.kubernetes.rendering import rendering

_LOCK = "Run `pinledger lock`, to guard GPU memory? It reads each model's headers, over the network if need be."


def run(context: Context) -> Answer:
    arguments, style = context.arguments, context.style
    place, stated = context.path(arguments.path), [stated_cards(text) for text in arguments.gpu]
    url = own_url() if arguments.install_from is None else stated_url(arguments.install_from)
    found = survey(context.workspace, place)
    may_ask = context.format == "text" and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    may_ask = may_ask and not os.environ.get("CI")

    def confirms(ledger: str, cards: Sequence[Cards]) -> bool:
        question = f"Is the host of {style.path(ledger)} one with {' and '.join(map(str, cards))}"
        return bool(may_ask) and _agrees(f"{question}, going by {cards[0].origin}?")

    has_lock, locked = context.tree.is_file(LOCK_PATH), None
    if arguments.lock or (may_ask and found.servers and not has_lock and _agrees(_LOCK)):
        # A first lock takes in the whole repository, since any server that it lacked would be an error.
        locked = write_lock(context, [place if has_lock else ""], [])
    tree = WorkTree(context.tree.root)  # The old one has listed its files without the lock.
    with rendering(False):  # CI checks without --render, and its pins must be the same.
        plan = plan_for(tree, place, found, stated, confirms)
    for job in jobs(tree, url, arguments.nox) if found.has_deployment else ():
        plan.add_job(job)
    write_all(tree, plan.writes)
    return context.answer([], init_text(plan, locked, bool(url), style), **init_data(plan, locked, style))


def _agrees(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
