"""Tells a variable that configures an engine from one that only holds a credential."""

from __future__ import annotations

import re

from pinledger.core.secrets import is_secret

_ENGINE_VARIABLE = re.compile(r"(?:LLAMA|GGML|OLLAMA|VLLM|SGLANG|SGL|LMCACHE)_|\w+_VISIBLE_DEVICES\Z")


def is_engine_setting(variable: str) -> bool:
    """Return whether a secret that sets `variable` could change what an engine is configured to do."""
    return _ENGINE_VARIABLE.match(variable) is not None and not is_secret(variable)
