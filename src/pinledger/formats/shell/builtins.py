"""Carries out the builtins that change what the rest of a script sees."""

from __future__ import annotations

import re
from collections.abc import Callable

from pinledger.core.text import Text
from pinledger.formats.shell import assignments
from pinledger.formats.shell.conditions import single_brackets
from pinledger.formats.shell.context import ShellContext
from pinledger.formats.shell.expansion import COMMAND_OUTPUT
from pinledger.formats.shell.parser import parse
from pinledger.formats.shell.state import Status, Variable
from pinledger.formats.shell.substitutions import moved
from pinledger.formats.shell.syntax import Jump, Simple
from pinledger.formats.shell.values import Spread, known, masked

Builtin = Callable[[ShellContext, list[Text], Simple], Status]
_SETS_UNKNOWN_NAME = re.compile(r"\w*+\ufffd[\w\ufffd]*+\+?=")

# What these print sets paths and functions, and leaves the script's own variables alone.
_SETS_UP_A_TOOL = re.compile(
    r"shell[. ](?:\w+ )?hook|shellenv|__(?:conda|mamba)_setup|\b(?:ssh-agent|docker-env|dircolors|modulecmd|fnm env)\b"
    r"""|\b(?:(?:py|rb|nod|go)env|conda|mise|spack|poetry)["']? [^()]{0,40}(?:init|activate|load|hook)"""
)


def _count(arguments: list[Text], default: int | None) -> int | None:
    if not arguments:
        return default
    return int(arguments[0].value[:9]) if arguments[0].value.isdecimal() and not arguments[0].unknown else None


def _set(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    rest = list(arguments)
    while rest and rest[0].value.startswith(("-", "+")):
        option = rest.pop(0).value
        if option == "--":
            shell.state.arguments = tuple(rest)
            return True
        named = rest.pop(0).value if "o" in option and rest else ""
        if "a" in option or named == "allexport":
            shell.state.exports_all = option[0] == "-"
    if rest:
        shell.state.arguments = tuple(rest)
    return True


def _shopt(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    words = [argument.value for argument in arguments]
    shell.may_ignore_case |= "nocasematch" in words
    return True if "-s" in words or "-u" in words else None


def _shift(shell: ShellContext, arguments: list[Text], command: Simple) -> Status:
    count, words = _count(arguments, 1), shell.state.arguments
    if count is None or any(isinstance(word, Spread) for word in words[:count]):
        is_callers = len(words) == 1 and isinstance(words[0], Spread)
        unknown = Spread.of(command.typed.span, "an unknown number of arguments is shifted away", "$@")
        shell.state.arguments = words if is_callers else (unknown,)
        return None
    if count <= len(words):
        shell.state.arguments = words[count:]
    return count <= len(words)


def _cd(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    shell.state.folder = moved(shell.state.folder, arguments[-1]) if arguments else None
    return True


def _exit(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    shell.state.is_live = False
    return None


def _jump(kind: Jump) -> Builtin:
    def jump(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
        code = _count(arguments, None)
        shell.jump(kind, levels=1 if kind == "return" else code or 1, status=None if code is None else code == 0)
        return None

    return jump


def _eval(shell: ShellContext, arguments: list[Text], command: Simple) -> Status:
    if not arguments:
        return True
    text = Text.join(part for word in arguments for part in (word, Text.placed(" ", word.span)))
    if _SETS_UNKNOWN_NAME.match(masked(text)):
        shell.lose_track(arguments[0], "it sets a variable whose name is not known")
        return None
    if known(text).strip():
        shell.budget.spend(len(text.value) // 8, text)
        return shell.run_script(parse(text))
    unread = Text.unresolved(command.typed.span, text.unknown or "it is empty", "eval")
    if text.unknown == COMMAND_OUTPUT and not _SETS_UP_A_TOOL.search(f"{command.typed.value} {text.value}"):
        shell.lose_track(unread, text.unknown)
    else:
        shell.unread.append(unread)
    return None


def _printf(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    if arguments and arguments[0].value.startswith("-v"):
        assignments.forget(shell, arguments[1:2] if arguments[0].value == "-v" else [arguments[0][2:]])
    return True


def _getopts(shell: ShellContext, arguments: list[Text], command: Simple) -> Status:
    if not shell.state.arguments:
        shell.state.variables["OPTIND"] = Variable(Text.placed("1", command.typed.span))
        return False
    return assignments.forget(shell, [*arguments[1:2], Text.placed("OPTARG", command.typed.span)])


def _let(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    results = [shell.calculate(argument) for argument in arguments]
    return None if not results or results[-1] is None else bool(results[-1])


def _mapfile(shell: ShellContext, arguments: list[Text], _: Simple) -> Status:
    return assignments.forget(shell, arguments[-1:], as_array=True)


BUILTINS: dict[str, Builtin] = {
    **dict.fromkeys((":", "true", "echo", "trap", "umask"), lambda *_: True),
    **dict.fromkeys(("source", "."), lambda shell, arguments, _: shell.source(arguments) if arguments else False),
    **dict.fromkeys(("mapfile", "readarray"), _mapfile),
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    "false": lambda *_: False,
    "test": lambda shell, arguments, _: single_brackets(shell, arguments),
    "[": lambda shell, arguments, _: single_brackets(shell, arguments[:-1]),
    "set": _set,
    "shopt": _shopt,
    "shift": _shift,
    "exit": _exit,
    "return": _jump("return"),
    "break": _jump("break"),
    "continue": _jump("continue"),
    "eval": _eval,
    "printf": _printf,
    "getopts": _getopts,
    "let": _let,
    "read": assignments.read,
    "unset": assignments.unset,
}
