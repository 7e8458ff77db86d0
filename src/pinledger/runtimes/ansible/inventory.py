"""Static inventories: which hosts there are, their groups, and the variables that they give each host."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from msgspec import Struct, field

from pinledger.core import limits
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX, Mapping, Node, Scalar, entries_at, string_at
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.ansible.variable_files import document_of, layers_at, refusals
from pinledger.runtimes.ansible.variables import VariableLayer
from pinledger.runtimes.words import split_words

HOSTS = 2_000
_SECTION = re.compile(r"\[([^:\]\s]+)(?::(vars|children))?\]\s*(?:[#;].*)?")
_RANGE = re.compile(r"\[(\d{1,9}):(\d{1,9})(?::([1-9]\d{0,8}))?\]|\[([a-z]):([a-z])\]")
_BEFORE_COMMENT = re.compile(r"""(?:\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'|[^#])*+""")
_LOOKS_LIKE_ONE = re.compile(r"^\[[\w.:-]+\]\s*$|^ +(?:hosts|children):", re.MULTILINE)
_GROUP_KEYS = {"hosts", "children", "vars"}


class Inventory(Struct, eq=False):
    """The hosts and groups of one inventory file."""

    path: str
    hosts: dict[str, dict[str, Node]] = field(default_factory=dict)
    """Each host's variables."""
    groups: dict[str, dict[str, Node]] = field(default_factory=dict)
    """Each group's variables."""
    members: dict[str, set[str]] = field(default_factory=dict)
    """The groups that name each host."""
    parents: dict[str, set[str]] = field(default_factory=dict)
    """The groups that name each group as a child."""
    work: limits.Work = field(default_factory=lambda: limits.Work(limits.SERVER_STEPS, "listing the hosts"))
    faults: tuple[Finding, ...] = ()
    """Why Ansible cannot read it. It then has no hosts."""

    def add_hosts(self, pattern: str, group: str, variables: dict[str, Node], at: Span) -> None:
        for name in _expanded(pattern):
            self.hosts.setdefault(name, {}).update(variables)
            self.members.setdefault(name, set()).add(group)
            self.work.spend(1, at)
            if len(self.hosts) > HOSTS:
                raise limits.OVER_LIMIT.error(at, f"the inventory has more than {HOSTS:,} hosts")

    def take_in(self, other: Inventory) -> None:
        """Add the hosts and groups of an inventory that is loaded after this one."""
        for ours, theirs in ((self.hosts, other.hosts), (self.groups, other.groups)):
            for name, variables in theirs.items():
                ours.setdefault(name, {}).update(variables)
        for own, added in ((self.members, other.members), (self.parents, other.parents)):
            for name, groups in added.items():
                own.setdefault(name, set()).update(groups)

    def groups_of(self, host: str) -> list[str]:
        """Return a host's groups without `all`, the one that wins first: by depth, then priority, then name."""
        found, waiting = set(), list(self.members.get(host, ()))
        while waiting:
            if (group := waiting.pop()) not in found and group != "all":
                found.add(group)
                waiting += self.parents.get(group, ())
        depths = dict.fromkeys(found, 1)
        for _ in range(min(len(found), limits.INCLUDE_DEPTH)):
            deeper = {g: 1 + max((depths.get(p, 0) for p in self.parents.get(g, ())), default=0) for g in found}
            if deeper == depths:
                break
            depths = deeper
        return sorted(found, key=lambda group: (depths[group], self._priority(group), group), reverse=True)

    def _priority(self, group: str) -> int:
        typed = string_at(self.groups.get(group, {}).get("ansible_group_priority"))
        return int(typed) if re.fullmatch(r"-?[0-9]{1,9}", typed) else 1

    def matching(self, pattern: str) -> list[str]:
        """Return the hosts that a play's `hosts` selects, such as `gpu:&prod:!old`."""
        terms = [term.strip() for term in re.split(r"[,:]", re.sub(r"\[[-\d:]*\]", "", pattern)) if term.strip()]

        def selects(host: str) -> bool:
            names = (host, "all", *self.groups_of(host))
            hits: dict[str, list[bool]] = {"": [], "&": [], "!": []}
            for term in terms:
                sign = term[0] if term[0] in hits else ""
                hits[sign].append(any(fnmatchcase(name, term.lstrip("&!")) for name in names))
            return (any(hits[""]) or not hits[""]) and all(hits["&"]) and not any(hits["!"])

        return list(filter(selects, self.hosts))

    def layers(self, workspace: Workspace, host: str, playbook_folder: str) -> list[VariableLayer]:
        """Return a host's variables. A playbook's `host_vars` and `group_vars` win over the inventory's."""
        folders = dict.fromkeys((playbook_folder, posixpath.dirname(self.path)))
        groups = self.groups_of(host)

        def files(kind: str, names: list[str]) -> list[VariableLayer]:
            stems = (posixpath.join(folder, kind, name) for folder in folders for name in names)
            return [layer for stem in stems for layer in layers_at(workspace, stem)]

        return [
            *files("host_vars", [host]),
            VariableLayer(self.hosts.get(host, {})),
            *files("group_vars", groups),
            *files("group_vars", ["all"]),
            *(VariableLayer(self.groups.get(group, {})) for group in (*groups, "all")),
        ]


def read_inventory(workspace: Workspace, path: str) -> Inventory | None:
    """Return the inventory in a file, or None if it is something else. Raises InputError past a limit."""
    inventory = Inventory(path)
    try:
        file = workspace.file(path)
        if re.search(r"\.(?:ya?ml|json)\b", path) or re.match(r"(?:\s*#.*\n)*+\s*(?:---|\w+:\s*\n)", file.text):
            groups = entries_at(document_of(workspace, path))
            if all(_is_group(group) for group in groups.values()):
                for name, group in groups.items():
                    _add_group(inventory, name, group)
        elif not file.text.startswith(("#!", "$ANSIBLE_VAULT")):
            _read_ini(inventory, file)
    except InputError as error:
        if error.is_of(limits.OVER_LIMIT):
            raise
        if (faults := refusals(error)) and _is_meant_as_one(workspace, path):
            return Inventory(path, faults=faults)
        return None
    return inventory if inventory.hosts or any(inventory.groups.values()) else None


def _is_meant_as_one(workspace: Workspace, path: str) -> bool:
    """Return whether a file that cannot be read has an inventory's groups, and is not a template of one."""
    text = File.decode(path, workspace.tree.read(path)).text
    is_template = re.search(r"^\s*(?:\{%|%\{|\$\{)", text, re.MULTILINE)
    return not (is_template or path.endswith(".toml")) and _LOOKS_LIKE_ONE.search(text) is not None


def _is_group(node: Node) -> bool:
    return node.entries.keys() <= _GROUP_KEYS if isinstance(node, Mapping) else not string_at(node)


def _add_group(inventory: Inventory, name: str, group: Node) -> None:
    inventory.groups.setdefault(name, {}).update(entries_at(group, "vars"))
    for pattern, variables in entries_at(group, "hosts").items():
        inventory.add_hosts(pattern, name, entries_at(variables), variables.span)
    for child, content in entries_at(group, "children").items():
        inventory.parents.setdefault(child, set()).add(name)
        _add_group(inventory, child, content)


def _read_ini(inventory: Inventory, file: File) -> None:
    group, kind = "ungrouped", None
    for match in re.finditer(r"(?:^|\r)[ \t]*+([^#;\s][^\r\n]*)", file.text, re.MULTILINE):
        line = Text.at(Span(file, *match.span(1))).strip()
        if section := _SECTION.fullmatch(line.value):
            group, kind = section.groups()
        elif kind == "vars":
            inventory.groups.setdefault(group, {}).update(_assignments([line]))
        elif kind == "children":
            inventory.parents.setdefault(line.value.split()[0], set()).add(group)
        elif words := split_words(line[: len(_BEFORE_COMMENT.findall(line.value)[0])], lambda *_: None).words:
            if "=" in words[0].value or not all("=" in word.value for word in words[1:]):
                message = "Ansible cannot read this inventory: the line is not a host with `name=value` after it"
                remedy = "put quotes around a value with spaces, and start a comment with `#`"
                raise InputError(SYNTAX.at(line.span, message, remedy, severity="warning"))
            inventory.add_hosts(words[0].value, group, _assignments(words[1:]), line.span)


def _assignments(words: list[Text]) -> dict[str, Node]:
    """Return the variables of `NAME=value` words. Ansible reads a value as Python if it can, so `false` is text."""
    variables: dict[str, Node] = {}
    for word in words:
        name = word.value.partition("=")[0]
        text = word[len(name) + 1 :].strip()
        variables[name.strip()] = Scalar.of_text(text)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(text.value[: limits.FORMULA_CHARACTERS])
            if isinstance(value, str):
                variables[name.strip()] = Scalar.of_text(Text.aligned(value, text.span))
            elif isinstance(value, int | float):
                text = text[: len(text.value.partition("#")[0])].strip()
                variables[name.strip()] = Scalar(value, text.value, text.span, located=text)
            elif isinstance(value, list | dict):
                with suppress(InputError):
                    variables[name.strip()] = read_embedded_yaml(text)[0]
    return variables


def _expanded(pattern: str) -> Iterator[str]:
    """Yield the hosts of a name such as `gpu[01:04]`, without any port."""
    match = _RANGE.search(pattern) if len(pattern) < 256 else None
    if match is None:
        yield re.sub(r"\A([^:]*):\d+\Z", r"\1", pattern)
        return
    if match[4]:
        parts: Iterator[str] = map(chr, range(ord(match[4]), ord(match[5]) + 1))
    else:
        parts = (str(n).zfill(len(match[1])) for n in range(int(match[1]), int(match[2]) + 1, int(match[3] or 1)))
    for part in parts:
        yield from _expanded(pattern[: match.start()] + part + pattern[match.end() :])
