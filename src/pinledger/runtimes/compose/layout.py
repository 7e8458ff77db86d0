"""Which Compose files are run together, and which are only parts of another's project."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pinledger.core.findings import InputError
from pinledger.formats.document import Mapping, Node, entries_at, items_at, node_at, string_at, text_at
from pinledger.formats.env import read_env
from pinledger.repo.workspace import Workspace, folders_above
from pinledger.runtimes.compose.documents import read_documents
from pinledger.runtimes.compose.merge import as_items
from pinledger.runtimes.compose.project import LOADED_DOCUMENTS, inside

DEFAULT_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDE_NAMES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)
_LINKS = re.compile(r"""\b(?:include|extends)["']?\s*:""")


class Layout(NamedTuple):
    """The files that `docker compose` reads when it is run in a folder with no options."""

    paths: tuple[str, ...]
    env_files: tuple[str, ...] = ()


def layout_of(workspace: Workspace, folder: str) -> Layout:
    """Return the files that `docker compose` reads in `folder`."""
    return _chosen_by_dotenv(workspace, folder) or _found_by_name(workspace, folder)


def _found_by_name(workspace: Workspace, folder: str) -> Layout:
    paths: list[str] = []
    for names in (DEFAULT_NAMES, _OVERRIDE_NAMES):
        candidates = [f"{folder}/{name}" for name in names] if folder else names
        if (path := next(filter(workspace.tree.is_file, candidates), None)) is None:
            break
        paths.append(path)
    return Layout(tuple(paths))


def _chosen_by_dotenv(workspace: Workspace, folder: str) -> Layout | None:
    dotenv = posixpath.join(folder, ".env")
    with contextlib.suppress(InputError):  # loading the project reports it
        if workspace.tree.is_file(dotenv) and "COMPOSE_FILE" in (file := workspace.file(dotenv)).text:
            values = read_env(file, "compose").values
            if (listed := values.get("COMPOSE_FILE")) and listed.value:
                separator = values["COMPOSE_PATH_SEPARATOR"].value if "COMPOSE_PATH_SEPARATOR" in values else ""
                names = listed.value.split(separator or ":")
                paths = tuple(posixpath.normpath(posixpath.join(folder, name)) for name in names)
                beside_first = posixpath.join(posixpath.dirname(paths[0]), ".env")
                has_its_own = beside_first != dotenv and workspace.tree.is_file(beside_first)
                return Layout(paths, (beside_first, dotenv) if has_its_own else (dotenv,))
    return None


def project_of(workspace: Workspace, path: str) -> Layout | None:
    """Return the project that `path` heads, or None when it is read as a part of another file's project."""
    folder = posixpath.dirname(path)
    layouts = [layout_of(workspace, folder), *_layouts_above(workspace, folder)]
    home = next((layout for layout in layouts if path in layout.paths), Layout((path,)))
    if home.paths[0] != path and workspace.tree.is_file(home.paths[0]):
        return None
    others = [other for layout in layouts if layout is not home for other in layout.paths]
    if posixpath.basename(path) not in DEFAULT_NAMES:
        others += _linking_files(workspace)
    for other in others:
        is_included = path in _included_by(workspace, other) and other not in _included_by(workspace, path)
        if is_included and posixpath.basename(other) in workspace.names_in(posixpath.dirname(other)):
            return None
    return home if home.paths[0] == path else Layout((path,))


def heads_of(workspace: Workspace, files: Collection[str]) -> set[str]:
    """Return the files that head a project in which one of `files` is an override, an include or `.env`."""
    folders = {folder for path in files for folder in folders_above(path)}
    folders -= {posixpath.dirname(path) for path in files if posixpath.basename(path) in DEFAULT_NAMES}
    heads = set()
    for folder in folders:
        if (paths := layout_of(workspace, folder).paths) and workspace.tree.is_file(paths[0]):
            parts = {posixpath.join(folder, ".env"), *paths}.union(*(_included_by(workspace, path) for path in paths))
            if not parts.isdisjoint(files):
                heads.add(paths[0])
    return heads


def _layouts_above(workspace: Workspace, folder: str) -> list[Layout]:
    if not folder:
        return []
    parent = posixpath.dirname(folder)
    return workspace.remember(
        ("compose layouts", parent),
        lambda: [layout_of(workspace, parent), *_layouts_above(workspace, parent)],
        repo_wide=True,
    )


def extended_services(workspace: Workspace, path: str) -> set[str]:
    """Return the services of `path` that other Compose files extend."""

    def index() -> dict[str, set[str]]:
        by_file: dict[str, set[str]] = {}
        for other in _linking_files(workspace):
            for document in _linking_documents(workspace, other):
                for service in entries_at(document, "services").values():
                    named = text_at(service, "extends", "file")
                    if named and (base := inside(posixpath.dirname(other), named)) and base != other:
                        by_file.setdefault(base, set()).add(string_at(service, "extends", "service"))
        return by_file

    return workspace.remember("compose extends", index, repo_wide=True).get(path, set())


def _linking_files(workspace: Workspace) -> list[str]:
    """Return the files that are named as Compose files and have an `include` or an `extends`."""

    def search() -> list[str]:
        named = (path for path in workspace.tree.files() if "compose" in posixpath.basename(path))
        return [path for path in named if path.endswith((".yml", ".yaml")) and _linking_documents(workspace, path)]

    return workspace.narrowed(
        lambda: workspace.remember("compose links", search, repo_wide=True),
        lambda path, text: "compose" in posixpath.basename(path) and _LINKS.search(text) and text,
    )


def _linking_documents(workspace: Workspace, path: str) -> list[Node]:
    with contextlib.suppress(InputError):  # reported when that file is read for itself
        if _LINKS.search(workspace.file(path).text):
            return workspace.parsed(path, read_documents)
    return []


def _included_by(workspace: Workspace, top: str) -> set[str]:
    def search() -> set[str]:
        seen: set[str] = set()
        waiting = [top]
        while waiting and len(seen) < LOADED_DOCUMENTS:
            found = set(_includes(workspace, waiting.pop())) - seen
            seen |= found
            waiting += sorted(found)
        return seen

    return workspace.remember(("compose includes", top), search, repo_wide=True)


def _includes(workspace: Workspace, path: str) -> Iterator[str]:
    for document in _linking_documents(workspace, path):
        for entry in items_at(document, "include"):
            for node in as_items(node_at(entry, "path") if isinstance(entry, Mapping) else entry):
                if (named := text_at(node)) and (included := inside(posixpath.dirname(path), named)):
                    yield included
