"""Reads an env file as bash does with `set -a; . file`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pinledger.core.secrets import is_secret
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX
from pinledger.formats.env import traps
from pinledger.formats.env.model import EnvFile
from pinledger.formats.shell.files import parse_bounded, whole
from pinledger.formats.shell.interpreter import Shell
from pinledger.formats.shell.state import ShellLimits, ShellState, Variable
from pinledger.formats.shell.syntax import Assignment, Block, Chain, Simple, Statement, Subshells, Word

_READ_ONLY = ("UID", "EUID", "PPID", "BASHOPTS", "SHELLOPTS", "BASH_VERSINFO")
_MEANT_TO_SET = re.compile(r"(?:\ufeff|- |export |set )*([^\s=:#]+)[ \t]*(?:=|:[ \t])")
_JSON = re.compile(r'[{[]\s*"')


def read_bash_env(file: File, inherited: Mapping[str, Text] | None) -> EnvFile:
    """Return the variables that the file sets when bash sources it. Raises InputError past a limit."""
    env = EnvFile()
    script = parse_bounded(_as_bash_sees(file, env))
    at_start = Text.at(file.start)
    variables = {name: Variable(value, exported=True) for name, value in (inherited or {}).items()}
    for name in _READ_ONLY:
        variables[name] = Variable(
            Text.unresolved(file.start, f"the running system sets ${name}", f"${name}"), False, "r"
        )
    shell = Shell(ShellState(variables, exports_all=True), "sets-nothing", ShellLimits(), at_start, lambda *_: None)
    shell.origin = "env-file"
    shell.landing_after("return", lambda: _read_lines(shell, script.lines, env))
    if script.error and script.error.rule == SYNTAX.id and shell.state.is_live:
        env.report(traps.REFUSED.at(script.error.span, script.error.message, script.error.remedy))
    elif script.error and shell.state.is_live:
        env.report(script.error)
    env.refused = script.error is not None or not shell.state.is_live
    for unread in shell.unread:
        env.report(traps.OUTSIDE_VALUE.at(unread.span, f"{unread.value} may set variables: {unread.unknown}"))
    if shell.state.is_live:
        _collect(shell.state, env)
    return env


def _as_bash_sees(file: File, env: EnvFile) -> Text:
    """Return the text that bash reads.

    It knows no byte-order mark and skips NUL bytes, so most of a UTF-16 file gets through.
    """
    text = whole(file)
    if not file.bom:
        return text
    if file.encoding != "utf-8":
        env.report(
            traps.REFUSED.at(file.start, f"{file.path} is {file.encoding.upper()}, not UTF-8", "save it as UTF-8")
        )
        if not file.text.isascii():
            return text[:0]
    return Text.placed("\ufeff", file.start) + text


def _read_lines(shell: Shell, lines: list[Block], env: EnvFile) -> None:
    for line in lines:
        before = shell.state.variables.copy()
        shell.commands.clear()
        for statement in line.statements:
            shell.run(statement)
            if shell.findings:
                break
        if not shell.state.is_live and not shell.findings:
            if commands := [command for command in _simple_commands(line) if command.typed.value.startswith("exit")]:
                env.report(traps.REFUSED.at(commands[0].typed.span, "this ends the shell that reads the file"))
            return
        commands = list(_simple_commands(line))
        names = [assignment.name for command in commands for assignment in _assignments(command)]
        for finding in shell.findings:
            rule = traps.LINE_LOST if shell.state.is_live else traps.REFUSED
            env.report(rule.at(finding.span, finding.message, finding.remedy), *(names if shell.state.is_live else ()))
        for part in shell.taken_as_empty:
            name = "the variable that this $ starts" if any(map(is_secret, names)) else part.name
            message = f"nothing above sets {name}, so it is empty unless the caller sets it"
            env.report(traps.OUTSIDE_VALUE.at(part.typed.span, message), *names)
        for command in commands if not shell.findings else ():
            _report_command(shell, command, before, len(commands) > 1 and bool(shell.commands), env)
        shell.findings.clear()
        shell.taken_as_empty.clear()


def _simple_commands(statement: Statement) -> Iterator[Simple]:
    """Yield the commands that a line of NAME=value can turn into. Anything else was written as a script on purpose."""
    match statement:
        case Simple():
            yield statement
        case Block(inner) | Subshells(inner):
            for each in inner:
                yield from _simple_commands(each)
        case Chain(first, _) if isinstance(first, Simple) and first.assignments:
            yield first


def _assignments(command: Simple) -> list[Assignment]:
    return command.assignments + [word for word in command.words if isinstance(word, Assignment)]


def _report_command(shell: Shell, command: Simple, before: dict[str, Variable], is_cut: bool, env: EnvFile) -> None:
    runs_program = any(ran.typed is command for ran in shell.commands)
    if runs_program and not command.assignments and (meant := _MEANT_TO_SET.match(command.typed.value)):
        has_mark = command.typed.value.startswith("\ufeff")
        cause = "a byte-order mark stands before its name" if has_mark else "bash takes this line for a command"
        remedy = "save the file as UTF-8 without a byte-order mark" if has_mark else ""
        env.report(traps.LINE_LOST.at(command.typed.span, f"{meant[1]} is not set: {cause}", remedy), meant[1])
    for assignment in _assignments(command):
        name, span = assignment.name, assignment.typed.span
        variable = shell.state.variables.get(name)
        if variable is None or variable is before.get(name):
            cause = "bash runs what follows the space as a command" if command.words else "an unquoted & or | follows"
            if runs_program or not command.words:
                env.report(
                    traps.LINE_LOST.at(span, f"{name} is not set: {cause}", "put the value in single quotes"), name
                )
        elif not isinstance(variable.value, Text):
            message = f"{name} is an array, which no program inherits"
            env.report(traps.LINE_LOST.at(span, message, "write it as one value in quotes", severity="warning"), name)
        elif isinstance(assignment.value, Word):
            if assignment.appends or re.search(rf"\b{name}\b", assignment.value.typed.value):
                env.values.pop(name, None)  # it builds on the earlier value, and so is no duplicate
            traps.assign(env, name, assignment.typed[: len(name)].span, variable.value)
            is_last = assignment is _assignments(command)[-1]
            has_leftovers = bool(command.words) and isinstance(command.words[-1], Word) and is_last
            _report_value(
                name, assignment.value, variable.value, is_cut or has_leftovers or bool(command.redirects), env
            )


def _report_value(name: str, typed: Word, value: Text, is_cut: bool, env: EnvFile) -> None:
    span, spelled = typed.typed.span, typed.typed.value
    if spelled.endswith("\r"):
        message = f"the file has Windows line ends, so bash keeps a carriage return at the end of {name}"
        env.report(traps.VALUE_ALTERED.at(span, message, "save it with LF line ends", severity="error"), name)
    elif is_cut:
        message = f"bash ends the value of {name} at an unquoted space or one of ; & | < >"
        env.report(traps.VALUE_ALTERED.at(span, message), name)
    elif _JSON.search(spelled) and '"' not in value.value and not value.unknown:
        env.report(
            traps.VALUE_ALTERED.at(span, f"bash removes the quotes of the JSON in {name}", severity="error"), name
        )
    elif re.search(r"\\[^\n\s\"'$`\\]", spelled) and "\\" not in value.value and "$'" not in spelled:
        env.report(traps.VALUE_ALTERED.at(span, f"bash removes the backslashes from {name}"), name)
    traps.report_swallowed(env, name, span, certain=False)


def _collect(state: ShellState, env: EnvFile) -> None:
    env.values = {}
    for name, value in state.environment().items():
        if named_at := state.variables[name].named_at:
            env.values[name], env.key_spans[name] = value, named_at
            if value.unknown:
                env.report(traps.OUTSIDE_VALUE.at(value.span, f"{name} is not known: {value.unknown}"), name)
    env.key_spans = {name: env.key_spans[name] for name in env.values}
