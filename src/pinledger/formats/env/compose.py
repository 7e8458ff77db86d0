"""Reads `.env` and `env_file` as Docker Compose does."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import cast

from pinledger.core.findings import InputError
from pinledger.core.secrets import is_secret
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.env import traps
from pinledger.formats.env.model import RECENT_FILES, EnvFile
from pinledger.formats.interpolation import GO_SPACE, Interpolator, unescape

_BLANK = "\t\v\f\r \x85\xa0"
_SKIPPED = re.compile(f"(?:[{GO_SPACE}]++|#[^\n]*+)*+")
_KEY = re.compile(rf"(?:export(?=[\t\n\f\r ])[{_BLANK}]*+)?([\w.\[\]{_BLANK}-]*+)(.?)[{_BLANK}]*+", re.DOTALL)
_QUOTED = {quote: re.compile(rf"{quote}((?:[^{quote}\\]++|\\.)*+){quote}", re.DOTALL) for quote in "'\""}
_ESCAPE = re.compile(r"\\(0[0-9]{0,3}|.)|[\udc80-\udcff]", re.DOTALL)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_IN_DOUBLE_QUOTES = {**_CONTROLS, "$": "$$", '"': '"', "\\": "\\"}
_SHELL_ONLY = re.compile(r"(?<![$\\])\$\(|\A~(?:/|\Z)|\A`.*`\Z")
_LINE_END = re.compile(f"[{_BLANK}]*+(?:[#\n]|\\Z)")
_REPLACEMENT = "\ufffd"


def read_compose_env(
    file: File, inherited: Mapping[str, Text], earlier: Mapping[str, Text], caller_may_export: bool
) -> EnvFile:
    """Read an env file as Compose does. Raises InputError where Compose would stop."""
    return _read_alone(file) or _Reader(file, inherited, earlier, caller_may_export).read()


@lru_cache(maxsize=RECENT_FILES)
def _read_alone(file: File) -> EnvFile | None:
    """Read a file that means the same in every environment, or return None for any other."""
    if "$" not in file.text:
        with suppress(InputError):
            reader = _Reader(file, {}, {}, caller_may_export=False)
            env = reader.read()
            return None if reader.looked_outside else env
    return None


class _Reader:
    def __init__(
        self, file: File, inherited: Mapping[str, Text], earlier: Mapping[str, Text], caller_may_export: bool
    ) -> None:
        self.file = file
        self.inherited = inherited
        self.env = EnvFile()
        self.looked_outside = False
        """Whether the reading so far depends on more than the file."""
        # Unlike a shell, Compose prefers its caller's value to one that the file has just set.
        layers = cast("list[dict[str, Text]]", [inherited, self.env.values, earlier])
        self.interpolator = Interpolator(ChainMap(*layers), caller_may_export)

    def read(self) -> EnvFile:
        source, position = self.file.text, 0
        after_quote = ""
        while (skipped := _SKIPPED.match(source, position)) and skipped.end() < len(source):
            head = _KEY.match(source, skipped.end())
            assert head is not None
            key, mark = head[1].rstrip(_BLANK), head[2]
            name = Span(self.file, head.start(1), head.start(1) + len(key))
            if mark not in ("=", ":", "\n", ""):
                raise self._refusal(Span(self.file, *head.span(2)), f"a name cannot hold {mark!r}", after_quote)
            if not mark:
                return self._read_last_word(name)
            if " " in key:
                raise self._refusal(name, "a name cannot hold a space", after_quote)
            if mark == "\n":
                if not after_quote:
                    self._pass_on(key, name)
                position, after_quote = head.end(), ""
                continue
            if mark == ":":
                message = f"only Compose reads `{key}:` as setting a variable"
                self.env.report(traps.DIALECT_DEPENDENT.at(name, message, "write = for :", severity="warning"), key)
            if source[head.end() : head.end() + 1] in _QUOTED:
                position = self._read_quoted(key, name, head.end())
                after_quote = "" if _LINE_END.match(source, position) else key
            else:
                position, after_quote = self._read_bare(key, name, head.end(), head.end() > head.end(2)), ""
        return self.env

    def _refusal(self, where: Span, cause: str, after_quote: str) -> InputError:
        if after_quote:
            message = f"Compose refuses this file: the quotes of {after_quote} have closed, and more text follows"
            return traps.REFUSED.error(where, message, f"check the quotes of {after_quote}; put JSON in single quotes")
        if traps.STRAY_BYTE.match(where.text):
            cause = "a name holds a byte that is not UTF-8"
        return traps.REFUSED.error(where, f"Compose refuses this file: {cause}")

    def _read_last_word(self, name: Span) -> EnvFile:
        """Take a last word with no = and no line end as the value of a variable that has no name, as Compose does."""
        if name.start == len(self.file.text):
            raise self._refusal(name, "nothing follows `export`", "")
        self.env.values[""], self.env.key_spans[""] = Text.at(name, "env-file"), name
        message = "this last line has no = and no line end, so Compose makes it a variable with no name"
        self.env.report(traps.LINE_LOST.at(name, message, "write NAME=value, or end the line"))
        return self.env

    def _pass_on(self, key: str, name: Span) -> None:
        self.looked_outside = True
        if key in self.inherited:
            self.env.values[key], self.env.key_spans[key] = self.inherited[key], name
        elif key and key not in self.env.values:
            message = f"{key} has no =, so its value comes from whoever starts Compose"
            self.env.report(traps.OUTSIDE_VALUE.at(name, message, "write NAME=value"), key)
            if self.interpolator.caller_may_export and key not in self.interpolator.variables:
                self.env.values[key], self.env.key_spans[key] = Text.unresolved(name, message), name

    def _read_bare(self, key: str, name: Span, start: int, after_space: bool) -> int:
        end = self.file.text.find("\n", start)
        end = len(self.file.text) if end < 0 else end
        value = self.file.text[start:end].partition(" #")[0].rstrip(GO_SPACE)
        if self.file.text.startswith("\r\n", start - 1):  # an empty value stands before the line end, not in it
            start -= 1
        typed = Span(self.file, start, start + len(value))
        text = (
            Text.at(typed, "env-file") if value.isascii() else unescape(typed, traps.STRAY_BYTE, lambda _: _REPLACEMENT)
        )
        self._assign(key, name, typed, text)
        if "\t#" in value or (after_space and value.startswith("#")):
            cause = "a tab, not a space, comes before it" if "\t#" in value else "no value comes before it"
            message = f"Compose keeps this comment as part of {key}, because {cause}"
            self.env.report(traps.COMMENT_IN_VALUE.at(typed, message), key)
        elif value.endswith("\\"):
            message = f"Compose keeps the backslash at the end of {key}, and does not join the next line"
            self.env.report(traps.VALUE_ALTERED.at(typed, message, "write the value on one line"), key)
        return end

    def _read_quoted(self, key: str, name: Span, start: int) -> int:
        quote = self.file.text[start]
        match = _QUOTED[quote].match(self.file.text, start)
        if match is None:
            message = f"Compose refuses this file: the quote that opens {key} is never closed"
            raise traps.REFUSED.error(Span(self.file, start, start + 1), message, "close the quote")
        typed = Span(self.file, *match.span(1))
        if quote == "'":
            traps.assign(self.env, key, name, unescape(typed, _ESCAPE, _in_single_quotes))
        else:
            self._assign(key, name, typed, unescape(typed, _ESCAPE, _in_double_quotes))
            if "\\" in match[1] and any(escape[1] in _CONTROLS for escape in _ESCAPE.finditer(match[1])):
                message = f"inside double quotes, Compose turns an escape such as \\n in {key} into a control character"
                self.env.report(traps.VALUE_ALTERED.at(typed, message), key)
        is_cut = not _LINE_END.match(self.file.text, match.end())
        traps.report_swallowed(self.env, key, typed, certain=is_cut)
        if is_cut:
            message = f"Compose ends {key} at its closing quote, and what follows is not part of it"
            where = Span(self.file, match.end(), match.end() + 1)
            self.env.report(traps.VALUE_ALTERED.at(where, message, "put the whole value in single quotes"), key)
        return match.end()

    def _assign(self, key: str, name: Span, typed: Span, text: Text) -> None:
        if "$" in text.value:
            self.looked_outside = True
            self.interpolator.references.clear()
            text = self.interpolator.expand(text)
            self._report_references(key, typed)
        traps.assign(self.env, key, name, text)
        if _SHELL_ONLY.search(typed.text):
            message = f"Compose runs no shell, so the command, sum or ~ in {key} is passed on as typed"
            self.env.report(traps.NOT_EXPANDED.at(typed, message), key)

    def _report_references(self, key: str, typed: Span) -> None:
        if "$$" in typed.text:
            self.env.report(traps.VALUE_ALTERED.at(typed, f"Compose reads $$ in {key} as one $"), key)
        for reference in self.interpolator.references:
            # What follows a $ in a password is part of the password.
            name = "a variable" if is_secret(key) else reference.name
            if not reference.is_set and not reference.operator:
                message = f"{key} uses {name}, which is not set above it: it is empty unless Compose's caller sets it"
                remedy = "set it above this line; if the $ is meant as text, put the value in single quotes"
                self.env.report(traps.OUTSIDE_VALUE.at(reference.span, message, remedy), key)
            elif (own := self.env.values.get(reference.name)) and self.inherited.get(
                reference.name, own
            ).value != own.value:
                message = f"{key} takes {name} from the project's variables, not from the line above"
                remedy = "give the two the same value, or different names"
                self.env.report(traps.OUTSIDE_VALUE.at(reference.span, message, remedy, severity="note"), key)


def _in_single_quotes(escape: re.Match[str]) -> str:
    return "'" if escape[1] == "'" else traps.STRAY_BYTE.sub(_REPLACEMENT, escape[0])


def _in_double_quotes(escape: re.Match[str]) -> str:
    body = escape[1] or ""
    if body.startswith("0"):
        return chr(int(body, 8)) if re.fullmatch("0[0-3][0-7]{2}", body) else "\\" + body[1:]
    return _IN_DOUBLE_QUOTES.get(body) or traps.STRAY_BYTE.sub(_REPLACEMENT, escape[0])
