"""Loads a Compose project: its variables, then each file in turn, with what it includes and extends."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError, did_you_mean
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, entries_at, items_at, node_at, text_at
from pinledger.formats.env import EnvFile, read_env
from pinledger.formats.interpolation import Interpolator
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.compose import schema
from pinledger.runtimes.compose.documents import Substituter, Untagger, read_documents
from pinledger.runtimes.compose.merge import Reset, as_items, merge, without
from pinledger.runtimes.compose.traps import REFUSED
from pinledger.runtimes.launch import Unresolved

PROJECT_VALUES = 300_000
LOADED_DOCUMENTS = 500
"""In one project, counting each time that a file is included."""
_CHARACTERS_PER_VALUE = 16
_ELSEWHERE = re.compile(r"[/~]|[\w+]+://|git@")

Variables = dict[str, Text]


def inside(folder: str, relative: Text) -> str | None:
    """Return the repository path that `relative` names, or None when it is unknown, remote or outside."""
    path = posixpath.normpath(posixpath.join(folder, relative.value))
    if relative.unknown or _ELSEWHERE.match(relative.value) or path == ".." or path.startswith("../"):
        return None
    return "" if path == "." else path


class FileContext(Struct, frozen=True):
    """The folder and the variables that a file's relative paths and references are resolved with."""

    folder: str
    variables: Variables


class Project:
    """A loaded Compose project. With `caller_may_export` false, it is resolved as in an empty environment."""

    def __init__(self, workspace: Workspace, caller_may_export: bool, exported: Variables | None = None) -> None:
        self.workspace = workspace
        self.caller_may_export = caller_may_export
        self.variables: Variables = dict(exported or {})
        self.variable_files: list[EnvFile] = []
        self.scopes: dict[str, FileContext] = {}
        """By the path of each Compose file."""
        self.findings: list[Finding] = []
        """Why Compose refuses the project."""
        self.traps: dict[str, list[Finding]] = {}
        """By service."""
        self.unresolved: list[Unresolved] = []
        self.partial: set[str] = set()
        """The services that take settings from a file which cannot be read here."""
        self.document = Mapping({}, {}, File("", "").start)
        self._interpolator = Interpolator({}, caller_may_export)
        self._extended: dict[str, tuple[FileContext, Mapping, list[Reset]]] = {}
        self._documents_loaded = self._values_read = 0

    def load(self, paths: Sequence[str], env_files: Sequence[str] = ()) -> None:
        """Load the files at `paths` in order.

        `env_files` replace the `.env` beside the first file. Raises InputError for a file that cannot be read.
        """
        folder = posixpath.dirname(paths[0])
        self.variables = self._with_env_files(self.variables, env_files or self._dotenv(folder), None)
        self._name_project(paths[0])
        self.document = self._load_files([(path, None) for path in paths], FileContext(folder, self.variables), ())

    @property
    def services(self) -> Iterator[tuple[str, Span, Mapping]]:
        services = self.document.entries.get("services")
        if isinstance(services, Mapping):
            for name, service in services.entries.items():
                if isinstance(service, Mapping):
                    yield name, services.key_spans[name], service

    def path_of(self, node: Node | None, relative: Text | None = None) -> str | None:
        """Return the repository path that a scalar, or the part of it given, names."""
        if not isinstance(node, Scalar):
            return None
        return inside(self.scopes[node.span.path].folder, relative or node.text)

    def report(self, service: str, finding: Finding) -> None:
        """Record a finding on `service`, or on the project if that is empty."""
        (self.traps.setdefault(service, []) if service else self.findings).append(finding)

    def spend(self, where: Span, values: int = 0, characters: int = 0) -> None:
        """Count work that aliases, includes and shared env files can multiply. Raises InputError past the limit."""
        self._values_read += values + characters // _CHARACTERS_PER_VALUE
        if self._values_read > PROJECT_VALUES:
            raise limits.OVER_LIMIT.error(where, f"this project comes to more than {PROJECT_VALUES:,} values")

    def _dotenv(self, folder: str) -> list[str]:
        path = f"{folder}/.env" if folder else ".env"
        return [path] if self.workspace.tree.is_file(path) else []

    def _with_env_files(self, outer: Variables, paths: Sequence[str], named_at: Span | None) -> Variables:
        values: Variables = {}
        for path in paths:
            file = self.workspace.file(path, named_at)
            self.spend(named_at or file.start, characters=len(file.text))
            env = read_env(file, "compose", outer, earlier=values, caller_may_export=self.caller_may_export)
            if env.refused:
                raise InputError(*env.findings)
            self.variable_files.append(env)
            values = values | env.values
        return values | outer

    def _name_project(self, path: str) -> None:
        """Set COMPOSE_PROJECT_NAME as Compose does, which may take it from the name of a folder on the host."""
        file = self.workspace.file(path)
        if "COMPOSE_PROJECT_NAME" not in self.variables:
            documents = self.workspace.parsed(path, read_documents)
            name = text_at(documents[0], "name") if documents else None
            if name is None or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name.value):
                why = "Compose names the project after the folder that it is run in"
                name = Text.unresolved(file.start, why, "${COMPOSE_PROJECT_NAME}")
            self.variables["COMPOSE_PROJECT_NAME"] = name

    def _documents(self, path: str, named_at: Span | None, scope: FileContext) -> Iterator[tuple[Mapping, list[Reset]]]:
        file = self.workspace.file(path, named_at)
        self.scopes.setdefault(path, scope)
        for document in self.workspace.parsed(path, read_documents):
            if not isinstance(document, Mapping):
                raise REFUSED.error(document.span, "a Compose file must be a mapping", "start it with `services:`")
            self._interpolator.variables = scope.variables
            untagger, substituter = Untagger(self.report), Substituter(self._interpolator, self.report)
            document = substituter.mapping(untagger.mapping(document) if "!" in file.text else document)
            self._documents_loaded += 1
            if self._documents_loaded > LOADED_DOCUMENTS:
                message = f"this project loads more than {LOADED_DOCUMENTS} documents"
                raise limits.OVER_LIMIT.error(named_at or file.start, message)
            self.spend(named_at or file.start, values=substituter.visited, characters=len(file.text))
            yield document, untagger.resets

    def _load_files(
        self, files: Sequence[tuple[str, Span | None]], scope: FileContext, chain: tuple[str, ...]
    ) -> Mapping:
        merged: Mapping | None = None
        for path, named_at in files:
            _refuse_cycle(path, chain, named_at)
            for document, resets in self._documents(path, named_at, scope):
                for entry in items_at(document, "include"):
                    if included := self._include(entry, scope, (*chain, path)):
                        document = self._lay_over(included, document, (), resets)
                document = self._with_extends(document, resets, scope, path)
                merged = document if merged is None else self._lay_over(merged, document, (), resets)
                self.findings += schema.faults(merged)
        return merged or Mapping({}, {}, self.workspace.file(files[0][0]).start)

    def _lay_over(self, base: Mapping, over: Mapping, path: tuple[str, ...], resets: list[Reset]) -> Mapping:
        merged = merge(without(base, path, resets, self.report), over, path, self.report)
        assert isinstance(merged, Mapping)
        return merged

    def _follow(self, node: Node | None, folder: str, what: str) -> str | None:
        """Return the path that an `include` or an `extends` names, unless it is beyond the repository."""
        if not isinstance(node, Scalar):
            return None
        path = inside(folder, node.text)
        if path is None:
            self.unresolved.append(Unresolved(what, node.text.unknown or "it is outside the repository", node.span))
        return path

    def _include(self, entry: Node, scope: FileContext, chain: tuple[str, ...]) -> Mapping | None:
        named = as_items(node_at(entry, "path") if isinstance(entry, Mapping) else entry)
        paths = [(self._follow(node, scope.folder, "an included file"), node.span) for node in named]
        files = [(path, span) for path, span in paths if path is not None]
        if not files or len(files) < len(paths):
            return None
        folder = self._follow(node_at(entry, "project_directory"), scope.folder, "an included project's folder")
        folder = posixpath.dirname(files[0][0]) if folder is None else folder
        listed = [self._follow(node, scope.folder, "an env file") for node in as_items(node_at(entry, "env_file"))]
        env_files = [path for path in listed if path and not self._is_absent(path, entry.span)]
        variables = self._with_env_files(scope.variables, env_files if listed else self._dotenv(folder), entry.span)
        loaded = self._load_files(files, FileContext(folder, variables), chain)
        shared = {key: node for key, node in loaded.entries.items() if key not in ("name", "include")}
        return Mapping(shared, {key: loaded.key_spans[key] for key in shared}, loaded.span)

    def _is_absent(self, env_file: str, named_at: Span) -> bool:
        is_absent = self.caller_may_export and not self.workspace.tree.is_file(env_file)
        if is_absent:
            self.unresolved.append(Unresolved(f"the env file {env_file}", "it is not in the repository", named_at))
        return is_absent

    def _with_extends(self, document: Mapping, resets: list[Reset], scope: FileContext, path: str) -> Mapping:
        services = document.entries.get("services")
        if not isinstance(services, Mapping) or not any(node_at(one, "extends") for one in services.entries.values()):
            return document
        entries = {name: self._extend(name, name, document, resets, scope, path, ()) for name in services.entries}
        extended = Mapping(entries, services.key_spans, services.span)
        return Mapping({**document.entries, "services": extended}, document.key_spans, document.span)

    def _extend(
        self,
        heir: str,
        name: str,
        document: Mapping,
        resets: list[Reset],
        scope: FileContext,
        path: str,
        chain: tuple[str, ...],
    ) -> Node:
        """Return the service `name` of `document` over all that it extends, on behalf of the service `heir`."""
        services = entries_at(document, "services")
        service = services[name]
        extends = node_at(service, "extends")
        if extends is None or not isinstance(service, Mapping):
            return service
        link = f"{name} in {path}"
        _refuse_cycle(link, chain, extends.span)
        own = Mapping(
            {k: node for k, node in service.entries.items() if k != "extends"}, service.key_spans, service.span
        )
        parent = text_at(extends, "service") if isinstance(extends, Mapping) else text_at(extends)
        if parent is None:
            raise REFUSED.error(extends.span, "`extends` names no service", "add `service: NAME`")
        base_resets: list[Reset] | None = resets
        if named := node_at(extends, "file"):
            if (found := self._follow(named, scope.folder, f"the file that {name} extends")) is None:
                base_resets = None
            else:
                path, scope = found, FileContext(posixpath.dirname(found), scope.variables)
                document, base_resets = self._base_file(path, named.span, scope)
        if base_resets is None or parent.unknown:
            self.partial.add(heir)
            return own
        if parent.value not in (known := entries_at(document, "services")):
            message = f"{name} extends {parent.value}, which {path} does not define"
            raise REFUSED.error(parent.span, message, did_you_mean(parent.value, known))
        base = self._extend(heir, parent.value, document, base_resets, scope, path, (*chain, link))
        return self._lay_over(base, own, ("services", name), resets) if isinstance(base, Mapping) else own

    def _base_file(self, path: str, named_at: Span, scope: FileContext) -> tuple[Mapping, list[Reset]]:
        if path not in self._extended or self._extended[path][0].variables is not scope.variables:
            merged, resets = Mapping({}, {}, named_at), list[Reset]()
            for document, resets in self._documents(path, named_at, scope):
                merged = self._lay_over(merged, document, (), resets)
            self._extended[path] = scope, merged, resets
        return self._extended[path][1:]


def _refuse_cycle(link: str, chain: tuple[str, ...], where: Span | None) -> None:
    if link in chain:
        message = f"Compose refuses this cycle: {' -> '.join((*chain[chain.index(link) :], link))}"
        raise REFUSED.error(where, message, "remove one of these links")
    if len(chain) > limits.INCLUDE_DEPTH:
        raise limits.OVER_LIMIT.error(where, f"`include` or `extends` goes more than {limits.INCLUDE_DEPTH} deep")
