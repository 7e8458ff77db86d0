"""Reads a GGUF model's metadata and its list of tensors, from every part of a split one.

The `gguf` library is not used: it needs the whole file on disk, and takes 8 seconds on a 150,000-token vocabulary.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

from pinledger.lock.errors import ModelError
from pinledger.lock.files import FileStart, ModelFile
from pinledger.lock.records import model_record
from pinledger.models.lock_file import LONGEST_LIST, ModelRecord
from pinledger.models.tensors import Tensor

SPLIT_NAME = re.compile(r"(.+)-([0-9]{5})-of-([0-9]{5})\.gguf")

# By id in ggml.h: the name, the values in a block, and the bytes of a block.
_TENSOR_TYPES = {
    0: ("F32", 1, 4),
    1: ("F16", 1, 2),
    2: ("Q4_0", 32, 18),
    3: ("Q4_1", 32, 20),
    6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24),
    8: ("Q8_0", 32, 34),
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176),
    14: ("Q6_K", 256, 210),
    15: ("Q8_K", 256, 292),
    16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74),
    18: ("IQ3_XXS", 256, 98),
    19: ("IQ1_S", 256, 50),
    20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110),
    22: ("IQ2_S", 256, 82),
    23: ("IQ4_XS", 256, 136),
    24: ("I8", 1, 1),
    25: ("I16", 1, 2),
    26: ("I32", 1, 4),
    27: ("I64", 1, 8),
    28: ("F64", 1, 8),
    29: ("IQ1_M", 256, 56),
    30: ("BF16", 1, 2),
    34: ("TQ1_0", 256, 54),
    35: ("TQ2_0", 256, 66),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
}
_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_LENGTH = struct.Struct("<Q")
_MOST_KEYS, _MOST_TENSORS, _MOST_STRINGS, _MOST_PARTS = 10_000, 100_000, 4_000_000, 2_000
_GENERAL_KEYS = ("general.architecture", "general.type", "general.file_type", "tokenizer.ggml.model")
_TOKEN_COUNT = "tokenizer.ggml.token_count"


class _Header(NamedTuple):
    metadata: dict[str, Any]
    tensors: list[Tensor]
    file_size: int


def read_gguf(name: str, open_file: Callable[[str], ModelFile]) -> ModelRecord:
    """Return the entry for the GGUF file `name`, with the other parts that it names. Raises ModelError."""
    first = _Parser(open_file(name)).header()
    others = [_Parser(open_file(part)).header() for part in _other_parts(name, first.metadata)]
    architecture = first.metadata.get("general.architecture")
    if not isinstance(architecture, str) or not architecture:
        raise ModelError("its header names no architecture, so it is not a model")
    kept = (f"{architecture}.", *_GENERAL_KEYS, _TOKEN_COUNT)
    config = {key: value for key, value in first.metadata.items() if key.startswith(kept) and value is not None}
    tensors = [tensor for header in (first, *others) for tensor in header.tensors]
    return model_record("gguf", config, tensors, sum(header.file_size for header in (first, *others)))


def _other_parts(name: str, metadata: dict[str, Any]) -> list[str]:
    count, split = metadata.get("split.count"), SPLIT_NAME.fullmatch(name)
    if not isinstance(count, int) or count < 2:
        return []
    if metadata.get("split.no") or not split or (int(split[2]), int(split[3])) != (1, count) or count > _MOST_PARTS:
        remedy = f"name the first part, which must end in -00001-of-{count:05}.gguf"
        raise ModelError(f"it is one of {count:,} parts, and is not named as the first", remedy)
    return [f"{split[1]}-{part:05}-of-{count:05}.gguf" for part in range(2, count + 1)]


class _Parser:
    def __init__(self, file: ModelFile) -> None:
        self.start, self.at, self.strings_left = FileStart(file), 0, _MOST_STRINGS

    def header(self) -> _Header:
        start = self.start
        if not b"GGUF".startswith(start.data[:4]):
            raise ModelError(f"{start.file.name} is not a GGUF file", "name a .gguf file, or download it again")
        _, version, tensor_count, key_count = self.numbers("4sIQQ")
        if version not in (2, 3):
            raise start.damaged(f"it has GGUF version {version:,}, and only little-endian 2 and 3 are read")
        if key_count > _MOST_KEYS or tensor_count > _MOST_TENSORS:
            raise start.damaged(f"its header claims {key_count:,} keys and {tensor_count:,} tensors")
        metadata = dict(self.entry() for _ in range(key_count))
        placed = sorted(self.tensor() for _ in range(tensor_count))
        alignment = metadata.get("general.alignment", 32)
        if not isinstance(alignment, int) or alignment < 1:
            raise start.damaged("its alignment is not a positive number")
        data_start = self.at + -self.at % alignment
        ends = [*(offset for offset, *_ in placed[1:]), start.size - data_start]
        tensors = []
        for (offset, name, shape, kind), end in zip(placed, ends, strict=False):
            if kind in _TENSOR_TYPES:
                type_name, block, block_bytes = _TENSOR_TYPES[kind]
                size = prod(shape) // block * block_bytes
            else:  # a newer type, or a fork's: it fills the room up to the next tensor
                type_name, size = f"TYPE_{kind}", max(end - offset, 0)
            start.require_size(data_start + offset + size)
            if offset + size > end:
                raise start.damaged("its tensors overlap")
            tensors.append(Tensor(name, type_name, shape, size))
        return _Header(metadata, tensors, start.size)

    def skip(self, length: int) -> int:
        """Move past `length` bytes, and return where they start."""
        at, self.at = self.at, self.at + length
        self.start.reach(self.at)
        return at

    def numbers(self, layout: str) -> tuple[Any, ...]:
        at = self.skip(struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self.start.data, at)

    def string(self) -> str:
        at = self.skip(self.numbers("Q")[0])
        return self.start.data[at : self.at].decode(errors="replace")

    def entry(self) -> tuple[str, Any]:
        """Return a key and its value. An array of strings, or a long one, is skipped and gives None."""
        key, (kind,) = self.string(), self.numbers("I")
        if kind == _STRING:
            return key, self.string()
        if kind != _ARRAY:
            return key, self.values(kind, 1)[0]
        kind, count = self.numbers("IQ")
        if kind == _STRING:
            self.skip_strings(count)
            return (_TOKEN_COUNT, count) if key == "tokenizer.ggml.tokens" else (key, None)
        if count > LONGEST_LIST:
            self.skip(count * struct.calcsize(self.number_format(kind)))
            return key, None
        return key, self.values(kind, count)

    def number_format(self, kind: int) -> str:
        if kind not in _NUMBER_FORMATS:
            raise self.start.damaged(f"its header has a value of the unknown type {kind}")
        return _NUMBER_FORMATS[kind]

    def values(self, kind: int, count: int) -> list[Any]:
        numbers = self.numbers(f"{count}{self.number_format(kind)}")
        # A 32-bit float has about seven digits, and the rest would be noise in the lock.
        return [float(f"{number:.7g}") if isinstance(number, float) else number for number in numbers]

    def skip_strings(self, count: int) -> None:
        self.strings_left -= count
        if self.strings_left < 0:
            raise self.start.damaged(f"its header claims more than {_MOST_STRINGS:,} strings")
        data, at = self.start.data, self.at
        for _ in range(count):
            if at + 8 > len(data):
                self.start.reach(at + 8)
            at += 8 + _LENGTH.unpack_from(data, at)[0]
        self.skip(at - self.at)

    def tensor(self) -> tuple[int, str, tuple[int, ...], int]:
        """Return a tensor's offset, name, shape and type id."""
        name, (dimensions,) = self.string(), self.numbers("I")
        if dimensions > 4 or len(name) > 256:
            raise self.start.damaged("its list of tensors is not valid")
        *shape, kind, offset = self.numbers(f"{dimensions}QIQ")
        return offset, name, tuple(shape), kind
