"""A service's `entrypoint` and `command`, as words, and the traps in how they are written."""

from __future__ import annotations

import re
from itertools import pairwise

from pinledger.core.findings import Finding, InputError
from pinledger.core.text import Text
from pinledger.launches.compose.traps import COMMAND_CUT, STRAY_ARGUMENT
from pinledger.launches.compose.words import split_words
from pinledger.readers.document import Node, Scalar, Sequence

_SHELL = re.compile(r"(?:.*/)?(?:ba|da|a|z|k)?sh")
_RUNS_A_SCRIPT = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")
_USES_ARGUMENTS = re.compile(r"\$\{?[@*#0-9]|\bfor \w+\s*(?:;|\n)|\bgetopts\b")
_FLAG_WITH_VALUE = re.compile(r"(--?[A-Za-z][\w.-]*)\s+\S")
_SCRIPT_TOKEN = re.compile(
    r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*+"|(?<!\S)#[^\n]*|<<|[()]|\n[ \t]*+(--?[A-Za-z][\w.-]*+)(?![^\s=])(?!\s*\||=?\*)""",
    re.DOTALL,
)


def read_words(node: Node | None, findings: list[Finding], refusals: list[Finding]) -> list[Text] | None:
    """None where the image's own setting stands."""
    if isinstance(node, Sequence):
        return [item.text for item in node.items if isinstance(item, Scalar)]
    if not isinstance(node, Scalar) or node.value is None:
        return None
    try:
        split = split_words(node.text)
    except InputError as error:
        refusals += error.findings
        return [Text.unresolved(node.span, str(error), "...")]
    if split.dropped and split.dropped.value.strip("; \t\r\n"):
        operator = split.dropped[: len(split.dropped.value) - len(split.dropped.value.lstrip(";&|<>"))]
        message = f"the command ends at this {operator.value}: no shell reads it, and Compose drops the rest"
        findings.append(COMMAND_CUT.at(operator.span, message))
    for comment in split.comments[:1]:
        message = "this # starts no comment: it and the words after it are passed as arguments"
        findings.append(STRAY_ARGUMENT.at(comment.span, message, "move the comment above the command"))
    for backslash in split.continuations[:1]:
        message = "this backslash joins no lines: it puts white space into the next argument"
        findings.append(STRAY_ARGUMENT.at(backslash.span, message, "remove the backslash from the end of each line"))
    return split.words


def argv_traps(argv: list[Text], nodes: list[Node | None]) -> list[Finding]:
    """`nodes` are the entrypoint and the command that `argv` was read from."""
    items = [item for node in nodes if isinstance(node, Sequence) for item in node.items if isinstance(item, Scalar)]
    at = _script_index(argv)
    if at is None:
        # A wrapper script may well split or drop what it is given.
        is_wrapped = any(word.value.endswith(".sh") for word in argv[:2])
        return [] if is_wrapped else _unsplit(items, argv)
    script, rest = argv[at], argv[at + 1 :]
    findings = _flags_on_their_own(script)
    for node in [*items, *nodes]:
        if isinstance(node, Scalar) and (node.text is script or node not in items):
            findings += _folded_comments(node, script)
    if not _USES_ARGUMENTS.search(script.value):
        # The first word after a script of several words may be there to name it, as $0.
        lost = [word for word in rest[" " in script.value.strip() :] if word.value != "--" and not word.unknown]
        if lost and not script.unknown:
            message = f"`{argv[at - 1].value}` takes one argument as its script, and nothing reads this or what follows"
            remedy = "write the whole script as one list item"
            findings.append(COMMAND_CUT.at((lost if " " in script.value else rest)[0].span, message, remedy))
    elif re.search(r"""^[^#\n]*(?:serve|server)\b[^\n]*"\$@"|exec "\$@""", script.value, re.MULTILINE):
        findings += _unsplit([item for item in items if any(item.text is word for word in rest)], argv)
    return findings


def _script_index(argv: list[Text]) -> int | None:
    """Where the script of `bash -c SCRIPT` is."""
    for start, word in enumerate(argv[:4]):
        if _SHELL.fullmatch(word.value):
            for index in range(start + 1, min(start + 6, len(argv) - 1)):
                if _RUNS_A_SCRIPT.fullmatch(argv[index].value):
                    return None if argv[index + 1].value.startswith(("-", "+")) else index + 1
                if not argv[index].value.startswith("-") and not argv[index - 1].value.endswith("o"):
                    break
    return None


def _unsplit(items: list[Scalar], argv: list[Text]) -> list[Finding]:
    findings = []
    before = {id(word): previous.value for previous, word in pairwise(argv)}
    for item in items:
        previous = before.get(id(item.text), "")
        may_be_a_value = previous.startswith("-") and "=" not in previous and " " not in previous
        if flag := _FLAG_WITH_VALUE.match(item.raw):
            if not (may_be_a_value and previous.endswith(("args", "options", "flags"))):
                message = f"a list item is never split, so {flag[1]} and what follows it are one argument"
                findings.append(STRAY_ARGUMENT.at(item.span, message, "give each word an item of its own"))
        elif not item.raw and not item.text.unknown and "$" in item.span.text:
            message = "this variable is empty, which leaves an empty argument"
            remedy = "give it a value, or write the command as a string, where an empty variable leaves nothing"
            if not (may_be_a_value and _is_free_text(previous)):
                findings.append(
                    STRAY_ARGUMENT.at(item.span, message, remedy, severity="warning" if may_be_a_value else None)
                )
    return findings


def _is_free_text(flag: str) -> bool:
    """Whether an empty value is a usual way to switch the flag off."""
    return flag.endswith(("key", "token", "prompt", "message", "prefix", "path"))


def _flags_on_their_own(script: Text) -> list[Finding]:
    """A line of a script that starts with a flag is a command of its own."""
    depth = 0
    for token in _SCRIPT_TOKEN.finditer(script.value if "\n" in script.value else ""):
        if token[0] == "<<":
            break
        depth = max(0, depth + {"(": 1, ")": -1}.get(token[0], 0))
        if token[1] and not depth:
            message = f"the shell ends the command at the line break before {token[1]}, so the server never gets it"
            remedy = "write the script as one list item in a | block, with a backslash at the end of each line"
            return [COMMAND_CUT.at(script[token.start(1) : token.end(1)].span, message, remedy)]
    return []


def _folded_comments(node: Scalar, script: Text) -> list[Finding]:
    """YAML folds the next line into a comment's, and the shell then takes both as the comment."""
    if "#" not in script.value:
        return []
    typed = Text.at(node.span)
    for pair in re.finditer(r"^[ \t]*(#[^\r\n]*)\r?\n(?=[ \t]*([^\s#$\\\"]+))", typed.value, re.MULTILINE):
        if f"{pair[1][-40:]} {pair[2]}" in script.value:
            message = "YAML joins the next line to this comment, so the shell skips that line too"
            remedy = "move the comment above the command, or use a | block"
            return [COMMAND_CUT.at(typed[pair.start(1) : pair.end(1)].span, message, remedy)]
    return []
