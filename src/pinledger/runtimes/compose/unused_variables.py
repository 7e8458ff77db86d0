"""Variables that are set where Compose's `${NAME}` does not look, and values that mask an env file's."""

from __future__ import annotations

import re

from pinledger.core.findings import Finding, Label
from pinledger.core.secrets import is_secret
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, walk
from pinledger.formats.interpolation import Reference
from pinledger.runtimes.compose.documents import Interpolated, references_in
from pinledger.runtimes.compose.environment import ServiceEnvironment
from pinledger.runtimes.compose.project import Project
from pinledger.runtimes.compose.traps import VALUE_ALTERED, VARIABLE_UNSEEN

_SETTINGS = ("command", "entrypoint", "environment", "image", "mem_limit", "shm_size", "deploy", "gpus")
_SET_IN_SCRIPT = re.compile(r"(?:^|[\s;&(\"])(?:(\w+)=|for (\w+) in\b)")


def references_of(service: Mapping) -> list[Reference]:
    """Return the variable references in those settings of a service that hold knobs."""
    return references_in(*map(service.entries.get, _SETTINGS))


def overlooked_variables(
    project: Project,
    service: Mapping,
    references: list[Reference],
    environment: ServiceEnvironment,
    exported: dict[str, Text],
) -> list[Finding]:
    """Return the findings on variables that are set in a place where Compose does not look for them.

    Where a launcher in the repository hands an env file to Compose, its variables are added to `exported` instead.
    """
    findings = []
    unset = [reference for reference in references if not reference.is_set and "?" not in reference.operator]
    masked = [
        name
        for name, value in environment.declared.items()
        if name in environment.from_files and environment.from_files[name].value and not (value and value.value)
    ]
    for name in [*masked, *(reference.name for reference in unset)]:
        where = environment.file_spans.get(name)
        is_open = project.caller_may_export and name not in project.variables
        if where and is_open:
            from pinledger.runtimes.compose.launchers import may_be_given_env_file

            if may_be_given_env_file(project.workspace, service.span.path, where.path):
                exported[name] = Text.unresolved(where, f"a launcher may give Compose {where.path}", f"${{{name}}}")
    for reference in unset:
        if finding := _in_env_file(reference, environment) or _in_environment(reference, environment):
            findings.append(finding)
    for name in masked:
        node = environment.nodes[name]
        if not any(reference.name == name for reference in references_in(node)):
            where = environment.file_spans[name]
            message = f"this entry has no value, and hides the {name} that {where.path} sets"
            related = [Label(where, "this never reaches the container")]
            findings.append(VALUE_ALTERED.at(node.span, message, "remove the entry", related=related))
    return findings + _in_script(service, environment) if unset else findings


def _differs(reference: Reference, value: Text | None) -> bool:
    if value is None or value.unknown:
        return False
    if reference.operator.endswith("+"):
        return bool(value.value)
    return value.value != ("" if reference.result.unknown else reference.result.value)


def _outcome(reference: Reference) -> str:
    if reference.operator.endswith("-"):
        is_hidden = is_secret(reference.name) or len(reference.result.value) > 40 or not reference.result.value
        return "takes its default" if is_hidden else f"is {reference.result.value}"
    return "is empty unless the caller exports it"


def _in_env_file(reference: Reference, environment: ServiceEnvironment) -> Finding | None:
    name = reference.name
    if not _differs(reference, environment.from_files.get(name)):
        return None
    where = environment.file_spans[name]
    return VARIABLE_UNSEEN.at(
        reference.span,
        f"${{{name}}} {_outcome(reference)}: Compose does not substitute from env_file, where {where.path} sets it",
        f"move {name} to the .env file beside the Compose file, or show that Compose gets --env-file {where.path}: "
        "in a script here, or with `env_files:` in a ledger",
        severity="error" if reference.operator else "warning",
        related=[Label(where, "only the container sees this")],
    )


def _in_environment(reference: Reference, environment: ServiceEnvironment) -> Finding | None:
    name, node = reference.name, environment.nodes.get(reference.name)
    if node is None or not _differs(reference, environment.declared[name]):
        return None
    # With `NAME: ${NAME:-4}`, the author knows that the caller sets it. Only a use with no default can go wrong.
    own = [other for other in references_in(node) if other.name == name]
    if own and (reference.operator or reference in own):
        return None
    return VARIABLE_UNSEEN.at(
        reference.span,
        f"${{{name}}} {_outcome(reference)}: Compose does not substitute from `environment`",
        f"write $${{{name}}} for a shell in the container to read, or set {name} in .env",
        severity="warning",
        related=[Label(node.span, "only the container sees this")],
    )


def _in_script(service: Mapping, environment: ServiceEnvironment) -> list[Finding]:
    findings = []
    commands = [service.entries[key] for key in ("entrypoint", "command") if key in service.entries]
    for node in (node for command in commands for _, node in walk(command) if isinstance(node, Interpolated)):
        bare = [r for r in node.references if not r.is_set and not r.operator and r.name not in environment.nodes]
        first_set: dict[str, int] = {}
        for match in _SET_IN_SCRIPT.finditer(node.span.text if bare else ""):
            first_set.setdefault(match[1] or match[2], node.span.start + match.end())
        for reference in {reference.name: reference for reference in bare}.values():
            name, span = reference.name, reference.span
            # In `NAME=$NAME`, the script takes the caller's value on purpose.
            is_set_before = first_set.get(name, span.start) < span.start
            if is_set_before and not re.search(rf"\b{name}=\S*\$\{{?{name}\b", node.span.text):
                message = f"Compose replaces ${name} before the script that sets it runs"
                findings.append(VARIABLE_UNSEEN.at(span, message, f"write $${name}", severity="warning"))
    return findings
