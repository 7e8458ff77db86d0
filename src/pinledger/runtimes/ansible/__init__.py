"""Ansible: the containers and commands that tasks start, and the units, Compose files and scripts that they write.

`plays` lists the steps that each playbook takes on each host, with the `variables` of each. `host_files` renders what
those steps write, the other runtimes read that, and `places` traces their result back to the repository.
"""

from __future__ import annotations

import posixpath
import re

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace, folders_above
from pinledger.runtimes.launch import FileLaunches

SUFFIXES = (".yml", ".yaml")
TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2")
PLAY = re.compile(
    rb"""^ {0,4}(?:- +)?(?:hosts|(?:ansible\.builtin\.)?import_playbook): *[^\s#]|^(?:-| ) hosts:""", re.M
)
_LIST_OF_MAPPINGS = re.compile(r"(?:[ \t]*+(?:#[^\r\n]*+|---[^\r\n]*+)?[\r\n])*+ *-\s+[{\w]")
_DEPLOYED = re.compile(r"(?:^|/)(?:templates|files)/|\.(?:j2|jinja2?)\Z")


def may_hold(path: str) -> bool:
    """Return whether a file of this name may hold tasks, or be one that a task puts on a host."""
    return path.endswith((*SUFFIXES, *TEMPLATE_SUFFIXES, ".service", ".container", ".conf", ".sh"))


def is_list(text: str) -> bool:
    """Return whether YAML text is a list, as playbooks and task files are."""
    return _LIST_OF_MAPPINGS.match(text) is not None


def takes(workspace: Workspace, file: File) -> bool:
    """Return whether a file is part of an Ansible project, and may define a server there."""
    if not _DEPLOYED.search(file.path) and not (is_list(file.text) and file.path.endswith(SUFFIXES)):
        return False
    return may_hold(file.path) and is_in_project(workspace, file.path)


def is_in_project(workspace: Workspace, path: str) -> bool:
    """Return whether a folder above `path` is a role, or holds a playbook."""
    return any(
        workspace.remember(("ansible in", folder), lambda: _is_project(workspace, folder), repo_wide=True)  # noqa: B023
        for folder in folders_above(path)
    )


def _is_project(workspace: Workspace, folder: str) -> bool:
    if "ansible.cfg" in workspace.names_in(folder) or is_role(workspace, folder):
        return True
    folders = (folder, posixpath.join(folder, "playbooks"))
    return any(is_playbook(workspace, posixpath.join(f, name)) for f in folders for name in workspace.names_in(f))


def is_role(workspace: Workspace, folder: str) -> bool:
    """Return whether a folder has a role's tasks."""
    return not {"main.yml", "main.yaml"}.isdisjoint(workspace.names_in(posixpath.join(folder, "tasks")))


def is_playbook(workspace: Workspace, path: str) -> bool:
    """Return whether a file looks like a playbook, without parsing it."""
    try:
        data = workspace.tree.read(path) if path.endswith(SUFFIXES) else b""
    except OSError:
        return False
    is_named = b"hosts:" in data or b"import_playbook:" in data
    return is_named and is_list(File.decode(path, data).text) and PLAY.search(data.lstrip(b"\xef\xbb\xbf")) is not None


def read(workspace: Workspace, file: File) -> FileLaunches:
    """Return what the tasks of a file start, or what a template starts on the hosts that get it.

    Raises InputError for a broken file.
    """
    if not takes(workspace, file):
        return FileLaunches()
    from pinledger.runtimes.ansible.reader import read_file

    return read_file(workspace, file)
