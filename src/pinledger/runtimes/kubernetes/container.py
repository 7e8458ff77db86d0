"""Reading the strings of one container, and the ConfigMaps that it refers to."""

from __future__ import annotations

from msgspec import Struct, field

from pinledger.core.findings import NUMBER_FOR_TEXT, Label, Rule, did_you_mean
from pinledger.core.secrets import is_secret
from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, entries_at, string_at, text_at
from pinledger.runtimes.kubernetes.nodes import truth_at, typed_value
from pinledger.runtimes.kubernetes.placement import Placement, ResourceMatch
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.launch import Launch, Unresolved

MISSING_KEY = Rule(
    "k8s-configmap-key",
    "error",
    "A container needs a key that its ConfigMap lacks, so it never starts.",
    "add the key to the ConfigMap",
)
NOT_A_STRING = Rule(
    "k8s-not-a-string",
    "error",
    "An argument, a variable or a ConfigMap entry is not a YAML string, so the API server refuses the resource.",
    "put it in quotes",
)
_SUGGESTIONS = 10
OUTSIDE = "it is not in the repository, or more than one has that name"


class ContainerReader(Struct):
    """The state that the readers of one container share."""

    placement: Placement
    workload: Workload
    launch: Launch
    _config_maps: dict[str, tuple[ResourceMatch | None, dict[str, Text]]] = field(default_factory=dict)

    @property
    def may_suggest(self) -> bool:
        """Whether to look for the nearest name, which is slow enough that only the first findings do it."""
        return len(self.launch.findings) < _SUGGESTIONS

    def string(self, node: Node, what: str, holds_secret: bool) -> Text:
        """Return a field that the API server accepts only as a string, and report any other type. A null is empty."""
        value = typed_value(node)
        if not isinstance(node, Scalar):
            message = f"{what} is a list or a mapping, not a string"
            self.launch.findings.append(NOT_A_STRING.at(node.span, message, "put all of it in single quotes"))
            return Text.unresolved(node.span, "it is not a string", "...")
        if value is None:
            return Text.placed("", node.span)
        if not isinstance(value, str):
            message = f"{what} is a {'boolean' if isinstance(value, bool) else 'number'} in YAML, not a string"
            remedy = "" if holds_secret else f'write "{node.raw}", with the quotes'
            about = () if isinstance(value, bool) else (NUMBER_FOR_TEXT,)
            self.launch.findings.append(NOT_A_STRING.at(node.span, message, remedy, about=about))
        return node.text

    def config_map(self, reference: Node) -> tuple[ResourceMatch | None, dict[str, Text]]:
        name = string_at(reference, "name")
        if name not in self._config_maps:
            self._config_maps[name] = self._read_config_map(name)
        return self._config_maps[name]

    def _read_config_map(self, name: str) -> tuple[ResourceMatch | None, dict[str, Text]]:
        match = self.workload.find(self.placement, "ConfigMap", name)
        if match is None:
            return None, {}
        self.launch.findings += match.resource.findings
        self.launch.unresolved += match.resource.unresolved
        data = {
            key: Text.unresolved(node.span, "it is binary data", "...")
            for key, node in entries_at(match.resource.node, "binaryData").items()
        }
        for key, node in entries_at(match.resource.node, "data").items():
            data[key] = self.string(node, f"{key} in ConfigMap {name}", is_secret(key)).coming_from("config-map")
        return match, data

    def entry(self, reference: Node, key: Text) -> Text | None:
        """Return the value of a ConfigMap's key, or None when an optional key is absent."""
        match, data = self.config_map(reference)
        name = string_at(reference, "name")
        if key.value in data:
            return data[key.value]
        if match and not match.resource.unresolved and not key.unknown:
            if truth_at(reference, "optional"):
                return None
            self.launch.findings.append(
                MISSING_KEY.at(
                    key.span,
                    f"ConfigMap {name} has no key {key.value}",
                    did_you_mean(key.value, data) if self.may_suggest else "",
                    severity="error" if match.is_certain else "warning",
                    related=[Label(match.resource.span, "defined here")],
                )
            )
        why = f"ConfigMap {name} does not state it" if match else f"it comes from ConfigMap {name}: {OUTSIDE}"
        return Text.unresolved(key.span, why, f"<{key.value}>")

    def not_read(self, kind: str, reference: Node) -> None:
        name = text_at(reference, "name")
        why = "Secrets are never read" if kind == "Secret" else OUTSIDE
        self.launch.unresolved.append(
            Unresolved(f"{kind} {string_at(reference, 'name')}", why, (name or reference).span)
        )
