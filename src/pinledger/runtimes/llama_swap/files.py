"""Reads a configuration file together with the others that llama-swap merges it with."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.document import Mapping, Node, entries_at
from pinledger.formats.yaml import read_yaml
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches, Launch
from pinledger.runtimes.llama_swap.models import read_models
from pinledger.runtimes.llama_swap.process import config_file, config_folder, is_llama_swap

_SUFFIXES = (".yaml", ".yml")


def read_config(workspace: Workspace, file: File, candidates: list[Launch]) -> FileLaunches:
    """Return the models that `file` defines. `candidates` include each launch that may be their llama-swap."""
    documents = workspace.parsed(file.path, _read_documents)
    if not documents:
        return FileLaunches()
    sources = [(launch, _sources(workspace, launch, file.path)) for launch in candidates if is_llama_swap(launch)]
    readers = [(launch, paths) for launch, paths in sources if file.path in paths]
    if readers:
        others = _documents(workspace, (path for _, paths in readers for path in paths if path != file.path))
    else:
        others = _likely_merged(workspace, file.path)
    found = read_models(merged([*others, documents[0]]), entries_at(documents[0], "models"))
    if len(readers) == 1:
        for launch in found.launches:
            launch.run_by(readers[0][0])
    return found


def merged(documents: list[Node]) -> Node:
    """Return `documents` as one, with the entries of their sections joined in order of file name."""
    result = Mapping({}, {}, documents[-1].span)
    for document in sorted(documents, key=lambda node: node.span.path):
        for key, section in entries_at(document).items():
            old = result.entries.get(key)
            if isinstance(old, Mapping) and isinstance(section, Mapping):
                # llama-swap refuses two values for one key, so a clash shows that the files are alternatives.
                first, last = (section, old) if document is not documents[-1] else (old, section)
                entries = old.entries | section.entries | last.entries
                result.entries[key] = Mapping(entries, first.key_spans | last.key_spans, last.span)
            elif old is None or document is documents[-1]:
                result.entries[key] = section
    return result


def _read_documents(file: File) -> list[Node]:
    return read_yaml(file, one_merge_key=True)


def _documents(workspace: Workspace, paths: Iterable[str]) -> list[Node]:
    documents = []
    for path in dict.fromkeys(paths):
        try:
            documents += workspace.parsed(path, _read_documents)[:1]
        except InputError:
            continue  # It is reported where that file is read for its own sake.
    return documents


def _sources(workspace: Workspace, launch: Launch, path: str) -> list[str]:
    """Return the repository's files that the llama-swap `launch` reads. On a host, they are matched by name."""
    main, folder = config_file(launch), config_folder(launch)
    own_folder, name = posixpath.split(path)
    if launch.container.image is None:
        is_in_folder = folder and posixpath.basename(folder) == posixpath.basename(own_folder)
        return _files_in(workspace, own_folder) if is_in_folder else [path] if posixpath.basename(main) == name else []
    inside = [target for target in launch.mounted_files() if posixpath.dirname(target) == folder]
    mounted = [launch.mounted_at(target) for target in (main, *inside) if target]
    paths = [content if isinstance(content, str) else content.span.path for content in mounted if content is not None]
    whole = launch.mounted_at(folder) if folder else None
    return paths + (_files_in(workspace, "" if whole == "." else whole) if isinstance(whole, str) else [])


def _files_in(workspace: Workspace, folder: str) -> list[str]:
    return [posixpath.join(folder, name) for name in workspace.names_in(folder) if name.endswith(_SUFFIXES)]


def _likely_merged(workspace: Workspace, path: str) -> list[Node]:
    """Return the neighbours that a file is likely merged with, where no launch in the repository says.

    They are all the files of a folder such as `conf.d`, and elsewhere those that have macros and no models.
    """
    folder = posixpath.dirname(path)
    neighbours = [other for other in _files_in(workspace, folder) if other != path]
    if folder.endswith(".d"):
        return _documents(workspace, neighbours)

    def fragments() -> list[Node]:
        found = _documents(workspace, _files_in(workspace, folder))
        return [document for document in found if entries_at(document, "macros") and not entries_at(document, "models")]

    return workspace.remember(("llama-swap fragments", folder), fragments, repo_wide=True)
