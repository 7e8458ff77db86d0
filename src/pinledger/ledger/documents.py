"""Presents a data file as entries: each scalar becomes a knob, typed by the file's schema."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from collections.abc import Sequence as Keys
from fractions import Fraction

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.numerals import unambiguous_number
from pinledger.core.quantities import PLAIN, UNITS, Number, Quantity
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, node_at, string_at
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.formulas.tree import Formula, Input, KnobFormat, Match, Step
from pinledger.formulas.values import Table, Unknown, Value
from pinledger.ledger.entries import ALREADY_REPORTED, Broken, Entry
from pinledger.ledger.schemas.shape import UNTYPED, Shape

Path = tuple[str | int, ...]

# Only the suffixes that mean the same in every program that takes them.
_SIZE = re.compile(r"([0-9.]+)( ?([KMGT]i)B?)")
_EMBEDDED_FILES = (".yaml", ".yml", ".json")
_PLAIN_TAGS = ("!", "!override", "!unsafe")
"""The tags of YAML itself, Compose and Ansible that leave a value as it stands."""
_IDENTIFYING_KEYS = ("name", "id", "model_name")


class Document(Struct):
    """The state that all the entries of one data file share."""

    faulty: set[Path] = field(default_factory=set)
    """Keys that already have an error."""
    used: set[str] = field(default_factory=set)
    """Top-level keys that something has asked for."""


class DocumentEntry(Entry):
    """A mapping, a list or a scalar of a data file."""

    __slots__ = ("_below", "_input", "_item_names", "_was_read", "document", "is_hidden", "node", "path", "shape")

    def __init__(
        self,
        steps: tuple[Step, ...],
        node: Node,
        shape: Shape = UNTYPED,
        document: Document | None = None,
        path: Path = (),
    ) -> None:
        super().__init__(steps, node.span)
        self.node = node
        self.shape = shape
        self.document = document or Document()
        self.path = path
        self.is_hidden = False
        """Whether what stands beside or above it shows it to be a secret."""
        self._below: dict[str | int, Entry] = {}
        self._item_names: list[Step] | None = None
        self._input: Input | None = None
        self._was_read = False

    def keys(self) -> Keys[str | int]:
        if isinstance(self.node, Mapping):
            return list(self.node.entries)
        return range(len(self.node.items)) if isinstance(self.node, Sequence) else ()

    def get(self, key: str | int) -> Entry | None:
        key = str(key) if isinstance(self.node, Mapping) else key
        if key not in self._below:
            if not self.path:
                self.document.used.add(str(key))
            path, node = (*self.path, key), node_at(self.node, key)
            if node is None:
                return Broken((*self.steps, key), self.span) if path in self.document.faulty else None
            if isinstance(node, Scalar) and "\n" in node.raw and str(key).endswith(_EMBEDDED_FILES):
                node = _embedded(node)
            steps = (*self.steps, self._item_name(key) if isinstance(key, int) else key)
            entry = self._below[key] = DocumentEntry(steps, node, self.shape.child(key), self.document, path)
            entry.is_hidden = self.is_hidden or self._hides(key, node)
        return self._below[key]

    def _hides(self, key: str | int, node: Node) -> bool:
        if isinstance(key, int) and key > 0:
            flag = string_at(self.node, key - 1)
            if flag.startswith("-") and "=" not in flag and is_secret(flag):
                return True
        if key == "value" and is_secret(string_at(self.node, "name")):
            return True
        is_word = isinstance(node, Scalar) and isinstance(node.value, str)
        return is_word and any(is_secret(step) for step in self.path if isinstance(step, str))

    def key_span(self, key: str) -> Span | None:
        return self.node.key_spans.get(key) if isinstance(self.node, Mapping) else None

    def _item_name(self, index: int) -> Step:
        """Return the step to a list item: its name where it has one, so that reordering the list moves no pin."""
        if self._item_names is None:
            assert isinstance(self.node, Sequence)
            items = self.node.items
            key = next((key for key in _IDENTIFYING_KEYS if string_at(items[0], key)), "")
            names = [string_at(item, key) for item in items]
            counts = Counter(names)
            self._item_names = [Match(key, n) if n and counts[n] == 1 else i for i, n in enumerate(names)]
        return self._item_names[index]

    @property
    def text(self) -> str | None:
        if not isinstance(self.node, Scalar) or self.node.value is None or self.node.text.unknown:
            return None
        self._was_read = True
        return self.node.raw

    def words_read(self) -> Iterator[DocumentEntry]:
        """Yield the scalars at or below it whose `text` was asked for, bar those that an item is named by."""
        if self._was_read:
            yield self
        for key, entry in self._below.items():
            is_its_name = isinstance(self.steps[-1], Match) and self.steps[-1].key == key
            if isinstance(entry, DocumentEntry) and not is_its_name:
                yield from entry.words_read()

    @property
    def formula(self) -> Formula:
        if self._input is None:
            if isinstance(self.node, Scalar):
                self._input = self._knob(self.node)
            elif (table := self._table()) is not None:
                self._input = Input(self.name, table, self.span)
            else:
                return super().formula
        return self._input

    def _knob(self, scalar: Scalar) -> Input:
        keys = [step for step in self.path if isinstance(step, str)]
        key = keys[-1] if keys else ""
        called = key if len(self.path) == 1 and key.isupper() else self.name
        knob = text_knob(self.name, scalar.text, called, key, self.shape)
        knob.is_hidden = self.is_hidden
        if self.path in self.document.faulty:
            knob.value = ALREADY_REPORTED
        elif scalar.tag and scalar.tag.startswith("!") and scalar.tag not in _PLAIN_TAGS:
            reason = f"{self.name} cannot be known: only its own program can resolve the tag {scalar.tag}"
            knob.value = Unknown(reason, "write the value itself in the repository")
        elif isinstance(scalar.value, bool):
            knob.value, knob.format = scalar.value, None
        elif type(scalar.value) is int and knob.format is not None:  # such as YAML's 1_000
            knob.value = self.shape.unit_doubt(self.name) or Quantity.of(scalar.value, knob.format.unit)
        return knob

    def _table(self) -> Table | None:
        """Return a mapping of numbers as a table for `lookup()`, or None for anything else."""
        if not isinstance(self.node, Mapping) or not all(isinstance(n, Scalar) for n in self.node.entries.values()):
            return None
        rows: list[tuple[Quantity | str, Value]] = []
        for key, item in zip(self.node.entries, self.items(), strict=True):
            number, leaf = unambiguous_number(key), item.formula
            if not (isinstance(leaf, Input) and isinstance(leaf.value, Quantity)):
                return None
            rows.append((key if number is None else Quantity.of(number), leaf.value))
        return Table(rows)


def _embedded(scalar: Scalar) -> Node:
    """Parse a file inside a ConfigMap. One that does not parse, such as a template, stays text and has no keys."""
    try:
        documents = read_embedded_yaml(scalar.text)
    except InputError:
        return scalar
    return documents[0] if len(documents) == 1 else scalar


def text_knob(name: str, text: Text, called: str, key: str, shape: Shape = UNTYPED) -> Input:
    """Return a knob for `text`, as a number if it is one and the schema allows that. A fix names it as `called`."""
    value: Value = text.value
    knob_format = shape.knob_format(called, key, _grain(text.value))
    if text.unknown:
        value = Unknown(f"{name} cannot be known: {text.unknown}", "write the value itself in the repository")
    elif not shape.is_text:
        value, knob_format = _number_or_text(text.value, knob_format)
        value = shape.unit_doubt(name) or value
    return Input(name, value, text.span, "knob", text.origin, text, knob_format)


def _number_or_text(text: str, knob_format: KnobFormat) -> tuple[Value, KnobFormat]:
    if (number := unambiguous_number(text)) is not None:
        return Quantity.of(number, knob_format.unit), knob_format
    sized = _SIZE.fullmatch(text) if knob_format.unit is PLAIN else None
    if sized and (number := unambiguous_number(sized[1])) is not None:
        unit = UNITS[f"{sized[3]}B"]
        return Quantity.of(number, unit), replace(knob_format, unit=unit, suffix=sized[2])
    return text, knob_format


def _grain(text: str) -> Number:
    """Return the least step of a figure: 1, or with decimals a hundredth, or its own last place if that is finer."""
    decimals = re.match(r"[-+]?[0-9]*\.([0-9]{1,12})", text) if "." in text else None
    return Fraction(1, 10 ** max(2, len(decimals[1]))) if decimals else 1
