"""Tells which commits could change a finding, so that `replay` can pass over the rest."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct, field

from pinledger.check.deployments import Deployment
from pinledger.core.source import File
from pinledger.discovery.servers import is_worth_parsing
from pinledger.discovery.wiring import may_hold_wiring, mentions_wiring
from pinledger.models.lock_file import LOCK_PATH
from pinledger.repo.git import Repository
from pinledger.repo.git_log import Commit
from pinledger.repo.globs import is_glob
from pinledger.rules.builtin.ttm import may_hold_kernel_parameters

_GPU_MEMORY_PARAMETER = re.compile("ttm|amdgpu", re.IGNORECASE)
_PROSE = (".md", ".png", ".jpg", ".svg")


class CommitInputs(Struct):
    """The files and names that the last commit checked turned out to rest on."""

    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """The names of the servers and their folders. A patch or a kustomization that bears on one has to name it."""
    patterns: set[str] = field(default_factory=set)
    """The paths and globs that the ledgers name."""

    @classmethod
    def of(cls, deployment: Deployment) -> CommitInputs:
        """Return the inputs of one deployment."""
        servers = [entry.server for entry in deployment.servers]
        names = {re.split("[@~/]", server.name)[0] for server in servers}
        return cls(deployment.files, names | {posixpath.dirname(server.path) for server in servers})

    @classmethod
    def together(cls, parts: Iterable[CommitInputs]) -> CommitInputs:
        """Return the union of several deployments' inputs."""
        whole = cls()
        for part in parts:
            whole.files |= part.files
            whole.names |= part.names - {""}
            whole.patterns |= part.patterns
        return whole

    def are_touched_by(self, commit: Commit, repository: Repository) -> bool:
        """Return whether `commit` changes a file that was read, might now be read, or speaks of a server."""
        if LOCK_PATH in commit.changes or not self.files.isdisjoint(commit.changes):
            return True
        # Here `*` crosses folders, which errs towards checking a commit.
        globs = [pattern.replace("**/", "*").replace("[", "[[]") for pattern in self.patterns if is_glob(pattern)]
        for path, blobs in commit.changes.items():
            is_submodule = not blobs
            if is_submodule or path in self.patterns or any(fnmatchcase(path, glob) for glob in globs):
                return True
            folder = posixpath.dirname(path)
            is_added_or_removed = len(blobs) == 1 and not path.endswith(_PROSE)
            if is_added_or_removed and any(posixpath.dirname(file) == folder for file in self.files):
                return True
            if "ustomization" in path and any(file.startswith(posixpath.join(folder, "")) for file in self.files):
                return True
            may_be_read = may_hold_wiring(path) or may_hold_kernel_parameters(path)
            if may_be_read and any(self._bears_on(path, text_of(repository, blob)) for blob in blobs):
                return True
        return False

    def _bears_on(self, path: str, text: str) -> bool:
        return is_worth_reading(path, text) or any(name in text for name in self.names)


def is_worth_reading(path: str, text: str) -> bool:
    """Return whether a file with this text may define a server or a client, or set a GPU's kernel parameters."""
    is_of_kernel = may_hold_kernel_parameters(path) and _GPU_MEMORY_PARAMETER.search(text)
    return is_worth_parsing(path, text) or mentions_wiring(text) or bool(is_of_kernel)


def text_of(repository: Repository, blob: str) -> str:
    """Return a blob's text, which is empty if the blob cannot be read."""
    try:
        return File.decode("", repository.blob(blob)).text
    except OSError:
        return ""
