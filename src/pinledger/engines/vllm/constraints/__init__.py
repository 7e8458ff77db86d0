"""The settings that vLLM refuses, or that start and then hurt, by topic."""

from pinledger.engines.vllm.constraints import (
    architectures,
    cache,
    compilation,
    connectors,
    data_parallel,
    drafts,
    features,
    formats,
    kernels,
    models,
    multimodal,
    online_quantization,
    parallel,
    quantization,
    runner,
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
    online_quantization,
    multimodal,
    speculation,
    drafts,
    compilation,
    kernels,
    runner,
    connectors,
    architectures,
    server,
    formats,
)
CONSTRAINTS = tuple(row for topic in _TOPICS for row in topic.CONSTRAINTS)
