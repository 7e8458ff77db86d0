"""Carries out assignments, and the builtins that declare, read or unset variables."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.shell import operators
from pinledger.formats.shell.context import ShellContext
from pinledger.formats.shell.fields import Chunk, Quoting, expand_braces, split_fields
from pinledger.formats.shell.state import Status, Value, Variable, words_of
from pinledger.formats.shell.syntax import Assignment, Characters, Simple, Word
from pinledger.formats.shell.values import Spread, masked

_DECLARED = re.compile(r"([A-Za-z_]\w*)(?:(\+?)=|\Z)", re.ASCII)
_NAMES_BY_PREFIX = re.compile(r"\$\{!(\w+)[@*]\}")
_IMPLIED_OPTIONS = {"export": "x", "readonly": "r"}
_READ_OPTIONS_WITH_VALUE = "dinNptu"


def assign(shell: ShellContext, assignment: Assignment) -> None:
    """Carry out one assignment to a variable or an array."""
    _store(shell, assignment, _value(shell, assignment))


def _value(shell: ShellContext, assignment: Assignment) -> Value:
    if isinstance(assignment.value, Word):
        return shell.string(assignment.value).coming_from(shell.origin)
    items = assignment.value
    if any(isinstance(item, Assignment) for item in items):
        keyed = [
            (shell.string(i.subscript), _value(shell, i)) for i in items if isinstance(i, Assignment) and i.subscript
        ]
        table = {key.value: value for key, value in keyed if isinstance(value, Text) and not key.unknown}
        return table if len(table) == len(items) else _unknown_array(assignment.typed)
    words = [field for item in items if isinstance(item, Word) for field in shell.fields(item)]
    return tuple(word if isinstance(word, Spread) else word.coming_from(shell.origin) for word in words)


def _store(shell: ShellContext, assignment: Assignment, value: Value) -> None:
    variable = shell.state.variables.get(assignment.name) or Variable(None)
    old, typed = variable.value, assignment.typed
    if isinstance(value, Text) and (assignment.subscript or isinstance(old, tuple | dict)):
        value = _with_element(shell, assignment, old, value)
    elif isinstance(value, Text):
        value = _scalar(shell, assignment, variable, value)
    elif isinstance(old, dict) and not isinstance(value, tuple):
        value = {**old, **(value or {})} if assignment.appends else value
    elif isinstance(old, dict) and not value:
        value = old if assignment.appends else {}
    elif isinstance(value, dict) or isinstance(old, dict):
        value = _unknown_array(typed)
    elif assignment.appends:
        value = words_of(old) + words_of(value)
    shell.set(assignment.name, value, typed[: len(assignment.name)])


def _scalar(shell: ShellContext, assignment: Assignment, variable: Variable, value: Text) -> Text:
    old = variable.value if assignment.appends and isinstance(variable.value, Text) else None
    if "i" in variable.attributes:
        total = old + Text.placed("+", value.span) + value if old else value
        return (
            value
            if total.value.isdigit() and total.value[0] != "0"
            else operators.number(shell.calculate(total), value)
        )
    if not set(variable.attributes).isdisjoint("lun"):
        return Text.unresolved(value.span, "the options of `declare` change it")
    if old:
        shell.budget.spend(len(old.pieces) // 8 + len(old.value) // 256, value)
    return old + value if old else value


def _with_element(shell: ShellContext, assignment: Assignment, old: Value, value: Text) -> Value:
    key = shell.string(assignment.subscript) if assignment.subscript else Text.placed("0", value.span)
    items = words_of(old)
    shell.budget.spend(len(items) // 8, value)
    if not assignment.appends and not key.unknown and not any(isinstance(item, Spread) for item in items):
        if isinstance(old, dict):
            return {**old, key.value: value}
        index = shell.calculate(key)
        if index is not None and 0 <= index <= len(items):
            return (*items[:index], value, *items[index + 1 :])
    return _unknown_array(assignment.typed)


def _unknown_array(typed: Text) -> tuple[Text, ...]:
    return (Spread.of(typed.span, "the array is changed in a way that is not followed", "<array>"),)


def declare(shell: ShellContext, builtin: str, arguments: Sequence[Word | Assignment]) -> Status:
    """Carry out `export`, `local`, `declare`, `typeset` or `readonly`."""
    if builtin == "local" and not shell.locals:
        return False
    options, dropped = _IMPLIED_OPTIONS.get(builtin, ""), ""
    declared: list[tuple[str, Assignment | None]] = []
    for argument in arguments:
        if isinstance(argument, Assignment):
            declared.append((argument.name, argument))
            continue
        for word in shell.fields(argument):
            if word.value.startswith("+"):
                dropped += word.value[1:]
            elif word.value.startswith("-") and not declared:
                options += word.value[1:]
            elif head := _DECLARED.match(masked(word)):
                value = word[head.end() :]
                assignment = Assignment(word, head[1], None, bool(head[2]), Word(value, (Characters(value, True),)))
                declared.append((head[1], assignment if head[2] is not None else None))
            elif word.unknown:
                shell.lose_track(word, "it exports names that are not known")
    if builtin == "export" and "n" in options:
        options, dropped = "", "x"
    if not set(options).isdisjoint("fFp"):
        return None
    # Every argument is expanded before the first is assigned.
    values = [_value(shell, _last_of_braces(shell, assignment)) if assignment else None for _, assignment in declared]
    is_local = builtin not in _IMPLIED_OPTIONS and "g" not in options
    for (name, given), value_given in zip(declared, values, strict=True):
        _declare_one(shell, name, given, value_given, options, is_local)
        if name in shell.state.variables and ("x" in options or "x" in dropped):
            shell.state.variables[name] = shell.state.variables[name]._replace(exported="x" not in dropped)
    return True


def _last_of_braces(shell: ShellContext, assignment: Assignment) -> Assignment:
    """Keep the last value of a brace expansion, since as an argument `A={1,2}` is `A=1 A=2`."""
    if not isinstance(word := assignment.value, Word):
        return assignment
    for parts in expand_braces(word.parts):
        shell.budget.spend(1, word.typed)
        assignment = replace(assignment, value=word._replace(parts=parts))
    return assignment


def _declare_one(
    shell: ShellContext, name: str, given: Assignment | None, value: Value, options: str, is_local: bool
) -> None:
    variables = shell.state.variables
    variable = variables.get(name)
    if variable and "r" in variable.attributes:
        return
    if is_local and shell.locals and name not in shell.locals[-1]:
        shell.locals[-1][name] = variable
        variable = Variable(None, exported=bool(variable and variable.exported))
    variable = variable or Variable(None, is_only_named=set(options) <= {"x", "r"})
    empty: Value = {} if "A" in options else () if "a" in options else None
    attributes = variable.attributes + "".join(letter for letter in options if letter in "ilun")
    variables[name] = variable._replace(
        value=empty if variable.value is None else variable.value, attributes=attributes
    )
    if given:
        _store(shell, given, value)
    if "n" in options and isinstance(value, Text) and value.value in variables:
        variables[value.value] = variables[value.value]._replace(value=_unknown_array(value))
    if "r" in options:
        variables[name] = variables[name]._replace(attributes=attributes + "r")


def unset(shell: ShellContext, arguments: list[Text], command: Simple) -> Status:
    """Carry out `unset`."""
    for argument in arguments:
        name, bracket, _rest = masked(argument).partition("[")
        variable = shell.state.variables.get(name)
        if name == "-f":
            break
        if "\ufffd" in name:
            prefixes = _NAMES_BY_PREFIX.findall(command.typed.value) or [name.partition("\ufffd")[0]]
            for prefix in prefixes:
                shell.doubt_numbers("`unset` may remove it", prefix)
        elif name.isidentifier() and not (variable and "r" in variable.attributes):
            shell.state.variables[name] = Variable(_unknown_array(argument) if bracket else None)
    return True


def read(shell: ShellContext, arguments: list[Text], command: Simple) -> Status:
    """Carry out `read`. Only a here-string is followed, and any other input leaves the variables unresolved."""
    options, names, rest = "", [], iter(arguments)
    for argument in rest:
        if not argument.value.startswith("-"):
            names.append(argument)
            continue
        options += argument.value[1:]
        if argument.value[-1] in _READ_OPTIONS_WITH_VALUE:
            next(rest, None)
    given = [shell.string(word) for sign, word in command.redirects if sign == "<<<"]
    is_followed = set(options) <= {"r", "a"} and not any(name.unknown for name in names)
    if given and is_followed and not re.search(r"\n" if "r" in options else r"[\n\\]", given[-1].value):
        fields = split_fields([Chunk(given[-1], Quoting.EXPANDED)], shell.separators())
        if "a" in options and names:
            shell.set(names[0].value, tuple(fields), names[0])
            return True
        if len(fields) <= len(names) and not given[-1].unknown:
            for at, name in enumerate(names):
                shell.set(name.value, fields[at] if at < len(fields) else name[:0], name)
            return True
    return forget(shell, names, as_array="a" in options)


def forget(shell: ShellContext, names: Sequence[Text], *, as_array: bool = False) -> Status:
    """Mark as unresolved the variables that a builtin fills with what only running it could give."""
    for name in names:
        if name.unknown:
            shell.lose_track(name, "it sets a variable whose name is not known")
        elif name.value.isidentifier():
            unknown = Spread.of(name.span, "it is read while the script runs", f"${name.value}")
            shell.set(name.value, (unknown,) if as_array else Text(unknown.pieces), name)
    return None
