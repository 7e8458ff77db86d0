"""The settings that SGLang refuses, or that start and then hurt, by topic.

An upstream place is that of the newest release that has the row. Older releases keep most in server_args.py.
"""

from pinledger.engines.sglang.constraints import (
    adapters,
    architectures,
    caches,
    cards,
    devices,
    disaggregation,
    experts,
    harmful,
    models,
    parallelism,
    serving,
    sharding,
    speculation,
)

_TOPICS = (
    *(parallelism, experts, caches, sharding, disaggregation, speculation, adapters),
    *(models, architectures, cards, devices, serving, harmful),
)
CONSTRAINTS = tuple(row for topic in _TOPICS for row in topic.ROWS)
