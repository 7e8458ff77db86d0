"""An engine that is not known here: its flags by long name, with no defaults and no findings."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.engine import Engine, Signs, Unsupported
from pinledger.engines.flags import own_flags
from pinledger.engines.grammar import Grammar

_UNKNOWN = Unsupported("its engine is not known")


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    builder.take(read_arguments(builder, words).uses)
    builder.settings.findings.clear()


ENGINE = Engine(
    name="other",
    title="the server",
    signs=Signs(programs=(), word=""),
    grammar=Grammar(own_flags(), {}, {}, argparse=True, underscores=True),
    read=read,
    logs=None,
    listen=_UNKNOWN,
    http_api=_UNKNOWN,
    startup=_UNKNOWN,
    model=_UNKNOWN,
    loads=lambda settings: (),
    window=_UNKNOWN,
    ranks=_UNKNOWN,
    gpu_share=_UNKNOWN,
    floor=_UNKNOWN,
    pool=_UNKNOWN,
    host_memory=_UNKNOWN,
    weight_locks=_UNKNOWN,
    constraints=lambda: (),
)
