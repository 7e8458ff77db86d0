"""llama-swap's configuration: each model is one launch."""

from __future__ import annotations

import re
from collections.abc import Callable

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches, Launch

_NAME = re.compile(r"\.ya?ml(?:\.(?:sample|example))?\Z", re.IGNORECASE)
_MODELS = re.compile(r"""(?:^|\r|[{,]\s*+)["']?models["']?:""", re.MULTILINE)
_COMMAND = re.compile(r"""\bcmd["']?:""")


def may_hold(path: str) -> bool:
    """Return whether a file of this name may be a llama-swap configuration."""
    return _NAME.search(path) is not None


def read(workspace: Workspace, file: File, find_candidates: Callable[[], list[Launch]]) -> FileLaunches:
    """Return the models of a configuration. `find_candidates` returns the launches that may be llama-swap itself."""
    if "cmd" not in file.text or not _COMMAND.search(file.text) or not _MODELS.search(file.text):
        return FileLaunches()
    from pinledger.runtimes.llama_swap.files import read_config

    return read_config(workspace, file, find_candidates())
