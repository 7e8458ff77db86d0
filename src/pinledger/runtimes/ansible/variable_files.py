"""Reads files of variables: a role's, a group's, a host's, and those that a play names."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from functools import partial

from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File, Span
from pinledger.formats.document import SYNTAX, Node, entries_at, items_at, string_at
from pinledger.formats.jinja.values import JinjaUnknown
from pinledger.formats.yaml import read_yaml
from pinledger.repo.workspace import MERGE_CONFLICT, Workspace
from pinledger.runtimes.ansible.variables import VariableLayer

_ENDINGS = ("", ".yml", ".yaml", ".json")
_FOR_SECRETS = re.compile(r"(?i)vault|secret|credential|password|crypt|sops")


def document_of(workspace: Workspace, path: str) -> Node | None:
    """Return the content of a YAML file. Of a repeated key the last counts, as in Ansible. Raises InputError."""

    def read() -> Node | InputError | None:
        try:
            return next(iter(read_yaml(workspace.file(path), [])), None)
        except InputError as error:
            return error

    found = workspace.remember(("ansible document", path), read, repo_wide=True)
    if isinstance(found, InputError):
        raise InputError(*found.findings)
    return found


def files_below(workspace: Workspace, folder: str) -> list[str]:
    """Return the files in a folder and in its subfolders, sorted."""
    files, prefix = workspace.tree.files(), posixpath.join(folder, "")
    return files[bisect_left(files, prefix) : bisect_left(files, f"{prefix}\U0010ffff")]


def layers_at(workspace: Workspace, stem: str, is_defaults: bool = False) -> list[VariableLayer]:
    """Return the variables in the folder `stem`, or else in `stem.yml` or its like. The file that wins is first."""

    def read() -> list[VariableLayer]:
        paths = list(filter(_is_loaded, files_below(workspace, stem)))
        paths = paths or [stem + ending for ending in _ENDINGS if workspace.tree.is_file(stem + ending)][:1]
        return [layer_of(workspace, path, is_defaults) for path in reversed(paths)]

    return workspace.remember(("ansible variables", stem), read, repo_wide=True)


def _is_loaded(path: str) -> bool:
    """Return whether Ansible loads a file in a folder of variables. It passes over hidden files and backups."""
    name = posixpath.basename(path)
    return posixpath.splitext(name)[1] in _ENDINGS and not name.startswith(".") and not name.endswith("~")


def layer_of(workspace: Workspace, path: str, is_defaults: bool = False) -> VariableLayer:
    """Return the variables of a file. One that cannot be read makes unknown what it may set."""
    try:
        file = workspace.file(path)
        if file.text.startswith("$ANSIBLE_VAULT"):
            return _unread(path, "is encrypted", file.start)
        root = document_of(workspace, path)
        if root is not None and (items_at(root) or string_at(root)):
            message = "Ansible refuses a file of variables that is not a mapping"
            raise SYNTAX.error(file.line_span(root.span.line), message, "write each variable as `name: value`")
        entries = entries_at(root)
    except InputError as error:
        why = f"{path} may set it, and cannot be read: {error}"
        return VariableLayer(hides=why, span=File(path, "").start, faults=refusals(error))
    if "sops" in entries:
        why = f"it is encrypted in {path}"
        return VariableLayer(
            {name: partial(JinjaUnknown.named, name, why, node.span) for name, node in entries.items()}
        )
    return VariableLayer(entries, span=file.start, is_defaults=is_defaults)


def refusals(error: InputError) -> tuple[Finding, ...]:
    """Return the findings for which Ansible too would refuse a file. One that is binary here may be encrypted."""
    return tuple(finding for finding in error.findings if finding.rule in (SYNTAX.id, MERGE_CONFLICT.id))


def missing_layer(workspace: Workspace, name: str, folder: str, named_at: Span) -> VariableLayer:
    """Return the variables of a file that is named and is not in the repository. A sample beside it says which."""
    home, last = posixpath.split(posixpath.normpath(posixpath.join(folder, name)))
    stem = posixpath.splitext(last)[0]
    for other in workspace.names_in(home):
        if stem in other and re.search("example|sample|dist|template", other.replace(stem, "")):
            why = f"it is set in {name}, which is not in the repository"
            keys = layer_of(workspace, posixpath.join(home, other)).values
            return VariableLayer(
                {key: partial(JinjaUnknown.named, key, why) for key in keys}, holds_secrets=True, span=named_at
            )
    return _unread(name, "is not in the repository", named_at)


def _unread(path: str, state: str, span: Span) -> VariableLayer:
    if _FOR_SECRETS.search("/".join(path.split("/")[-2:])):
        return VariableLayer(holds_secrets=True, span=span)
    return VariableLayer(hides=f"{path} may set it, and {state}", span=span)
