"""What vLLM requires of data parallelism, its load balancing, and servers on several nodes."""

from __future__ import annotations

from itertools import permutations

from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, holds, numbers, read, term, variable
from pinledger.engines.constraints import NOT_DIVISIBLE, Constraint, Facts, divides
from pinledger.engines.rows import at_most, excludes, needs, refuses
from pinledger.formulas.tree import Formula, Named

_ENGINE = "engine/arg_utils.py create_engine_config"
_SERVE = "entrypoints/cli/serve.py cmd"
_SUPERVISOR = "entrypoints/launchers/dp_supervisor.py validate_multi_port_external_lb_args"
_EXTERNAL, _MULTI_PORT = "data_parallel_external_lb data_parallel_rank?", "data_parallel_multi_port_external_lb"


def _world(s: Facts) -> Formula:
    sizes = s["tensor_parallel_size"] * s["pipeline_parallel_size"] * s["data_parallel_size"]
    return Named("the ranks of all nodes", sizes)


def _is_on_one_node(s: Facts) -> bool:
    return not holds(s, "nnodes>1")


def _is_past_the_last_engine(s: Facts, rank: str) -> bool:
    size = count(s, "data_parallel_size", 1)
    return size > 1 and _is_on_one_node(s) and not 0 <= count(s, rank) < size


def _runs_serve(s: Facts) -> bool:
    return all("api_server" not in word.value for word in s.settings.launch.argv)


def _runs_past_the_last_engine(s: Facts) -> bool:
    local = count(s, "data_parallel_size_local")
    first = count(s, "data_parallel_start_rank", count(s, "node_rank", 0) * local)
    return first + local > count(s, "data_parallel_size", 1)


def _takes_the_supervisors_port(s: Facts) -> bool:
    offset = count(s, "data_parallel_supervisor_port", 9256) - count(s, "port", 8000)
    return 0 <= offset < count(s, "data_parallel_size_local")


def _names_too_few_devices(s: Facts) -> bool:
    ranks = count(s, "data_parallel_size_local") * count(s, "tensor_parallel_size", 1)
    ranks *= count(s, "pipeline_parallel_size", 1)
    return holds(s, "device_ids") and len(str(read(s, "device_ids")).split(",")) < ranks


def _shares_nodes_unevenly(s: Facts) -> bool:
    groups = count(s, "data_parallel_size", 1) // max(count(s, "data_parallel_size_local"), 1)
    is_internal = not holds(s, *_EXTERNAL.split(), _MULTI_PORT, "data_parallel_hybrid_lb", "data_parallel_start_rank")
    return is_internal and count(s, "data_parallel_size_local") > 0 and count(s, "nnodes") % max(groups, 1) > 0


def _replicates_a_dense_model_offline(s: Facts) -> bool:
    is_read = not holds(s, "data_parallel_size>1", "data_parallel_size_local=0")
    return is_read and any(size > 1 for size in numbers(s, "VLLM_DP_SIZE")) and s.model.is_dense


CONSTRAINTS = (
    at_most("data_parallel_size_local", "data_parallel_size", "config/parallel.py _validate_parallel_config"),
    Constraint(
        knobs=("nnodes",),
        when=lambda s: s.is_several("nnodes") and not holds(s, "prefill_context_parallel_size>1"),
        requires=lambda s: divides(s["nnodes"], _world(s)),
        message="the number of nodes does not divide the ranks, so vLLM does not start",
        fix="make the product of the parallel sizes a multiple of --nnodes",
        upstream=f"vllm/{_ENGINE}",
        rule=NOT_DIVISIBLE,
        group="nodes",
    ),
    refuses(
        "node_rank",
        "--node-rank {value}, which is not below --nnodes",
        "count the nodes from 0",
        _ENGINE,
        when=lambda s: 1 < count(s, "nnodes", 1) <= count(s, "node_rank"),
    ),
    excludes("nnodes>1", "data_parallel_backend=ray", _ENGINE),
    refuses(
        "data_parallel_backend",
        "--data-parallel-backend {value}",
        "use mp or ray",
        _ENGINE,
        rule=VALUE_REFUSED,
        when=lambda s: not holds(s, "data_parallel_backend=mp|ray", "data_parallel_address"),
    ),
    needs(
        _EXTERNAL,
        "data_parallel_size>1",
        "config/parallel.py _validate_parallel_config",
        when=lambda s: "VLLM_DP_SIZE" not in s.settings.launch.env,
    ),
    needs("data_parallel_external_lb", "nnodes>1 data_parallel_rank?", _ENGINE, before=(0, 27)),
    excludes(_EXTERNAL, "data_parallel_size_local>1", _ENGINE),
    refuses(
        _EXTERNAL,
        "external load balancing for a model without experts",
        "run independent servers, without the --data-parallel flags",
        _ENGINE,
        since=(0, 21),
        when=lambda s: holds(s, "data_parallel_size>1") and s.model.is_dense,
    ),
    refuses(
        "data_parallel_rank?",
        "--data-parallel-rank {value}, which is not below --data-parallel-size",
        "count the engines from 0",
        "config/parallel.py __post_init__",
        when=lambda s: _is_past_the_last_engine(s, "data_parallel_rank"),
    ),
    refuses(
        "data_parallel_start_rank",
        "--data-parallel-start-rank {value}, which is not below --data-parallel-size",
        "count the engines from 0",
        "config/parallel.py __post_init__",
        since=(0, 10),
        when=lambda s: (
            s.has("data_parallel_size_local")
            and not s.has("data_parallel_rank")
            and _is_past_the_last_engine(s, "data_parallel_start_rank")
        ),
    ),
    needs(
        "data_parallel_hybrid_lb data_parallel_start_rank",
        "data_parallel_size>1",
        _ENGINE,
        since=(0, 10),
        when=lambda s: holds(s, "data_parallel_size_local=1") and not holds(s, "headless"),
    ),
    excludes("data_parallel_hybrid_lb", "data_parallel_external_lb headless", _ENGINE),
    needs("data_parallel_hybrid_lb", "data_parallel_size_local? data_parallel_rank? nnodes>1", _ENGINE, before=(0, 27)),
    needs("enable_fault_tolerance", f"data_parallel_external_lb data_parallel_rank? {_MULTI_PORT}", _ENGINE),
    excludes("enable_fault_tolerance", "api_server_count>1", "config/parallel.py _validate_parallel_config"),
    at_most(
        "data_parallel_size",
        "elastic_ep_max_dp_size",
        "config/parallel.py __post_init__",
        when=lambda s: s.has("elastic_ep_max_dp_size") and holds(s, "enable_elastic_ep"),
    ),
    needs(_MULTI_PORT, "data_parallel_size_local>1", _SUPERVISOR),
    excludes(_MULTI_PORT, f"{_EXTERNAL} data_parallel_hybrid_lb", _SUPERVISOR),
    excludes(_MULTI_PORT, "grpc uds api_server_count>1", _SUPERVISOR),
    refuses(
        _MULTI_PORT,
        f"{term(_MULTI_PORT).text} where the local engines do not divide all engines",
        "change --data-parallel-size-local",
        _SUPERVISOR,
        when=lambda s: count(s, "data_parallel_size", 1) % max(count(s, "data_parallel_size_local"), 1) > 0,
    ),
    refuses(
        _MULTI_PORT,
        "local engines whose ranks run past --data-parallel-size",
        "lower --data-parallel-start-rank or --node-rank",
        _SUPERVISOR,
        when=_runs_past_the_last_engine,
    ),
    refuses(
        _MULTI_PORT,
        "a supervisor port that one of its engines takes too",
        "change --data-parallel-supervisor-port",
        _SUPERVISOR,
        when=_takes_the_supervisors_port,
    ),
    refuses(
        _MULTI_PORT,
        "fewer --device-ids than its local engines have ranks",
        "name a GPU for each rank",
        "entrypoints/launchers/dp_supervisor.py _build_device_ids",
        when=_names_too_few_devices,
    ),
    *(
        needs(one, other, _SUPERVISOR, since=(0, 23), when=lambda s: holds(s, _MULTI_PORT))
        for one, other in permutations(("ssl_keyfile", "ssl_certfile"))
    ),
    refuses(
        "nnodes>1",
        "nodes that its groups of local engines cannot share evenly",
        "change --data-parallel-size-local, or remove it",
        "config/parallel.py nnodes_within_dp",
        since=(0, 31),
        rule=NOT_DIVISIBLE,
        when=_shares_nodes_unevenly,
    ),
    excludes(_EXTERNAL, "data_parallel_start_rank?", _SERVE, since=(0, 15), when=_runs_serve),
    excludes("data_parallel_rank?", "data_parallel_hybrid_lb", _SERVE, since=(0, 15), when=_runs_serve),
    refuses(
        "VLLM_DP_SIZE?",
        "data parallelism by VLLM_DP_SIZE for a model without experts",
        "unset the variable, and use --data-parallel-size",
        "config/parallel.py __post_init__",
        since=(0, 14),
        when=_replicates_a_dense_model_offline,
    ),
    excludes("headless", "api_server_count>1", "entrypoints/cli/serve.py run_headless"),
    excludes("headless", "api_server_count=1", _SERVE, since=(0, 15)),
    excludes("headless", "data_parallel_size_local=0", "entrypoints/cli/serve.py run_headless"),
    refuses(
        "api_server_count>1",
        "several API servers with VLLM_ALLOW_RUNTIME_LORA_UPDATING",
        "run one, or unset the variable",
        "entrypoints/cli/serve.py run_multi_api_server",
        when=lambda s: variable(s, "VLLM_ALLOW_RUNTIME_LORA_UPDATING").lower() in ("1", "true"),
    ),
)
