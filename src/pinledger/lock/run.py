"""One run of `lock`: finds the servers' models, reads each, and works out the new lock."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.check.batches import Progress
from pinledger.check.deployments import Address, Deployment, survey
from pinledger.check.named_paths import unchecked_paths
from pinledger.check.report import in_reading_order
from pinledger.check.scope import scope_of
from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.discovery.models import server_models
from pinledger.lock.errors import ModelError
from pinledger.lock.origins import Origin, origins_of
from pinledger.lock.sources import read_local, read_remote
from pinledger.models.lock_file import LOCK_PATH, ModelRecord, read_lock
from pinledger.models.references import ServerModel
from pinledger.repo.checkout import cloned
from pinledger.repo.private_files import has_private_settings
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.models import MODEL_UNREAD
from pinledger.runtimes.kubernetes.rendering import CHART_FILE, is_rendering

LOCAL_COPY = "a copy outside the repository"
"""Recorded in place of a path that `--from` gave, which is true of one machine only."""
_NAME_IT = "name it in the repository, if only as a variable's default"
_PARALLEL_MODELS = 4
_PROGRESS_SECONDS = 0.2

Status = Literal["added", "changed", "unchanged", "kept", "unread", "absent", "removed"]


class ModelOutcome(Struct, frozen=True):
    key: str
    status: Status
    """`kept` is an entry that stays as it was, since the model could not be read this time."""
    record: ModelRecord
    servers: Sequence[tuple[str, str]] = ()
    """The file and the name of each server that loads it."""


class LockRun(Struct):
    records: dict[str, ModelRecord]
    """The whole new lock."""
    outcomes: list[ModelOutcome] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    server_count: int = 0
    is_written: bool = False
    """Whether the command has since changed the lock file."""


class _Use(NamedTuple):
    path: str
    server: str
    model: ServerModel


class _Found(Struct):
    uses: list[_Use] = field(default_factory=list)
    servers: dict[tuple[str, str], Span] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    """Those of files whose servers could not be read."""
    has_private_settings: bool = False


def lock(
    workspace: Workspace,
    root: str,
    paths: Sequence[str],
    statements: Sequence[str] = (),
    progress: Progress | None = None,
) -> LockRun:
    """Read the models of the servers under `paths`, and return the new lock without writing it.

    `statements` are the values of `--from`. Raises InputError for a wrong one, and for a lock that is damaged.
    """
    old = found_lock.records if (found_lock := read_lock(workspace)) else {}
    found = _find(workspace, paths)
    private_keys: set[str | None] = set()
    if found.has_private_settings:
        # An ignored .env may name a model here, and CI, which lacks that file, would then look for another.
        committed = [use for use in _find(cloned(workspace), paths).uses if use.model.key]
        private_keys = {use.model.key for use in found.uses} - {use.model.key for use in committed}
        found.uses += committed
    origins = origins_of(statements, [use.model for use in found.uses])
    by_key: dict[str, list[_Use]] = {}
    for use in found.uses:
        if use.model.key:
            by_key.setdefault(use.model.key, []).append(use)
    run = LockRun(dict(old), findings=[*found.faults, *_unknown(found)], server_count=len(found.servers))
    run.findings += unchecked_paths(workspace, paths)

    def relock(key: str) -> tuple[ModelOutcome, Finding | None]:
        return _relock(key, by_key[key], old.get(key), origins.get(key), root)

    pool = ThreadPoolExecutor(_PARALLEL_MODELS)
    try:
        jobs = [pool.submit(relock, key) for key in sorted(by_key)]
        while progress and (waiting := wait(jobs, _PROGRESS_SECONDS).not_done):
            progress(len(jobs) - len(waiting), len(jobs))
        results = [job.result() for job in jobs]
    finally:
        pool.shutdown(cancel_futures=True)
    for outcome, finding in results:
        # No check can use an unread model, so a name from a git-ignored file has no reason to be written.
        if not (outcome.record.unread and outcome.key in private_keys):
            run.records[outcome.key] = outcome.record
        run.outcomes.append(outcome)
        run.findings += [finding] if finding else []
    # A file that cannot be read may still use the entries that seem unused, and so may a chart.
    has_unrendered = not is_rendering() and any(path.endswith(CHART_FILE) for path in workspace.tree.files())
    if "" in paths and not (found.faults or has_unrendered):
        run.outcomes += [ModelOutcome(key, "removed", run.records.pop(key)) for key in old if key not in by_key]
    run.findings = in_reading_order(run.findings)
    return run


def _find(workspace: Workspace, paths: Sequence[str]) -> _Found:
    def look(deployment: Deployment) -> _Found:
        servers = [entry.server for entry in deployment.servers]
        return _Found(
            [_Use(each.path, each.name, model) for each in servers for model in server_models(each, workspace)],
            {(each.path, each.name): each.launch.span for each in servers},
            [] if servers else deployment.input_errors,
            any(has_private_settings(each.path, workspace) for each in servers),
        )

    parts: dict[Address, _Found] = survey(workspace, scope_of(workspace, paths), look)
    return _Found(
        [use for part in parts.values() for use in part.uses],
        {server: span for part in parts.values() for server, span in part.servers.items()},
        [fault for part in parts.values() for fault in part.faults],
        any(part.has_private_settings for part in parts.values()),
    )


def _unknown(found: _Found) -> Iterator[Finding]:
    """Yield a note for each server that names no model, and for each model whose name is not in the repository."""
    named = {(use.path, use.server) for use in found.uses}
    for (path, server), span in found.servers.items():
        if (path, server) not in named:
            yield MODEL_UNREAD.at(span, f"nothing in the repository names or pulls a model for {server}", _NAME_IT)
    for _, server, model in found.uses:
        if model.key is None and not model.is_optional:
            message = f"the {model.role} of {server} is not known, so it is not locked: {model.unknown}"
            yield MODEL_UNREAD.at(model.span, message, _NAME_IT)


def _relock(
    key: str, uses: list[_Use], old: ModelRecord | None, origin: Origin | None, root: str
) -> tuple[ModelOutcome, Finding | None]:
    model, servers = uses[0].model, sorted({(use.path, use.server) for use in uses})
    stated = (LOCAL_COPY if origin.is_local else origin.source) if origin else old.origin if old else ""
    folders = [_on_this_machine(folder, root) for use in uses for folder in use.model.folders]
    source, revision = key if stated in ("", LOCAL_COPY) else stated, old.revision if old and not origin else ""
    is_locked = old is not None and not old.unread
    try:
        record = read_local(origin.source) if origin and origin.is_local else _read(source, model, folders, revision)
    except ModelError as error:
        name = model.name if model.place else key
        message = f"cannot read {name}{f' from {stated}' if stated not in ('', LOCAL_COPY) else ''}: {error}"
        kept = [f"its entry in {LOCK_PATH} is kept"] if is_locked else []
        finding = MODEL_UNREAD.at(model.span, message, error.remedy, severity="error", details=kept)
        if old and is_locked:
            is_expected = stated == LOCAL_COPY and origin is None
            return ModelOutcome(key, "kept", old, servers), None if is_expected else finding
        outcome = ModelOutcome(key, "unread", ModelRecord(stated if stated != LOCAL_COPY else "", str(error)), servers)
        return outcome, None if model.is_optional else finding  # the model that it goes with has the same error
    record = replace(record, origin=stated)
    status: Status = (
        "absent" if record.absent else "unchanged" if record == old else "changed" if is_locked else "added"
    )
    return ModelOutcome(key, status, record, servers), None


def _read(source: str, model: ServerModel, folders: list[str], locked_revision: str) -> ModelRecord:
    """Read a model from its source, or else from the file that the server's path leads to. Raises ModelError."""
    path = next(filter(os.path.exists, folders if model.place else ()), None)
    try:
        if (record := read_remote(source, () if model.place else folders, locked_revision)) is not None:
            return record
    except ModelError:
        if path is None:
            raise
    if path is not None:
        return read_local(path)
    example = "hf://OWNER/REPO" + ("/FILE.gguf" if model.name.endswith(".gguf") else "")
    remedy = f"say where it comes from: `pinledger lock --from {shlex.quote(f'{model.name}={example}')}`"
    raise ModelError("it is not on this machine, and the repository does not say where it comes from", remedy)


def _on_this_machine(folder: str, root: str) -> str:
    return os.path.join(root, os.path.expanduser(os.path.expandvars(folder)))
