"""Turns typed words into values: variables, `${...}`, arithmetic and substitutions."""

from __future__ import annotations

import re
from typing import Literal

from pinledger.core import limits
from pinledger.core.findings import Finding, Rule
from pinledger.core.text import Origin, Text
from pinledger.formats.shell import operators
from pinledger.formats.shell.arithmetic import UNKNOWN, BadArithmetic, Calculator
from pinledger.formats.shell.fields import Chunk, Quoting, expand_braces, split_fields
from pinledger.formats.shell.patterns import Glob
from pinledger.formats.shell.state import ShellLimits, ShellState, Value, Variable, words_of
from pinledger.formats.shell.substitutions import PROGRAMS, output_of
from pinledger.formats.shell.syntax import (
    Arithmetic,
    Chain,
    Characters,
    Parameter,
    Part,
    Simple,
    Substitution,
    Word,
)
from pinledger.formats.shell.values import Spread, known, masked

EXPANSION_FAILS = Rule(
    "shell-expansion-fails",
    "warning",
    "The shell refuses a sum, a `${...}` or an assignment, and skips the command that holds it.",
    "correct the expression, or write the value itself",
)
FROM_CALLER = "the caller supplies the arguments"
COMMAND_OUTPUT = "it is the output of a command"

Caller = Literal["sets-nothing", "may-set", "must-set"]
"""What a variable that nothing here sets stands for.

It is empty where the caller `sets-nothing`. Otherwise it is unresolved, but `${X:-default}` takes its default. Where
the text only gets anywhere because the caller `must-set` something, empty defaults and those of arguments do not count.
"""
_SET_BY_THE_SYSTEM = re.compile(
    r"[-$?!_]|HOME|PATH|(?:OLD)?PWD|HOSTNAME|E?UID|PPID|GROUPS|S?RANDOM|SECONDS|LINENO|SHELL|SHLVL|FUNCNAME|PIPESTATUS"
    r"|BASH\w*|EPOCH\w+|(?:OS|HOST|MACH)TYPE|OPTIND"
)
_PLAIN = re.compile(r"[^{\ufffd]+")


class Refused(Exception):
    """Raised when the shell gives up on the line, or with `is_fatal` on the whole script."""

    def __init__(self, finding: Finding, is_fatal: bool = False) -> None:
        self.finding, self.is_fatal = finding, is_fatal


class Expander:
    """Expands words against the variables of one shell state."""

    def __init__(self, state: ShellState, caller: Caller, budget: ShellLimits, name: Text) -> None:
        self.state = state
        self.caller = caller
        self.budget = budget
        self.name = name
        """The value of `$0`."""
        self.script = name
        """The path of the file that is being read."""
        self.origin: Origin = "variable"
        self.taken_as_empty: list[Parameter] = []
        self.used: set[str] = set()
        """The name of each variable that has been expanded."""
        self.findings: list[Finding] = []
        self.doubts = 0
        """How many undecided conditions the current statement depends on."""

    def report(self, finding: Finding) -> None:
        if not self.doubts and finding not in self.findings[-20:]:
            self.findings.append(finding)

    def fields(self, word: Word) -> list[Text]:
        """Return the arguments that `word` becomes."""
        if len(word.parts) == 1 and type(only := word.parts[0]) is Characters:
            self.budget.left -= 1
            if _PLAIN.fullmatch(only.text.value) and not only.text.unknown:
                return [only.text]
        separators = self.separators()
        fields: list[Text] = []
        for parts in expand_braces(word.parts):
            chunks = self.chunks(parts)
            expanded = (chunk.text.value for chunk in chunks if chunk.quoting is Quoting.EXPANDED)
            self.budget.spend(sum(text.count(one) for text in expanded for one in set(separators)) // 2, word.typed)
            fields += split_fields(chunks, separators)
        return fields

    def string(self, word: Word) -> Text:
        """Return `word` as one value, as in an assignment."""
        chunks = self.chunks(word.parts)
        text = Text.join(chunk.text for chunk in chunks) if chunks else word.typed[:0]
        if len(text.value) > limits.EXPANDED_CHARACTERS:
            message = f"this value grows past {limits.EXPANDED_CHARACTERS:,} characters"
            raise limits.OVER_LIMIT.error(word.typed.span, message)
        return text

    def pattern(self, word: Word) -> str | None:
        """Return `word` as a glob or regular expression, with what was quoted escaped, or None if it is not known."""
        chunks = self.chunks(word.parts)
        if any(chunk.text.unknown for chunk in chunks):
            return None
        return "".join(re.escape(text.value) if quoting is Quoting.QUOTED else text.value for text, quoting in chunks)

    def separators(self) -> str:
        """Return the characters that split fields, which IFS holds."""
        variable = self.state.variables.get("IFS")
        return (
            variable.value.value
            if variable and isinstance(variable.value, Text) and not variable.value.unknown
            else " \t\n"
        )

    def set(self, name: str, value: Value, at: Text) -> None:
        old = self.state.variables.get(name) or Variable(None)
        if "r" in old.attributes:
            raise Refused(EXPANSION_FAILS.at(at.span, f"{name} is read-only", "use another name"))
        self.state.variables[name] = Variable(value, old.exported or self.state.exports_all, old.attributes, at.span)

    def calculate(self, expression: Text) -> int | None:
        """Return the value of an arithmetic expression, or None if it cannot be known."""

        def read(name: str) -> str:
            self.budget.spend(2, expression)
            return masked(self.string(Word(expression, (Parameter(expression, True, name),))), UNKNOWN)

        def write(name: str, number: int | None) -> None:
            self.set(name, operators.number(number, expression), expression)

        try:
            return Calculator(read, write).evaluate(masked(expression, UNKNOWN))
        except BadArithmetic as error:
            finding = EXPANSION_FAILS.at(expression.span, f"the shell refuses this sum: {error}")
        if self.caller == "sets-nothing":
            raise Refused(finding)
        # The command that holds it may be the server, which must still be found.
        self.report(finding)
        return None

    def chunks(self, parts: tuple[Part, ...]) -> list[Chunk]:
        """Expand the parts of a word, without yet splitting them into fields."""
        chunks: list[Chunk] = []
        size = 0
        for part in parts:
            counted = len(chunks)
            match part:
                case Characters(text, quoted):
                    chunks.append(Chunk(text, Quoting.QUOTED if quoted else Quoting.BARE))
                case Parameter():
                    chunks += self._parameter(part)
                case Arithmetic(typed, _, expression):
                    chunks.append(
                        Chunk(operators.number(self.calculate(self.string(expression)), typed), Quoting.QUOTED)
                    )
                case Substitution():
                    chunks.append(Chunk(self._output(part), Quoting.QUOTED if part.quoted else Quoting.EXPANDED))
            size += sum(len(text.pieces) * 64 + len(text.value) for text, _ in chunks[counted:])
            if size // 256 > self.budget.left:
                break
        if chunks:
            self.budget.spend(1 + size // 256, chunks[0].text)
        return chunks

    def _output(self, part: Substitution) -> Text:
        if part.body and not part.body.statements:
            return part.typed[:0]
        steps = list(part.body.statements) if part.body else []
        if len(steps) == 1 and isinstance(chain := steps[0], Chain):
            steps = [chain.first, *(step for sign, step in chain.rest if sign == "&&")]
        simple = [step.words for step in steps if isinstance(step, Simple) and step.words]
        if steps and len(simple) == len(steps) and all(words[0].typed.value in PROGRAMS for words in simple):
            commands = [[f for word in words if isinstance(word, Word) for f in self.fields(word)] for words in simple]
            if output := output_of(commands, self.state.folder, self.script):
                return output
        shown = part.typed.value if len(part.typed.value) < 40 and "\n" not in part.typed.value else "$(...)"
        return Text.unresolved(part.typed.span, COMMAND_OUTPUT, shown)

    def _lookup(self, part: Parameter, name: str) -> tuple[Value, bool]:
        """Return the value, and whether it is unset only for want of anything here that sets it."""
        self.used.add(name)
        arguments = self.state.arguments
        if name in ("@", "*"):
            return arguments, False
        if name == "#":
            return operators.count(arguments, part.typed), False
        if name.isdigit() and name != "0":
            reached = arguments[: int(name[:9])]
            if spread := next((word for word in reached if isinstance(word, Spread)), None):
                return (None, True) if spread.unknown == FROM_CALLER else (_unknown(part, spread.unknown), False)
            return (reached[-1] if len(reached) == int(name[:9]) > 0 else None), False
        if (variable := self.state.variables.get(name)) and not variable.is_only_named:
            return variable.value, False
        if own := {"0": self.name, "BASH_SOURCE": self.script, "PWD": self.state.folder}.get(name):
            return own, False
        if _SET_BY_THE_SYSTEM.fullmatch(name):
            return _unknown(part, f"the running system sets ${name}"), False
        return (_unknown(part, self.state.unread), False) if self.state.unread else (None, True)

    def _parameter(self, part: Parameter) -> list[Chunk]:
        name = part.name
        if not name:
            raise Refused(EXPANSION_FAILS.at(part.typed.span, "the shell refuses this as a bad substitution"))
        value, is_assumed = self._lookup(part, name)
        subscript = part.subscript.typed.value if part.subscript else name
        is_list = subscript in ("@", "*")
        if part.prefix == "!":
            value, is_assumed = self._indirect(part, value, is_list)
        elif not is_list:
            value = self._element(part, value)
        items = words_of(value)
        if part.operator.endswith(("-", "=", "+", "?")):
            if (chosen := self._fallback(part, items, is_assumed)) is not None:
                return chosen
            items = items or (_unknown(part, f"nothing here sets ${name}"),)
            items = tuple(
                _unknown(part, f"the caller must set ${name}") if _is_missing(part, item) else item for item in items
            )
        elif is_assumed and self.caller != "sets-nothing":
            items = (Spread(_unknown(part, f"nothing here sets ${name}").pieces),)
        else:
            self.taken_as_empty += [part] * is_assumed
            items = self._transformed(part, items, is_list)
        return self._spelled(part, items, stays_apart=is_list and (subscript == "@" or not part.quoted))

    def _spelled(self, part: Parameter, items: tuple[Text, ...], stays_apart: bool) -> list[Chunk]:
        quoting = Quoting.QUOTED if part.quoted else Quoting.EXPANDED
        if not items:
            return [] if stays_apart else [Chunk(part.typed[:0], quoting)]
        if len(items) == 1:
            return [Chunk(items[0] if stays_apart else Text(items[0].pieces), quoting)]
        between = " " if stays_apart else self.separators()[:1]
        gap = Chunk(Text.placed(between, part.typed.span), Quoting.GAP if stays_apart else quoting)
        return [chunk for item in items for chunk in (gap, Chunk(item, quoting))][1:]

    def _element(self, part: Parameter, value: Value) -> Text | None:
        if not part.subscript and not isinstance(value, tuple | dict):
            return value
        key = self.string(part.subscript) if part.subscript else Text.placed("0", part.typed.span)
        if isinstance(value, dict):
            return _unknown(part, key.unknown) if key.unknown else value.get(key.value)
        items = words_of(value)
        if spread := next((word for word in items if isinstance(word, Spread)), None):
            return _unknown(part, spread.unknown)
        index = self.calculate(key) if items else 0
        if index is None:
            return _unknown(part, "its index is not known")
        return items[index] if -len(items) <= index < len(items) else None

    def _indirect(self, part: Parameter, value: Value, is_list: bool) -> tuple[Value, bool]:
        if is_list and isinstance(value, dict):
            return tuple(Text.placed(key, part.typed.span) for key in value), False
        if is_list and not any(isinstance(item, Spread) for item in words_of(value)):
            return tuple(operators.number(index, part.typed) for index in range(len(words_of(value)))), False
        if (
            isinstance(value, Text)
            and not value.unknown
            and value.value.isidentifier()
            and part.operator not in ("@", "*")
        ):
            return self._lookup(part, value.value)
        return Spread(_unknown(part, "it names another variable").pieces), False

    def _fallback(self, part: Parameter, items: tuple[Text, ...], is_assumed: bool) -> list[Chunk] | None:
        """Expand `${X:-word}` and its kin, or return None where the result is the variable's own value."""
        assert part.operand is not None
        sign = part.operator[-1]
        is_doubted = self.caller == "must-set" and (part.name.isdigit() or sign == "+" or not part.operand.parts)
        if items and not any(map(known, items)) and (doubt := next((i.unknown for i in items if i.unknown), "")):
            return self._spelled(part, (_unknown(part, doubt),), False) if sign == "+" else None
        is_set = bool(items) and not all(_is_missing(part, item) for item in items)
        if sign == "?" and not is_set and self.caller == "sets-nothing":
            raise Refused(EXPANSION_FAILS.at(part.typed.span, f"{part.name} must be set, and is not"), is_fatal=True)
        if sign == "?" or (is_assumed and is_doubted) or (is_set and sign != "+"):
            return None
        if sign == "+" and not is_set:
            return self._spelled(part, (), stays_apart=part.subscript is not None or part.name == "@")
        origin: Origin = "literal" if sign == "+" else "default"
        if sign == "=":
            value = self.string(part.operand).coming_from(origin)
            self.set(part.name, value, part.typed)
            return self._spelled(part, (value,), False)
        chunks = [
            Chunk(text if isinstance(text, Spread) else text.coming_from(origin), _once_expanded(quoting))
            for text, quoting in self.chunks(part.operand.parts)
        ]
        return chunks or self._spelled(part, (part.operand.typed[:0].coming_from(origin),), False)

    def _transformed(self, part: Parameter, items: tuple[Text, ...], is_list: bool) -> tuple[Text, ...]:
        if part.prefix == "#":
            if is_list:
                return (operators.count(items, part.typed),)
            is_known = not items or (not items[0].unknown and items[0].value.isascii())
            return (operators.number(sum(len(item.value) for item in items) if is_known else None, part.typed),)
        if not part.operator or not part.operand:
            return items
        if part.operator == ":":
            offset, colon, _ = masked(bounds := self.string(part.operand)).partition(":")
            start = self.calculate(bounds[: len(offset)])
            size = self.calculate(bounds[len(offset) + 1 :]) if colon else limits.EXPANDED_CHARACTERS
            if is_list:
                return operators.sliced_list(
                    (self.name, *items) if not part.subscript else items, start, size, part.typed
                )
            return tuple(operators.sliced(item, start, size, part.typed) for item in items)
        glob = Glob.of(self.pattern(part.operand))
        replacement = self.chunks(part.replacement.parts) if part.replacement else []
        self.budget.spend(sum(len(item.value) for item in items) // 16, part.typed)
        return tuple(operators.edited(item, part, glob, replacement) for item in items)


def _once_expanded(quoting: Quoting) -> Quoting:
    return Quoting.EXPANDED if quoting is Quoting.BARE else quoting


def _is_missing(part: Parameter, item: Text) -> bool:
    return part.operator.startswith(":") and not item.value and not item.unknown


def _unknown(part: Parameter, why: str) -> Text:
    return Text.unresolved(part.typed.span, why, f"${{{part.name}}}" if part.operator else part.typed.value)
