"""Follows the few command substitutions that only rearrange a path or a word. Any other is unresolved."""

from __future__ import annotations

import posixpath

from pinledger.core.text import Text
from pinledger.formats.shell.values import Spread, checkout_path, file_name, in_checkout, masked

PROGRAMS = frozenset({"cd", "pwd", "dirname", "realpath", "readlink", "git", "which", "command", "printf"})


def moved(folder: Text | None, target: Text) -> Text | None:
    """Return the working folder after `cd target`."""
    if (path := checkout_path(target)) is not None:
        return in_checkout(path, target.span)
    if target.unknown or target.value.startswith("/"):
        return target
    if folder is None or target.value == "-":
        return None
    return moved(None, folder + Text.placed("/", target.span) + target)


def output_of(commands: list[list[Text]], folder: Text | None, script: Text) -> Text | None:
    """Return what `commands` print, where that follows from their words. `script` is the path of the running script."""
    *before, last = commands
    for command in before:
        if len(command) < 2 or command[0].value != "cd":
            return None
        folder = moved(folder, command[-1])
    if not last or isinstance(last[-1], Spread):
        return None
    subject = last[-1]
    is_in_checkout = (path := checkout_path(subject)) is not None
    match [word.value for word in last if word.value != "--"]:
        case ["pwd"] | ["pwd", "-P" | "-L"]:
            return folder
        case ["dirname", _] if path:
            return in_checkout(posixpath.dirname(path), subject.span)
        case ["dirname", _] if not subject.unknown:
            return Text.placed(posixpath.dirname(subject.value.rstrip("/") or "/") or ".", subject.span)
        case ["realpath", _] | ["readlink", "-f", _] if is_in_checkout:
            return moved(None, subject)
        case ["git", *_, "rev-parse", "--show-toplevel"] if checkout_path(script) is not None:
            return in_checkout("", subject.span)
        case ["which", _] | ["command", "-v", _] if file_name(subject) == subject.value:
            return (
                Text.unresolved(subject.span, "it is looked up on PATH", "<PATH>")
                + Text.placed("/", subject.span)
                + subject
            )
        case ["printf", "%q", _] if "'" not in masked(subject):
            quote = Text.placed("'", subject.span)
            return quote + subject + quote
    return None
