"""A server's models, each with its entry in the lock."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Finding, InputError
from pinledger.engines.server import Server
from pinledger.models.lock_file import LockedModel, LockEntry, read_lock
from pinledger.models.references import Role, ServerModel
from pinledger.repo.workspace import Workspace


class ServerModels(Struct, frozen=True):
    """Empty in a repository that has no lock."""

    entries: Sequence[tuple[ServerModel, LockEntry | None]] = ()
    """The entry is None for a model that `lock` has never tried, and for one that has no key."""
    faults: Sequence[Finding] = ()
    """Those of a damaged lock."""
    has_lock: bool = False

    @classmethod
    def of(cls, server: Server, workspace: Workspace | None) -> ServerModels:
        try:
            if workspace is None or (lock := read_lock(workspace)) is None:
                return cls()
        except InputError as error:
            return cls(faults=error.findings, has_lock=True)
        # Finding a model may mean following scripts, which a repository without a lock is spared.
        from pinledger.discovery.models import server_models

        return cls(
            [
                (model, _as_set_up(model, lock.entries.get(model.key or "")))
                for model in server_models(server, workspace)
            ],
            has_lock=True,
        )

    def locked(self, role: Role) -> list[LockedModel]:
        """Return the models in one role that were read. Only Ollama has several, which take turns."""
        return [entry for model, entry in self.entries if model.role == role and isinstance(entry, LockedModel)]

    @property
    def main(self) -> LockedModel | None:
        """The model that the server serves, if it has just one and that was read."""
        entries = [entry for model, entry in self.entries if model.role == "model"]
        return entries[0] if len(entries) == 1 and isinstance(entries[0], LockedModel) else None


def _as_set_up(model: ServerModel, entry: LockEntry | None) -> LockEntry | None:
    """Return a model's entry with a Modelfile's parameters in place of those that it was pulled with."""
    if not model.parameters or not isinstance(entry, LockedModel):
        return entry
    nodes, config = {f"ollama.{name}": node for name, node in model.parameters.items()}, entry.config
    spans = config.key_spans | {key: node.span for key, node in nodes.items()}
    return replace(entry, config=replace(config, entries=config.entries | nodes, key_spans=spans))
