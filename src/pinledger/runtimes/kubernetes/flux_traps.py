"""Finds the variables of a script that Flux's post-build substitution takes for its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from pinledger.core.findings import Finding, Rule
from pinledger.core.secrets import is_secret
from pinledger.formats.document import Node, Scalar, entries_at, items_at, string_at, walk
from pinledger.runtimes.kubernetes.flux import REFERENCE, Variables, is_opted_out

EMPTIED = Rule(
    "flux-empties-variable",
    "error",
    "Flux's post-build substitution replaces a ${NAME} that a script or llama-swap was meant to expand.",
    "write $${NAME}, which Flux passes on as ${NAME}",
)
_ASSIGNED = re.compile(
    r"(?:^|[;&|(]|\b(?:export|local|readonly|then|do|else)\s)[ \t]{0,80}([A-Za-z_]\w*)=(?![\"']?\$\{\1\b)"
    r"|\b(?:for|read(?: -\w+){0,3}) ([A-Za-z_]\w*)(?= in\b|;|$)",
    re.MULTILINE,
)
_SWAP_COMMAND = re.compile(r"^[ \t]*cmd:", re.MULTILINE)
_SHELL_VARIABLES = ("HOME", "PATH", "PWD", "HOSTNAME")
_SWAP_MACROS = ("PORT", "MODEL_ID")


def emptied_variables(resource: Node, variables: Callable[[], Variables]) -> Iterator[Finding]:
    """Yield a finding for each variable that `resource` gives a value itself, and that Flux replaces first."""
    if is_opted_out(resource):
        return
    for steps, node in walk(resource):
        if not isinstance(node, Scalar) or "${" not in node.raw or is_secret(str(steps[-1])):
            continue
        text, is_command = node.text, "args" in steps or "command" in steps
        own = {name for match in _ASSIGNED.finditer(text.value) for name in match.groups() if name}
        own |= set(_SHELL_VARIABLES) if text.value.startswith("#!") or is_command else set()
        own |= set(_SWAP_MACROS) if _SWAP_COMMAND.search(text.value) else set()
        own |= _container_variables(resource) if is_command else set()
        for match in REFERENCE.finditer(text.value):
            name, line = (match[1] or "").lstrip("#"), text.value[: match.start()].rpartition("\n")[2]
            if name not in own or line.lstrip().startswith("#"):
                continue
            values, is_partial = variables()
            if name in values or not (values or is_partial):  # With no variables, Flux substitutes nothing.
                continue
            own.remove(name)
            typed, result = text[match.start() : match.end()], "its default" if match[2] else "nothing"
            # A Secret may hold a variable of this name, which is then in capitals by custom.
            is_certain = not match[2] and not (is_partial and name.isupper())
            yield EMPTIED.at(
                typed.span,
                f"Flux replaces ${{{name}}} with {result} before the container sees it",
                f"write $${{{name}}}, which Flux passes on as ${{{name}}}",
                severity=None if is_certain else "warning",
            )


def _container_variables(resource: Node) -> set[str]:
    """Return the names in every `env`, but for those that only pass on Flux's variable of the same name."""
    names = set()
    for steps, env in walk(resource):
        if steps[-1:] == ("env",):
            typed = {string_at(item, "name"): string_at(item, "value") for item in items_at(env)}
            typed |= {name: string_at(value) for name, value in entries_at(env).items()}
            names |= {name for name, value in typed.items() if f"${{{name}" not in value}
    return names
