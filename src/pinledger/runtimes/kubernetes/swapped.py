"""The models of a llama-swap container whose configuration is written inside a ConfigMap."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.runtimes import llama_swap
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.llama_swap.process import config_file, config_folder, is_llama_swap


def swapped_models(host: Launch, own_files: Collection[str]) -> list[Launch]:
    """Return the models that `host` starts. A configuration among `own_files` is left out, as it is found as a file."""
    if not is_llama_swap(host):
        return []
    main, folder = config_file(host), config_folder(host)
    program = " ".join(word.value for word in host.argv)
    files = {path: content for path, content in host.mounted_files().items() if isinstance(content, Text)}
    if main not in files and not folder:
        # A script may copy or fill in the mounted file before llama-swap reads it.
        main = max((path for path in files if path in program), key=len, default=main)
    configs = [
        content
        for path, content in sorted(files.items())
        if (path == main or (posixpath.dirname(path) == folder and llama_swap.may_hold(path)))
        and not (content.span.path in own_files and llama_swap.may_hold(content.span.path))
    ]
    from pinledger.runtimes.llama_swap.files import merged
    from pinledger.runtimes.llama_swap.models import read_models

    documents = [document for config in configs for document in read_embedded_yaml(config)[:1]]
    models = read_models(merged(documents)).launches if documents else []
    return [
        replace(
            host,
            name=f"{host.name}/{model.name}",
            span=model.span if model.span.path == host.span.path else host.span,
            argv=model.argv,
            after_entrypoint=False,
            front=host,
            aliases=model.aliases,
            asked_as=model.asked_as,
            proxied_port=model.proxied_port,
            env=host.env | model.env,
            swap_group=model.swap_group and f"{host.name}/{model.swap_group}",
            # The pod's own faults are reported once.
            findings=model.findings + (host.findings if model is models[0] else []),
            unresolved=model.unresolved + host.unresolved,
        )
        for model in models
    ]
