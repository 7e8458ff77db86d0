"""A source's conditions as a record's `under` holds them, and what has changed since.

The observation file is committed, so it states a value only where that value is known to be a setting. No list of
names finds every secret.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Collection, Hashable, Iterator, Mapping

from pinledger.core.findings import InputError
from pinledger.core.quantities import Quantity, parse_number
from pinledger.core.secrets import is_secret, mask
from pinledger.engines.images import is_bumped_setting
from pinledger.formats.env import read_env
from pinledger.ledger.entries import Entry, Group
from pinledger.ledger.newly_read import is_newly_read, was_other_engine
from pinledger.ledger.observations.conditions import RecordedCondition, conditions_of, pieces_of, typed_texts
from pinledger.ledger.observations.file import Record
from pinledger.ledger.pins import FIRST_EDITION
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace, beside, relative_to

_DIGEST = "digest "
_DIGEST_DIGITS = 4
"""So few that one in 65,536 wrong guesses matches too. As few changes go unnoticed."""
_IGNORED = "git-ignored "
_NOT_RECORDED = "too short to record"
_LEAST_DIGESTED = 16
"""Fewer characters than this could be guessed from their digest."""
_LEAST_SCRUBBED = 4
_MOST_CHANGES = 3
_UNRESOLVED = re.compile(r"\Aunknown\Z|\$\{?\w|\{[{%]")


class RecordedSettings:
    """The conditions of one source. `path` is the observation file's."""

    def __init__(self, source: Entry, workspace: Workspace, path: str) -> None:
        self.conditions = conditions_of(source)
        self._source = source
        self._workspace = workspace
        self._is_ignored = git_ignored(workspace)
        self._path = path
        self._texts = {name: one.text for name, one in self.conditions.items() if one.text is not None}

    def under(self, used: Collection[str]) -> dict[str, str]:
        """Return what a new record holds. `used` names the knobs that the ledger's checks use, in full or not."""
        under: dict[str, str] = {}
        pools: dict[str, dict[str, str]] = {}
        for name, text in self._texts.items():
            condition = self.conditions[name]
            is_used = name in used or condition.knob.name in used
            if (is_used and not condition.knob.is_from_secret) or self._is_public(condition):
                under[name] = text
            elif pool := self._pool_of(condition):
                pools.setdefault(pool, {})[name] = text
            else:
                under[name] = _digest({name: text})
        return under | {pool: _pooled_digest(texts) for pool, texts in pools.items()}

    def private_texts(self, under: Mapping[str, str]) -> set[str]:
        """Return the source's text that comes from git-ignored files and that `under` does not state."""
        pieces = (piece for text in typed_texts(self._source) for piece in text.pieces)
        texts = {piece.text.strip() for piece in pieces if self._is_ignored(piece.span.path)}
        return {
            text
            for text in texts
            if len(text) >= _LEAST_SCRUBBED and parse_number(text) is None and text not in under.values()
        }

    def as_recorded(self, record: Record) -> Mapping[str, str]:
        """Return a record's `under`. In one of release 0.1, what it could not read of a server counts as unchanged."""
        if record.seal_state not in ("absent", "late"):
            return record.under
        prefixes = tuple(_newly_read(self._source))
        read_then = {
            name: self._texts[name] if self._is_as_typed(name, text) else text
            for name, text in record.under.items()
            if not name.startswith(prefixes) or self._has_moved(name, text)
        }
        return {name: text for name, text in self._texts.items() if name.startswith(prefixes)} | read_then

    def _is_as_typed(self, name: str, recorded: str) -> bool:
        """Return whether a condition was recorded with the zeros that Helm drops, as 0.90 for 0.9."""
        typed = self.conditions[name].knob.typed if name in self._texts else None
        span = typed and typed.editable
        return bool(typed and span and span.text != typed.value and _stands_for(recorded, name, span.text))

    def _has_moved(self, name: str, recorded: str) -> bool:
        """Return whether a condition that was known then, and is one still, is now typed otherwise."""
        if name not in self._texts or _UNRESOLVED.search(recorded):
            return False
        typed = self.conditions[name].knob.typed
        return typed is not None and typed.value != recorded

    def changes(self, then: Mapping[str, str], names: Collection[str] | None) -> str:
        """Return what differs from a record's `under`, among `names` or among all. Empty if nothing does."""
        found = [change for _, change in self._changes(then, names)]
        more = len(found) - _MOST_CHANGES
        return "; ".join(found[:_MOST_CHANGES]) + (f"; and {more} more" if more > 0 else "")

    def is_only_bumped(self, then: Mapping[str, str], names: Collection[str] | None) -> bool:
        """Return whether all that differs from a record's `under` is the release or the digest of an image."""
        shared = then.keys() & self._texts.keys()
        readable = (name for name in shared if not then[name].startswith(_DIGEST))
        images = [name for name in readable if is_bumped_setting(name, then[name], self._texts[name])]
        if not images:
            return False
        # An env file that holds the tag may be handed to the container too.
        places = {name: {piece.span for piece in pieces_of(one.knob)} for name, one in self.conditions.items()}
        bumped = {span for name in images for span in places[name]}
        return all(places.get(name) and places[name] <= bumped for name, _ in self._changes(then, names))

    def moved_knobs(self, then: Mapping[str, str]) -> set[Hashable]:
        """Return the keys of the knobs that differ from a record's `under`."""
        return {self.conditions[name].knob.key for name, _ in self._changes(then, None) if name in self.conditions}

    def _changes(self, then: Mapping[str, str], names: Collection[str] | None) -> Iterator[tuple[str, str]]:
        unlisted = (name for name in self._texts if name not in then)
        pooled = {name: pool for name in unlisted if (pool := self._pool_of(self.conditions[name])) in then}
        wanted = {**self._texts, **then} if names is None else names
        for name in dict.fromkeys(pooled.get(name, name) for name in wanted):
            if name.startswith(_IGNORED) and name in then:
                file = name.removeprefix(_IGNORED)
                now = _pooled_digest({one: self._texts[one] for one, pool in pooled.items() if pool == name})
                # A clone lacks the file, and cannot tell.
                if now != then[name] and self._workspace.tree.is_file(beside(self._path, file)):
                    yield name, f"the settings from {file} have changed"
            elif change := self._change(name, then.get(name), self._texts.get(name)):
                yield name, f"{name} {change}"

    def _change(self, name: str, then: str | None, now: str | None) -> str:
        # An older release took fewer names and texts for secrets.
        if then == now or is_secret(name) or (then and now is not None and _stands_for(then, name, now)):
            return ""
        if then is None:
            return f"was not set and is now {_shown(now) if self._is_public(self.conditions[name]) else 'set'}"
        if now is None:
            is_hidden = then.startswith(_DIGEST) or name.startswith("env.")
            return "is no longer set" if is_hidden else f"was {_shown(then)} and is now not set"
        condition = self.conditions[name]
        is_private = self._ignored_file(condition) or condition.knob.is_from_secret
        if then.startswith(_DIGEST) or (is_private and not self._is_public(condition)):
            return "has changed"
        return f"was {_shown(then)} and is now {_shown(now)}"

    def _is_public(self, condition: RecordedCondition) -> bool:
        """Return whether a condition's value may be written and shown, even if no check uses it."""
        if condition.knob.is_from_secret:
            return False
        if self._ignored_file(condition):
            return condition.kind == "knob" and (
                isinstance(condition.knob.value, Quantity | bool) or parse_number(condition.text or "") is not None
            )
        return condition.kind in ("knob", "flag")

    def _pool_of(self, condition: RecordedCondition) -> str:
        """Return the key of the one digest that stands for all unknown names of a git-ignored file, or ""."""
        file = self._ignored_file(condition) if condition.kind != "knob" else ""
        return file and _IGNORED + relative_to(self._path, file)

    def _ignored_file(self, condition: RecordedCondition) -> str:
        """Return the git-ignored file that some of a condition's text comes from, or ""."""
        if pieces := pieces_of(condition.knob):
            return next(filter(self._is_ignored, (piece.span.path for piece in pieces)), "")
        if condition.kind != "variable" or self._source.span is None:
            return ""
        # A build argument does not remember its file. Compose fills one in from the `.env` beside it.
        path = beside(self._source.span.path, ".env")
        with contextlib.suppress(InputError):
            if self._is_ignored(path):
                values = read_env(self._workspace.file(path), "compose").values.values()
                return path if any(text.value == condition.text for text in values) else ""
        return ""


def _newly_read(source: Entry) -> Iterator[str]:
    """Yield how the conditions' names begin for each server of a source that release 0.1 did not read as it is now."""
    members = source.members.items() if isinstance(source, Group) else [("", source)]
    for key, member in members:
        if not isinstance(member, ServerEntry) or not is_newly_read(member.server):
            continue
        # A new engine's server that a source names has the conditions that it had then.
        if key or member.server.launch.edition > FIRST_EDITION or not was_other_engine(member.server):
            yield key and f"{key}:"


def unrecorded_files(under: Mapping[str, str]) -> list[str]:
    """Return the git-ignored files whose unknown settings were left out of a record."""
    return [name.removeprefix(_IGNORED) for name, text in under.items() if text == _NOT_RECORDED]


def _digest(texts: Mapping[str, str]) -> str:
    return _DIGEST + hashlib.sha256(json.dumps(sorted(texts.items())).encode()).hexdigest()[:_DIGEST_DIGITS]


def _pooled_digest(texts: Mapping[str, str]) -> str:
    return _NOT_RECORDED if 0 < sum(map(len, texts.values())) < _LEAST_DIGESTED else _digest(texts)


def _stands_for(recorded: str, name: str, text: str) -> bool:
    return recorded == _digest({name: text}) or mask(recorded) == text


def _shown(text: str | None) -> str:
    return text or "empty"
