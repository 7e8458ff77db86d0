"""An engine that is not known here: its flags by long name, with no defaults and no findings."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.engine import Engine
from pinledger.engines.flags import own_flags

ENGINE = Engine("other", "the server", own_flags(), {}, {}, argparse=True, underscores=True)


def read(reading: ServerBuilder, program: str, words: list[Text]) -> None:
    reading.take(read_arguments(reading, words).givens)
    reading.server.findings.clear()
