"""Describes how a ledger is set up, for its pins: all that decides what is checked, yet is in no formula."""

from __future__ import annotations

import ast
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from pinledger.core.secrets import mask
from pinledger.formats.document import to_plain
from pinledger.formulas.tree import spell_path
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.globs import is_glob
from pinledger.repo.workspace import relative_to

if TYPE_CHECKING:
    from pinledger.ledger.schemas.loader import Schema

_PINNED_ELSEWHERE = {"version", "facts", "values", "guards", "waivers"}
_DIGEST_DIGITS = 12


def declaration_lines(ledger: Ledger) -> dict[str, str]:
    """Return a line for each part of the ledger file that no other section shows, by its path in that file.

    Keys are pinned unless they are left out here, so a key that a later release adds cannot be forgotten.
    """
    given = ledger.spec.model_dump(by_alias=True, exclude_defaults=True, exclude=_PINNED_ELSEWHERE)
    lines = {f"sources.{name}": _listed(source) for name, source in given.pop("sources", {}).items()}
    lines |= _matched_files(ledger)
    lines |= _host_lines(given.pop("host")) if "host" in given else {}
    lines |= {f"scenarios.{name}": ", ".join(sorted(names)) for name, names in given.pop("scenarios", {}).items()}
    lines |= {f"clients.{name}": _listed(client) for name, client in given.pop("clients", {}).items()}
    for name, link in given.pop("links", {}).items():
        lines[f"links.{name}"] = _listed({key: part for key, part in link.items() if key not in ("that", "remedy")})
    lines |= _rule_lines(given.pop("rules", []))
    lines |= (line for key, part in given.items() for line in _nested_lines(key, part))
    return {name: mask(text) for name, text in lines.items()}


def _matched_files(ledger: Ledger) -> Iterator[tuple[str, str]]:
    """Yield a line for each file that a pattern gathers, since an ignore file can take one away unseen."""
    for name, source in ledger.sources.items():
        for path in source.paths if is_glob(ledger.spec.sources[name].file) else ():
            yield f"sources.{name}{spell_path(('_', 'files', relative_to(ledger.path, path)))[1:]}", "matched"


def _host_lines(host: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, card in host.pop("gpus", {}).items():
        runs = ", ".join(sorted(card.pop("runs", ()))) or "nothing"
        yield f"host.gpus.{name}", _listed({"runs": runs, **_without_figures(card)})
    if kernel := host.pop("kernel", None):
        yield "host.kernel", ", ".join(sorted(kernel))
    for key, part in _without_figures(host).items():
        yield f"host.{key}", _listed(part)


def _without_figures(parts: dict[str, Any]) -> dict[str, Any]:
    """Leave out the figure and the source of each fact, since `facts` has the figure. Its `under:` stays."""
    kept = {}
    for key, part in parts.items():
        if not (isinstance(part, dict) and "value" in part):
            kept[key] = part
        elif "under" in part:
            kept[key] = {"under": part["under"]}
    return kept


def _rule_lines(uses: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for use in uses:
        label = use.get("as", use["use"])
        seen[label] += 1
        name = f"rules.{label}" if seen[label] == 1 else f"rules.{label}/{seen[label]}"
        if "as" in use or "with" not in use:  # otherwise its parameters' lines name it
            yield name, use["use"]
        for key, parameter in use.get("with", {}).items():
            yield from _nested_lines(name + spell_path(("_", key))[1:], parameter)


def _nested_lines(name: str, part: Any) -> Iterator[tuple[str, str]]:
    """Give each item of a collection its own line if any item is a mapping, so that a scenario has a line a step."""
    items = part if isinstance(part, dict) else dict(enumerate(part)) if isinstance(part, list) else {}
    if any(map(_holds_mapping, items.values())):
        for key, item in items.items():
            yield from _nested_lines(name + spell_path(("_", key))[1:], item)
    else:
        yield name, _listed(dict(sorted(part.items()))) if isinstance(part, dict) else _flow(part)


def _holds_mapping(part: Any) -> bool:
    return isinstance(part, dict) or (isinstance(part, list) and any(isinstance(item, dict) for item in part))


def _listed(part: Any) -> str:
    """Spell `part` as flow YAML without its outer braces."""
    if isinstance(part, dict) and part:
        return ", ".join([f"{key}: {_flow(item)}" for key, item in part.items()])
    return _flow(part)


def _flow(part: Any) -> str:
    if isinstance(part, dict):
        return f"{{{_listed(part)}}}" if part else "{}"
    if isinstance(part, list):
        return f"[{', '.join(map(_flow, part))}]"
    return " ".join(part.split()) if isinstance(part, str) else json.dumps(part)


def digest_lines(ledger: Ledger) -> dict[str, str]:
    """Return a digest of each file that decides a check: schemas, model configs and the repository's rule modules."""
    lines = {f"rules.{name}": _code_digest(file.text) for name, file in ledger.own_modules.items()}
    for name, source in ledger.sources.items():
        if source.schema is not None:
            lines[f"sources.{name}.schema"] = _schema_digest(ledger, source.schema)
        entry = next(iter(source.parts), None)
        spec = ledger.spec.sources[name]
        is_shared = spec.model or not spec.on_host  # Gathered servers each have their own model in the lock.
        if isinstance(entry, ServerEntry) and entry.model_config is not None and is_shared:
            lines[f"sources.{name}.model"] = _digest(to_plain(entry.model_config))
    return lines


def _schema_digest(ledger: Ledger, schema: Schema) -> str:
    """Return the digest of a schema, worked out once for all the ledgers that share it."""
    return ledger.workspace.remember(("digest", schema.path), lambda: _digest(schema.constraints), repo_wide=True)


@cache
def _code_digest(source: str) -> str:
    return _digest(_code(ast.parse(source)))


def _code(node: Any) -> Any:
    """Return a syntax tree as plain data, without docstrings. `ast.dump` would differ between versions of Python."""
    if isinstance(node, list):
        return [_code(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    # A field that a later Python adds is unset in code that does not use it. That of Python 3.15's imports is then 0.
    fields = (field for field in ast.iter_fields(node) if field[1] not in (None, []) and field != ("is_lazy", 0))
    return [type(node).__name__, {name: _code(part) for name, part in fields}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _digest(data: Any) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:_DIGEST_DIGITS]}"
