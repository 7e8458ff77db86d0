"""llama-swap's configuration: each model is one launch."""

from __future__ import annotations

import re

from pinledger.core.source import File
from pinledger.launches.launch import Found
from pinledger.readers.workspace import Workspace

_NAME = re.compile(r"\.ya?ml(?:\.(?:sample|example))?\Z", re.IGNORECASE)
_MODELS = re.compile(r"""(?:^|\r|[{,]\s*+)["']?models["']?:""", re.MULTILINE)
_COMMAND = re.compile(r"""\bcmd["']?:""")


def may_hold(path: str) -> bool:
    return _NAME.search(path) is not None


def read(workspace: Workspace, file: File) -> Found:
    if "cmd" not in file.text or not _COMMAND.search(file.text) or not _MODELS.search(file.text):
        return Found()
    from pinledger.launches.llama_swap.models import read_models
    from pinledger.readers.yaml import read_yaml

    documents = read_yaml(file)
    return read_models(documents[0]) if documents else Found()
