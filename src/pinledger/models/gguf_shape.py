"""Works out what each layer of a GGUF model caches, from its metadata and its architecture's row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from pinledger.formats.document import to_plain
from pinledger.formulas.values import Unknown
from pinledger.models.gguf_architectures import ARCHITECTURES, Architecture, Sliding
from pinledger.models.lock_file import LONGEST_LIST, LockedModel


class GgufLayer(NamedTuple):
    """The numbers that one layer keeps."""

    keys: int = 0
    """For each token."""
    values: int = 0
    """For each token. A latent cache has none."""
    is_sliding: bool = False
    state: int = 0
    """For each slot, however long its text."""


class GgufShape(Struct, frozen=True):
    architecture: Architecture
    layers: tuple[GgufLayer, ...]
    """Those of the model itself, which the next-token layers follow."""
    next_token_layers: tuple[GgufLayer, ...]
    sliding_window: int
    widest_values: int
    """The most values that any layer has for a token, whether it caches them or not."""


class _UnusableKeyError(Exception):
    """A key that the shape needs is missing, or is no count."""


class GgufMetadata(Struct, frozen=True):
    """The counts in a GGUF's metadata, by their keys under its architecture."""

    model: LockedModel
    overrides: Mapping[str, int] = {}
    """By full key, as `--override-kv` gives them. They do not replace a list."""

    def get(self, key: str) -> object:
        """Return a key's plain value, or None if it is absent."""
        value = to_plain(node) if (node := self.model.metadata(key)) is not None else None
        return value if isinstance(value, list) else self.overrides.get(f"{self.model.architecture}.{key}", value)

    def count(self, key: str) -> int:
        """Return a key's count, or 0 if it has none."""
        value = self.get(key)
        return value if type(value) is int and value > 0 else 0


def read_shape(metadata: GgufMetadata, *, skips_next_token: bool = True, name: str = "") -> GgufShape | Unknown:
    """Return the model's shape, or why it is unknown.

    `skips_next_token` is for a build that leaves next-token layers out in every architecture. `name` is llama.cpp's
    name for an architecture that the file spells otherwise.
    """
    kind = metadata.model.architecture
    if (row := ARCHITECTURES.get(name or kind)) is None:
        return Unknown(f"the cache of the architecture `{kind}` has not been verified")
    try:
        return _shape(metadata, row, skips_next_token or row.skips_next_token)
    except _UnusableKeyError as error:
        return Unknown(f"the model's metadata has no usable `{kind}.{error}`")


def _shape(metadata: GgufMetadata, row: Architecture, skips_next_token: bool) -> GgufShape:
    depth = _required(metadata, "block_count")
    main = depth - (metadata.count("nextn_predict_layers") if skips_next_token else 0)
    if depth > LONGEST_LIST or main < 0:
        raise _UnusableKeyError("block_count")
    if not row.has_cache:
        return GgufShape(row, (GgufLayer(),) * main, (), 0, 0)
    if row.recurrent == "all":
        return GgufShape(row, (GgufLayer(state=_state_size(metadata)),) * main, (), 0, 0)

    heads = _each_layer(metadata, "attention.head_count", depth)
    kv_heads = _each_layer(metadata, "attention.head_count_kv", depth, heads)
    window, sliding = _sliding_layers(metadata, row.sliding, depth, main)
    attends, recurrent = _layer_roles(metadata, row, kv_heads, main)
    state = _state_size(metadata) if any(recurrent) else 0
    keys, values = (_widths(metadata, part, heads, kv_heads, sliding) for part in ("key", "value"))
    if row.may_be_latent and metadata.count("attention.key_length_mla"):
        values = [0] * depth
    layers = tuple(
        GgufLayer(keys[at] * attends[at], values[at] * attends[at], sliding[at] and attends[at], state * recurrent[at])
        for at in range(depth)
    )
    return GgufShape(row, layers[:main], layers[main:], window, max(values))


def _required(metadata: GgufMetadata, key: str) -> int:
    if not (count := metadata.count(key)):
        raise _UnusableKeyError(key)
    return count


def _each_layer(metadata: GgufMetadata, key: str, depth: int, default: list[int] | None = None) -> list[int]:
    """Return a count for each layer, from a list or from one figure for all."""
    value = metadata.get(key)
    if value is None and default is not None:
        return default
    counts: list[Any] = value if isinstance(value, list) else [value] * depth
    if len(counts) != depth or not all(isinstance(count, int) and count >= 0 for count in counts):
        raise _UnusableKeyError(key)
    return counts


def _widths(metadata: GgufMetadata, part: str, heads: list[int], kv_heads: list[int], sliding: list[bool]) -> list[int]:
    """Return how many numbers each layer has in a token's keys or values."""
    if not (full := metadata.count(f"attention.{part}_length")):
        if not heads[0]:
            raise _UnusableKeyError(f"attention.{part}_length")
        full = _required(metadata, "embedding_length") // heads[0]
    short = metadata.count(f"attention.{part}_length_swa") or full
    return [count * (short if slides else full) for count, slides in zip(kv_heads, sliding, strict=True)]


def _sliding_layers(metadata: GgufMetadata, row: Sliding | None, depth: int, main: int) -> tuple[int, list[bool]]:
    """Return the sliding window, and whether each layer has it."""
    if row is None or row.only_at_depth not in (0, main):
        return 0, [False] * depth
    is_stated = metadata.get("attention.sliding_window") is not None
    if not (window := metadata.count("attention.sliding_window") if is_stated else row.default_window):
        return 0, [False] * depth
    window, key = row.fixed_window or window, "attention.sliding_window_pattern"
    if isinstance(metadata.get(key), list) or not row.period:
        return window, list(map(bool, _each_layer(metadata, key, depth, [1] * depth)))
    period = row.period if metadata.get(key) is None else metadata.count(key)
    full = 0 if row.is_full_first else period - 1
    return window, [not period or at % period != full for at in range(depth)]


def _layer_roles(
    metadata: GgufMetadata, row: Architecture, kv_heads: list[int], main: int
) -> tuple[list[bool], list[bool]]:
    """Return whether each layer has a cache of its own, and whether each has a recurrent state."""
    depth = len(kv_heads)
    if row.recurrent == "interval":
        interval = metadata.count("full_attention_interval") or 4
        by_interval = [int(at < main and (at + 1) % interval != 0) for at in range(depth)]
        recurrent = list(map(bool, _each_layer(metadata, "attention.recurrent_layers", depth, by_interval)))
        return [not each for each in recurrent], recurrent
    if row.recurrent == "without-heads-or-ffn":
        mixers = [not width for width in _each_layer(metadata, "feed_forward_length", depth)]
        return mixers, [mixer and not count for mixer, count in zip(mixers, kv_heads, strict=True)]
    if row.recurrent != "none":
        return [True] * depth, [row.recurrent == "beside-attention" or not count for count in kv_heads]
    shared = metadata.count("attention.shared_kv_layers") if row.cached_layers == "unshared" else 0
    cached = row.cached_layers if isinstance(row.cached_layers, int) else depth - shared
    return [at < cached for at in range(depth)], [False] * depth


def _state_size(metadata: GgufMetadata) -> int:
    """Return the numbers in one layer's recurrent state, as `n_embd_r` and `n_embd_s` of llama-hparams.cpp add up."""
    if head := metadata.count("wkv.head_size"):
        return _required(metadata, "embedding_length") * (head + (metadata.count("token_shift_count") or 2))
    if kernel := metadata.count("shortconv.l_cache"):
        return _required(metadata, "embedding_length") * (kernel - 1)
    kept = _required(metadata, "ssm.conv_kernel") - 1
    if head := metadata.count("kda.head_dim"):
        return _required(metadata, "attention.head_count") * head * (3 * kept + head)
    inner, size = _required(metadata, "ssm.inner_size"), _required(metadata, "ssm.state_size")
    return kept * (inner + 2 * metadata.count("ssm.group_count") * size) + size * inner
