"""Merges the definitions of an option as the module system does, and keeps what is undecided unknown."""

from __future__ import annotations

from collections.abc import Iterable

from pinledger.core import limits
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence
from pinledger.formats.nix.strings import Strings
from pinledger.formats.nix.values import Atom, Attributes, Definition, Items, Opaque, Value, flattened
from pinledger.formats.shell.values import Spread

CONDITIONAL = "it depends on a condition that only Nix can decide"
IN_ANOTHER_MODULE = "another module sets it, which not every host may import"
_SHOWN = "<one of several>"


class Option:
    """The definitions of one option or set of options. It is false if there is none."""

    def __init__(self, definitions: Iterable[Definition], strings: Strings, span: Span) -> None:
        self.definitions = [plain for each in definitions for plain in flattened(each, strings.work)]
        self.strings = strings
        self.span = span
        """The place of its name."""

    def __bool__(self) -> bool:
        return bool(self.definitions)

    def __getitem__(self, dotted: str) -> Option:
        option = self
        for name in dotted.split("."):
            option = option.child(name)
        return option

    def child(self, name: str) -> Option:
        """Return the option that is spelled out under `name`."""
        found, spans = [], []
        self.strings.work.spend(len(self.definitions) // 8, self.span)
        for each in self.definitions:
            if isinstance(each.value, Attributes) and name in each.value.entries:
                found.append(each._replace(value=each.value.entries[name].get()))
                spans.append(each.value.key_spans[name])
        return Option(found, self.strings, spans[0] if spans else self.span)

    def children(self) -> dict[str, Option]:
        """Return the options that are spelled out under it, in the order that Nix gives them: by name."""
        winners = self._with(self._winners())
        sets = (each.value for each in winners.definitions if isinstance(each.value, Attributes))
        return {name: winners.child(name) for name in sorted({name for each in sets for name in each.entries})}

    @property
    def unread(self) -> Opaque | None:
        """The expression that may define more under it than is spelled out."""
        values = (each.value for each in self._winners())
        found = (value.rest if isinstance(value, Attributes) else Opaque(value.span) for value in values)
        return next(filter(None, found), None)

    @property
    def conditions(self) -> frozenset[str]:
        """The conditions that all its definitions are under."""
        return frozenset.intersection(*(each.conditions for each in self.definitions)) if self else frozenset()

    def assuming(self, conditions: frozenset[str]) -> Option:
        """Return it as it is where `conditions` hold. Those that decide whether a server exists hide no setting."""
        return _Assuming(self, conditions)

    def joined_by(self, others: Iterable[Option]) -> Option:
        """Return it with the definitions of other modules, which may or may not apply."""
        doubt = frozenset({IN_ANOTHER_MODULE})
        theirs = (each._replace(conditions=doubt) for other in others for each in other.definitions)
        return self._with([*self.definitions, *theirs])

    def _with(self, definitions: Iterable[Definition]) -> Option:
        return Option(definitions, self.strings, self.span)

    def _winners(self) -> list[Definition]:
        """Return the definitions that may count, in order."""
        best = min((each.priority for each in self.definitions if not each.conditions), default=None)
        kept = (each for each in self.definitions if best is None or each.priority <= best)
        return sorted(kept, key=lambda each: each.order)

    @property
    def value(self) -> Value | None:
        """The value of an option that takes only one, or None if it is not set or is null."""
        winners = self._winners()
        certain = [each for each in winners if not each.conditions]
        if certain and all(each.priority == certain[0].priority for each in winners):
            value = certain[0].value
            return None if isinstance(value, Atom) and value.value is None else value
        if not winners:
            return None
        if len(winners) == 2 and not certain and all(isinstance(each.value, Text) for each in winners):
            one, other = (self.strings.text(each.value) for each in winners)
            if {f"!({condition})" for condition in winners[0].conditions} == winners[1].conditions:
                return self.strings.either(one, other)
        doubtful = next(each for each in winners if each not in certain)
        why = IN_ANOTHER_MODULE if IN_ANOTHER_MODULE in doubtful.conditions else CONDITIONAL
        return Text.unresolved(doubtful.value.span, why, _SHOWN)

    @property
    def text(self) -> Text | None:
        """The value as text, with a truth value as `true` or `false`."""
        value = self.value
        if value is None:
            return None
        return value.text if isinstance(value, Atom) else self.strings.text(value)

    def text_or(self, default: str) -> Text:
        """Return the value as text, or the module's default."""
        if (text := self.text) is not None:
            return text
        return Text.placed(default, self.span, "default")

    @property
    def is_off(self) -> bool:
        return isinstance(value := self.value, Atom) and value.value is False

    @property
    def is_list(self) -> bool:
        return any(isinstance(each.value, Items) for each in self.definitions)

    @property
    def words(self) -> list[Text]:
        """The items of all the definitions of a list."""
        winners, words = self._winners(), []
        is_replaceable = len({each.priority for each in winners}) > 1
        for each in winners:
            own = self.strings.words(each.value)
            words += self.strings.maybe(own) if each.conditions or is_replaceable else own
        return words

    @property
    def texts(self) -> list[Text]:
        """The value of an option that takes one text or a list of them."""
        if self.is_list:
            return self.words
        return [] if (text := self.text) is None else [text]

    def variables(self) -> dict[str, Text]:
        """Return a set of texts, such as an environment."""
        return {name: text for name, option in self.children().items() if (text := option.text) is not None}

    def document(self, depth: int = 0) -> Node:
        """Return it as the YAML or JSON that a module writes from it."""
        if depth > limits.NESTING:
            raise limits.OVER_LIMIT.error(self.span, limits.TOO_DEEP)
        if any(isinstance(each.value, Attributes) for each in self.definitions):
            children = {name: option for name, option in self.children().items() if option}
            entries = {name: option.document(depth + 1) for name, option in children.items()}
            return Mapping(entries, {name: option.span for name, option in children.items()}, self.span)
        if self.is_list:
            return Sequence([Scalar.of_text(word) for word in self.words], self.span)
        text = self.text
        return Scalar(None, "", self.span) if text is None else Scalar.of_text(text)


class _Assuming(Option):
    def __init__(self, option: Option, assumed: frozenset[str]) -> None:
        kept = (each._replace(conditions=each.conditions - assumed) for each in option.definitions)
        super().__init__(kept, option.strings, option.span)
        self.assumed = assumed

    def child(self, name: str) -> Option:
        return _Assuming(super().child(name), self.assumed)

    def _with(self, definitions: Iterable[Definition]) -> Option:
        return _Assuming(super()._with(definitions), self.assumed)


def more_arguments(unread: Opaque | None) -> list[Text]:
    """Return the word that stands for the flags which an unread expression may add."""
    return [Spread.of(unread.span, unread.text.unknown, "<more arguments>")] if unread else []
