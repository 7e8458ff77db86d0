"""Which runtime reads which file."""

from __future__ import annotations

import posixpath
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches


class RuntimeReader(Protocol):
    """A module of this package. Every run imports it, so it leaves its heavy imports until `read` needs them."""

    def may_hold(self, path: str) -> bool:
        """By the name alone."""

    def read(self, workspace: Workspace, file: File) -> FileLaunches:
        """Returns nothing, and cheaply, for content that is not its own. Raises InputError for a broken file."""


_RUNTIMES = ("compose", "kubernetes", "llama_swap", "systemd", "router", "scripts.reader", "scripts.templates")


@cache
def _readers() -> list[RuntimeReader]:
    return [cast(RuntimeReader, import_module(f"{__package__}.{name}")) for name in _RUNTIMES]


def _readers_of(path: str) -> list[RuntimeReader]:
    """Return the readers that take a file of this name, whatever the case of its extension."""
    stem, extension = posixpath.splitext(path)
    return [reader for reader in _readers() if reader.may_hold(stem + extension.lower())]


def may_hold_launches(path: str) -> bool:
    return bool(_readers_of(path))


def read_launches(workspace: Workspace, file: File) -> FileLaunches:
    """The file's launches, as the first runtime that finds any would read them."""
    for reader in _readers_of(file.path):
        found = reader.read(workspace, file)
        if found.launches or found.findings or found.unresolved:
            return found
    return FileLaunches()
