"""The variables that a task sees, and the values of the templates that use them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import yaml
from msgspec import Struct, field

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats import document
from pinledger.formats.document import SYNTAX, Node, Scalar
from pinledger.formats.jinja.branches import Undecidable, outcomes
from pinledger.formats.jinja.sandbox import Sandbox, number_text
from pinledger.formats.jinja.values import NOWHERE, Float, Integer, JinjaUnknown, String, either, located, string_of
from pinledger.repo.workspace import Workspace

Binding = Node | Callable[[], Any]
"""A value as it is typed, or a function that returns one that is already worked out."""
CHECKOUT = "/<repo>"
"""Stands for the repository's root in `playbook_dir` and `role_path`."""
STEPS = 500_000
"""The most steps for rendering what one task writes or starts on one host."""

_TEMPLATE = re.compile(r"\{[{%#]")
_FROM_THE_RUN = re.compile(
    r"ansible_\w+|hostvars|groups|group_names|vars|play_hosts|environment|inventory_\w+|template_\w+"
)
_LOOKUPS = ("lookup", "query", "q", "now")
_HOLDS_ARGUMENTS = re.compile(r"(?i)args|arguments|flags|opts|options|extra|params")
_RESOLVER, _CONSTRUCTOR = yaml.resolver.Resolver(), yaml.constructor.SafeConstructor()


class VariableLayer(Struct, frozen=True, eq=False):
    """The variables of one file, play or task."""

    values: Mapping[str, Binding] = field(default_factory=dict)
    hides: str = ""
    """Why it may set any variable, as an encrypted file may."""
    holds_secrets: bool = False
    """True for a file that cannot be read, and is taken from its name to set nothing but secrets."""
    span: Span = NOWHERE
    is_defaults: bool = False
    faults: tuple[Finding, ...] = ()
    """Why Ansible refuses its file."""
    merges: bool = False
    """True on one layer of a scope in which mappings of the same name are merged, under `hash_behaviour = merge`."""


class TaskScope(Struct, eq=False):
    """All the variables of one task on one host."""

    workspace: Workspace
    work: limits.Work
    layers: tuple[VariableLayer, ...]
    """The one that wins comes first."""
    folders: tuple[str, ...] = ()
    """Where a relative path is looked for, in order."""
    to_be_given: Callable[[str], bool] = lambda name: False
    """Returns whether an empty default stands for a value that the role's user has to give."""
    known: dict[str, Any] = field(default_factory=dict)

    def under(self, values: Mapping[str, Binding]) -> TaskScope:
        """Return this scope with some variables on top."""
        return TaskScope(
            self.workspace, self.work, (VariableLayer(values), *self.layers), self.folders, self.to_be_given
        )

    def variable(self, name: str) -> Any:
        """Return a variable's value. Raises InputError past a limit."""
        if name not in self.known:
            self.known[name] = JinjaUnknown.named(name, f"{name} is defined in terms of itself")
            try:
                self.known[name] = self.settled(name, lambda: self._look_up(name))
            except BaseException:
                del self.known[name]
                raise
        return self._copy(self.known[name])

    def settled(self, name: str, work: Callable[[], Any]) -> Any:
        """Return the value that `work` has however its unknown conditions turn out, with what differs unknown."""
        try:
            return reduce(either, outcomes(work))
        except Undecidable as error:
            return JinjaUnknown.named(name, str(error))

    def _copy(self, value: Any) -> Any:
        """Copy the lists and mappings of a value, since a template may change them."""
        if not isinstance(value, dict | list):
            return value
        self.work.spend(1 + len(value) // 4, self.layers[-1].span)
        if isinstance(value, dict):
            return {key: self._copy(item) for key, item in value.items()}
        return type(value)(map(self._copy, value))

    def _look_up(self, name: str, first: int = 0) -> Any:
        """Return a variable's value, as the layers from number `first` on give it."""
        for number, layer in enumerate(self.layers[first:], first):
            if (definition := layer.values.get(name)) is not None:
                if callable(definition):
                    return definition()
                is_empty = isinstance(definition, Scalar) and definition.value in ("", None)
                if is_empty and layer.is_defaults and self.to_be_given(name) and not _HOLDS_ARGUMENTS.search(name):
                    # It is empty in a condition, and unknown where it is printed.
                    why = f"{name} is left for the role's user to give"
                    return located("", JinjaUnknown.named(name, why, definition.span).text)
                value = self.value(definition, name)
                if isinstance(value, dict) and any(one.merges for one in self.layers):
                    return _merged(self._look_up(name, number + 1), value)
                return value
            if layer.hides and name not in _LOOKUPS:
                return JinjaUnknown.named(name, layer.hides)
        if name in _LOOKUPS:
            return JinjaUnknown.named(name, "lookups are not run")
        if _FROM_THE_RUN.fullmatch(name):
            return JinjaUnknown.named(name, f"{name} is only known while the playbook runs")
        if ("vault" in name or is_secret(name)) and any(layer.holds_secrets for layer in self.layers):
            return JinjaUnknown.named(name, f"{name} may be in a file of secrets")
        return JinjaUnknown.named(name, f"nothing in the repository sets {name}", is_undefined=True)

    def value(self, node: Node, variable: str = "") -> Any:
        """Return a typed value with its templates rendered. `variable` is the name that it is the definition of."""
        self.work.spend(1, node.span)
        if isinstance(node, document.Sequence):
            return [self.value(item, variable) for item in node.items]
        if isinstance(node, document.Mapping):
            return {key: self.value(item, variable) for key, item in node.entries.items()}
        if node.tag in ("!vault", "!vault-encrypted"):
            return JinjaUnknown.named(variable or "vault", "it is encrypted with Ansible Vault", node.span)
        text = node.text.coming_from("variable") if variable else node.text
        if node.tag == "!unsafe" or not _TEMPLATE.search(node.raw):
            return _typed(text) if node.plain and node.tag is None else string_of(text)
        if not variable:
            return self.render(text)
        try:
            return _as_variable(self.settled(variable, lambda: self.render(node.text)))
        except InputError as error:  # Ansible minds only if this part of the variable is used.
            if not error.is_of(SYNTAX):
                raise
            return JinjaUnknown.named(variable, str(error), node.span)

    def render(self, source: Text, options: dict[str, Any] | None = None) -> Any:
        """Return the value of a template. Raises InputError and Undecidable."""
        return Sandbox(self.variable, self._included, self.work, source, options).render()

    def holds(self, condition: Node) -> bool:
        """Return whether a `when` holds. An unknown one is decided by the present run of `outcomes`."""
        if isinstance(condition, document.Sequence):
            return all(map(self.holds, condition.items))
        if not isinstance(condition, Scalar):
            return True
        if condition.plain and not isinstance(value := _typed(condition.text), str):
            return value is not False
        text = condition.text.strip()
        if not _TEMPLATE.search(text.value):
            text = Text.placed("{{ ", text[:0].span) + text + Text.placed(" }}", text[:0].span)
        return bool(self.render(text))

    def places(self, kind: str, name: str) -> list[str]:
        """Return where the `src` of a task is looked for. `kind` is the folder of a role that it may be in."""
        if name.startswith(CHECKOUT):
            candidates = [name.removeprefix(CHECKOUT).lstrip("/")]
        else:
            candidates = [posixpath.join(folder, inner, name) for folder in self.folders for inner in (kind, "")]
        return [path for path in map(posixpath.normpath, candidates) if not path.startswith(("/", ".."))]

    def find(self, kind: str, name: Any) -> str | None:
        """Return the repository's file for the `src` of a task, if there is one."""
        return next(filter(self.workspace.tree.is_file, self.places(kind, name) if isinstance(name, str) else ()), None)

    def _included(self, name: str) -> Text:
        if (path := self.find("templates", name)) is None:
            raise Undecidable(f"the template {name} is not in the repository")
        return Text.at(self.workspace.file(path).whole)


def _merged(earlier: Any, later: Any) -> Any:
    """Return `later`, with what its mappings leave out taken from `earlier`."""
    if isinstance(later, dict) and isinstance(earlier, dict):
        return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
    is_open = isinstance(later, dict) and isinstance(earlier, JinjaUnknown) and not earlier.is_undefined
    return earlier if is_open else later


def _as_variable(value: Any) -> Any:
    if isinstance(value, String | Integer | Float):
        return located(value, value.text.coming_from("variable"))
    return value


def _typed(text: Text) -> Any:
    """Return an unquoted scalar as YAML 1.1 types it, where `yes` is true and `0644` is octal."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text.value[: limits.NUMBER_DIGITS], (True, False))  # type: ignore[no-untyped-call]
    if not tag.endswith((":int", ":float", ":bool", ":null")) or len(text.value) > limits.NUMBER_DIGITS:
        return string_of(text)
    try:
        value = _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text.value))
    except ValueError:
        return string_of(text)
    return None if value is None else located(value, number_text(value, text))
