"""The variables that a service's container gets, from `env_file` and `environment`."""

from __future__ import annotations

import posixpath
import re

from msgspec import Struct, field

from pinledger.core.findings import Finding, InputError
from pinledger.core.quantities import parse_number
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, node_at, string_at
from pinledger.formats.env import EnvFile, read_env
from pinledger.formats.env.traps import OUTSIDE_VALUE
from pinledger.repo.ignore import Ignores
from pinledger.repo.letter_case import case_remedy
from pinledger.repo.workspace import UNREADABLE, folders_above
from pinledger.runtimes.compose.merge import ENTRY, as_items
from pinledger.runtimes.compose.project import Project, inside
from pinledger.runtimes.compose.scalars import Timestamp, printed, typed
from pinledger.runtimes.compose.traps import REFUSED, VALUE_ALTERED
from pinledger.runtimes.launch import Launch, Unresolved

_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_NAMES_A_VERSION = re.compile(r"VERSION|_VER\b|ARCH|TAG|REVISION|COMMIT|SHA|NAME", re.IGNORECASE)
_FALSE = ("false", "no", "n", "off")


class ServiceEnvironment(Struct):
    """A service's variables, by where they were set."""

    declared: dict[str, Text | None] = field(default_factory=dict)
    """By `environment`. None where a name is given and nothing gives it a value."""
    nodes: dict[str, Scalar] = field(default_factory=dict)
    """Where each of those is declared."""
    from_files: dict[str, Text] = field(default_factory=dict)
    file_spans: dict[str, Span] = field(default_factory=dict)


def read_environment(project: Project, service: Mapping, launch: Launch, refusals: list[Finding]) -> ServiceEnvironment:
    """Fill in `launch.env`. An env file that Compose cannot use is added to `refusals`."""
    environment = ServiceEnvironment()
    for item in as_items(service.entries.get("environment")):
        if isinstance(item, Scalar):
            _declare_listed(project, item, environment, launch)
        elif isinstance(item, Mapping) and item.tag == ENTRY:
            [(name, node)] = item.entries.items()
            if isinstance(node, Scalar):
                environment.nodes[name] = node
                is_bare = typed(node) is None
                value = project.variables.get(name) if is_bare else _retyped(project, name, node, launch.findings)
                environment.declared[name] = value
    # A file that is listed twice keeps its first place.
    by_path: dict[str, Node] = {}
    for item in as_items(service.entries.get("env_file")):
        node = node_at(item, "path") or item
        by_path[project.path_of(node) or string_at(node)] = item
    if by_path:
        known = {name: value for name, value in environment.declared.items() if value is not None}
        for item in by_path.values():
            if env := _read_file(project, item, {**known, **project.variables}, environment, launch, refusals):
                environment.from_files.update(env.values)
                environment.file_spans.update(env.key_spans)
                lost = [key for _, keys in env.findings_with_keys() for key in keys]
                launch.findings += traps_on(project, env, [key for key in lost if key not in environment.declared])
    launch.env = dict(environment.from_files)
    for name, value in environment.declared.items():
        if value is not None:
            launch.env[name] = value
        elif project.caller_may_export:
            why = f"{name} is passed on from whatever starts Compose"
            launch.env[name] = Text.unresolved(environment.nodes[name].span, why, f"${{{name}}}")
        else:
            launch.env.pop(name, None)
    return environment


def traps_on(project: Project, env: EnvFile, keys: list[str]) -> list[Finding]:
    """Return an env file's findings on the variables in use, without secrets and what is listed as unresolved."""
    findings = env.findings_for(key for key in keys if not is_secret(key))
    return [
        f for f in findings if not (project.caller_may_export and f.rule == OUTSIDE_VALUE.id and f.severity != "note")
    ]


def _declare_listed(project: Project, item: Scalar, environment: ServiceEnvironment, launch: Launch) -> None:
    name, equals, _ = item.raw.partition("=")
    if "$" in name and item.text[: len(name)].unknown:
        launch.env_is_partial = True
        return
    if name != name.rstrip():
        message = f"Compose refuses this: the name {name.strip()} ends in a space"
        project.findings.append(REFUSED.at(item.span, message, "write NAME=value, with no space around the ="))
    value = item.text[len(name) + 1 :] if equals else project.scopes[item.span.path].variables.get(name)
    environment.declared[name], environment.nodes[name] = value, item
    if equals and value and _QUOTED.fullmatch(value.value) and value.span.file is item.span.file:
        message = f"these quotes are part of the value of {name}: YAML removes only quotes around the whole item"
        launch.findings.append(VALUE_ALTERED.at(value.span, message, "remove the quotes"))


def _retyped(project: Project, name: str, node: Scalar, findings: list[Finding]) -> Text:
    value = typed(node)
    shown = printed(value)
    if shown == node.raw:
        return node.text
    before = parse_number(node.raw)
    changes_number = before is not None and before != parse_number(shown)
    gains_exponent = "e+" in shown and "e" not in node.raw.lower()
    if changes_number or gains_exponent or isinstance(value, Timestamp) or _NAMES_A_VERSION.search(name):
        effect = "changes" if is_secret(name) else f"is {shown}"
        message = f"YAML reads this as a {'date' if isinstance(value, Timestamp) else 'number'}, so {name} {effect}"
        if not isinstance(value, bool):
            findings.append(VALUE_ALTERED.at(node.span, message, "put it in quotes"))
    elif project.caller_may_export and "." in shown and node.raw.rstrip("0") == shown:
        return node.text  # 0.90 is the number 0.9 to every reader, and as typed it can be edited
    return Text.placed(shown, node.span)


def _read_file(
    project: Project,
    item: Node,
    inherited: dict[str, Text],
    environment: ServiceEnvironment,
    launch: Launch,
    refusals: list[Finding],
) -> EnvFile | None:
    node = node_at(item, "path") or item
    if not isinstance(node, Scalar):
        return None
    path = project.path_of(node)
    if path is None or not project.workspace.tree.is_file(path):
        _report_absent(project, node, path, string_at(item, "required").lower() not in _FALSE, launch, refusals)
        return None
    dialect = string_at(item, "format")
    if dialect not in ("", "raw"):
        refusals.append(
            REFUSED.at(item.span, f"Compose has no env_file format {dialect}", "write raw, or leave it out")
        )
    try:
        file = project.workspace.file(path, node.span)
    except InputError as error:
        if project.caller_may_export and error.is_of(UNREADABLE):
            # An encrypted file, or a link to one on the host, is readable where Compose runs.
            launch.env_is_partial = True
            launch.unresolved.append(Unresolved(f"the env file {path}", str(error), node.span))
            return None
        env = EnvFile(findings=list(error.findings), refused=True)
    else:
        project.spend(node.span, characters=len(file.text))
        env = read_env(
            file,
            "raw" if dialect else "compose",
            inherited,
            earlier=environment.from_files,
            caller_may_export=project.caller_may_export,
        )
    if env.refused:
        refusals += env.findings
        launch.env_is_partial = True
        return None
    return env


def _report_absent(
    project: Project, node: Scalar, path: str | None, is_required: bool, launch: Launch, refusals: list[Finding]
) -> None:
    why = node.text.unknown or "it is not in the repository"
    if not project.caller_may_export:
        if is_required:
            refusals.append(UNREADABLE.at(node.span, f"Compose needs the env file {path or node.raw}, and {why}"))
        return
    launch.env_is_partial = True
    launch.unresolved.append(Unresolved(f"the env file {path or node.raw}", why, node.span))
    if is_required and path and not _is_made_on_the_host(project, path) and not _is_further_up(project, node):
        message = f"{path} does not exist, and Compose will not start {launch.name} without it"
        remedy = "correct the path; if the file is made on the host, list it in .gitignore"
        if meant := project.workspace.in_other_case(path):
            remedy = case_remedy(meant)
        launch.findings.append(UNREADABLE.at(node.span, message, remedy, severity="warning"))


def _is_further_up(project: Project, node: Scalar) -> bool:
    """Return whether the env file's path starts from a folder above the Compose file's.

    That is so where Compose is given `--project-directory`, or another file first.
    """
    paths = (inside(folder, node.text) for folder in folders_above(node.span.path))
    return any(path and project.workspace.tree.is_file(path) for path in paths)


def _is_made_on_the_host(project: Project, path: str) -> bool:
    """Return whether an env file is made on the host, judging by its name, a sample beside it, or .gitignore."""
    folder, name = posixpath.split(path)
    workspace = project.workspace
    stem = name.removesuffix(".env")
    samples = [other for other in workspace.names_in(folder) if re.search("example|sample|template|dist", other)]
    return (
        name == ".env"
        or any(stem in sample for sample in samples)
        or Ignores(".gitignore", workspace.tree.read).hides_file(path)
    )
