"""Keeps secrets out of everything that is printed or written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

MASK = "***"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = frozenset(
    {"password", "passwd", "passphrase", "secret", "secrets", "credential", "credentials", "apikey", "authorization"}
)
_SECRET_ENDINGS = ("password", "passwd", "secret", "apikey", "authkey", "accesskey", "apitoken", "authtoken")
"""Of words that are run together, as in `PGPASSWORD`."""
_KINDS_OF_KEY = frozenset({"api", "access", "auth", "private"})
_SECRET_LAST_WORDS = frozenset({"token", "key", "pass", "pwd", "pw", "pat", "auth", "dsn", "salt"})
_SECRET_PLURAL_AFTER = {"keys": {"api", "access"}, "tokens": {"api", "auth", "access", "bearer"}}
# `bytes_per_token`, `eos_token` and `sort_key` are about text and tables, not access.
_HARMLESS_BEFORE = frozenset({"per", "a", "max", "min", "first", "eos", "bos", "pad", "unk", "stop", "sort", "type"})

_HINT = re.compile("pass|secret|cred|key|auth|token|pw|pat|dsn|salt|://|bearer|hf_|gh[pos]_|sk-|nvapi-")
"""Text without any of these holds no secret that the slower patterns could find."""
_VALUE = r"""("(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|%s)"""
_NAME = r"(?<![\w.-])([A-Za-z][\w.-]{0,100})"
_FLAG = re.compile(r"""(?<![\w-])(--?[A-Za-z][\w-]{0,100})(?:=|["']?,?[ \t]+(?!["']?-))""" + _VALUE % r"[^\s,\]]+")
_LINE_ASSIGNMENT = re.compile(
    rf"""^(?:[^\S\n]|[#;-])*+(?:export\s+)?["']?{_NAME}["']?[ \t]*(?!== )[=:][ \t]*(\S[^\r\n]*)""", re.MULTILINE
)
_ASSIGNMENT = re.compile(_NAME + r"""(?=(["']?(?:[ \t]*=(?:= )?+[ \t]*|:[-=]|:[ \t]*))[^\s,}])""")
_ASSIGNED = re.compile(r"""\[(?:"(?:[^"\\\n]|\\.)*+"|[^\]])*+\]?|""" + _VALUE % r"[^\s,}]+")
_BLOCK_NAME = re.compile(rf"""^([ \t-]*+)["']?{_NAME}["']?:[ \t]*+([|>][-+0-9]*+)?[ \t]*+(?:#.*)?\r?\n""", re.MULTILINE)
_LINE = re.compile(r"([ \t]*+)(- )?([^\r\n]*+)\r?\n?")
_NAME_THEN_VALUE = re.compile(rf"""name["']?:\s*["']?{_NAME}["']?,?\s*["']?value["']?:\s*""" + _VALUE % r"[^\s,}]+")
_FLAG_THEN_ITEM = re.compile(r"""(--[A-Za-z][\w-]{0,100})["']?,?[ \t]*\\?\r?\n[ \t]*(?:- +)?(?!["']?-)(\S[^\r\n]*)""")
_SELF_EVIDENT = re.compile(
    r"(?:://[^\s/:@]{0,200}:([^\s/@]+(?:@[^\s/@\"',]+)*)@|https?://([\w.~%+-]{1,400})@|[Bb]earer\s+([\w.~+/=-]{8,})"
    r"|[?&](?i:[\w-]{0,20}signature|sig|key)=([^\s&\"']+)"
    r"|://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"
    r"|\b((?:hf|ghp|gho|ghs|github_pat)_[A-Za-z0-9_]{16,}|(?:sk|nvapi|glpat)-[\w-]{12,}))"
)
_VALUE_GOES_ON = re.compile(_NAME + r"""(?=["']?[ \t]*(?:=[ \t]*|:[-=]|:[ \t]+)(?:"[^"]*|'[^']*|[^\s"',;{}]*)\Z)""")
_NAMES_A_SECRET = re.compile(r"(?i)(?:name|ref|path|file|dir)\Z|existing")
_LONGEST_DEFINITION = 200
PRIVATE_KEY_START = r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(PRIVATE_KEY_START + r"(.+?)(?=-----END |\Z)", re.DOTALL)


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    """Return whether a name looks like a secret's: `HF_TOKEN` and `--api-key` do, and `--tokenizer` does not."""
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or "$" in name:
        return False
    before = words[-2] if len(words) > 1 else ""
    return (
        any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words)
        or any(kind in _KINDS_OF_KEY and word in ("key", "token") for kind, word in pairwise(words))
        or (words[-1] in _SECRET_LAST_WORDS and before not in _HARMLESS_BEFORE and words != ["key"])
        or before in _SECRET_PLURAL_AFTER.get(words[-1], ())
    )


def holds_secret(variable: str) -> bool:
    """Return whether a variable holds a secret itself, and not its name or its place, as `secret_file` does."""
    return is_secret(variable) and not _NAMES_A_SECRET.search(variable)


def is_in_secret_variable(text: str, offset: int) -> bool:
    """Return whether `offset` is in the value that its line of `text` gives to a variable which holds a secret."""
    before = text[max(0, offset - _LONGEST_DEFINITION) : offset].rpartition("\n")[2]
    return _HINT.search(before.lower()) is not None and any(map(holds_secret, _VALUE_GOES_ON.findall(before)))


def secret_ranges(text: str) -> list[tuple[int, int]]:
    """Return where `text`, in any of the formats that are read, holds a secret's value. Sorted and disjoint."""
    if not _HINT.search(text.lower()):
        return []
    ranges = [match.span(match.lastindex or 0) for match in _SELF_EVIDENT.finditer(text)]
    ranges += [match.span(1) for match in _PRIVATE_KEY.finditer(text)]
    for pattern in (_FLAG, _LINE_ASSIGNMENT, _NAME_THEN_VALUE, _FLAG_THEN_ITEM):
        ranges += [match.span(2) for match in pattern.finditer(text) if is_secret(match[1])]
    hidden_to = 0  # values overlap in `a=b=c`, so reading each one would take quadratic time
    for match in _ASSIGNMENT.finditer(text):
        if match.end(2) >= hidden_to and is_secret(match[1]) and (value := _ASSIGNED.match(text, match.end(2))):
            ranges.append(value.span())
            hidden_to = value.end()
    hidden_to = 0
    for match in _BLOCK_NAME.finditer(text):
        if match.start() >= hidden_to and is_secret(match[2]) and (lines := list(_lines_under(match))):
            ranges += lines
            hidden_to = lines[-1][1]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _lines_under(name: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Yield the lines of a YAML block or list below its name. A mapping has names of its own."""
    depth = len(name[1])
    for line in _LINE.finditer(name.string, name.end()):
        if line[3]:
            is_under = len(line[1]) > depth or (len(line[1]) == depth and line[2])
            if not is_under or (not name[3] and ": " in f"{line[3]} "):
                return
            yield line.span(3)


@lru_cache(maxsize=1024)
def mask(text: str) -> str:
    """Return `text` with each secret that it can be seen to hold replaced."""
    if not (secrets := secret_ranges(text)):
        return text
    edges = [0, *(edge for secret in secrets for edge in secret), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def mask_value(name: str, value: str) -> str:
    """Return a value as it may be shown under that name."""
    return MASK if value and is_secret(name) else mask(value)


def mask_words(words: Iterable[str]) -> list[str]:
    """Return a command's words, with the values of secret flags and variables replaced."""
    masked, hiding = [], False
    for word in words:
        if word.startswith("-"):
            hiding = word.lstrip("-").replace("-", "_").isidentifier() and is_secret(word)
        masked.append(MASK if hiding and not word.startswith("-") else mask(word))
    return masked


def secret_words(words: Sequence[str]) -> list[bool]:
    """Return whether each of a command's words holds a secret, of which a message may then quote no part."""
    return [word != shown for word, shown in zip(words, mask_words(words), strict=True)]
