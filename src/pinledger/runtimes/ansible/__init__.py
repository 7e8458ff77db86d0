"""Ansible: the containers and commands that tasks start, and the units, Compose files and scripts that they write.

`plays` lists the steps that each playbook takes on each host, with the `variables` of each. `host_files` renders what
those steps write, the other runtimes read that, and `places` traces their result back to the repository.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.ansible.layout import is_in_project, is_typed_for_it, may_hold, takes
from pinledger.runtimes.launch import FileLaunches

__all__ = ["deployed_with", "is_typed_for_it", "may_hold", "read", "takes"]

_SIGN = re.compile(r"tasks/main\.y|(?:group|host)_vars/|ansible\.cfg|\.j2")


def deployed_with(workspace: Workspace, files: Collection[str]) -> set[str]:
    """Return the files whose servers depend on one of `files`, as a template's do on its variables."""
    if not any(map(_SIGN.search, workspace.tree.files())) or not any(is_in_project(workspace, path) for path in files):
        return set()
    from pinledger.runtimes.ansible.reader import origins_using

    return origins_using(workspace, files)


def read(workspace: Workspace, file: File) -> FileLaunches:
    """Return what the tasks of a file start, or what a template starts on the hosts that get it.

    Raises InputError for a broken file.
    """
    if not takes(workspace, file):
        return FileLaunches()
    from pinledger.runtimes.ansible.reader import read_file

    return read_file(workspace, file)
