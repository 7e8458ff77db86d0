"""The models of a llama-swap container whose configuration is written inside a ConfigMap."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.runtimes import llama_swap
from pinledger.runtimes.launch import Launch

_IMAGES_OWN_CONFIG = "/app/config.yaml"


def swapped_models(host: Launch, own_files: Collection[str]) -> list[Launch]:
    """A configuration that is one of `own_files` is left out, because it is found as a file."""
    program = " ".join(text.value for text in (host.container.image, *host.argv) if text)
    if "llama-swap" not in program:
        return []
    path = max((path for path in host.mounts if path in program), key=len, default=_IMAGES_OWN_CONFIG)
    config = host.mounts.get(path)
    if not isinstance(config, Text) or (config.span.path in own_files and llama_swap.may_hold(config.span.path)):
        return []
    from pinledger.runtimes.llama_swap.models import read_models

    models = [model for document in read_embedded_yaml(config)[:1] for model in read_models(document).launches]
    return [
        replace(
            host,
            name=f"{host.name}/{model.name}",
            span=model.span if model.span.path == host.span.path else host.span,
            argv=model.argv,
            after_entrypoint=False,
            env=host.env | model.env,
            swap_group=model.swap_group and f"{host.name}/{model.swap_group}",
            # The pod's own faults are reported once.
            findings=model.findings + (host.findings if model is models[0] else []),
            unresolved=model.unresolved + host.unresolved,
        )
        for model in models
    ]
