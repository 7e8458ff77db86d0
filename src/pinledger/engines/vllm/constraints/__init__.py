"""The settings that vLLM refuses, or that start and then hurt, by topic."""

from pinledger.engines.vllm.constraints import (
    cache,
    compilation,
    data_parallel,
    features,
    models,
    multimodal,
    parallel,
    quantization,
    scheduler,
    server,
    speculation,
)

_TOPICS = (
    scheduler,
    parallel,
    data_parallel,
    features,
    cache,
    models,
    quantization,
    multimodal,
    speculation,
    compilation,
    server,
)
CONSTRAINTS = tuple(row for topic in _TOPICS for row in topic.CONSTRAINTS)
