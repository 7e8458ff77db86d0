"""llama-swap's configuration: each model is one launch."""

from __future__ import annotations

import re

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches

_NAME = re.compile(r"\.ya?ml(?:\.(?:sample|example))?\Z", re.IGNORECASE)
_MODELS = re.compile(r"""(?:^|\r|[{,]\s*+)["']?models["']?:""", re.MULTILINE)
_COMMAND = re.compile(r"""\bcmd["']?:""")


def may_hold(path: str) -> bool:
    return _NAME.search(path) is not None


def read(workspace: Workspace, file: File) -> FileLaunches:
    if "cmd" not in file.text or not _COMMAND.search(file.text) or not _MODELS.search(file.text):
        return FileLaunches()
    from pinledger.formats.yaml import read_yaml
    from pinledger.runtimes.llama_swap.models import read_models

    documents = read_yaml(file)
    return read_models(documents[0]) if documents else FileLaunches()
