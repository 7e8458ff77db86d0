"""The one reader of command lines. An engine's declaration picks the grammar."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pinledger.core.findings import Rule, Severity
from pinledger.core.text import Text
from pinledger.engines.flags import Flag, knob_name
from pinledger.engines.reading import Given, Reading, quoted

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
_NEGATIVE = re.compile(r"-[0-9]+|-[0-9]*\.[0-9]+")
_JOINED = re.compile(r"\s*(--?[A-Za-z][\w.-]*)(?:\s|\Z)|\s+(--?[A-Za-z][\w.-]*)=")
_MOST = {"none": 0, "two": 2, "list": 10**6}
_STRAY_CAUSES = (
    (r"\s*", "an argument is empty", "remove it, or give its variable a value"),
    (r"\s*\\\s*", "a backslash arrives as an argument", "remove it: only a shell joins lines with one"),
    (r"\s*#.*", "a comment arrives as arguments", "move the comment out of the command"),
    (r"&&?|\|\|?|;|[12]?>.*", "{} arrives as an argument, since no shell runs here", "start it through `sh -c`"),
    (r"[\u2010-\u2015\u2212].*", "{} starts with a dash that is not a hyphen", "retype it with --"),
)


@dataclass(slots=True)
class Arguments:
    givens: list[Given] = field(default_factory=list)
    dotted: list[Given] = field(default_factory=list)
    """`--flag.key value`. Their names keep the keys."""
    loose: list[Text] = field(default_factory=list)
    """Words that belong to no flag, known or not."""
    after_switch: dict[int, Flag] = field(default_factory=dict)
    """The flag before a loose word, by the word's id, where that flag takes no value."""
    excused: set[int] = field(default_factory=set)
    """Ids of loose words that may be the value of an unresolved flag, or that follow a fault already reported."""

    def take_loose(self) -> Text | None:
        """The first loose word, for an engine that has a positional argument."""
        return self.loose.pop(0) if self.loose else None


def read_arguments(reading: Reading, words: Sequence[Text]) -> Arguments:
    """Call `settle_loose` once the engine has taken its positional arguments."""
    return _Reader(reading, words).read()


def settle_loose(reading: Reading, arguments: Arguments, severity: Severity = "error") -> None:
    """Only the first stray word is reported, since one mistake usually leaves several."""
    strays = []
    for word in arguments.loose:
        if word.unknown:
            reading.leave_open(word.value, word.unknown, word.span)
        elif id(word) not in arguments.excused:
            strays.append(word)
    if not strays:
        return
    word = strays[0]
    if reading.launch.after_entrypoint and not reading.build.is_official:
        severity = "note"  # the image's own entrypoint may take it
    if switch := arguments.after_switch.get(id(word)):
        if word.value.lower() in ("true", "false", "1", "0", "on", "off", "yes", "no"):
            report_needless_value(reading, switch, word, severity)
            return
    known = (row for row in _STRAY_CAUSES if re.fullmatch(row[0], word.value, re.DOTALL))
    _, message, remedy = next(known, ("", "{} belongs to no flag", "remove it, or quote the value that it is part of"))
    follows_secret = any(given.flag.knob.endswith(("key", "token")) for given in arguments.givens)
    reading.report(
        STRAY, word.span, message.format("a word" if follows_secret else quoted(word.value)), remedy, severity
    )


def report_needless_value(reading: Reading, flag: Flag, value: Text, severity: Severity = "error") -> None:
    remedy = f"write {flag.spelling} alone"
    if value.value.lower() in ("false", "0", "off", "no"):
        opposites = (f for f in reading.table.values() if f.knob == flag.knob and f.kind != flag.kind)
        opposite = next((f.spelling for f in opposites if f.spelling.startswith("--")), None)
        remedy = f"write {opposite}" if opposite else f"leave {flag.spelling} out"
    if severity == "error" and _arity_has_changed(reading, flag):
        severity = reading.server.by_version()
    reading.report(MALFORMED, value.span, f"{flag.spelling} takes no value in {reading.title}", remedy, severity)


def _arity_has_changed(reading: Reading, flag: Flag) -> bool:
    return any(other.arity != flag.arity for other in reading.engine.history.rows.get(flag.spelling, ()))


class _Reader:
    def __init__(self, reading: Reading, words: Sequence[Text]) -> None:
        self.reading = reading
        self.engine = reading.engine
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
            elif self._is_flag(word) and not self._split(word)[0].unknown:
                flag = self._read_flag(word)
                switch, excusing = (flag if flag and flag.arity == "none" else None), flag is None
            elif word.value != "--" or not self.engine.argparse:
                found.loose.append(word)
                if switch:
                    found.after_switch[id(word)] = switch
                if excusing:
                    found.excused.add(id(word))
                switch, excusing = None, excusing or bool(word.unknown)
        return found

    def _is_flag(self, word: Text) -> bool:
        text = word.value
        return text[:1] == "-" and text not in ("-", "--") and not _NEGATIVE.fullmatch(text)

    def _split(self, word: Text) -> tuple[Text, Text | None]:
        equals = word.value.find("=")
        return (word, None) if equals < 0 else (word[:equals], word[equals + 1 :])

    def _is_joined(self, word: Text) -> bool:
        """Reports a flag that shares its argument with white space or a value."""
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
        self.reading.report(MALFORMED, word.span, message, remedy, self._severity())
        flag = self.reading.table.get(name)
        if flag and flag.arity != "none":
            self._lose(flag, word)
        return True

    def _severity(self) -> Severity:
        """An entrypoint that is not the engine's own may split or add words."""
        return "warning" if self.reading.launch.after_entrypoint and not self.reading.build.is_official else "error"

    def _lose(self, flag: Flag, word: Text) -> None:
        """The knob is meant to be set, so its default must not stand in."""
        lost = Text.unresolved(word.span, f"{flag.spelling} does not get its value", "")
        self.found.givens.append(Given(flag, word, [lost]))

    def _read_flag(self, word: Text) -> Flag | None:
        """None where it cannot be told how many of the next words are its values."""
        engine, table = self.engine, self.reading.table
        name, attached = self._split(word)
        spelling, dot, _ = name.value.partition(".") if engine.dotted else (name.value, "", "")
        if engine.underscores and spelling.startswith("--"):
            spelling = spelling.replace("_", "-")
        flag = table.get(spelling)
        if flag is None and engine.argparse and spelling[:2] in table and not self._abbreviates(spelling):
            flag, name, attached, dot = table[spelling[:2]], word[:2], word[2:], ""  # as in -O3
        if flag is None:
            from pinledger.engines.names import find_flag

            flag = find_flag(self.reading, spelling, name)
        is_known = flag is not None
        flag = self._fitting(flag, attached) if flag else Flag(spelling, knob_name(spelling), "untyped", "optional")
        if attached is not None and not engine.argparse and is_known:
            message = f"{engine.title} does not take {spelling}=VALUE"
            if flag.arity == "none":
                report_needless_value(self.reading, flag, attached, self._severity())
            else:
                self.reading.report(MALFORMED, word.span, message, "put a space in place of =", self._severity())
        elif attached is not None and flag.arity == "none":
            report_needless_value(self.reading, flag, attached, self._severity())
        if attached is not None and flag.arity == "none":
            self._lose(flag, word)
            return flag
        values = [attached] if attached is not None else self._values(flag._replace(arity="one") if dot else flag)
        if values is None:
            severity = self.reading.server.by_version() if _arity_has_changed(self.reading, flag) else "error"
            remedy = "give it a value; a variable that is empty leaves none"
            self.reading.report(MALFORMED, word.span, f"{spelling} has no value", remedy, severity)
            self._lose(flag, word)
        else:
            (self.found.dotted if dot else self.found.givens).append(Given(flag, name, values))
        return flag if is_known else None

    def _abbreviates(self, spelling: str) -> bool:
        """Whether `-nd` is more likely a long name with one dash than `-n` with a value."""
        return f"-{spelling}" in self.reading.table or spelling in self.engine.history.rows

    def _fitting(self, flag: Flag, attached: Text | None) -> Flag:
        """Where the release is open to doubt, and releases differ on whether `flag` takes a value, follow the text."""
        rows = self.engine.history.rows.get(flag.spelling, ())
        if len(rows) < 2 or self.reading.build.is_floating:
            return flag
        has_value = attached is not None or self._next_value() is not None
        if flag.arity == "optional" or has_value == (flag.arity != "none"):
            return flag
        version = self.reading.version
        below, above = (
            (0, len(self.engine.history.releases)) if version is None else self.engine.history.around(version)
        )
        possible = (row for row in reversed(rows) if row.first <= above and row.last >= below)
        return next((row for row in possible if has_value == (row.arity != "none")), flag)

    def _next_value(self) -> Text | None:
        word = self.words[self.position] if self.position < len(self.words) else None
        if word is None or (self._is_flag(word) and " " not in word.value.partition("=")[0]):
            return None
        return None if word.value.lstrip().startswith("--") and _JOINED.match(word.value) else word

    def _values(self, flag: Flag) -> list[Text] | None:
        """None when there are too few."""
        values: list[Text] = []
        while len(values) < _MOST.get(flag.arity, 1):
            word = self._next_value()
            if word is None and not self.engine.argparse and flag.arity != "optional":
                # These programs take whatever comes next. Only one of their own flags shows that the value is missing.
                word = self.words[self.position] if self.position < len(self.words) else None
                word = None if word is None or word.value in self.engine.history.rows else word
            if word is None or (values and flag.arity == "list" and word.unknown):
                break
            values.append(word)
            self.position += 1
        return values if len(values) >= {"none": 0, "optional": 0, "two": 2}.get(flag.arity, 1) else None
