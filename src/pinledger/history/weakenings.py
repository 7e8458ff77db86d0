"""Changes to a ledger's own checks. They are listed whichever way they lean: only a reviewer can say."""

from __future__ import annotations

from collections.abc import Iterator

from pinledger.core.findings import InputError
from pinledger.history.changes import Weakening
from pinledger.history.snapshot import Snapshot
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import Record, parse_pins
from pinledger.repo.tree import Tree
from pinledger.repo.workspace import Workspace

# For each section of a record, what it is called when a line is removed, changed or added. "" is not worth saying.
_CALLED = {
    "conditions": ("guard removed", "guard changed", ""),
    "formulas": ("", "formula changed", ""),
    "facts": ("fact removed", "fact changed", ""),
    "waivers": ("", "waiver changed", "waiver added"),
    "sources": ("source removed", "source changed", ""),
    "host": ("host changed", "host changed", ""),
    "scenarios": ("scenario removed", "scenario changed", "scenario added"),
}


def weakenings(before: Snapshot, after: Snapshot, old_path: str, base: Workspace, now: Tree) -> list[Weakening]:
    found = list(_between(before.record, after.record))
    for name, path in after.schemas.items():
        if name in before.schemas and _content(base.tree, before.schemas[name]) != _content(now, path):
            found.append(Weakening("schema changed", path))
    modules = [path for path in dict.fromkeys([*before.modules, *after.modules]) if _is_changed(path, base.tree, now)]
    if modules:
        # Both sides were worked out with today's module, so only the pins can show what it used to say.
        listed = {(one.what, one.name) for one in found}
        pinned = _pinned_formulas(base, old_path)
        found += [Weakening("rule module changed", path) for path in modules]
        found += [one for one in _between(pinned, after.record) if (one.what, one.name) not in listed]
    order = ["guard removed", "guard changed", "rule module changed", "formula changed"]
    return sorted(found, key=lambda one: order.index(one.what) if one.what in order else len(order))


def _between(before: Record, after: Record) -> Iterator[Weakening]:
    for section, (removed, changed, added) in _CALLED.items():
        if section not in before:
            continue
        old, new = before[section], after.get(section, {})
        for name in dict.fromkeys([*old, *new]):
            was, now = old.get(name), new.get(name)
            what = added if was is None else removed if now is None else changed
            if what and was != now:
                yield Weakening(what, name, was, now)


def _pinned_formulas(base: Workspace, ledger: str) -> Record:
    try:
        pinned = parse_pins(base.file(side_file(ledger, "pins")))
    except InputError:
        return {}
    return {section: pinned.get(section, {}) for section in ("conditions", "formulas")}


def _is_changed(path: str, base: Tree, now: Tree) -> bool:
    return _content(base, path) != _content(now, path)


def _content(tree: Tree, path: str) -> list[bytes] | None:
    try:
        return tree.read(path).splitlines()
    except OSError:
        return None
