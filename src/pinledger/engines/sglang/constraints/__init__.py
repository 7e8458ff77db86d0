"""The settings that SGLang refuses, or that start and then hurt, by topic.

An upstream place is below sglang/srt, in the newest release that has the row. Older releases keep most in
server_args.py.
"""

from pinledger.engines.sglang.constraints import (
    adapters,
    architectures,
    block_drafters,
    caches,
    cards,
    deepseek_v4,
    devices,
    disaggregation,
    elastic,
    experts,
    formats,
    harmful,
    models,
    parallelism,
    recurrent,
    sequences,
    serving,
    sharding,
    sparse_attention,
    speculation,
    tiers,
    token_budgets,
    unified_memory,
)

_TOPICS = (
    *(parallelism, sequences, experts, elastic, token_budgets, caches, tiers, unified_memory, sharding, recurrent),
    *(disaggregation, speculation, block_drafters, adapters, models, architectures, sparse_attention, deepseek_v4),
    *(cards, devices, serving, formats, harmful),
)
CONSTRAINTS = tuple(row for topic in _TOPICS for row in topic.CONSTRAINTS)
