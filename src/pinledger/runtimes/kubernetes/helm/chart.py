"""Gathers a chart's files from a tree, with those of the charts that it depends on."""

from __future__ import annotations

import posixpath
from contextlib import suppress

from msgspec import Struct, field

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.formats.document import Mapping, Node, items_at, node_at, string_at
from pinledger.formats.yaml import read_yaml
from pinledger.repo.workspace import UNREADABLE, Workspace, beside, remembered
from pinledger.runtimes.kubernetes.rendering import CHART_FILE

DEFAULTS = "values.yaml"
_CHART_BYTES, _CHART_FILES = 32 * 2**20, 5_000
_ALWAYS_READ = (CHART_FILE, DEFAULTS, "requirements.yaml", ".helmignore")


class Chart(Struct, dict=True):
    """A chart in the repository."""

    workspace: Workspace
    folder: str
    metadata: Node
    files: dict[str, str] = field(default_factory=dict)
    """The repository's path for each path within the chart, as `helm dependency build` would lay it out."""
    templates: dict[str, str] = field(default_factory=dict)
    """The same for each template, by the path that Helm prints for it after the chart's name."""
    missing: dict[str, Node] = field(default_factory=dict)
    """The entries of `dependencies` that are not in the repository, by the folder that each would have in the chart."""

    @property
    def name(self) -> str:
        return string_at(self.metadata, "name")

    @property
    def span(self) -> Span:
        return (node_at(self.metadata, "name") or self.metadata).span

    @remembered
    def contents(self) -> dict[str, bytes]:
        """The bytes of each of `files`. Raises InputError."""
        contents, size = {}, 0
        for name, path in self.files.items():
            try:
                contents[name] = self.workspace.tree.read(path)
            except OSError as error:
                if _is_needed(name) or name.endswith(".tgz"):
                    raise UNREADABLE.error(self.span, f"cannot read {path}: {str(error.strerror).lower()}") from None
            if (size := size + len(contents.get(name, b""))) > _CHART_BYTES:
                raise limits.OVER_LIMIT.error(self.span, f"this chart is larger than {_CHART_BYTES // 2**20} MiB")
        return contents

    @remembered
    def template_files(self) -> dict[str, File]:
        """The decoded templates, by their paths in the repository."""
        paths = set(self.templates.values())
        return {path: File.decode(path, self.contents[name]) for name, path in self.files.items() if path in paths}

    def defaults(self) -> dict[str, Node]:
        """Return the default values of its subcharts and then its own, by their paths within the chart."""
        names = [name for name in self.files if name == DEFAULTS or self._is_of_subchart(name)]
        return {name: values_in(self.workspace, self.files[name]) for name in sorted(names, key=len, reverse=True)}

    def _is_of_subchart(self, name: str) -> bool:
        return posixpath.basename(name) == DEFAULTS and beside(name, CHART_FILE) in self.files

    def uses(self, *words: str) -> bool:
        """Return whether any template holds one of `words`."""
        return any(word in file.text for file in self.template_files.values() for word in words)


def values_in(workspace: Workspace, path: str, named_at: Span | None = None) -> Node:
    """Return a file's first document, or an empty mapping. Raises InputError."""
    return workspace.parsed(path, _first_document, named_at)


def _first_document(file: File) -> Node:
    return next(iter(read_yaml(file, [])), None) or Mapping({}, {}, file.start)


def defaults_path(workspace: Workspace, folder: str) -> str:
    """Return the file that stands for a chart with its default values: values.yaml, or without one, Chart.yaml."""
    return posixpath.join(folder, DEFAULTS if DEFAULTS in workspace.names_in(folder) else CHART_FILE)


def chart_folders(workspace: Workspace) -> list[str]:
    """Return the folder of every chart in the repository."""

    def find() -> list[str]:
        return [posixpath.dirname(path) for path in workspace.tree.files() if posixpath.basename(path) == CHART_FILE]

    return workspace.remember(chart_folders, find, repo_wide=True)


def local_dependencies(workspace: Workspace, folder: str) -> dict[str, str]:
    """Return the folder of each `file://` dependency of a chart that is there, by its name. Raises InputError."""
    own = posixpath.join(folder, CHART_FILE)
    places = {string_at(one, "name"): string_at(one, "repository") for one in _dependencies(workspace, folder)}
    named = {name: beside(own, url.removeprefix("file://")) for name, url in places.items() if url.startswith("file:")}
    return {name: place for name, place in named.items() if CHART_FILE in workspace.names_in(place)}


def load_chart(workspace: Workspace, folder: str, above: tuple[str, ...] = ()) -> Chart:
    """Return the chart in `folder`. Raises InputError."""
    return workspace.remember((load_chart, folder), lambda: _load(workspace, folder, above))


def _load(workspace: Workspace, folder: str, above: tuple[str, ...]) -> Chart:
    chart = Chart(workspace, folder, values_in(workspace, posixpath.join(folder, CHART_FILE)))
    if folder in above or len(above) > limits.INCLUDE_DEPTH:
        raise limits.OVER_LIMIT.error(chart.span, "this chart depends on itself", "remove it from `dependencies`")
    prefix = posixpath.join(folder, "")
    own = {path.removeprefix(prefix): path for path in workspace.tree.files() if path.startswith(prefix)}
    chart.files = {name: path for name, path in own.items() if _is_needed(name) and not name.startswith("charts/")}
    chart.templates = {name: path for name, path in chart.files.items() if name.startswith("templates/")}
    if Chart(workspace, folder, chart.metadata, chart.files, chart.templates).uses(".Files"):
        chart.files |= {name: path for name, path in own.items() if not name.startswith("charts/")}
    found = [*_subchart_folders(workspace, f"{prefix}charts"), *local_dependencies(workspace, folder).values()]
    subcharts = {one.name: one for one in (load_chart(workspace, place, (*above, folder)) for place in found)}
    dependencies = _dependencies(workspace, folder)
    for number, (name, subchart) in enumerate(subcharts.items()):
        aliases = [string_at(one, "alias") for one in dependencies if string_at(one, "name") == name]
        chart.files |= {f"charts/{number}/{inner}": path for inner, path in subchart.files.items()}
        for alias in (name, *aliases):
            chart.templates |= {f"charts/{alias}/{inner}": path for inner, path in subchart.templates.items()}
        chart.missing |= {f"charts/{number}/{inner}": one for inner, one in subchart.missing.items()}
    for dependency in dependencies:
        if string_at(dependency, "name") in subcharts:
            continue
        if archive := _archive(workspace, folder, dependency):
            chart.files[f"charts/{posixpath.basename(archive)}"] = archive
        else:
            chart.missing[f"charts/missing{len(chart.missing)}"] = dependency
    if len(chart.files) > _CHART_FILES:
        raise limits.OVER_LIMIT.error(chart.span, f"this chart has more than {_CHART_FILES:,} files")
    return chart


def _is_needed(name: str) -> bool:
    return name in _ALWAYS_READ or name.startswith("templates/") or (name[:7] == "charts/" and "/templates/" in name)


def _dependencies(workspace: Workspace, folder: str, *names: str) -> list[Node]:
    paths = (posixpath.join(folder, name) for name in names or (CHART_FILE, "requirements.yaml"))
    documents = (values_in(workspace, path) for path in paths if workspace.tree.is_file(path))
    return [dependency for document in documents for dependency in items_at(document, "dependencies")]


def _subchart_folders(workspace: Workspace, parent: str) -> list[str]:
    """Return the charts that are unpacked in the folder `parent`, and those that its symbolic links lead to."""
    folders, real_path = chart_folders(workspace), workspace.tree.real_path
    found = [folder for folder in folders if posixpath.dirname(folder) == parent]
    for name in workspace.names_in(parent):
        with suppress(OSError):
            target = real_path(f"{parent}/{name}/{CHART_FILE}")
            found += [folder for folder in folders if real_path(posixpath.join(folder, CHART_FILE)) == target]
    return found


def _archive(workspace: Workspace, folder: str, dependency: Node) -> str | None:
    """Return the path of a dependency's archive. One that git ignores is not listed, so it is asked for by name."""
    name, parent = string_at(dependency, "name"), posixpath.join(folder, "charts")
    locked: list[Node] = []
    with suppress(InputError):
        locked = [one for one in _dependencies(workspace, folder, "Chart.lock") if string_at(one, "name") == name]
    versions = [string_at(one, "version") for one in (dependency, *locked)]
    others = (one.removeprefix(f"{name}-") for one in workspace.names_in(parent) if one.startswith(f"{name}-"))
    if not versions[0].replace(".", "").isdigit():  # a range, which any archive of that name may meet
        versions += [one.removesuffix(".tgz") for one in others if one.lstrip("v")[:1].isdigit()]
    paths = (f"{parent}/{name}-{mark}{version}.tgz" for version in versions for mark in ("", "v"))
    return next(filter(workspace.tree.is_file, paths), None)
