"""Reads `tags` and `module_defaults`, which a task inherits from the play, roles and blocks around it."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, walk
from pinledger.formats.jinja.values import JinjaUnknown

_GROUP = "group/"
_KNOWN_GROUPS = ("docker", "podman", "k8s")
"""Each of these action groups holds the modules whose names begin with its own."""


class OnRequest(Struct, frozen=True):
    """The condition of a task that is tagged `never`: the command line must ask for one of its tags."""

    tags: frozenset[str]

    def __call__(self) -> bool:
        return bool(JinjaUnknown.named(f"--tags {','.join(sorted(self.tags))}", "a task runs only if it is asked for"))


def tags_of(node: Node | None) -> frozenset[str]:
    """Return the tags that a play, a role's entry, a block or a task states."""
    given = node_at(node, "tags")
    words = (one.raw for _, one in walk(given) if isinstance(one, Scalar)) if given else ()
    return frozenset(tag.strip() for word in words for tag in word.split(","))


def conditions_of(tags: frozenset[str]) -> tuple[OnRequest, ...]:
    """Return the condition that a task's own and inherited tags put on it, if any."""
    return (OnRequest(tags),) if "never" in tags and "always" not in tags else ()


class ModuleDefaults(NamedTuple):
    """One entry of `module_defaults`."""

    arguments: Node
    """A mapping, or a template that gives one."""
    is_certain: bool = True
    """Whether the module is known to be in the entry's group."""


def module_defaults_of(node: Node | None) -> dict[str, Node]:
    """Return the default arguments that a node gives, by a module's short name or by `group/` and a group's."""
    given = node_at(node, "module_defaults")
    return {
        (_GROUP if name.startswith(_GROUP) else "") + name.removeprefix(_GROUP).rpartition(".")[2]: arguments
        for part in (given, *items_at(given))
        for name, arguments in entries_at(part).items()
    }


def defaults_for(module: str, given: dict[str, Node]) -> list[ModuleDefaults]:
    """Return the entries of `given` that may hold for a module, with the one that wins first."""
    found = [ModuleDefaults(given[module])] if module in given else []
    if (own := module.partition("_")[0]) in _KNOWN_GROUPS:
        groups = (name.removeprefix(_GROUP) for name in reversed(given) if name.startswith(_GROUP))
        # Any collection may declare a group that takes in the modules of another.
        possible = (group for group in groups if group == own or group not in _KNOWN_GROUPS)
        found += [ModuleDefaults(given[_GROUP + group], group == own) for group in possible]
    return found
