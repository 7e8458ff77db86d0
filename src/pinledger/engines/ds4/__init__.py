"""`ds4-server`, whose disk store of KV checkpoints is sized by flags."""

from pinledger.engines.ds4 import arguments
from pinledger.engines.engine import Engine, Signs

ENGINE = Engine(
    name="ds4",
    title="ds4-server",
    signs=Signs(programs=("ds4-server",), word="ds4-server"),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
)
