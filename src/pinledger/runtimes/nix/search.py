"""Finds the modules in Nix files, wherever they stand."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.nix.bindings import read_nix
from pinledger.formats.nix.strings import Strings
from pinledger.formats.nix.values import Attributes, Definition, Items, Lazy, Opaque, Value
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.nix.options import Option
from pinledger.runtimes.nix.services import MODULES

_NAMESPACES = frozenset({"services", "systemd", "launchd", "virtualisation"})


def modules_in(file: File, strings: Strings) -> Iterator[Option]:
    """Yield each set that has `services` or its kin, such as a file's own, its `config`, or one in a flake."""
    pending = [Option([Definition(_under_its_path(read_nix(file, strings), file))], strings, file.start)]
    seen: dict[int, object] = {}
    while pending:
        option = pending.pop()
        values = [each.value for each in option.definitions if id(each.value) not in seen]
        if not values:
            continue
        seen |= {id(value): value for value in values}
        names = dict.fromkeys(name for value in values if isinstance(value, Attributes) for name in value.entries)
        if not _NAMESPACES.isdisjoint(names):
            yield option
        inner = [item for value in values if isinstance(value, Items) for item in value.items]
        for unread in (value.rest if isinstance(value, Attributes) else value for value in values):
            if isinstance(unread, Opaque):
                inner += [each.get() for each in (*unread.arguments, unread.body) if each]
        within = [option.child(name) for name in names if name not in _NAMESPACES and name != "options"]
        within += [Option([Definition(value)], strings, value.span) for value in inner]
        pending += reversed(within)


def _under_its_path(value: Value, file: File) -> Value:
    """Return a file's value, as a module if the file is such as `services/ollama.nix` and holds only the options."""
    options = value.body.get() if isinstance(value, Opaque) and value.body else value
    folder, _, name = file.path.removesuffix(".nix").rpartition("/")
    if name not in MODULES or not folder.endswith("services") or not isinstance(options, Attributes):
        return value
    if (span := options.key_spans.get("enable")) is None:
        return value
    service = Attributes({name: Lazy.of(options)}, {name: span}, span)
    return Attributes({"services": Lazy.of(service)}, {"services": span}, span)


def modules_elsewhere(name: str, path: str, workspace: Workspace) -> list[Option]:
    """Return the modules of the files other than `path` that may set something under `name`."""

    def texts() -> dict[str, bytes]:
        found = {}
        for each in workspace.tree.files():
            with suppress(OSError):
                if each.endswith(".nix") and re.search(
                    rb"services|launchd|containers", data := workspace.tree.read(each)
                ):
                    found[each] = data
        return found

    def modules(other: str) -> list[Option]:
        with suppress(InputError):  # it is reported where that file is read for its own sake
            return list(modules_in(workspace.file(other), Strings()))
        return []

    as_key = re.compile(re.escape(name.encode(errors="replace")) + rb'"?(?:\.[\w"]|\s*=)')
    paths = [
        each for each, data in workspace.remember("Nix files", texts, repo_wide=True).items() if as_key.search(data)
    ]
    found = (
        workspace.remember(("Nix modules", each), partial(modules, each), repo_wide=True)
        for each in paths
        if each != path
    )
    return [module for each in found for module in each]
