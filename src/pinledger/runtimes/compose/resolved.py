"""A project as `docker compose config` would resolve it, in an empty environment."""

from __future__ import annotations

import posixpath

from pinledger.core.findings import Finding, InputError, Rule
from pinledger.core.quantities import Quantity
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, entries_at, items_at, node_at, string_at
from pinledger.formulas.tree import Input
from pinledger.repo.workspace import UNREADABLE, Workspace
from pinledger.runtimes.compose.documents import references_in
from pinledger.runtimes.compose.layout import DEFAULT_NAMES, Layout, layout_of
from pinledger.runtimes.compose.project import Project
from pinledger.runtimes.compose.services import Service, distinct, read_services
from pinledger.runtimes.compose.traps import REFUSED

UNSETTLED = Rule(
    "compose-unsettled",
    "warning",
    "`read` met a variable that nothing sets, or something that is not in the repository.",
    "set it in the .env file beside the Compose file, or give it a default: ${NAME:-value}",
)


def resolve_services(workspace: Workspace, path: str) -> tuple[dict[str, dict[str, object]], list[Finding]]:
    """Return each service's settings, with the findings on the project.

    `path` is a file, read as with `-f`, or a folder. There are no services where Compose refuses the project.
    """
    layout = Layout((path,)) if path and workspace.tree.is_file(path) else layout_of(workspace, path)
    if not layout.paths:
        where = File(posixpath.join(path, DEFAULT_NAMES[0]), "").start
        message = f"{path or 'this folder'} is not a Compose file, and holds none of {', '.join(DEFAULT_NAMES)}"
        return {}, [UNREADABLE.at(where, message, "name the Compose file itself")]
    project = Project(workspace, caller_may_export=False)
    try:
        project.load(*layout)
        services = [service for service in read_services(project, {}) if service.is_switched_on]
    except InputError as error:
        return {}, distinct([*project.findings, *error.findings])
    findings = [*project.findings, *_inconsistencies(project, services)]
    is_refused = any(finding.rule == REFUSED.id or finding.severity == "error" for finding in findings)
    findings += [UNSETTLED.at(gap.span, f"{gap.what} cannot be read: {gap.why}") for gap in project.unresolved]
    for service in services:
        findings += service.launch.findings
        for reference in references_in(service.node):
            if reference.result.unknown:
                findings.append(UNSETTLED.at(reference.span, f"{reference.name}: {reference.result.unknown}"))
            elif not reference.is_set and not reference.operator:
                findings.append(
                    UNSETTLED.at(reference.span, f"{reference.name} is not set, so Compose leaves it empty")
                )
    return {} if is_refused else {one.launch.name: _shown(one) for one in services}, distinct(findings)


def _inconsistencies(project: Project, services: list[Service]) -> list[Finding]:
    """Return the faults that another file could mend, and that `check` therefore leaves alone."""
    causes = []
    if not project.document.entries:
        causes.append((project.document.span, "the file is empty"))
    running = {service.launch.name for service in services}
    for service in services:
        node, name = service.node, service.launch.name
        if not (string_at(node, "image") or node.entries.keys() & {"build", "provider"} or name in project.partial):
            causes.append((service.launch.span, f"{name} has neither an image nor a build"))
        needed = {string_at(item): item for item in items_at(node, "depends_on")} | entries_at(node, "depends_on")
        for other, entry in needed.items():
            if other not in running and string_at(entry, "required") != "false" and not project.unresolved:
                causes.append((entry.span, f"{name} depends on {other}, which is not defined or not switched on"))
        networks = {string_at(item) for item in items_at(node, "networks")} | entries_at(node, "networks").keys()
        for network in sorted(networks - {"default"} - entries_at(project.document, "networks").keys()):
            causes.append(
                (service.launch.span, f"the network {network} is not declared under the top-level `networks`")
            )
        if networks and string_at(node, "network_mode"):
            causes.append((service.launch.span, f"{name} has both `network_mode` and `networks`"))
        for item in items_at(node, "volumes"):
            source, colon, _ = string_at(item).partition(":")
            if isinstance(item, Mapping):
                source, colon = string_at(item, "source"), ":" * (string_at(item, "type") == "volume")
            elif colon and not source and len(string_at(item)) > 2:  # a shorter one is taken as a bare target
                causes.append((item.span, "a volume has nothing before its colon"))
            is_named = colon and len(source) > 1 and source[0] not in "./~$"
            if is_named and node_at(project.document, "volumes", source) is None:
                causes.append((item.span, f"the volume {source} is not declared under the top-level `volumes`"))
    return [REFUSED.at(span, f"Compose refuses this: {cause}") for span, cause in causes]


def _shown(service: Service) -> dict[str, object]:
    variables = {**service.environment.from_files, **service.environment.declared}
    return {
        "command": None if service.command is None else [_known(word) for word in service.command],
        "entrypoint": None if service.entrypoint is None else [_known(word) for word in service.entrypoint],
        "environment": {name: _known(variables[name]) for name in sorted(variables)} or None,
        "mem_limit": _bytes(service.sizes.mem_limit),
        "shm_size": _bytes(service.sizes.shm_size),
    }


def _known(text: Text | None) -> str | None:
    return None if text is None or text.unknown else text.public


def _bytes(knob: Input | None) -> int | None:
    return int(knob.value.low) if knob is not None and isinstance(knob.value, Quantity) else None
