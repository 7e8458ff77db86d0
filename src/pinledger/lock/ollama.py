"""Reads a model from Ollama's store on this machine, or from its registry."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from pinledger.lock.checkpoints import read_json_object
from pinledger.lock.errors import ModelError
from pinledger.lock.files import LocalFile, ModelFile, RemoteFile
from pinledger.lock.gguf import read_gguf
from pinledger.models.keys import OllamaKey
from pinledger.models.lock_file import ModelRecord

_USUAL_STORES = ("~/.ollama/models", "/usr/share/ollama/.ollama/models")
_MANIFEST = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_SIZING_PARAMETERS = ("num_ctx", "num_gpu", "num_batch")


def read_ollama_model(key: OllamaKey, is_projector: bool, stores: Sequence[str] = ()) -> ModelRecord:
    """Return the entry for the model, or for its projector, from the first store that has it or else the registry.

    `stores` are searched before OLLAMA_MODELS and Ollama's usual folders. Raises ModelError.
    """
    own = [os.environ["OLLAMA_MODELS"]] if os.environ.get("OLLAMA_MODELS") else map(os.path.expanduser, _USUAL_STORES)
    for store in (*stores, *own):
        if os.path.isfile(manifest := os.path.join(store, "manifests", key.host, key.owner, key.name, key.tag)):
            blobs = os.path.join(store, "blobs")
            return _read(
                LocalFile(manifest, "its manifest"),
                lambda digest, name: LocalFile(os.path.join(blobs, digest.replace(":", "-")), name),  # noqa: B023
                is_projector,
            )
    base = f"{key.scheme}://{key.host}/v2/{key.owner}/{key.name}"
    return _read(
        RemoteFile(f"{base}/manifests/{key.tag}", "its manifest", _MANIFEST),
        lambda digest, name: RemoteFile(f"{base}/blobs/{digest}", name),
        is_projector,
    )


def _read(manifest: ModelFile, open_blob: Callable[[str, str], ModelFile], is_projector: bool) -> ModelRecord:
    digests = _digests(read_json_object(manifest).get("layers"))
    if (digest := digests.get("projector" if is_projector else "model")) is None:
        if is_projector:
            return ModelRecord(absent=True)
        raise ModelError("its manifest lists no GGUF weights, as for a cloud model", "nothing: it stays unchecked")
    record = read_gguf(digest, lambda _: open_blob(digest, "its GGUF file"))
    if "params" in digests and not is_projector:
        parameters = read_json_object(open_blob(digests["params"], "its parameters"))
        record.config |= {
            f"ollama.{key}": parameters[key] for key in _SIZING_PARAMETERS if type(parameters.get(key)) is int
        }
    return replace(record, revision=digest)


def _digests(layers: Any) -> dict[str, str]:
    """Return each layer's digest by the last word of its media type, such as `model`."""
    valid = [layer for layer in layers if isinstance(layer, dict)] if isinstance(layers, list) else []
    return {
        str(layer.get("mediaType")).rpartition(".")[2]: layer["digest"]
        for layer in reversed(valid)
        if _DIGEST.fullmatch(str(layer.get("digest")))
    }
