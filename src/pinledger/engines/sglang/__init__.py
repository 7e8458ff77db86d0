"""SGLang: `sglang serve` and `python -m sglang.launch_server`."""

from collections.abc import Sequence

from pinledger.engines.constraints import Constraint
from pinledger.engines.engine import Engine, GpuShare, ModelKnobs, PoolReadings, Signs
from pinledger.engines.floors import Floor, FloorContext
from pinledger.engines.listen import LOOPBACK, host_and_port
from pinledger.engines.sglang import (
    arguments,
    http_api,
    logs,
    memory,
    models,
    ranks,
    window,
)
from pinledger.engines.startup import Startup, hub_cache
from pinledger.formulas.values import Unknown


def _constraints() -> Sequence[Constraint]:
    from pinledger.engines.sglang import constraints  # long, and needed only for a server of this engine

    return constraints.CONSTRAINTS


def _floor(context: FloorContext) -> Floor | Unknown:
    from pinledger.engines.sglang.floor import floor  # needed only for a locked model

    return floor(context)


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
    listen=lambda builder: host_and_port(builder, LOOPBACK, "30000"),
    http_api=http_api.HTTP_API,
    startup=Startup(seconds=45, cache=lambda server: hub_cache(server, "SGLANG_USE_MODELSCOPE")),
    model=ModelKnobs(
        source=("model_path",), served_name="served_model_name", overrides={"json_model_override_args": ""}
    ),
    loads=models.models,
    window=window.WINDOW,
    ranks=ranks.RANKS,
    gpu_share=GpuShare(knob="mem_fraction_static", shortfall=lambda settings: "warning"),
    floor=_floor,
    pool=PoolReadings(longest_request="kv_pool"),
    host_memory=memory.HOST_MEMORY,
    weight_locks={},
    constraints=_constraints,
)
