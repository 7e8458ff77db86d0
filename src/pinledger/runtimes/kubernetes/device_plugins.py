"""The device resources that the repository's own plugins offer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.findings import Finding, Label, Rule
from pinledger.core.source import Span
from pinledger.formats.document import Node, Scalar, entries_at, node_at, string_at, walk
from pinledger.runtimes.kubernetes.index import Index
from pinledger.runtimes.kubernetes.nodes import key_span
from pinledger.runtimes.kubernetes.placement import Placement

NOT_OFFERED = Rule(
    "k8s-device-not-offered",
    "warning",
    "A container asks for a device resource that none of the repository's device plugins offers, so it stays Pending.",
    "ask for a resource that the plugin offers",
)
_VENDOR_PLUGINS = {
    "nvidia.com": re.compile(r"nvidia.{0,30}device-plugin|(?<!amd-)gpu-operator"),
    "amd.com": re.compile(r"rocm/k8s-device-plugin|amd-?(?:gpu|device-plugin)"),
    "gpu.intel.com": re.compile(r"intel-(?:device-plugin|gpu-plugin)"),
}
"""By the domain of its resources, a pattern for the names of a plugin's charts and images."""
_GENERIC_PLUGIN = "generic-device-plugin"
_GENERIC_DOMAINS = ("squat.ai", "devic.es")
"""The generic plugin's default domain, which differs between its releases."""
_DOMAIN = re.compile(r"(?:^|\s)--domain[=\s]+([\w.-]+)")
_DEVICE = re.compile(r"""\bname["']?\s*:\s*["']?([\w.-]+)""")
_INSTALLERS = ("DaemonSet", "HelmRelease", "Application")


class DevicePlugin(NamedTuple):
    """A device plugin that the repository installs."""

    span: Span
    domain: str
    names: tuple[str, ...] = ()
    """The resources under its domain. It is empty where they are not known."""


def unoffered_devices(resources: Node | None, placement: Placement) -> Iterator[Finding]:
    """Yield a finding for each of a container's limits that names a device which no plugin offers."""
    limits = node_at(resources, "limits")
    for resource, amount in entries_at(limits).items():
        domain, _, name = resource.partition("/")
        # Only a cluster that Flux keeps is likely to have all its vendors' plugins in the repository.
        is_judged = placement.flux is not None if domain in _VENDOR_PLUGINS else "." in domain
        if not (limits and name and is_judged and placement.active) or "$" in resource or string_at(amount) == "0":
            continue
        plugins = _plugins(placement.index)
        if any(one.domain == domain and (not one.names or name in one.names) for one in plugins):
            continue
        if domain not in (*_VENDOR_PLUGINS, *_GENERIC_DOMAINS):
            plugins = [one for one in plugins if one.domain == domain or name in one.names]
        if plugins:
            offered = sorted({f"{one.domain}/{each}" for one in plugins for each in one.names or ("*",)})
            nearest = max(plugins, key=lambda one: (one.domain == domain, name in one.names))
            message = f"no device plugin in the repository offers {resource}"
            related = [Label(nearest.span, "a plugin is installed here")]
            yield NOT_OFFERED.at(
                key_span(limits, resource), message, f"use one of: {', '.join(offered)}", related=related
            )


def _plugins(index: Index) -> list[DevicePlugin]:
    def find() -> list[DevicePlugin]:
        found = [(one.node, one.span) for kind in _INSTALLERS for one in index.of_kind(kind)]
        found += [(charts, charts.span) for one in index.layers.values() if (charts := node_at(one.spec, "helmCharts"))]
        return [plugin for node, span in found for plugin in _installed_by(node, span)]

    return index.look_up(
        lambda: index.workspace.remember("device plugins", find, repo_wide=True),
        lambda _, text: "-plugin" in text or any(pattern.search(text) for pattern in _VENDOR_PLUGINS.values()),
    )


def _installed_by(node: Node, span: Span) -> Iterator[DevicePlugin]:
    scalars = [(steps, child.raw) for steps, child in walk(node) if isinstance(child, Scalar) and steps]
    names = " ".join(
        raw
        for steps, raw in scalars
        if steps[-1] in ("name", "chart", "image", "repository") and "dependsOn" not in steps
    )
    yield from (DevicePlugin(span, domain) for domain, pattern in _VENDOR_PLUGINS.items() if pattern.search(names))
    if _GENERIC_PLUGIN in names:
        arguments = " ".join(raw for steps, raw in scalars if "args" in steps or "command" in steps)
        devices = () if "--config" in arguments else tuple(_DEVICE.findall(arguments))
        yield from (DevicePlugin(span, domain, devices) for domain in _DOMAIN.findall(arguments) or _GENERIC_DOMAINS)
