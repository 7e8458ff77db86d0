"""Lists the changes to a ledger's own checks, whichever way they lean: only a reviewer can say."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pinledger.core.findings import InputError
from pinledger.history.changes import Weakening
from pinledger.history.snapshot import Snapshot
from pinledger.ledger.pins import FIRST_EDITION, Pins, Record, read_pins
from pinledger.repo.tree import Tree
from pinledger.repo.workspace import Workspace


class _Wording(NamedTuple):
    """What it is called when a line is removed, changed or added. An empty text is not worth saying."""

    removed: str
    changed: str
    added: str = ""


_BY_SECTION = {
    "conditions": _Wording("guard removed", "guard changed"),
    "formulas": _Wording("", "formula changed"),
    "facts": _Wording("fact removed", "fact changed"),
    "waivers": _Wording("", "waiver changed", "waiver added"),
}
_BY_LEDGER_KEY = {
    "sources": _Wording("source removed", "source changed"),
    "scenarios": _Wording("scenario removed", "scenario changed", "scenario added"),
    "clients": _Wording("client removed", "client changed"),
    "links": _Wording("link removed", "link changed"),
    "pins": _Wording("", "", "pins cut back"),
    "rules": _Wording("parameter removed", "parameter changed", "parameter added"),
}
_HOST = _Wording("host changed", "host changed")
_OTHER_KEY = _Wording("setting removed", "setting changed", "setting added")
_GRAVEST = ["pins cut back", "guard removed", "guard changed", "rule module changed", "formula changed"]


def weakenings(before: Snapshot, after: Snapshot, base: Workspace, now: Workspace) -> list[Weakening]:
    """Return how the checks of a deployment differ between the files of `base` and those of `now`, gravest first."""
    if not (before.pin_file and after.pin_file):
        return []
    found = [*_in_sections(before.record, after.record), *_in_declarations(before, after), *_in_digests(before, after)]
    modules = [path for path in dict.fromkeys([*before.modules, *after.modules]) if _differs(path, base.tree, now.tree)]
    if modules:
        # Both sides were worked out with today's module, so only the pins can show what it used to say.
        listed = {(one.what, one.name) for one in found}
        pinned = _pins(base, before.pin_file).record
        formulas = {section: pinned.get(section, {}) for section in ("conditions", "formulas")}
        found += [Weakening("rule module changed", path) for path in modules]
        found += [one for one in _in_sections(formulas, after.record) if (one.what, one.name) not in listed]
    if _lines(base.tree, before.pin_file) != _lines(now.tree, after.pin_file):
        found += _cut_from_pins(_pins(base, before.pin_file), _pins(now, after.pin_file), after)
    return sorted(found, key=lambda one: _GRAVEST.index(one.what) if one.what in _GRAVEST else len(_GRAVEST))


def _moved(old: dict[str, str], new: dict[str, str]) -> Iterator[tuple[str, str | None, str | None]]:
    return ((name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name))


def _worded(wording: _Wording, name: str, was: str | None, now: str | None) -> Iterator[Weakening]:
    if what := wording.added if was is None else wording.removed if now is None else wording.changed:
        yield Weakening(what, name, was, now)


def _in_sections(before: Record, after: Record) -> Iterator[Weakening]:
    for section, wording in _BY_SECTION.items():
        if section in before:
            for line in _moved(before[section], after.get(section, {})):
                yield from _worded(wording, *line)


def _in_declarations(before: Snapshot, after: Snapshot) -> Iterator[Weakening]:
    old, new = before.record["ledger"], after.record["ledger"]
    old_uses, new_uses = ({use for path in lines if (use := _use_of(path))} for lines in (old, new))
    yield from (Weakening("rule module removed", use) for use in sorted(old_uses - new_uses))
    for path, was, now in _moved(old, new):
        key, _, name = path.partition(".")
        if _use_of(path) in old_uses ^ new_uses:
            continue  # the parameters come and go with their module
        if name and name == _use_of(path):
            yield from _worded(_Wording("", "rule module replaced"), name, was, now)
        elif key in _BY_LEDGER_KEY:
            yield from _worded(_BY_LEDGER_KEY[key], name or key, was, now)
        else:
            yield from _worded(_HOST if key == "host" else _OTHER_KEY, path, was, now)


def _use_of(path: str) -> str:
    """Return the name of the rule module's use that a line of the `ledger` section belongs to, if it does."""
    return re.split(r"[.\[]", path)[1] if path.startswith("rules.") else ""


def _in_digests(before: Snapshot, after: Snapshot) -> Iterator[Weakening]:
    """Yield the schemas and model configs that changed. One that came or went shows as a change to its source."""
    for path, was, now in _moved(before.record["digests"], after.record["digests"]):
        source, _, kind = path.removeprefix("sources.").rpartition(".")
        if was and now and kind == "schema":
            yield Weakening("schema changed", after.schemas[source])
        elif was and now and kind == "model":
            yield Weakening("model config changed", source)


def _cut_from_pins(old: Pins, new: Pins, after: Snapshot) -> Iterator[Weakening]:
    """Yield the loss of pin lines that still apply. `check` takes a file cut back to an edition for an old one."""
    lost = sum(
        name in after.record.get(section, {}) and name not in new.record.get(section, {})
        for section, lines in old.record.items()
        for name in lines
    )
    if lost or new.edition < old.edition:
        was, now = (f"edition {pins.edition}, {sum(map(len, pins.record.values())):,} lines" for pins in (old, new))
        yield Weakening("pins cut back", after.pin_file, was, now)


def _pins(workspace: Workspace, path: str) -> Pins:
    """Return the pin file at `path`, or an empty one if it cannot be read."""
    try:
        return read_pins(workspace.file(path))
    except InputError:
        return Pins({}, FIRST_EDITION)


def _differs(path: str, base: Tree, now: Tree) -> bool:
    return _lines(base, path) != _lines(now, path)


def _lines(tree: Tree, path: str) -> list[bytes] | None:
    try:
        return tree.read(path).splitlines()
    except OSError:
        return None
