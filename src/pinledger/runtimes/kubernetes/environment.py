"""A container's variables and arguments, as the kubelet puts them together."""

from __future__ import annotations

import posixpath
import re

from pinledger.core import limits
from pinledger.core.findings import Rule, Severity, nearest
from pinledger.core.secrets import is_secret, secret_words
from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, Sequence, entries_at, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.container import NOT_A_STRING, ContainerReader
from pinledger.runtimes.kubernetes.nodes import FILLED_IN_LATER, substitute, truth_at, unknown
from pinledger.runtimes.kubernetes.secrets import shown_keys
from pinledger.runtimes.secrets import is_engine_setting

NOT_EXPANDED = Rule(
    "k8s-variable-not-expanded",
    "error",
    "A reference to a variable reaches the server as typed, because the kubelet does not expand it.",
    "define the variable in `env`, and write $(NAME)",
)
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh"})
_REFERENCE = re.compile(r"\$\$|\$\(([^)]{0,300})\)|\$\{(\w+)(?::?[-=+?][^{}$]{0,300})?\}|\$([A-Za-z_]\w*)")
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
_SERVICE_LINK = re.compile(r"\w+_(?:SERVICE_HOST|SERVICE_PORT\w*|PORT_\d+_(?:TCP|UDP|SCTP)\w*)|KUBERNETES_PORT")


def has_service_links(pod: Node) -> bool:
    """Return whether the kubelet sets variables for the Services in the pod's namespace."""
    return truth_at(pod, "enableServiceLinks", default=True)


def is_run_by_shell(words: list[str]) -> bool:
    """Return whether a shell reads the words. With `-c SCRIPT` and no program, the entrypoint must be one."""
    hands_over_script = len(words) > 1 and words[0] in ("-c", "-lc", "-ec") and " " in words[1]
    return hands_over_script or any(posixpath.basename(word) in _SHELLS for word in words)


class ContainerEnvironment:
    """Reads one container's variables and arguments into its launch."""

    def __init__(self, reader: ContainerReader, container: Node) -> None:
        self.reader = reader
        self.container = container
        self.launch = reader.launch
        self.declared = {string_at(entry, "name") for entry in items_at(container, "env")}
        self.injected = {*reader.workload.injected, *reader.placement.kustomize_vars}
        self.characters = 0
        typed = [string_at(word) for key in ("command", "args") for word in items_at(container, key)]
        self.secrets = {word for word, is_hidden in zip(typed, secret_words(typed), strict=True) if is_hidden}
        self.has_shell = is_run_by_shell(typed)
        self.has_eval = self.has_shell and any("eval " in word for word in typed)

    def read(self) -> None:
        launch, container = self.launch, self.container
        launch.env_is_partial = not self.reader.workload.is_complete
        for source in items_at(container, "envFrom"):
            self.import_all(source)
        for entry in items_at(container, "env"):
            if (name := string_at(entry, "name")) and (value := self.value_of(name, entry)):
                launch.env[name] = value
        command, args = self.words("command"), self.words("args")
        launch.argv, launch.after_entrypoint = command + args, not command

    def import_all(self, source: Node) -> None:
        """Apply one item of `envFrom`."""
        prefix = string_at(source, "prefix")
        if reference := node_at(source, "configMapRef"):
            match, data = self.reader.config_map(reference)
            self.launch.env |= {prefix + key: value for key, value in data.items()}
            self.launch.env_is_partial |= not match or bool(match.resource.unresolved)
            if not match:
                self.reader.not_read("ConfigMap", reference)
        if reference := node_at(source, "secretRef"):
            self.reader.not_read("Secret", reference)
            name = text_at(reference, "name") or Text.placed("", reference.span)
            keys = shown_keys(self.reader.placement, name.value)
            if is_engine_setting(prefix) or any(is_engine_setting(prefix + key) for key in keys):
                self.launch.env_is_partial = True
            else:
                self.launch.assumed_secrets += (name,)

    def value_of(self, name: str, entry: Node) -> Text | None:
        value, source = node_at(entry, "value"), node_at(entry, "valueFrom")
        if value and (string_at(value) or not entries_at(source)):
            return self.expand(self.reader.string(value, f"the value of {name}", is_secret(name)), name)
        if (reference := node_at(source, "configMapKeyRef")) and (key := text_at(reference, "key")):
            return self.reader.entry(reference, key)
        if source and entries_at(source):
            secret = string_at(source, "secretKeyRef", "name")
            why = f"it comes from Secret {secret}" if secret else "the kubelet supplies it when the pod starts"
            return Text.unresolved(source.span, why, f"<{name}>")
        return Text.placed("", entry.span)

    def words(self, key: str) -> list[Text]:
        node = node_at(self.container, key)
        if isinstance(node, Sequence):
            return [self.word(key, item) for item in node.items]
        if node is None or (isinstance(node, Scalar) and node.value is None):
            return []
        if not (isinstance(node, Scalar) and node.text.unknown):
            message = f"`{key}` is not a list, and Kubernetes never splits a string into words"
            self.launch.findings.append(NOT_A_STRING.at(node.span, message, "write a list, with one word in each item"))
        return [Text.unresolved(node.span, f"`{key}` is not a list", string_at(node))]

    def word(self, key: str, item: Node) -> Text:
        holds_secret = string_at(item) in self.secrets
        return self.expand(self.reader.string(item, f"this item of `{key}`", holds_secret), holds_secret=holds_secret)

    def expand(self, text: Text, variable: str = "", holds_secret: bool = False) -> Text:
        """Return `text` with `$(NAME)` expanded. `variable` is the name whose value it is, or empty for an argument."""
        if "$" not in text.value:
            return text

        def replacement(match: re.Match[str], typed: Text) -> Text:
            if match.group() == "$$":
                return typed[:1]
            if typed.unknown:
                return typed
            name = match[1] or match[2] or match[3] or ""
            if name in self.launch.env and name not in self.launch.used_variables:
                self.launch.used_variables |= {name}
            is_plainly_meant = name in self.launch.env or name in self.declared or is_secret(name)
            if holds_secret and match[3] and not is_plainly_meant:
                # These may be the secret's own characters, which a finding would quote.
                return unknown(typed, "it may be part of a secret, or a variable that nothing expands")
            if match[1] is None:
                return self.shell_reference(name, typed, variable)
            value = self.launch.env.get(name)
            return value.coming_from("variable") if value else self.undefined(name, typed, variable)

        expanded = substitute(text, _REFERENCE, replacement)
        self.characters += len(expanded.value) + 20 * len(expanded.pieces)
        if self.characters > limits.EXPANDED_CHARACTERS:
            raise limits.OVER_LIMIT.error(text.span, "this container's variables grow too large when they are expanded")
        return expanded

    def undefined(self, name: str, typed: Text, variable: str) -> Text:
        """Return what becomes of a reference to a variable that is not defined.

        The kubelet leaves `$(NAME)` as it is, and a shell then runs NAME as a command.
        """
        is_linked = name.startswith("KUBERNETES_") or has_service_links(self.reader.workload.pod)
        if name in self.injected or (is_linked and _SERVICE_LINK.fullmatch(name)):
            return unknown(typed, "the cluster supplies it when the pod starts")
        is_declared = name in self.declared
        if not is_declared and not _VARIABLE_NAME.fullmatch(name) and (self.has_shell or variable):
            return typed
        if self.launch.may_have_more_variables:
            return unknown(typed, f"{name} may be set outside the repository")
        is_misplaced = is_declared and bool(variable) and name != variable
        if is_misplaced:
            cause, remedy = f"{name} is defined only further down", f"move {name} above {variable}"
        else:
            match = nearest(name, self.launch.env, cutoff=0.8) if self.reader.may_suggest else None
            cause = f"neither `env` nor `envFrom` defines {name}" + (" before this" if is_declared else "")
            remedy = f"did you mean $({match})?" if match else "define it in `env`: the image's own are not seen"
        may_be_link = is_linked and name.endswith("_PORT")
        is_certain = is_misplaced or not (variable or self.has_shell or may_be_link)
        return self.report(typed, variable, cause, remedy, "error" if is_certain else "warning")

    def shell_reference(self, name: str, typed: Text, variable: str) -> Text:
        is_defined = name in self.launch.env or name in self.declared
        if (self.has_eval if variable else self.has_shell) or not (is_defined or _VARIABLE_NAME.fullmatch(name)):
            return typed
        # Flux can be told to substitute from outside the repository.
        if not is_defined and (self.may_be_template() or self.reader.placement.flux):
            return unknown(typed, FILLED_IN_LATER)
        remedy = f"write $({name})" if is_defined else f"write the value, or set {name} in `env`"
        if name == variable:
            remedy = f"write the whole value: this replaces the image's own {name}, and cannot add to it"
        severity: Severity = "error" if is_defined and not variable and not self.may_be_template() else "warning"
        return self.report(typed, variable, "no shell runs it, and the kubelet expands only $(NAME)", remedy, severity)

    def may_be_template(self) -> bool:
        placement = self.reader.placement
        resource = placement.resource
        is_flux_unseen = resource.group.endswith("fluxcd.io") and not placement.flux
        never_expanded = [
            resource.name,
            string_at(resource.node, "metadata", "namespace"),
            string_at(resource.node, "spec", "replicas"),
            string_at(self.container, "image"),
            *map(string_at, entries_at(self.container, "resources", "limits").values()),
        ]
        return is_flux_unseen or "$" in "".join(never_expanded) or not self.reader.workload.is_complete

    def report(self, typed: Text, variable: str, cause: str, remedy: str, severity: Severity) -> Text:
        if not is_secret(variable):
            message = f"`{typed.value}` is passed on as typed: {cause}"
            self.launch.findings.append(NOT_EXPANDED.at(typed.span, message, remedy, severity=severity))
        return unknown(typed, "the kubelet does not expand it")
