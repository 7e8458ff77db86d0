"""The one reader of command lines. An engine's declaration picks the grammar."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from pinledger.core.findings import Rule, Severity
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.secrets import is_secret
from pinledger.core.text import Text
from pinledger.engines.args.values import quoted
from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.flags import Flag, knob_name
from pinledger.runtimes.compose.traps import STRAY_ARGUMENT
from pinledger.runtimes.launch import Unresolved

MALFORMED = Rule(
    "argument-malformed",
    "error",
    "A flag lacks its value, shares one argument with it, or is given a value that it does not take.",
    "give each flag and each value as an argument of its own",
)
STRAY = Rule(
    "argument-stray",
    "error",
    "An argument is empty or belongs to no flag, so the engine refuses to start.",
    "remove it",
)
MOST_WORDS = 10_000
_NEGATIVE = re.compile(r"-[0-9]+|-[0-9]*\.[0-9]+")
_MAYBE = re.compile(r"<maybe (-[^<>]*)>")
_LONG = re.compile(r"--[a-z]")
_JOINED = re.compile(r"\s*(--?[A-Za-z][\w.-]*)(?:\s|\Z)|\s+(--?[A-Za-z][\w.-]*)=")
_TRUTH_WORDS = {"true": True, "1": True, "on": True, "yes": True, "false": False, "0": False, "off": False, "no": False}
_NAMES_A_MODEL = re.compile(
    r"(?i)\A(?!.*(?:args|flags|opts|options|[@*]))(?:.*(?:model|path|repo|dir|weights|checkpoint|ckpt|/)|\$\{?1)"
)
_LEAST = {"none": 0, "optional": 0, "two": 2}
_MOST = {"none": 0, "two": 2, "list": MOST_WORDS}
_STRAY_CAUSES = (
    (r"\s*", "an argument is empty", "remove it, or give its variable a value"),
    (r"\s*\\\s*", "a backslash arrives as an argument", "remove it: only a shell joins lines with one"),
    (r"\s*#.*", "a comment arrives as arguments", "move the comment out of the command"),
    (r"&&?|\|\|?|;|[12]?>.*", "{} arrives as an argument, since no shell runs here", "start it through `sh -c`"),
    (r"[\u2010-\u2015\u2212].*", "{} starts with a dash that is not a hyphen", "retype it with --"),
)


class StrayWord(NamedTuple):
    """A word that belongs to no flag."""

    word: Text
    after: Flag | None
    """The flag just before it, where that takes no value."""
    is_excused: bool
    """It may be the value of an unknown or unresolved flag, or it follows a fault that is reported."""


class Arguments(Struct):
    uses: list[FlagUse] = field(default_factory=list)
    dotted: list[FlagUse] = field(default_factory=list)
    """`--flag.key value`. Their names keep the keys."""
    loose: list[StrayWord] = field(default_factory=list)

    def take_positional(self) -> Text | None:
        """Remove and return the first loose word, unless it is plainly a mistake or the value of something else."""
        if not self.loose:
            return None
        word, after, is_excused = self.loose[0]
        if is_excused or (after and word.value.lower() in _TRUTH_WORDS) or (not word.unknown and _cause(word)):
            return None
        return None if may_hold_flags(word) else self.loose.pop(0).word


def may_hold_flags(word: Text) -> bool:
    """Return whether a word where a model may stand could expand to flags, as `$ARGS` does and `$MODEL` does not."""
    return bool(word.unknown) and not _NAMES_A_MODEL.search(word.value)


def read_arguments(builder: ServerBuilder, words: Sequence[Text]) -> Arguments:
    """Sort `words` into flags and loose words. Call `settle_loose` once positional ones are taken."""
    if len(words) > MOST_WORDS:
        builder.report(OVER_LIMIT, words[MOST_WORDS].span, f"a server has more than {MOST_WORDS:,} arguments")
        builder.doubt, words = "its arguments are too many to read", ()
    return _Reader(builder, words).read()


def settle_loose(builder: ServerBuilder, arguments: Arguments, severity: Severity = "error") -> None:
    """Report the first word that belongs to no flag. One mistake usually leaves several."""
    for word, _, _ in arguments.loose:
        if word.unknown:
            builder.leave_open(word.value, word.unknown, word.span)
    stray = next((loose for loose in arguments.loose if not loose.word.unknown and not loose.is_excused), None)
    if stray is None:
        return
    word = stray.word
    if builder.has_own_entrypoint:
        severity = "note"
    if stray.after and word.value.lower() in _TRUTH_WORDS:
        report_needless_value(builder, stray.after, word, severity)
        return
    message, remedy = _cause(word) or ("{} belongs to no flag", "remove it, or quote the value that it is part of")
    # It may be the rest of a secret that has a space in it.
    shown = "a word" if any(is_secret(use.flag.knob) for use in arguments.uses) else quoted(word.public)
    builder.report(STRAY, word.span, message.format(shown), remedy, severity)


def _cause(word: Text) -> tuple[str, str] | None:
    if word.value[:1].isalnum() and word.value[1:2] != ">":
        return None
    return next(((m, r) for pattern, m, r in _STRAY_CAUSES if re.fullmatch(pattern, word.value, re.DOTALL)), None)


def report_needless_value(builder: ServerBuilder, flag: Flag, value: Text, severity: Severity = "error") -> None:
    remedy = f"write {flag.spelling} alone"
    if _TRUTH_WORDS.get(value.value.lower()) is False:
        opposites = (f for f in builder.table.values() if f.knob == flag.knob and f.kind != flag.kind)
        opposite = next((f.spelling for f in opposites if f.spelling.startswith("--")), None)
        remedy = f"write {opposite}" if opposite else f"leave {flag.spelling} out"
    if severity == "error" and _arity_may_differ(builder, flag):
        severity = builder.settings.by_version()
    builder.report(MALFORMED, value.span, f"{flag.spelling} takes no value in {builder.title}", remedy, severity)


def _arity_may_differ(builder: ServerBuilder, flag: Flag) -> bool:
    if builder.grammar.is_forked and not builder.is_stock:
        return True
    return any(other.arity != flag.arity for other in builder.grammar.history.rows.get(flag.spelling, ()))


def _is_flag(text: str) -> bool:
    if text[:1] != "-" or text in ("-", "--"):
        return False
    return text[1] == "-" or not _NEGATIVE.fullmatch(text)


def _split(word: Text) -> tuple[Text, Text | None]:
    equals = word.value.find("=")
    return (word, None) if equals < 0 else (word[:equals], word[equals + 1 :])


class _Reader:
    def __init__(self, builder: ServerBuilder, words: Sequence[Text]) -> None:
        self.builder = builder
        self.grammar = builder.grammar
        self.words = words
        self.position = 0
        self.found = Arguments()

    def read(self) -> Arguments:
        words, found = self.words, self.found
        switch: Flag | None = None
        excusing = False
        while self.position < len(words):
            word = words[self.position]
            self.position += 1
            if self._is_joined(word):
                switch, excusing = None, True
            elif word.value[:1] == "<" and word.unknown and (maybe := _MAYBE.fullmatch(word.value)):
                self._read_maybe(word, maybe[1].split(","))
                switch, excusing = None, True
            elif _is_flag(word.value) and not (parts := _split(word))[0].unknown:
                flag = self._read_flag(word, *parts)
                switch = flag if flag and flag.arity == "none" else None
                last = words[self.position - 1].value
                # JSON that was split at its spaces is reported once, as JSON.
                excusing = flag is None or ("{" in last and last.count("{") > last.count("}"))
            elif word.value != "--" or not self.grammar.argparse:
                found.loose.append(StrayWord(word, switch, excusing))
                switch, excusing = None, excusing or bool(word.unknown)
        return found

    def _is_joined(self, word: Text) -> bool:
        """Report a flag that shares its argument with white space or a value."""
        text = word.value
        match = _JOINED.match(text) if " " in text or not text.isprintable() else None
        if match is None or word[: match.end()].unknown:
            return False
        name = match[1] or match[2]
        if text[0].isspace():
            message = f"{name} starts with white space, so it is not read as a flag"
            remedy = "remove the backslash or the space before it"
        elif text.rstrip() == name:
            message = f"{name} ends in {'a carriage return' if text[-1] == chr(13) else 'white space'}"
            remedy = "save the file with LF line ends" if text[-1] == "\r" else "remove it"
        else:
            message, remedy = f"{name} and what follows it are one argument, which nothing splits", ""
        # Compose's reader reports the first of the backslashes that do this, and its remedy covers the rest.
        if not (text[0].isspace() and any(found.rule == STRAY_ARGUMENT.id for found in self.builder.launch.findings)):
            self.builder.report(MALFORMED, word.span, message, remedy, self._severity())
        flag = self.builder.table.get(name)
        if flag and flag.arity != "none":
            self._lose(flag, word)
        return True

    def _severity(self) -> Severity:
        return "warning" if self.builder.has_own_entrypoint else "error"

    def _lose(self, flag: Flag, word: Text) -> None:
        """Mark a knob as unknown. It is meant to be set, so its default must not stand in."""
        lost = Text.unresolved(word.span, f"{flag.spelling} does not get its value", "")
        self.found.uses.append(FlagUse(flag, word, [lost]))

    def _read_flag(self, word: Text, name: Text, attached: Text | None) -> Flag | None:
        """Read a flag with its values and return it, or return None if it is not known."""
        grammar, table = self.grammar, self.builder.table
        spelling, dot, _ = name.value.partition(".") if grammar.dotted else (name.value, "", "")
        if grammar.underscores and spelling[:2] == "--":
            spelling = spelling.replace("_", "-")
        flag = table.get(spelling)
        if flag is None and grammar.argparse and spelling[:2] in table and not self._is_long(spelling):
            flag, name, attached, dot = table[spelling[:2]], word[:2], word[2:], ""  # as in -O3
        if flag is None:
            from pinledger.engines.args.unknown_names import find_flag

            flag = find_flag(self.builder, spelling, name)
        if flag is None:
            self._read_unknown(Flag(spelling, knob_name(spelling), "untyped", "optional"), name, attached)
            return None
        flag = self._fitting(flag, attached)
        values = self._values("one" if dot else flag.arity) if attached is None else [attached]
        if attached is not None and flag.arity == "none":
            report_needless_value(self.builder, flag, attached, self._severity())
            self._lose(flag, word)
        elif values is None:
            severity = self.builder.settings.by_version() if _arity_may_differ(self.builder, flag) else "error"
            remedy = "give it a value; a variable that is empty leaves none"
            self.builder.report(MALFORMED, word.span, f"{spelling} has no value", remedy, severity)
            self._lose(flag, word)
        else:
            if attached is not None and not grammar.argparse:
                message = f"{self.builder.engine_title} does not take {spelling}=VALUE"
                self.builder.report(MALFORMED, word.span, message, "put a space in place of =", self._severity())
            (self.found.dotted if dot else self.found.uses).append(FlagUse(flag, name, values))
        return flag

    def _read_maybe(self, word: Text, spellings: list[str]) -> None:
        """Read flags that a script passes on one branch only. Their knobs are unknown, and no others."""
        flags = [self.builder.table.get(spelling.partition(".")[0].replace("_", "-")) for spelling in spellings]
        if any(flag is None or flag.knob in ("config", "models_preset") for flag in flags):
            self.builder.leave_open(word.value, word.unknown, word.span)
            return
        self.builder.settings.unresolved.append(Unresolved(word.value, word.unknown, word.span))
        self.found.uses += [FlagUse(flag, word, [word]) for flag in flags if flag]

    def _read_unknown(self, flag: Flag, name: Text, attached: Text | None) -> None:
        """Read an unknown flag, which is taken to have a value if one follows."""
        values = self._values(flag.arity) if attached is None else [attached]
        if flag.knob in self.grammar.knobs:
            self._lose(flag, name)
        elif flag.knob:
            self.found.uses.append(FlagUse(flag, name, values or ()))

    def _is_long(self, spelling: str) -> bool:
        """Return whether `-nd` is more likely a long name with one dash than `-n` with a value."""
        return f"-{spelling}" in self.builder.table or spelling in self.grammar.history.rows

    def _fitting(self, flag: Flag, attached: Text | None) -> Flag:
        """Return the form of `flag` that fits the text, where the possible releases differ on its taking a value."""
        if flag.kind == "bool" and not self.builder.build.is_official and attached is None and not self._next_value():
            return flag._replace(kind="on", arity="none")  # as llama.cpp's forks have `--fit`
        rows = self.grammar.history.rows.get(flag.spelling, ())
        if len(rows) < 2 or self.builder.build.is_floating:
            return flag
        has_value = attached is not None or self._next_value() is not None
        if flag.arity == "optional" or has_value == (flag.arity != "none"):
            return flag
        version = self.builder.version
        below, above = (
            (0, len(self.grammar.history.releases)) if version is None else self.grammar.history.around(version)
        )
        possible = (row for row in reversed(rows) if row.first <= above and row.last >= below)
        return next((row for row in possible if has_value == (row.arity != "none")), flag)

    def _next_value(self) -> Text | None:
        word = self.words[self.position] if self.position < len(self.words) else None
        if word is None or (_is_flag(word.value) and " " not in word.value.partition("=")[0]):
            return None
        joined = _JOINED.match(word.value) if "-" in word.value else None
        name = (joined[1] or joined[2]) if joined else ""
        return None if name.startswith("--") or name in self.builder.table else word

    def _values(self, arity: str) -> list[Text] | None:
        """Take a flag's values, or return None when there are too few."""
        values: list[Text] = []
        while len(values) < _MOST.get(arity, 1):
            word = self._next_value()
            if word is None and not self.grammar.argparse and arity != "optional":
                # These programs take whatever comes next. Only a flag there shows that the value is missing.
                word = self.words[self.position] if self.position < len(self.words) else None
                word = (
                    None if word is None or word.value in self.grammar.history.rows or _LONG.match(word.value) else word
                )
            if word is None or (values and arity == "list" and word.unknown):
                break
            if word.unknown and arity == "optional":
                self.builder.leave_open(word.value, word.unknown, word.span)  # it may be flags instead
            values.append(word)
            self.position += 1
        return values if len(values) >= _LEAST.get(arity, 1) else None
