"""Shell values that are only partly known, and what two of them have in common."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from pinledger.core.source import Span
from pinledger.core.text import Cutter, Text

UNDECIDED = "it depends on a condition that is only decided at run time"
_CHECKOUT = "it depends on where the repository is checked out"
_CHECKOUT_SHOWN = "<repo>"
_WORD = re.compile(r"\S+")
_FLAG = re.compile(r"--?[A-Za-z]")
_HOLDS_FLAG = re.compile(r"(?:^|\s)--?[A-Za-z]")
_MOST_FLAGS_COMPARED = 300


class Spread(Text):
    """An unresolved word that may stand for any number of arguments, or for none."""

    __slots__ = ()

    @classmethod
    def of(cls, span: Span, why: str, shown: str | None = None) -> Spread:
        return cls(Text.unresolved(span, why, shown).pieces)


class Masked(Cutter):
    """A text to be parsed. What an outer layer left unresolved is not syntax, whatever it looks like."""

    def __init__(self, text: Text) -> None:
        if text.unknown:
            text = Text(tuple(replace(p, text="?") if p.unknown and not p.text else p for p in text.pieces))
        super().__init__(text)
        self.source = masked(text)

    def replaced(self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str], Text], Text]) -> Text:
        """Return the text with each match replaced.

        `replacement` is also given the matched part, and bounds the growth.
        """
        parts, cursor = [], 0
        for match in pattern.finditer(self.source):
            parts += [self.cut(cursor, match.start()), replacement(match, self.cut(*match.span()))]
            cursor = match.end()
        return Text.join([*parts, self.cut(cursor, len(self.source))])


def known(text: Text) -> str:
    """Return the characters of `text` that are certain."""
    return "".join([piece.text for piece in text.pieces if not piece.unknown])


def masked(text: Text, filler: str = "\ufffd") -> str:
    """Return `text.value` with its unresolved parts blotted out, so that they are not taken for syntax."""
    return "".join([filler * len(piece.text) if piece.unknown else piece.text for piece in text.pieces])


def in_checkout(path: str, span: Span) -> Text:
    """Return the absolute path of a repository file, of which only the end is known."""
    root = Text.unresolved(span, _CHECKOUT, _CHECKOUT_SHOWN)
    return root + Text.placed(f"/{path}", span) if path else root


def checkout_path(text: Text) -> str | None:
    """Return the path in the repository that `text` names, if it was built on `in_checkout`."""
    first, *rest = text.pieces
    if first.unknown != _CHECKOUT or any(piece.unknown for piece in rest):
        return None
    path = posixpath.normpath(text.value[len(first.text) :].lstrip("/"))
    return "" if path == "." else path


def file_name(path: Text) -> str:
    """Return the last part of a path, or "" if that is not known."""
    name = (masked(path) if path.unknown else path.value).rpartition("/")[2]
    return "" if "\ufffd" in name else name


def same(one: Text, other: Text) -> bool:
    """Return whether two texts stand for the same value."""
    return one is other or (one.value == other.value and bool(one.unknown) == bool(other.unknown))


def either_text(one: Text, other: Text) -> Text:
    """Return a value that is one of the two. The words that they share stay known."""
    if same(one, other):
        return one
    if len(one.pieces) == 1 and one.unknown and one.unknown != _CHECKOUT:
        return one
    if any(_HOLDS_FLAG.search(known(text)) for text in (one, other)):
        shared = either_words(*map(_words, (one, other)))
        if any(word.unknown for word in shared):
            return Text.join(part for word in shared for part in (word, Text.placed(" ", word.span)))[:-1]
    return _either_word(one, other)


def _words(text: Text) -> list[Text]:
    source = Masked(text)
    return [source.cut(*word.span()) for word in _WORD.finditer(source.source)]


def _either_word(one: Text, other: Text) -> Text:
    if same(one, other):
        return one
    name = file_name(one)
    if name and name == file_name(other):
        return Text.unresolved(one.span, UNDECIDED, "<folder>") + Text.placed("/", one.span) + one[-len(name) :]
    if one.unknown or other.unknown:
        doubted = one if one.unknown else other
        if not known(doubted) and doubted.unknown != _CHECKOUT:
            return Text(doubted.pieces)
    return Text.unresolved((one if one.value else other).span, UNDECIDED, "<one of several>")


def either_words(one: Sequence[Text], other: Sequence[Text]) -> list[Text]:
    """Return arguments that are one of the two lists.

    They are compared flag by flag, so that no value changes its flag.
    """
    from difflib import SequenceMatcher

    ours, theirs = _by_flag(one), _by_flag(other)
    if max(len(ours), len(theirs)) > _MOST_FLAGS_COMPARED:
        return [_maybe([*one, *other])]
    our_flags, their_flags = ([group[0].value for group in side] for side in (ours, theirs))
    matcher = SequenceMatcher(None, our_flags, their_flags, autojunk=False)
    words: list[Text] = []
    for verdict, a, a_end, b, b_end in matcher.get_opcodes():
        if verdict == "equal":
            for group, twin in zip(ours[a:a_end], theirs[b:b_end], strict=True):
                words += _either_group(group, twin)
        else:
            words.append(_maybe([word for group in ours[a:a_end] + theirs[b:b_end] for word in group]))
    return words


def _by_flag(words: Sequence[Text]) -> list[list[Text]]:
    groups: list[list[Text]] = []
    for word in words:
        if not groups or _FLAG.match(word.value) or (isinstance(word, Spread) and len(groups[-1]) > 1):
            groups.append([])
        groups[-1].append(word)
    return groups


def _either_group(one: list[Text], other: list[Text]) -> list[Text]:
    words: list[Text] = []
    for at, (ours, theirs) in enumerate(zip_longest(one, other)):
        if ours is None or theirs is None or isinstance(ours, Spread) != isinstance(theirs, Spread):
            return [*words, _maybe(one[at:] + other[at:])]
        words.append(ours if isinstance(ours, Spread) else _either_word(ours, theirs))
    return words


def _maybe(words: list[Text]) -> Spread:
    for word in words:
        if isinstance(word, Spread):
            return word
    flags = dict.fromkeys(word.value.partition("=")[0] for word in words if _FLAG.match(word.value))
    return Spread.of(words[0].span, UNDECIDED, f"<maybe {','.join(flags) or 'more'}>")
