"""`ds4-server`, whose disk store of KV checkpoints is sized by flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pinledger.engines.constraints import Constraint
from pinledger.engines.ds4 import arguments, models
from pinledger.engines.engine import Engine, ModelKnobs, Signs, Unsupported
from pinledger.engines.http_api import HttpApi
from pinledger.engines.listen import LOOPBACK, host_and_port
from pinledger.engines.ranks import ONE_RANK
from pinledger.engines.startup import Startup
from pinledger.engines.window import CAPPED, Window, trained_limit

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi


def _live() -> LiveApi:
    from pinledger.engines.ds4.live import LIVE

    return LIVE


ENGINE = Engine(
    name="ds4",
    title="ds4-server",
    signs=Signs(programs=("ds4-server",), word="ds4-server"),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=None,
    listen=lambda builder: host_and_port(builder, LOOPBACK, "8000"),
    http_api=HttpApi(paths=(), live=_live),
    startup=Startup(seconds=0, cache=lambda server: None),
    model=ModelKnobs(source=("model",)),
    loads=models.models,
    window=Window(knob="ctx", limit=trained_limit, overrun=lambda settings: CAPPED),
    ranks=ONE_RANK,
    gpu_share=Unsupported("ds4-server takes what its model needs, and no set share"),
    floor=Unsupported("what ds4 allocates is not modelled"),
    pool=Unsupported("ds4-server logs no pool"),
    host_memory=Unsupported("no settings of ds4 are known to size it"),
    weight_locks={},
    constraints=lambda: (
        Constraint(
            knobs=("kv_cache_cold_max_tokens", "kv_cache_min_tokens"),
            when=lambda s: s.number("kv_cache_cold_max_tokens") > 0,
            requires=lambda s: s["kv_cache_min_tokens"] <= s["kv_cache_cold_max_tokens"],
            message="the smallest save, {left}, is above the largest cold save, {right}, so ds4-server does not start",
            fix="raise --kv-cache-cold-max-tokens, or set it to 0",
            upstream="ds4_server.c parse_options",
        ),
    ),
)
