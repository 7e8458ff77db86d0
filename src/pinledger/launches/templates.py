"""Templates of units, scripts and YAML files. Nothing is launched from one, but discovery lists a server in it."""

from __future__ import annotations

from pinledger.core.source import File
from pinledger.launches.launch import Found
from pinledger.readers.workspace import Workspace

_SUFFIXES = (".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".template", ".tftpl", ".gotmpl", ".in")
_RENDERED = (".service", ".container", ".conf", ".sh", ".yaml", ".yml")


def may_hold(path: str) -> bool:
    return path.endswith(_SUFFIXES) and path.rpartition(".")[0].endswith(_RENDERED)


def read(workspace: Workspace, file: File) -> Found:
    return Found()
