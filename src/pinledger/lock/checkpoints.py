"""Reads a Transformers checkpoint: its config.json, and the headers of the weight files that an engine would load."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pinledger.lock.errors import ModelError
from pinledger.lock.files import FileStart, ModelFile
from pinledger.lock.records import model_record
from pinledger.models.lock_file import ModelRecord
from pinledger.models.tensors import Tensor

_PARALLEL_READS = 8
_SHARD = re.compile(r".+-[0-9]+-of-([0-9]+)\.(?:safetensors|bin)")
# In order of preference: a repository may hold the same weights in several of these forms.
_WEIGHT_FILES = (
    ("model.safetensors.index.json", r"(?!consolidated|adapter_).*\.safetensors"),
    ("consolidated.safetensors.index.json", r"consolidated.*\.safetensors"),
    ("pytorch_model.bin.index.json", r"(?!training_args|optimizer|adapter_|openvino_|ggml).*\.bin"),
    ("", r"(?!optimizer|scheduler|scaler).*\.pt"),
)
_Count = Annotated[int, Meta(ge=0, le=2**62)]


class _HeaderRow(Struct):
    dtype: Annotated[str, Meta(pattern=r"^[A-Z0-9_]{1,20}\Z")]
    shape: Annotated[tuple[_Count, ...], Meta(max_length=8)]
    data_offsets: tuple[_Count, _Count]


def read_checkpoint(names: Collection[str], open_file: Callable[[str], ModelFile]) -> ModelRecord:
    """Return the entry for the folder that holds the files `names`. Raises ModelError."""
    config_name = next((name for name in ("config.json", "params.json") if name in names), None)
    if config_name is None:
        has_gguf = any(name.endswith(".gguf") for name in names)
        remedy = "name one of its GGUF files" if has_gguf else "name the folder or repository that holds config.json"
        raise ModelError("it has no config.json", remedy)
    config = read_json_object(open_file(config_name))
    if "quantization_config" not in config and "hf_quant_config.json" in names:  # where ModelOpt used to keep it
        scheme = read_json_object(open_file("hf_quant_config.json")).get("quantization")
        config["quantization_config"] = {"quant_method": "modelopt", **(scheme if isinstance(scheme, dict) else {})}
    files = list(map(open_file, _weight_files(names, open_file)))
    pool = ThreadPoolExecutor(_PARALLEL_READS)
    try:
        if not files[0].name.endswith(".safetensors"):
            return model_record("pytorch", config, [], sum(start.size for start in pool.map(FileStart, files)))
        headers = list(pool.map(_read_safetensors, files))
    finally:
        pool.shutdown(cancel_futures=True)
    # An engine loads a tensor that two files hold into one place.
    tensors = {tensor.name: tensor for found, _ in headers for tensor in found}
    return model_record("safetensors", config, list(tensors.values()), sum(size for _, size in headers))


def read_json_object(file: ModelFile) -> dict[str, Any]:
    """Return the object that a JSON file holds. Raises ModelError."""
    start = FileStart(file)
    start.reach(start.size, is_last=True)
    try:
        found = json.loads(start.data)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise start.damaged("it is not a JSON object")
    return found


def _weight_files(names: Collection[str], open_file: Callable[[str], ModelFile]) -> list[str]:
    for index, pattern in _WEIGHT_FILES:
        files = sorted(name for name in names if "/" not in name and re.fullmatch(pattern, name))
        if files and index in names:
            shards = read_json_object(open_file(index)).get("weight_map")
            listed = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
            if missing := [name for name in listed if name not in names]:
                cause = f"{len(missing)} of the {len(listed)} files that {index} lists are missing"
                raise ModelError(cause, "finish downloading the model")
            return listed or files
        if files:
            if any(int(shard[1]) > len(files) for shard in map(_SHARD.fullmatch, files) if shard):
                raise ModelError("some of its numbered weight files are missing", "finish downloading the model")
            return files
    raise ModelError("it has a config, but no safetensors or PyTorch weights", "finish downloading the model")


def _read_safetensors(file: ModelFile) -> tuple[list[Tensor], int]:
    """Return a file's tensors and its size."""
    start = FileStart(file)
    start.reach(8)
    end = 8 + int.from_bytes(start.data[:8], "little")
    start.reach(end, is_last=True)
    try:
        raw = msgspec.json.decode(start.data[8:end], type=dict[str, msgspec.Raw])
        rows = {name: msgspec.json.decode(row, type=_HeaderRow) for name, row in raw.items() if name != "__metadata__"}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise start.damaged("its header is not that of a safetensors file") from None
    position = 0
    for first, last in sorted(row.data_offsets for row in rows.values()):
        if not position <= first <= last:
            raise start.damaged("its tensors overlap")
        position = last
    start.require_size(end + position)
    tensors = [
        Tensor(name, row.dtype, row.shape, row.data_offsets[1] - row.data_offsets[0]) for name, row in rows.items()
    ]
    return tensors, start.size
