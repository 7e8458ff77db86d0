"""Reads `models.lock.yaml`, which records each model's revision, shape and weight sizes. docs/models.md has its format.

A rule reaches a server's models through `ServerEntry.models`, as `main` or `locked("draft")`. Otherwise:

lock = read_lock(workspace)                      # None in a repository that has no lock
model = lock.entries["hf://Qwen/Qwen3-8B"]       # a LockedModel, an UnreadModel or an AbsentModel
model.weights("llm.weights")                     # a formula's input, located in the lock file
model.weights("llm.experts", lambda group: "_exps." in group.pattern)
model.metadata("block_count")                    # a GGUF's `ARCHITECTURE.block_count`, located
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import cycle, islice
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.quantities import Quantity
from pinledger.core.source import File, Span
from pinledger.formats.document import (
    SYNTAX,
    Mapping,
    Node,
    Scalar,
    Sequence,
    entries_at,
    items_at,
    string_at,
    to_plain,
)
from pinledger.formats.yaml import read_yaml
from pinledger.formulas.tree import Input
from pinledger.models.tensors import MOST_TENSORS, TensorGroup
from pinledger.repo.workspace import Workspace

LOCK_PATH = "models.lock.yaml"
LOCK_VERSION = 1
LONGEST_LIST = 4096
"""Of the lists in a config, which have an item for each layer."""

_UPGRADE = "upgrade pinledger"
_REMEDY = f"restore {LOCK_PATH} from git (either side of a conflict will do) or delete it, then run `pinledger lock`"

WeightFormat = Literal["safetensors", "gguf", "pytorch"]
_Size = Annotated[int, Meta(ge=0)]


class ModelRecord(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One entry of the file, as it is written."""

    origin: str = msgspec.field(default="", name="from")
    """Where the user said that a path comes from."""
    unread: str = ""
    absent: bool = False
    revision: str = ""
    file: str = ""
    format: WeightFormat | None = None
    download_bytes: _Size | None = None
    weight_bytes: _Size | None = None
    config: dict[str, Any] = {}
    tensors: list[str] = []


class LockedModel(Struct, eq=False):
    """A model whose config and headers were read."""

    key: str
    span: Span
    """The place of its key. Every span here is in the lock file."""
    format: WeightFormat
    revision: str
    """A Hub commit or an Ollama digest. It is empty for plain files."""
    config: Mapping
    """A Hugging Face config.json, or a GGUF's metadata under its full keys. Lists are at their full length."""
    tensors: list[TensorGroup]
    """Every tensor in the files that an engine loads. Empty for `pytorch`, whose files have no header."""
    weight_bytes: int
    """The sum over `tensors`. For `pytorch` it is the files' size, which may be more than is loaded."""
    download_bytes: int
    """The size of the weights' files, with their headers."""
    _fields: dict[str, Node]

    @property
    def architecture(self) -> str:
        """A GGUF's `general.architecture`, or a config's `model_type`."""
        return string_at(self.config, "general.architecture") or string_at(self.config, "model_type")

    def metadata(self, key: str) -> Node | None:
        """Return a GGUF's value for a key under its architecture, such as `attention.head_count_kv`."""
        return self.config.entries.get(f"{self.architecture}.{key}")

    def weights(self, name: str, where: Callable[[TensorGroup], bool] | None = None) -> Input:
        """Return the bytes of all tensors, or of the groups that `where` selects, as an input called `name`."""
        if where is None:
            return size_fact(name, self.weight_bytes, self._fields["weight_bytes"].span)
        rows = zip(self.tensors, items_at(self._fields.get("tensors")), strict=True)
        selected = [(group, row.span) for group, row in rows if where(group)]
        return size_fact(
            name, sum(group.total_size for group, _ in selected), selected[0][1] if selected else self.span
        )

    def download(self, name: str) -> Input:
        """Return `download_bytes` as an input called `name`."""
        return size_fact(name, self.download_bytes, self._fields["download_bytes"].span)


class UnreadModel(Struct, frozen=True):
    """A model that `lock` tried and could not read."""

    key: str
    span: Span
    reason: str


class AbsentModel(Struct, frozen=True):
    """An optional file, such as a projector, that its repository turned out not to have."""

    key: str
    span: Span


LockEntry = LockedModel | UnreadModel | AbsentModel


class Lock(Struct):
    entries: dict[str, LockEntry]
    records: dict[str, ModelRecord]
    """The same entries as they are written, for `lock` to keep."""


def size_fact(name: str, size: int, span: Span) -> Input:
    """Return a number of bytes as a formula's input that cites its line."""
    return Input(name, Quantity.of(size, "B"), span, "fact", note=f"{span.path}:{span.line}")


def read_lock(workspace: Workspace) -> Lock | None:
    """Return the lock of the workspace's own tree, or None if it has none. Raises InputError for a damaged one."""

    def read() -> Lock | InputError | None:
        if not workspace.tree.is_file(LOCK_PATH):
            return None
        try:
            return parse_lock(workspace.file(LOCK_PATH))
        except InputError as error:
            first = error.findings[0]
            return error if first.remedy == _UPGRADE else InputError(replace(first, remedy=_REMEDY))

    return workspace.remember(LOCK_PATH, read, repo_wide=True)  # type: ignore[return-value]  # it raises the error


def parse_lock(file: File) -> Lock:
    """Return the lock in `file`. Raises InputError."""
    documents = read_yaml(file)
    top = entries_at(documents[0]) if len(documents) == 1 else {}
    version, models = top.get("version"), top.get("models")
    if isinstance(version, Scalar) and type(version.value) is int and version.value > LOCK_VERSION:
        message = f"the lock has version {version.value}, and this pinledger reads version {LOCK_VERSION}"
        raise SYNTAX.error(version.span, message, _UPGRADE)
    if string_at(version) != str(LOCK_VERSION) or not isinstance(models, Mapping) or len(top) != 2:
        raise SYNTAX.error(file.start, f"the lock must hold just `version: {LOCK_VERSION}` and `models:`")
    lock = Lock({}, {})
    for key, node in models.entries.items():
        span = models.key_spans[key]
        try:
            lock.records[key] = msgspec.convert(to_plain(node), ModelRecord)
        except msgspec.ValidationError as error:
            raise SYNTAX.error(span, f"this entry of the lock is damaged: {error}") from None
        lock.entries[key] = _entry(key, span, lock.records[key], entries_at(node))
    return lock


def _entry(key: str, span: Span, record: ModelRecord, fields: dict[str, Node]) -> LockEntry:
    if record.unread:
        return UnreadModel(key, span, record.unread)
    if record.absent:
        return AbsentModel(key, span)
    if record.format is None or record.weight_bytes is None or record.download_bytes is None:
        raise SYNTAX.error(span, "this entry of the lock lacks its format, weight_bytes or download_bytes")
    tensors = [_tensor_group(row) for row in items_at(fields.get("tensors"))]
    total = sum(group.total_size for group in tensors)
    if record.format != "pytorch" and total != record.weight_bytes:
        message = f"weight_bytes is {record.weight_bytes:,}, but this entry's tensors add up to {total:,}"
        raise SYNTAX.error(fields["weight_bytes"].span, message)
    config = _expanded(fields.get("config") or Mapping({}, {}, span))
    if not isinstance(config, Mapping):
        raise SYNTAX.error(config.span, "a config must be a mapping")
    sizes = (record.weight_bytes, record.download_bytes)
    return LockedModel(key, span, record.format, record.revision, config, tensors, *sizes, fields)


def _tensor_group(row: Node) -> TensorGroup:
    group = TensorGroup.parse(string_at(row))
    if group is None or not 0 < group.count <= MOST_TENSORS:
        raise SYNTAX.error(row.span, "this row of the lock is not a tensor's name, type, shape and bytes")
    return group


def _expanded(node: Node) -> Node:
    """Return `node` with each `{cycle: [...], length: N}` written out as the list that it stands for."""
    if isinstance(node, Scalar):
        return node
    if isinstance(node, Sequence):
        return replace(node, items=list(map(_expanded, node.items)))
    if node.entries.keys() != {"cycle", "length"}:
        return replace(node, entries={key: _expanded(child) for key, child in node.entries.items()})
    items, length = items_at(node, "cycle"), to_plain(node.entries["length"])
    if not items or type(length) is not int or not 0 < length <= LONGEST_LIST:
        raise SYNTAX.error(node.span, f"a cycle needs some items, and a length of at most {LONGEST_LIST:,}")
    return Sequence(list(islice(cycle(items), length)), node.span)
