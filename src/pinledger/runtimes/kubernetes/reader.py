"""From a file to its launches: one for each container, and for each overlay that changes it."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File, Span
from pinledger.formats.document import SYNTAX, items_at, node_at, string_at
from pinledger.formats.yaml import read_yaml
from pinledger.repo.workspace import Workspace, folders_above
from pinledger.runtimes.kubernetes.flux_traps import EMPTIED
from pinledger.runtimes.kubernetes.index import Index
from pinledger.runtimes.kubernetes.placement import Placement, as_in_base, broken_kustomizations, place
from pinledger.runtimes.kubernetes.pods import launches_of
from pinledger.runtimes.kubernetes.resources import Resource, resources_in
from pinledger.runtimes.kubernetes.workload import ENGINE_WORD
from pinledger.runtimes.kubernetes.workloads.registry import WorkloadReader, workload_reader
from pinledger.runtimes.launch import FileLaunches, Launch, Unresolved

_UNQUOTED_ACTION = re.compile(r"(?:^|[:-] )[ \t]{0,80}\{[{%]", re.MULTILINE)
_SERVER_LINE = re.compile(
    rf"""^[ \t-]*(?:(?:image|repository):.{{0,200}}(?:{ENGINE_WORD.pattern})|["']?vllm["']?[ \t\r]*$"""
    r"|[^#\n]{0,200}(?:vllm\W{1,4}serve\b|vllm\.entrypoints|sglang\.launch_server|llama-server))",
    re.MULTILINE,
)


Renderer = Callable[[Placement], list[Launch]]


def read_manifests(workspace: Workspace, file: File, render: Renderer | None = None) -> FileLaunches:
    """Return the launches of every resource in `file`. Raises InputError for a broken file.

    Where `render` gives any launches for a resource, they take the place of those that its own text gives.
    """
    duplicates: list[Finding] = []
    try:
        is_in_chart = "{{" in file.text and _is_chart_template(workspace, file.path)
        # kubectl accepts two merge keys in one mapping, and Kustomize does not.
        is_built = "<<" in file.text and file.path in Index.of(workspace).parents
        documents = [] if is_in_chart else read_yaml(file, duplicates, one_merge_key=is_built)
    except InputError:
        if not _UNQUOTED_ACTION.search(file.text):
            raise
        documents = []
    if not documents:
        return unread_server(file, "it is a template")
    index, resources = Index.of(workspace), list(resources_in(documents))
    if layer := index.patch_files.get(file.path):
        why = "it patches a base outside the repository"
        return unread_server(file, why) if layer.has_remote_members else FileLaunches()
    launches = [
        launch
        for resource in _defining(index, file, resources)
        if (read := workload_reader(resource))
        for launch in _variants(index, resource, resources, partial(_launches, read, render))
        if launch.span.path == file.path
    ]
    refused = [finding for resource in resources if (finding := _dash_missing(resource))]
    if refused and not launches:
        return FileLaunches(findings=refused)
    if not launches:
        is_other_chart = "values" in posixpath.basename(file.path) or any(map(_is_whole_release, resources))
        why = "it sets values of a chart that is not known here"
        return unread_server(file, why) if is_other_chart else FileLaunches()
    make_unique(launches)
    # kubectl and Helm let the last one win.
    findings = [replace(finding, severity="warning") for finding in duplicates]
    # A job in a server's file tends to fetch its models, or to clean up after it.
    findings += {one.span: one for launch in launches for one in launch.findings if one.rule == EMPTIED.id}.values()
    for launch in launches:
        launch.findings = [finding for finding in launch.findings if finding.rule != EMPTIED.id]
    between = [
        gap for resource in resources if workload_reader(resource) for gap in _between(index, resource, resources)
    ]
    return FileLaunches(launches, refused + findings + broken_kustomizations(index, file.path), between)


def _between(index: Index, resource: Resource, siblings: list[Resource]) -> list[Unresolved]:
    """List as unresolved each overlay that another overlay builds on.

    It may be applied too, but is not read by itself, since it may be incomplete.
    """
    if resource.span.path not in index.parents:
        return []
    routes = [placement.route for placement in place(index, resource, siblings) if not placement.flux]
    overlays = [[path for path in route if "overlays" in path.split("/")] for route in routes]
    inner = (index.layers[path] for paths in overlays for path in paths[1:] if path in index.layers)
    why = "it is checked only with the overlays that build on this one"
    return [
        Unresolved(f"{resource.name} in this overlay alone", why, layer.spec.span)
        for layer in dict.fromkeys(inner)
        if any(layer.patch_entries())
    ]


def _dash_missing(resource: Resource) -> Finding | None:
    """Return a finding if a built-in kind has a mapping for `containers`, as only charts and operators may."""
    if resource.kind and resource.is_built_in:
        pod = node_at(resource.node, "spec", "template", "spec") or node_at(resource.node, "spec")
        if image := node_at(pod, "containers", "image"):
            return SYNTAX.at(image.span, "containers must be a list", "put `- ` before the container's first key")
    return None


def _is_chart_template(workspace: Workspace, path: str) -> bool:
    charts = (posixpath.dirname(folder) for folder in folders_above(path) if posixpath.basename(folder) == "templates")
    return any(workspace.tree.is_file(posixpath.join(chart, "Chart.yaml")) for chart in charts)


def unread_server(file: File, why: str) -> FileLaunches:
    """List as unresolved a file that cannot be read into launches, if it plainly starts a server."""
    line = _SERVER_LINE.search(file.text)
    has_pod = "containers:" in file.text or "image:" in file.text
    if not line or not has_pod or "kind: CustomResourceDefinition" in file.text:
        return FileLaunches()
    span = file.line_span(Span(file, *line.span()).line)
    return FileLaunches(unresolved=[Unresolved("a server", why, span, is_server=True)])


def _is_whole_release(resource: Resource) -> bool:
    return resource.kind == "HelmRelease" and not items_at(resource.node, "spec", "valuesFrom")


def _defining(index: Index, file: File, resources: list[Resource]) -> list[Resource]:
    """Return the resources whose pods `file` defines.

    A values file that reaches a HelmRelease through a generated ConfigMap is read as part of that release.
    """
    if layer := index.generator_files.get(file.path):
        names = {string_at(generator, "name") for generator in items_at(layer.spec, "configMapGenerator")}
        releases = [
            release
            for member in layer.members
            for release in index.in_file(member, "HelmRelease")
            if any(string_at(source, "name") in names for source in items_at(release.node, "spec", "valuesFrom"))
        ]
        return releases or resources
    return resources


def _launches(read: WorkloadReader, render: Renderer | None, placement: Placement) -> list[Launch]:
    if render and (rendered := render(placement)):
        return [replace(launch) for launch in rendered]
    launches = [launch for workload in read(placement) for launch in launches_of(workload, placement)]
    own = placement.source.span
    for launch in launches:
        if launch.span.path != own.path and launch.span.path not in placement.index.generator_files:
            launch.span = own
    return launches


def _variants(index: Index, resource: Resource, siblings: list[Resource], read: Renderer) -> list[Launch]:
    placements = place(index, resource, siblings)
    if len(placements) == 1:
        return read(placements[0])
    base = {launch.name: settings_of(launch) for launch in read(as_in_base(placements[0], resource))}
    unchanged: dict[str, Launch] = {}
    changed = []
    for placement, label in zip(placements, _labels(placements), strict=True):
        for launch in read(placement):
            if settings_of(launch) != base.get(launch.name):
                group = launch.swap_group and f"{launch.swap_group}@{label}"
                changed.append(replace(launch, name=f"{launch.name}@{label}", swap_group=group))
            elif launch.name not in unchanged or launch.active:
                unchanged[launch.name] = launch
    return [*unchanged.values(), *changed]


def settings_of(launch: Launch) -> object:
    """Return what tells a launch from another of its name."""
    container = launch.container
    sizes = (container.memory_limit, container.memory_request, container.shm_size, container.gpu_count)
    return (
        [word.value for word in launch.argv],
        {name: text.value for name, text in launch.env.items()},
        {path: mount if isinstance(mount, str) else mount.value for path, mount in launch.mounted_files().items()},
        [None if size is None else size.value for size in sizes],
        (container.image and container.image.value, container.shm, launch.replicas, launch.may_have_more_variables),
        [(finding.rule, finding.message) for finding in launch.findings],
    )


def _labels(placements: list[Placement]) -> list[str]:
    """Return a name for each placement.

    It is the innermost folder that only this one passes through, by as many of its last parts as tell it apart.
    """
    uses = Counter(path for placement in placements for path in set(placement.route))
    folders = []
    for placement in placements:
        path = min(reversed(placement.route), key=uses.__getitem__)
        is_kustomization = path in placement.index.layers
        folders.append(
            (posixpath.dirname(path) or "root" if is_kustomization else posixpath.splitext(path)[0]).split("/")
        )
    endings = Counter("/".join(folder[-parts:]) for folder in folders for parts in range(1, len(folder) + 1))
    labels = []
    for folder in folders:
        choices = ["/".join(folder[-parts:]) for parts in range(1, len(folder) + 1)]
        labels.append(min(choices, key=endings.__getitem__))
    return labels


def make_unique(launches: list[Launch]) -> None:
    """Rename each launch whose name an earlier one has."""
    seen: Counter[str] = Counter()
    for launch in launches:
        seen[launch.name] += 1
        if seen[launch.name] > 1:
            launch.name += f"~{seen[launch.name]}"
