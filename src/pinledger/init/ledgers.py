"""Writes the text of a starting ledger. Its examples are commented out, and use the folder's own names."""

from __future__ import annotations

import json
import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import count

import yaml

from pinledger.core.quantities import SIZE, unit_of_name
from pinledger.formulas.parser import KEYWORDS
from pinledger.formulas.tree import spell_path
from pinledger.init.schemas import is_numeric, key_types
from pinledger.init.survey import Folder, FoundEnv, FoundServer
from pinledger.ledger.ledger import HOST
from pinledger.repo.workspace import relative_to

_HEAD = """\
# What must hold for this deployment. `pinledger check` reads each knob from its own file, and
# `pinledger update` records the figures in the pin file beside this one.
version: 1"""
_SCENARIOS = """\
# Only the servers of one scenario are added up. Each file starts as its own: merge those that run together."""
_HOST = "# To hold memory against the machine, uncomment this and put in its real figures."
_GUARDS = "# Arithmetic that must keep holding goes here. This one is only an example."
_PLAIN = re.compile(r"[\w./][\w./@+-]*", re.ASCII)


def ledger_text(path: str, folder: Folder, schemas: Mapping[str, str]) -> str:
    """Return a ledger for `folder`, to be written at `path`. `schemas` gives the name of each env file's schema."""
    servers, envs = _named(folder)
    sources = {
        name: {"file": relative_to(path, found.path), "server": found.server.name} for name, found in servers.items()
    }
    for name, env in envs.items():
        form = f"env:{env.dialect}" if env.dialect else "env"
        sources[name] = {"file": relative_to(path, env.path), "as": form, "schema": schemas[env.path]}
    lines = ["sources:"]
    for name, spec in sources.items():
        listed = ", ".join(f"{key}: {_scalar(text)}" for key, text in spec.items())
        env_files = [relative_to(path, env) for env in servers[name].env_files] if name in servers else []
        if len(env_files) == 1:
            listed += f", env_files: {_listed(env_files)}"
        elif env_files:
            lines.append(f"  # A script gives Compose these. Add those that apply: env_files: {_listed(env_files)}")
        lines.append(f"  {_scalar(name)}: {{{listed}}}{_remark(servers.get(name) or envs[name])}")
    parts = [_HEAD, *("\n".join(part) for part in (lines, _scenarios(servers), _host(servers), _guard(servers, envs)))]
    return "\n\n".join(filter(None, parts)) + "\n"


def unused(wanted: str, taken: Container[str]) -> str:
    """Return `wanted`, with a number after it if that name is taken."""
    return next(name for number in count(1) if (name := f"{wanted}_{number}" if number > 1 else wanted) not in taken)


def _named(folder: Folder) -> tuple[dict[str, FoundServer], dict[str, FoundEnv]]:
    """Give the servers and env files names that a formula can use. Servers that share a name go by their files."""
    taken = {*KEYWORDS, HOST}

    def name_for(text: str) -> str:
        taken.add(name := unused(_identifier(text), taken))
        return name

    names, files = Counter(s.server.name for s in folder.servers), Counter(s.path for s in folder.servers)
    servers = {}
    for found in folder.servers:
        name, stem = found.server.name, _stem(found.path)
        servers[name_for(name if names[name] == 1 else stem if files[found.path] == 1 else f"{stem}_{name}")] = found
    stems = {found.path: _identifier(_stem(found.path)) for found in folder.envs}
    wanted = {path: f"{stem}_env" if stem in taken else stem for path, stem in stems.items()}
    return servers, {name_for(wanted[found.path]): found for found in folder.envs}


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return name if name.startswith(".") else posixpath.splitext(name)[0]


def _identifier(text: str) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower())) or "source"
    return f"_{name}" if name[0].isdigit() else name


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and not text[0].isdigit() and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _remark(found: FoundServer | FoundEnv) -> str:
    if isinstance(found, FoundEnv):
        return "" if found.dialect else "  # say what reads it: env:compose, env:systemd, env:bash, ..."
    return f"  # {found.server.engine.name}{'' if found.server.launch.active else ', not running as committed'}"


def _running(servers: dict[str, FoundServer]) -> dict[str, list[str]]:
    """Return the active servers by file, since nothing shows that those of two files run at once or on one machine."""
    files: dict[str, list[str]] = {}
    for name, found in servers.items():
        if found.server.launch.active:
            files.setdefault(found.path, []).append(name)
    return files


def _listed(names: list[str]) -> str:
    return f"[{', '.join(map(_scalar, names))}]"


def _scenarios(servers: dict[str, FoundServer]) -> Iterator[str]:
    if len(files := _running(servers)) > 1:
        yield from (_SCENARIOS, "scenarios:")
        yield from (f"  {_scalar(posixpath.basename(path))}: {_listed(names)}" for path, names in files.items())


def _host(servers: dict[str, FoundServer]) -> Iterator[str]:
    yield from (_HOST, "# host:", "#   ram: 128 GiB")
    if servers:
        runs = next(iter(_running(servers).values()), list(servers)[:1])
        yield from ("#   gpus:", f"#     card0: {{memory: 24 GiB, reserve: 1 GiB, runs: {_listed(runs)}}}")


def _guard(servers: dict[str, FoundServer], envs: dict[str, FoundEnv]) -> Iterator[str]:
    if example := next(_examples(servers, envs), None):
        yield from (_GUARDS, "# guards:", f"#   {example}")


def _examples(servers: dict[str, FoundServer], envs: dict[str, FoundEnv]) -> Iterator[str]:
    """Yield example guards, the most telling first."""
    for name, found in servers.items():
        if "window" in found.server.derived:
            yield f"window-covers-clients: {name}.window >= 4096"
    numeric = [
        (spell_path((name, key)), unit_of_name(key))
        for name, found_env in envs.items()
        for key, described in key_types(found_env).items()
        if is_numeric(described) and key.isidentifier()
    ]
    yield from (f"within-ram: {knob} <= host.ram" for knob, unit in numeric if unit.dimension == SIZE)
    yield from (f"above-zero: {knob} > 0" for knob, _ in numeric)
