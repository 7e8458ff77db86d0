"""A model's tensors, folded into one row for each set that differs only in the numbers in their names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, product
from math import prod
from typing import NamedTuple

from msgspec import Struct

MOST_TENSORS = 2_000_000
"""In one model. The largest public models have about 300,000."""

_NUMBER_IN_NAME = re.compile(r"(?<![^.])(0|[1-9][0-9]{0,5})(?![^.])")
_RANGE = r"[0-9]{1,6}(?:-[0-9]{1,6})?"
_BRACES = re.compile(r"\{([^}]*)\}")
_ROW = re.compile(
    rf"((?:[^{{}}\s]|\{{{_RANGE}(?:,{_RANGE})*+\}})++) (\w+) (scalar|[0-9]{{1,20}}(?:x[0-9]{{1,20}})*+) ([0-9]{{1,20}})"
)
_NOT_IN_A_ROW = re.compile(r"[^!-z|~]")


class Tensor(NamedTuple):
    name: str
    type: str
    """As its file names it: `BF16` or `F8_E4M3` in safetensors, `Q4_K` in GGUF."""
    shape: tuple[int, ...]
    """In its file's order: the last dimension varies fastest in safetensors, and the first in GGUF."""
    size: int
    """In bytes, without padding."""


class TensorGroup(Struct, frozen=True):
    """Tensors of one type, shape and size, such as `blk.{0-79}.attn_q.weight Q4_K 8192x8192 37748736`."""

    pattern: str
    """The name, with `{}` for each number: `model.layers.{}.mlp.experts.{}.up_proj.weight`."""
    numbers: tuple[tuple[range, ...], ...]
    """What each `{}` stands for. Every combination is a tensor."""
    type: str
    shape: tuple[int, ...]
    size: int
    """The bytes of one tensor."""

    @classmethod
    def parse(cls, row: str) -> TensorGroup | None:
        """Return the group that a row of the lock file describes, or None if it is not such a row."""
        if (match := _ROW.fullmatch(row)) is None:
            return None
        name, kind, shape, size = match.groups()
        numbers = tuple(tuple(map(_parse_range, ranges.split(","))) for ranges in _BRACES.findall(name))
        dimensions = () if shape == "scalar" else tuple(map(int, shape.split("x")))
        return cls(_BRACES.sub("{}", name), numbers, kind, dimensions, int(size))

    def __str__(self) -> str:
        name = self.pattern.format(*(f"{{{','.join(map(_spell_range, ranges))}}}" for ranges in self.numbers))
        return f"{name} {self.type} {'x'.join(map(str, self.shape)) or 'scalar'} {self.size}"

    @property
    def count(self) -> int:
        return prod(sum(map(len, ranges)) for ranges in self.numbers)

    @property
    def total_size(self) -> int:
        return self.count * self.size

    @property
    def layers(self) -> list[int]:
        """The values of the first number in the name. `pattern` tells a language model's layer from a vision one's."""
        return [number for span in self.numbers[0] for number in span] if self.numbers else []

    def tensors(self) -> Iterator[Tensor]:
        """Yield each tensor under its own name, for matching patterns such as those of `--override-tensor`."""
        for numbers in product(*([number for span in ranges for number in span] for ranges in self.numbers)):
            yield Tensor(self.pattern.format(*numbers), self.type, self.shape, self.size)


def fold(tensors: Iterable[Tensor]) -> list[TensorGroup]:
    """Return groups that hold exactly these tensors, in an order that does not depend on the order given."""
    alike: dict[tuple[str, str, tuple[int, ...], int], set[tuple[int, ...]]] = {}
    for name, kind, shape, size in tensors:
        parts = _NUMBER_IN_NAME.split(_NOT_IN_A_ROW.sub(lambda odd: f"%{ord(odd[0]):02X}", name) or "%00")
        alike.setdefault(("{}".join(parts[::2]), kind, shape, size), set()).add(tuple(map(int, parts[1::2])))
    groups = [
        TensorGroup(pattern, tuple(map(_ranges, axes)), kind, shape, size)
        for (pattern, kind, shape, size), numbers in alike.items()
        for axes in _products(numbers)
    ]
    return sorted(groups, key=lambda group: (group.pattern, [ranges[0].start for ranges in group.numbers]))


def _products(numbers: set[tuple[int, ...]]) -> Iterator[tuple[list[int], ...]]:
    """Split a set of equally long tuples into Cartesian products."""
    if numbers == {()}:
        yield ()
        return
    rests: dict[int, set[tuple[int, ...]]] = {}
    for each in numbers:
        rests.setdefault(each[0], set()).add(each[1:])
    firsts: dict[frozenset[tuple[int, ...]], list[int]] = {}
    for first in sorted(rests):
        firsts.setdefault(frozenset(rests[first]), []).append(first)
    for rest, axis in firsts.items():
        for axes in _products(set(rest)):
            yield (axis, *axes)


def _ranges(numbers: list[int]) -> tuple[range, ...]:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return tuple(range(run[0], run[-1] + 1) for run in runs)


def _spell_range(span: range) -> str:
    return str(span.start) if len(span) == 1 else f"{span.start}-{span[-1]}"


def _parse_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)
