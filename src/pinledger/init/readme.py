"""Finds the cards that a README names."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.findings import InputError
from pinledger.hardware.names import find_products
from pinledger.hardware.products import Product
from pinledger.repo.workspace import Workspace, folders_above

_README = re.compile(r"readme(?:\.(?:md|markdown|rst|txt|adoc|org))?", re.IGNORECASE)
_MOST_CHARACTERS = 200_000
_MOST_WORDS = 6
_ADDRESS = re.compile(r"https?://\S+|\]\([^)\s]*\)")
# A name does not run on past punctuation, except for a size in brackets.
_PHRASE = re.compile(r"(?:[^\W_]|[ *+_(\u00d7-]|(?<=\w)\.(?=\w))+")
_WORD = re.compile(r"\d{1,2} ?[x\u00d7](?![a-z]\b|tx?\b)|[^\W_]+(?:\.[^\W_]+)*", re.IGNORECASE)
_MULTIPLIER = re.compile(r"([1-9]\d?) ?[x\u00d7]|[x\u00d7]([1-9])", re.IGNORECASE)
_COUNTS = {"dual": 2, "two": 2, "three": 3, "triple": 3, "quad": 4, "four": 4, "eight": 8}
# Without a word such as these, `8000` is a port, `M2` a disk and `L4` a network layer.
_SURE = re.compile(
    r"nvidia|geforce|tesla|quadro|[rg]tx|dgx|jetson|radeon|instinct|ryzen|strix|\brx\b|\barc\b|gaudi|apple|mac"
    r"|\bm\d (?:pro|max|ultra)|\b(?:[ahv]100|[hb]200|g[bh]\d+|l40s|mi\d{2,3}x?)\b",
    re.IGNORECASE,
)
_ABOUT_CARDS = re.compile(r"\b(?:gpus?|vram|cuda)\b", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[AHLPTV]\d+[A-Z]?\b|[345]0[6-9]0\b")


class Mention(NamedTuple):
    """A card that one line of a README names."""

    sizes: tuple[Product, ...]
    """Each product that the name can mean."""
    number: int
    path: str
    line: str


def readmes_above(workspace: Workspace, folder: str) -> Iterator[list[Mention]]:
    """Yield the mentions of each README in `folder` and the folders above it, nearest first."""
    for above in folders_above(posixpath.join(folder, "_")):
        for name in filter(_README.fullmatch, workspace.names_in(above)):
            path = posixpath.join(above, name)
            with contextlib.suppress(InputError):
                yield mentions_in(path, workspace.file(path).text)


def mentions_in(path: str, text: str) -> list[Mention]:
    """Return every card that `text` names, with the number that stands beside it."""
    return [
        Mention(sizes, count, path, line)
        for line in text[:_MOST_CHARACTERS].splitlines()
        if _SURE.search(line) or _ABOUT_CARDS.search(line)
        for phrase in _PHRASE.findall(_ADDRESS.sub(",", " ".join(line.split())))
        for sizes, count in _cards_among(_WORD.findall(phrase), _ABOUT_CARDS.search(line) is not None)
    ]


def _cards_among(words: list[str], is_about_cards: bool) -> Iterator[tuple[tuple[Product, ...], int]]:
    """Yield the card that each longest run of words names."""
    start = 0
    while start < len(words):
        for end in range(min(start + _MOST_WORDS, len(words)), start, -1):
            name = " ".join(words[start:end])
            is_card = _SURE.search(name) or (is_about_cards and _PLAIN_NAME.match(name))
            if is_card and (sizes := find_products(name) or find_products(name.removesuffix("s"))):
                yield tuple(sizes), _count([*words[max(start - 1, 0) : start], *words[end : end + 1]])
                start = end - 1
                break
        start += 1


def _count(neighbours: list[str]) -> int:
    counts = [int(match[1] or match[2]) for word in neighbours if (match := _MULTIPLIER.fullmatch(word))]
    return max(counts, default=_COUNTS.get(neighbours[0].lower(), 1) if neighbours else 1)
