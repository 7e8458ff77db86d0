"""A service's `entrypoint` and `command`, as words, and the traps in how they are written."""

from __future__ import annotations

import re

from pinledger.core.findings import Finding, InputError
from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, Sequence
from pinledger.runtimes.compose.merge import as_items
from pinledger.runtimes.compose.traps import COMMAND_CUT, STRAY_ARGUMENT
from pinledger.runtimes.compose.words import split_words

_SHELL = re.compile(r"(?:.*/)?(?:ba|da|a|z|k)?sh")
_RUNS_A_SCRIPT = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")
_USES_ARGUMENTS = re.compile(r"\$\{?[@*#0-9]|\bfor \w+\s*(?:;|\n)|\bgetopts\b")


def read_words(node: Node | None, findings: list[Finding], refusals: list[Finding]) -> list[Text] | None:
    """Return the words of a `command` or `entrypoint`, or None where the image's own setting stands."""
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


def script_traps(argv: list[Text], nodes: list[Node | None]) -> list[Finding]:
    """Return the faults in the script of `bash -c SCRIPT`. `nodes` are the entrypoint and command behind `argv`."""
    at = _script_index(argv)
    if at is None:
        return []
    script, rest = argv[at], argv[at + 1 :]
    scalars = [item for node in nodes for item in as_items(node) if isinstance(item, Scalar)]
    findings = [finding for scalar in scalars for finding in _folded_comments(scalar, script)]
    # The first word after a script of several words may be there to name it, as $0.
    is_one_word = len(script.value.split()) == 1
    lost = [word for word in (rest if is_one_word else rest[1:]) if word.value != "--" and not word.unknown]
    if lost and not script.unknown and not _USES_ARGUMENTS.search(script.value):
        message = f"`{argv[at - 1].value}` takes one argument as its script, and nothing reads this or what follows"
        findings.append(COMMAND_CUT.at(lost[0].span, message, "write the whole script as one list item"))
    return findings


def _script_index(argv: list[Text]) -> int | None:
    """Return the index of the script in `bash -c SCRIPT`."""
    for start, word in enumerate(argv[:4]):
        if _SHELL.fullmatch(word.value):
            for index in range(start + 1, min(start + 6, len(argv) - 1)):
                if _RUNS_A_SCRIPT.fullmatch(argv[index].value):
                    return None if argv[index + 1].value.startswith(("-", "+")) else index + 1
                if not argv[index].value.startswith("-") and not argv[index - 1].value.endswith("o"):
                    break
    return None


def _folded_comments(node: Scalar, script: Text) -> list[Finding]:
    """Return a finding where YAML folds the next line into a comment, so that the shell skips both."""
    # Programs that write YAML wrap long comments, and do so in quotes.
    if "#" not in script.value or node.span.file.text.endswith(("'", '"'), 0, node.span.start):
        return []
    typed = Text.at(node.span)
    for pair in re.finditer(r"^[ \t]*(#[^\r\n]*)\r?\n(?=[ \t]*([^\s#$\\\"]+))", typed.value, re.MULTILINE):
        if f"{pair[1][-40:]} {pair[2]}" in script.value:
            message = "YAML joins the next line to this comment, so the shell skips that line too"
            remedy = "move the comment above the command, or use a | block"
            return [COMMAND_CUT.at(typed[pair.start(1) : pair.end(1)].span, message, remedy)]
    return []
