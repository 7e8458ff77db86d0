"""SGLang: `sglang serve` and `python -m sglang.launch_server`."""

from pinledger.engines.engine import Engine, Signs
from pinledger.engines.sglang import arguments, logs

ENGINE = Engine(
    name="sglang",
    title="SGLang",
    signs=Signs(
        programs=("sglang serve", "sglang.launch_server"),
        word="sglang",
        official="lmsysorg/sglang",
        signature=("--mem-fraction-static",),
    ),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=logs.LOGS,
)
