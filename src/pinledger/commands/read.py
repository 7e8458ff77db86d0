"""`pinledger read` shows one file as pinledger reads it."""

from __future__ import annotations

import json
from typing import Any

from pinledger.commands.context import Answer, Context
from pinledger.core.findings import Finding, InputError
from pinledger.core.secrets import MASK, is_secret, mask_value, mask_words
from pinledger.formats.document import Scalar, walk
from pinledger.formats.env import read_env_as
from pinledger.formats.registry import read_document
from pinledger.formulas.tree import spell_path
from pinledger.output.excerpts import excerpt
from pinledger.output.style import printable

_FindingsAndValues = tuple[list[Finding], dict[str, Any]]


def run(context: Context) -> Answer:
    kind: str = context.arguments.kind
    if kind == "log":
        from pinledger.commands.observe import show_log

        return show_log(context)
    key, read = ("services", _compose) if kind == "compose" else ("values", _env if kind.startswith("env") else _data)
    path = context.path(context.arguments.file)
    try:
        findings, found = read(context, path, kind)
    except InputError as error:
        findings, found = list(error.findings), {}
    body = "\n".join(_lines(found, nested=kind == "compose")) or f"no {key}"
    return context.answer(findings, body, **{key: found})


def _env(context: Context, path: str, kind: str) -> _FindingsAndValues:
    env = read_env_as(context.workspace.file(path), kind.partition(":")[2])
    return env.findings, {
        key: None if text.unknown else mask_value(key, text.value) for key, text in env.values.items()
    }


def _data(context: Context, path: str, kind: str) -> _FindingsAndValues:
    values = {}
    for steps, node in walk(read_document(context.workspace.file(path), kind)):
        if isinstance(node, Scalar):
            is_hidden = any(is_secret(str(step)) for step in steps) or _is_shown_masked(node)
            values[spell_path(steps)] = None if node.value is None else MASK if is_hidden else mask_value("", node.raw)
    return [], values


def _is_shown_masked(node: Scalar) -> bool:
    """Return whether a value is a secret that is named beside its value, as in `name: HF_TOKEN` over `value: ...`."""
    return excerpt(node.span).marked == MASK


def _compose(context: Context, path: str, kind: str) -> _FindingsAndValues:
    from pinledger.runtimes.compose.resolved import resolve_services

    resolved, findings = resolve_services(context.workspace, path)
    services: dict[str, Any] = dict(resolved)
    for service in services.values():
        for key in ("command", "entrypoint"):
            service[key] = service[key] and mask_words(service[key])
        variables = service["environment"] or {}
        service["environment"] = {name: value and mask_value(name, value) for name, value in variables.items()}
    return findings, services


def _lines(found: dict[str, Any], nested: bool) -> list[str]:
    if nested:
        return [
            line
            for name, service in found.items()
            for line in (
                f"{printable(name)}:",
                *(f"  {line}" for line in _lines({k: v for k, v in service.items() if v}, False)),
            )
        ]
    return [
        printable(f"{key} = {'(not known)' if value is None else json.dumps(value, ensure_ascii=False)}")
        for key, value in found.items()
    ]
