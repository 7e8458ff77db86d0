"""vLLM: `vllm serve` and `python -m vllm.entrypoints.openai.api_server`."""

from collections.abc import Sequence

from pinledger.engines.constraints import Constraint
from pinledger.engines.engine import Engine, ModelKnobs, PoolReadings, Signs
from pinledger.engines.floors import Floor, FloorContext
from pinledger.engines.listen import EVERY_INTERFACE, host_and_port
from pinledger.engines.vllm import (
    arguments,
    demo_server,
    http_api,
    logs,
    memory,
    models,
    ranks,
    startup,
    window,
)
from pinledger.formulas.values import Unknown


def _constraints() -> Sequence[Constraint]:
    from pinledger.engines.vllm import capability, constraints  # long, and needed only for a server of this engine

    return (*constraints.CONSTRAINTS, *capability.CONSTRAINTS)


def _floor(context: FloorContext) -> Floor | Unknown:
    from pinledger.engines.vllm.floor import floor  # needed only for a locked model

    return floor(context)


ENGINE = Engine(
    name="vllm",
    title="vLLM",
    signs=Signs(
        programs=(
            "vllm serve",
            "vllm.entrypoints.cli.main serve",
            "vllm.entrypoints.openai.api_server",
            demo_server.PROGRAM,
            "vllm.entrypoints.launchers.api_server.entry",
        ),
        word="vllm",
        official=r"vllm/vllm-openai(?:-(?:rocm|cpu|xpu))?|public\.ecr\.aws/q9t5s3a7/vllm-(?:cpu-|arm64-cpu-)?release-repo",
        entrypoint="{server}",
        signature=("--gpu-memory-utilization", "--max-num-seqs", "--max-num-batched-tokens", "--enforce-eager"),
        hints=("--max-model-len",),
    ),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=logs.LOGS,
    listen=lambda builder: host_and_port(builder, EVERY_INTERFACE, "8000"),
    http_api=http_api.HTTP_API,
    startup=startup.STARTUP,
    model=ModelKnobs(
        source=("model",),
        served_name="served_model_name",
        overrides={"hf_overrides": "", "rope_scaling": "rope_scaling"},
    ),
    loads=models.models,
    window=window.WINDOW,
    ranks=ranks.RANKS,
    gpu_share=memory.GPU_SHARE,
    floor=_floor,
    pool=PoolReadings(concurrency="concurrency", short_pool_error="max seq len"),
    host_memory=memory.HOST_MEMORY,
    weight_locks={},
    constraints=_constraints,
)
