"""A whole engine in one module, for docs/extending.md to point at."""

from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments, settle_loose
from pinledger.engines.args.scalars import PYTHON
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.constraints import Constraint
from pinledger.engines.engine import Engine, ModelKnobs, Signs, Unsupported
from pinledger.engines.flags import Flag, own_flags
from pinledger.engines.grammar import Grammar, KnobSpec
from pinledger.engines.http_api import OPENAI_CHAT, HttpApi
from pinledger.engines.listen import LOOPBACK, host_and_port
from pinledger.engines.ranks import Ranks
from pinledger.engines.settings import text_of
from pinledger.engines.window import REFUSED, Window, trained_limit
from pinledger.models.references import ModelReference

FLAGS = own_flags(
    *(Flag(f"--{name}", name) for name in ("model", "host")),
    *(Flag(f"--{name}", name, "int") for name in ("window", "shards", "batch", "port")),
)


def read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    arguments = read_arguments(builder, words)
    builder.take(arguments.uses)
    settle_loose(builder, arguments)
    builder.fill_defaults()
    builder.derive(window=builder.knobs["window"], slots=1, ranks=builder.knobs["shards"])


ENGINE = Engine(
    name="toy",
    title="toy-server",
    signs=Signs(programs=("toy-server",), word="toy-server"),
    grammar=Grammar(FLAGS, {"window": KnobSpec(4096, minimum=1), "shards": KnobSpec(1, minimum=1)}, PYTHON),
    read=read,
    logs=None,
    listen=lambda builder: host_and_port(builder, LOOPBACK, "8000"),
    http_api=HttpApi(paths=(OPENAI_CHAT,)),
    startup=Unsupported("how long toy-server takes to start is not known"),
    model=ModelKnobs(source=("model",)),
    loads=lambda settings: [ModelReference("model", path)] if (path := text_of(settings, "model")) else [],
    window=Window(knob="window", limit=trained_limit, overrun=lambda settings: REFUSED),
    ranks=Ranks(
        sizes=("shards",),
        local=lambda settings: settings.derived["ranks"],
        attention=lambda settings: settings.knobs["shards"],
        placement=lambda settings: "here",
    ),
    gpu_share=Unsupported("toy-server takes what its model needs"),
    floor=Unsupported("what toy-server allocates is not modelled"),
    pool=Unsupported("toy-server logs no pool"),
    host_memory={},
    weight_locks={},
    constraints=lambda: (
        Constraint(
            knobs=("batch",),
            requires=lambda s: s["batch"] <= s["window"],
            message="the batch, {left}, is above the window, {right}, so toy-server does not start",
            fix="lower --batch",
            upstream="server.py check_arguments",
        ),
    ),
)
