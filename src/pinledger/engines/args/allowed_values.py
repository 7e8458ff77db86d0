"""Holds a server's knobs, and the keys inside their JSON, to its engine's table of allowed values."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from pinledger.core.findings import Rule, Severity, did_you_mean
from pinledger.core.quantities import Number, Quantity, exact, parse_number
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.engines.allowed import Allowed, ValueTable, value_table
from pinledger.engines.args.values import VALUE_REFUSED, is_typo, quoted
from pinledger.engines.builder import SETTING_IGNORED, ServerBuilder
from pinledger.engines.settings import given
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown

_COMPARISONS = {
    ">=": (operator.ge, "at least"),
    ">": (operator.gt, "above"),
    "<=": (operator.le, "at most"),
    "<": (operator.lt, "below"),
}
_TYPE_NAMES = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "text": "text in quotes",
    "list": "a list",
    "object": "a JSON object",
}
_CONTAINERS: dict[str, type] = {"text": str, "list": list, "object": dict, "null": type(None), "any": object}
_TRUTH_WORDS = ("0", "1", "true", "false", "t", "f", "yes", "no", "y", "n", "on", "off")


class ValueFault(NamedTuple):
    """What one release holds against a value."""

    path: str
    text: str
    """The value, or the key if it is the key that is unknown."""
    cause: str
    remedy: str = ""
    is_name: bool = False
    """Whether it is a choice or a key, of which another build may have more."""
    is_typo: bool = False
    rule: Rule = VALUE_REFUSED


class _Bound(NamedTuple):
    holds: Callable[[Number, Number], bool]
    limit: Number
    words: str


def check_allowed(builder: ServerBuilder) -> None:
    """Report each value that the engine's version refuses, and make its knob unknown."""
    table = value_table(builder.grammar)
    if table is None:
        return
    below, above = table.history.around(builder.version)
    for name, knob in builder.knobs.items():
        if knob.origin == "engine-default" or name not in table or isinstance(knob.value, Unknown):
            continue
        paths = table.paths(name, above)
        value = _plain(builder, name, knob, paths)
        for fault in faults(paths, name, value):
            allowed = paths.get(fault.path, {})
            is_read = all(_is_set(builder, needed) for needed in allowed.get("needs", ()))
            if is_read and not _passes(table, below, name, value, fault):
                _report(builder, table, knob, value, fault)


def _plain(builder: ServerBuilder, name: str, knob: Input, paths: dict[str, Allowed]) -> Any:
    """Return a knob's value as JSON would hold it."""
    if isinstance(knob.value, Quantity):
        return builder.number(name)
    allowed = paths.get(name, {})
    if isinstance(knob.value, str) and ("other-keys" in allowed or "object" in allowed.get("type", ())):
        with suppress(ValueError, RecursionError):
            return None if knob.value in ("", "None") else json.loads(knob.value)
    return knob.value


def faults(paths: dict[str, Allowed], path: str, value: Any) -> Iterator[ValueFault]:
    """Yield what a release that allows `paths` holds against `value`, and against each key inside it."""
    allowed = paths.get(path, {})
    text = value if isinstance(value, str) else str(value) if type(value) in (int, Fraction) else json.dumps(value)
    types, items = allowed.get("type", ()), allowed.get("item", ["any"])
    if types and not _fits(types, value):
        yield ValueFault(path, text, f"it must be {_either(types)}")
    elif isinstance(value, list):
        if not all(_fits(items, item) for item in value):
            yield ValueFault(path, text, f"each item must be {_either(items)}")
    elif isinstance(value, dict):
        yield from _key_faults(paths, path, value)
    elif value is not None and not is_choice(allowed, text):
        choices = [choice for choice in allowed["choice"] if choice != "None"]
        near = next((choice for choice in choices if is_typo(text, [choice])), None)
        remedy = f"did you mean {near}?" if near else did_you_mean(text, choices)
        yield ValueFault(path, text, "it is not one of its choices", remedy, True, near is not None)
    elif "bound" in allowed and (number := _number(value)) is not None:
        bounds = [_bound(written) for written in allowed["bound"]]
        if not all(bound.holds(number, bound.limit) for bound in bounds):
            words = sorted(bound.words for bound in bounds)
            yield ValueFault(path, text, f"it must be {' and '.join(words)}")


@cache
def _bound(written: str) -> _Bound:
    """Parse a bound of the table, such as `>=1`."""
    limit = written.lstrip("<>=")
    holds, words = _COMPARISONS[written.removesuffix(limit)]
    return _Bound(holds, exact(Fraction(limit)), f"{words} {limit}")


def _key_faults(paths: dict[str, Allowed], path: str, value: dict[str, Any]) -> Iterator[ValueFault]:
    others = paths.get(path, {}).get("other-keys")
    for key, item in value.items() if others else ():
        if f"{path}.{key}" in paths and "." not in key:
            yield from faults(paths, f"{path}.{key}", item)
            continue
        keys = [name for parent, _, name in (each.rpartition(".") for each in paths) if parent == path]
        remedy = did_you_mean(key, (name for name in keys if not name.startswith("_")))
        rule = VALUE_REFUSED if others == ["refused"] else SETTING_IGNORED
        yield ValueFault(f"{path}.{key}", key, "", remedy, True, is_typo(key, keys), rule)


def is_choice(allowed: Allowed, text: str) -> bool:
    """Return whether `text` is among the choices, or there is no list of them. An empty name sets nothing."""
    if not text or "choice" not in allowed or ("import" in allowed.get("plugin", ()) and "." in text):
        return True
    folds = allowed.get("folds", ())
    text = text.replace("-", "_") if "dashes" in folds else text
    return text.lower() in map(str.lower, allowed["choice"]) if "case" in folds else text in allowed["choice"]


def _number(value: Any) -> int | Fraction | None:
    if isinstance(value, (int, Fraction)):
        return value
    return parse_number(str(value).strip()) if isinstance(value, str | float) else None


def _fits(types: Sequence[str], value: Any) -> bool:
    """Return whether pydantic takes `value` for any of `types`. It converts between numbers, truth and their text."""
    number = _number(value)
    converts = {
        "float": number is not None or isinstance(value, float),
        "int": number is not None and number.denominator == 1,
        "bool": number in (0, 1) or (isinstance(value, str) and value.lower() in _TRUTH_WORDS),
    }
    return any(converts[kind] if kind in converts else isinstance(value, _CONTAINERS[kind]) for kind in types)


def _either(types: Sequence[str]) -> str:
    return " or ".join(name for kind, name in _TYPE_NAMES.items() if kind in types)


def _passes(table: ValueTable, release: int, name: str, value: Any, fault: ValueFault) -> bool:
    return all(other.path != fault.path for other in faults(table.paths(name, release), name, value))


def _is_set(builder: ServerBuilder, path: str) -> bool:
    """Return whether the deployment sets a variable, a knob or a key of a knob's JSON, and not to false."""
    name, _, key = path.partition(".")
    if name.isupper():
        return name in builder.launch.env and builder.launch.env[name].value != ""
    knob = given(builder.settings, name)
    return knob is not None and knob.value is not False and (not key or f'"{key}"' in str(knob.value))


def _report(builder: ServerBuilder, table: ValueTable, knob: Input, value: Any, fault: ValueFault) -> None:
    name, _, key = fault.path.partition(".")
    releases, (below, above) = table.history.releases, table.history.around(builder.version)
    # A release with no rows for the path may only check it somewhere else.
    checking = [index for index in range(len(releases)) if fault.path in table.paths(name, index)]
    accepting = [index for index in checking if _passes(table, index, name, value, fault)]
    plugins = table.paths(name, above).get(fault.path, {}).get("plugin", ())
    has_plugin = fault.is_name and any(_is_set(builder, plugin) for plugin in plugins)
    severity = _severity(builder, fault, bool(accepting), has_plugin)
    if severity is None:
        return
    flag = next((f.spelling for f in builder.table.values() if f.knob == name and f.spelling[:2] == "--"), name)
    typed = fault.text if key or knob.typed is None else knob.typed.value
    shown = "" if is_secret(fault.path.replace(".", "_")) else f" {quoted(typed)}"
    if fault.cause:
        message = f"{builder.title} refuses {f'{flag} with {key}' if key else flag}{shown}: {fault.cause}"
    else:
        verb = "refuses" if fault.rule is VALUE_REFUSED else "ignores"
        message = f"{builder.title} {verb} the unknown key {quoted(key)} in {flag}"
    remedy = fault.remedy
    if later := [index for index in accepting if index > above]:
        remedy = f"use {releases[later[0]]} or later, which accepts it"
    elif accepting and accepting[-1] < below:
        message += f"; it was removed by {releases[accepting[-1] + 1]}"
    if has_plugin:
        message += ", unless a plugin adds it"
    builder.report(fault.rule, _place(builder, knob, fault.path), message, remedy, severity)
    if not key and severity == "error":
        knob.value = Unknown(f"{builder.engine_title} refuses its value", remedy)


def _severity(
    builder: ServerBuilder, fault: ValueFault, is_accepted_elsewhere: bool, has_plugin: bool
) -> Severity | None:
    """Return how firm a fault is, or None where the build is more likely to accept the value."""
    if has_plugin:
        return "warning" if fault.is_typo else None
    if builder.version is None and not builder.build.is_floating and is_accepted_elsewhere:
        return None
    if fault.is_name and not builder.is_stock:
        return "warning" if fault.is_typo else "note"
    if fault.is_name or is_accepted_elsewhere:
        return builder.settings.by_version(fault.rule.severity)
    return "warning" if builder.settings.is_beyond_tables else builder.settings.unless_altered()


def _place(builder: ServerBuilder, knob: Input, path: str) -> Span:
    """Return where a key is written: as a dotted flag, inside the JSON, or else the whole value."""
    dotted = (span for each, span in builder.dotted_keys.items() if f"{each}.".startswith(f"{path}."))
    if "." in path and (span := next(dotted, None)):
        return span
    key = json.dumps(path.rpartition(".")[2])
    if "." in path and knob.typed is not None and (start := knob.typed.value.find(key)) >= 0:
        return knob.typed[start : start + len(key)].span
    return knob.span or builder.home
