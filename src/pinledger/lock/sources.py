"""Reads one model from wherever its key, or the user, says that it is."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence

from pinledger.lock.checkpoints import read_checkpoint
from pinledger.lock.errors import ModelError
from pinledger.lock.files import LocalFile, RemoteFile
from pinledger.lock.gguf import read_gguf
from pinledger.lock.hub import read_hub_model
from pinledger.lock.ollama import read_ollama_model
from pinledger.models.keys import OLLAMA, HubKey, OllamaKey
from pinledger.models.lock_file import ModelRecord


def read_remote(key: str, folders: Sequence[str], locked_revision: str) -> ModelRecord | None:
    """Return the entry for a Hub, Ollama or URL key, or None for any other. Raises ModelError.

    `folders` are caches or stores on this machine that may hold it.
    """
    name, _, companion = key.partition("#")
    if hub := HubKey.parse(key):
        return read_hub_model(hub, folders, locked_revision)
    if key.startswith(OLLAMA) and (ollama := OllamaKey.parse(name)):
        return read_ollama_model(ollama, bool(companion), folders)
    if key.startswith(("https://", "http://")):
        folder, file = posixpath.split(key)
        return read_gguf(file, lambda part: RemoteFile(f"{folder}/{part}", part))
    return None


def read_local(path: str) -> ModelRecord:
    """Return the entry for a GGUF file or a Transformers folder on this machine. Raises ModelError."""
    if not os.path.isdir(path):
        folder, file = os.path.split(path)
        return read_gguf(file, lambda part: LocalFile(os.path.join(folder, part)))
    try:
        names = os.listdir(path)
    except OSError as error:
        raise ModelError(f"cannot list its folder: {str(error.strerror).lower()}") from None
    return read_checkpoint(names, lambda name: LocalFile(os.path.join(path, name)))
