"""Reads a model from the Hugging Face Hub, or from a cache of it on this machine."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from huggingface_hub import HfApi, constants
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RevisionNotFoundError
from huggingface_hub.utils import build_hf_headers
from msgspec.structs import replace

from pinledger.lock.checkpoints import read_checkpoint
from pinledger.lock.errors import ModelError, StatusError
from pinledger.lock.files import TIMEOUT_SECONDS, LocalFile, ModelFile, RemoteFile, reaching
from pinledger.lock.gguf import read_gguf
from pinledger.lock.gguf_choice import choose_gguf
from pinledger.models.keys import HubKey
from pinledger.models.lock_file import ModelRecord

_COMMIT = re.compile(r"[0-9a-f]{40}")


class _Snapshot(NamedTuple):
    commit: str
    names: Sequence[str]
    open_file: Callable[[str], ModelFile]


def read_hub_model(key: HubKey, caches: Sequence[str] = (), locked_revision: str = "") -> ModelRecord:
    """Return the entry for what the Hub has now or, failing that, for what a cache has. Raises ModelError.

    `caches` are searched after HF_HUB_CACHE. A cache may be stale, so unless HF_HUB_OFFLINE asks for it, it is
    not used in place of a `locked_revision` that it lacks.
    """
    try:
        return _read_online(key)
    except ModelError:
        for cache in (constants.HF_HUB_CACHE, *caches):
            if snapshot := _cached_snapshot(key, Path(cache)):
                if constants.HF_HUB_OFFLINE:
                    return _read(key, snapshot)
                if locked_revision in ("", snapshot.commit):
                    with suppress(ModelError):  # the Hub's reason is the one to mend
                        return _read(key, snapshot)
        raise


def _read_online(key: HubKey) -> ModelRecord:
    host = urlsplit(constants.ENDPOINT).hostname or "HF_ENDPOINT"
    try:
        return _read(key, _hub_snapshot(key, host))
    except StatusError as error:
        if error.status not in (401, 403):
            raise
        raise _gated(host) from None


def _gated(host: str) -> ModelError:
    return ModelError(f"it is gated, or {host} denies access to it", "accept its terms, and set HF_TOKEN")


def _hub_snapshot(key: HubKey, host: str) -> _Snapshot:
    with reaching(host):
        try:
            info = HfApi(constants.ENDPOINT).model_info(
                key.repo, revision=key.revision or None, timeout=TIMEOUT_SECONDS
            )
        except GatedRepoError:
            raise _gated(host) from None
        except RevisionNotFoundError:
            raise ModelError(f"it has no revision {key.revision or 'main'}", "correct the revision") from None
        except HfHubHTTPError as error:
            if error.response.status_code not in (401, 404):
                raise StatusError(host, error.response.status_code, "it") from None
            raise ModelError(
                f"{host} has no such model, or it is private", "correct its name, or set HF_TOKEN"
            ) from None
        except (json.JSONDecodeError, KeyError, TypeError):
            raise ModelError(f"{host} does not answer as a Hugging Face Hub", "check HF_ENDPOINT") from None
    commit, headers = info.sha or key.revision or "main", build_hf_headers()

    def open_file(name: str) -> ModelFile:
        return RemoteFile(f"{constants.ENDPOINT}/{key.repo}/resolve/{commit}/{quote(name)}", name, headers)

    return _Snapshot(commit, [sibling.rfilename for sibling in info.siblings or ()], open_file)


def _cached_snapshot(key: HubKey, cache: Path) -> _Snapshot | None:
    top, commit = cache / f"models--{key.repo.replace('/', '--')}", key.revision or "main"
    if not _COMMIT.fullmatch(commit):
        try:
            commit = (top / "refs" / commit).read_text(encoding="ascii").strip()
        except (OSError, ValueError):
            return None
    folder = top / "snapshots" / commit
    if not os.path.isdir(folder):
        return None
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if os.path.isfile(path)]
    return _Snapshot(commit, names, lambda name: LocalFile(str(folder / name), name))


def _read(key: HubKey, snapshot: _Snapshot) -> ModelRecord:
    if key.quant or key.path.endswith(".gguf"):
        if (name := choose_gguf(key, snapshot.names)) is None:
            return ModelRecord(absent=True)
        return replace(read_gguf(name, snapshot.open_file), revision=snapshot.commit, file=name)
    folder = f"{key.path}/" if key.path else ""
    names = {name.removeprefix(folder) for name in snapshot.names if name.startswith(folder)}
    return replace(read_checkpoint(names, lambda name: snapshot.open_file(folder + name)), revision=snapshot.commit)
