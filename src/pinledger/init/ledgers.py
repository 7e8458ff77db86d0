"""Writes the text of a host's ledger."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence

import yaml

from pinledger.core.quantities import SIZE, unit_of_name
from pinledger.engines.devices import asks_for_gpu
from pinledger.formulas.parser import KEYWORDS
from pinledger.formulas.tree import spell_path
from pinledger.init.cards import Cards
from pinledger.init.hosts import FoundHost
from pinledger.init.names import identifier, stem, unused, words_of
from pinledger.init.schemas import is_numeric, key_types
from pinledger.init.survey import FoundEnv, FoundServer
from pinledger.ledger.ledger import HOST
from pinledger.repo.workspace import relative_to

_HEAD = "# What must hold on this host. `pinledger check` checks it, and `pinledger update` rewrites its pins."
_SCENARIOS = "# Only the servers of one scenario are added up. Merge those that run together."
_NO_CARD = "# To hold memory against the machine, uncomment this and put in its real figures."
_CONFIRM = "# The card is a guess, so it only gives warnings. Correct it if need be, and delete `guess:`."
_EXAMPLE = "# Arithmetic that must keep holding goes here. This one is only an example."
_PLAIN = re.compile(r"[\w./][\w./@+ -]*", re.ASCII)
_MOST_TOGETHER = 4
"""A Compose file with more servers on GPUs than this is a menu, whose servers are started by name."""


class Draft:
    """A ledger for `host`, to be written at `path`.

    With `patterns`, they gather its servers, and else each is named. `schemas` names each env file's schema.
    No source gets a name that is `taken`.
    """

    def __init__(
        self,
        path: str,
        host: FoundHost,
        cards: Sequence[Cards],
        patterns: Sequence[str],
        schemas: Mapping[str, str],
        taken: Sequence[str] = (),
    ) -> None:
        self.path, self.cards, self.schemas = path, cards, schemas
        self._taken = {*KEYWORDS, HOST, *taken}
        self.patterns = {self._name("servers" if len(patterns) == 1 else _last_name(one)): one for one in patterns}
        self.servers = {} if patterns else self._named(host.servers)
        self.envs = {self._name(stem(env.path), "_env"): env for env in host.envs}
        self.host = host

    def text(self, guards: Mapping[str, str]) -> str:
        """Return the ledger's text, with these guards."""
        head = [_HEAD, "version: 1", *(["pins: short"] if self.servers or self.patterns else [])]
        parts = (head, self.sources(), self._host(), self._scenarios(), self._guards(guards))
        return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"

    def _name(self, text: str, if_taken: str = "") -> str:
        wanted = identifier(text)
        self._taken.add(name := unused(wanted + if_taken if wanted in self._taken else wanted, self._taken))
        return name

    def _named(self, servers: Sequence[FoundServer]) -> dict[str, FoundServer]:
        """Give the servers names that a formula can use. Namesakes gain the words that only their own paths have."""
        named = {}
        for found in servers:
            name = found.server.name.partition("@")[0]
            paths = [words_of(other.path) for other in servers if other.server.name == found.server.name]
            own = [word for word in words_of(found.path) if not all(word in words for words in paths)]
            named[self._name("_".join(dict.fromkeys([*words_of(name), *own[-2:]])) if own else name)] = found
        return named

    def _file(self, path: str) -> str:
        return _scalar(relative_to(self.path, path))

    def _place(self, found: FoundServer) -> str:
        if found.chart is None:
            return f"file: {self._file(found.path)}"
        path, values, release = found.chart
        keys = [f"chart: {self._file(path or '.')}"]
        keys += [f"values: [{', '.join(map(self._file, values))}]"] if values else []
        return ", ".join([*keys, *([f"release: {_scalar(release)}"] if release else [])])

    def sources(self) -> Iterator[str]:
        """Yield the lines of `sources:`."""
        yield "sources:"
        for name, pattern in self.patterns.items():
            yield f'  {_scalar(name)}: {{file: {self._file(pattern)}, server: "*", on_host: true}}'
        for name, found in self.servers.items():
            env_files = f"env_files: [{', '.join(map(self._file, found.env_files))}]"
            if len(found.env_files) > 1:
                yield f"  # A script gives Compose these. Add those that apply: {env_files}"
            more = f", {env_files}" if len(found.env_files) == 1 else ""
            yield f"  {_scalar(name)}: {{{self._place(found)}, server: {_scalar(found.server.name)}{more}}}"
        for name, env in self.envs.items():
            form, schema = _scalar(f"env:{env.dialect}" if env.dialect else "env"), _scalar(self.schemas[env.path])
            remark = "" if env.dialect else "  # say what reads it: env:compose, env:systemd, env:bash, ..."
            yield f"  {_scalar(name)}: {{file: {self._file(env.path)}, as: {form}, schema: {schema}}}{remark}"

    def _host(self) -> Iterator[str]:
        if not self.cards:
            yield from (_NO_CARD, "# host:", "#   ram: 128 GiB")
            yield from ["#   gpus:", "#     card0: {product: RTX 4090}"] if self.host.gpu_servers else []
            return
        yield from ("host:", "  gpus:", *([f"    {_CONFIRM}"] if self.cards[0].is_guess else []))
        for index, cards in enumerate(self.cards):
            keys = [f"product: {_scalar(cards.product.name)}" if cards.product else f"memory: {cards.memory}"]
            keys += [f"count: {cards.number}"] if cards.number > 1 else []
            keys += [f"runs: {_listed(runs)}"] if (runs := self._runs()) else []
            keys += [f"guess: {_scalar(cards.origin)}"] if cards.is_guess else []
            yield f"    card{index}: {{{', '.join(keys)}}}"

    def _runs(self) -> list[str]:
        """Return the servers to list on the card: those that one Compose file starts, or whose GPU would go unseen."""
        users = {name: found for name, found in self.servers.items() if found in self.host.gpu_servers}
        is_one_project = len({found.path for found in users.values()}) == 1 and 1 < len(users) <= _MOST_TOGETHER
        is_one_project &= all(found.server.launch.runtime == "compose" for found in users.values())
        is_unseen = not all(asks_for_gpu(found.server) for found in users.values())
        return list(users) if is_unseen or (is_one_project and len(self.cards) == 1) else []

    def _scenarios(self) -> Iterator[str]:
        """Yield a scenario for each file, since nothing shows that the servers of two files run at once on one node."""
        together: dict[object, list[str]] = {}
        for name, found in self.servers.items():
            if found.server.launch.active:
                together.setdefault(name if self.host.is_in_cluster else found.path, []).append(name)
        if len(together) > 1 and (self.cards or not self.host.is_in_cluster):
            yield from (_SCENARIOS, "scenarios:")
            yield from (f"  {_scalar(names[0])}: {_listed(names)}" for names in together.values())

    def _guards(self, guards: Mapping[str, str]) -> Iterator[str]:
        if guards:
            yield from guard_lines(guards)
        elif example := next(_examples(self.servers, self.envs), None):
            yield from (_EXAMPLE, "# guards:", f"#   {example}")


def guard_lines(guards: Mapping[str, str]) -> list[str]:
    """Return the lines of `guards:`, or none if there is no guard."""
    return ["guards:", *(f"  {id}: {_formula(that)}" for id, that in guards.items())] if guards else []


def _last_name(pattern: str) -> str:
    return next((part.partition(".")[0] or part for part in reversed(pattern.split("/")) if "*" not in part), "servers")


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and not text[0].isdigit() and yaml.safe_load(text) == text
    return text if is_plain else _quoted(text)


def _formula(text: str) -> str:
    return text if text.isprintable() and not re.search(": | #", text) else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _listed(names: list[str]) -> str:
    return f"[{', '.join(map(_scalar, names))}]"


def _examples(servers: dict[str, FoundServer], envs: dict[str, FoundEnv]) -> Iterator[str]:
    """Yield example guards, the most telling first."""
    for name, found in servers.items():
        if found.server.window_knob() is not None:
            yield f"window-is-enough: {name}.window >= 4096"
    numeric = [
        (spell_path((name, key)), unit_of_name(key))
        for name, found_env in envs.items()
        for key, described in key_types(found_env).items()
        if is_numeric(described) and key.isidentifier()
    ]
    yield from (f"within-ram: {knob} <= host.ram" for knob, unit in numeric if unit.dimension == SIZE)
    yield from (f"above-zero: {knob} > 0" for knob, _ in numeric)
