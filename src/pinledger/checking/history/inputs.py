"""Which commits could change a finding, so that `replay` can pass over the rest."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from pinledger.checking.deployments import Deployment
from pinledger.core.source import File
from pinledger.engines.registry import MENTION
from pinledger.launches.discovery import may_hold_launches
from pinledger.readers.git import Repository
from pinledger.readers.git_log import Commit

_PROSE = (".md", ".png", ".jpg", ".svg")


@dataclass(slots=True)
class Inputs:
    """What the last commit that was checked turned out to rest on."""

    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """Of the servers and their folders. A patch or a kustomization that bears on one has to name it."""

    @classmethod
    def of(cls, deployment: Deployment) -> Inputs:
        servers = [entry.server for entry in deployment.servers]
        names = {re.split("[@~/]", server.name)[0] for server in servers}
        return cls(deployment.files, names | {posixpath.dirname(server.path) for server in servers})

    @classmethod
    def together(cls, parts: Iterable[Inputs]) -> Inputs:
        whole = cls()
        for part in parts:
            whole.files |= part.files
            whole.names |= part.names - {""}
        return whole

    def are_touched_by(self, commit: Commit, repository: Repository) -> bool:
        """By a file that was read, one beside or above it that might now be, or one that speaks of a server."""
        if not self.files.isdisjoint(commit.changes):
            return True
        for path, blobs in commit.changes.items():
            folder = posixpath.dirname(path)
            is_added_or_removed = len(blobs) == 1 and not path.endswith(_PROSE)
            if is_added_or_removed and any(posixpath.dirname(file) == folder for file in self.files):
                return True
            if "ustomization" in path and any(file.startswith(posixpath.join(folder, "")) for file in self.files):
                return True
            if may_hold_launches(path) and any(self._bears_on(path, text_of(repository, blob)) for blob in blobs):
                return True
        return False

    def _bears_on(self, path: str, text: str) -> bool:
        return may_define_server(path, text) or any(name in text for name in self.names)


def may_define_server(path: str, text: str) -> bool:
    return MENTION.search(text) is not None or "compose" in posixpath.basename(path)


def text_of(repository: Repository, blob: str) -> str:
    try:
        return File.decode("", repository.blob(blob)).text
    except OSError:
        return ""
