"""Short ways to state vLLM's constraints.

A term is a knob or `knob.key`, which holds when the deployment sets it to something other than false, zero or nothing.
`term=a|b` holds for those values, in either case; `term>1` for a number above that; `!term` when it is set to false;
and `term?` whatever it is set to.
"""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from pinledger.core.findings import Rule, joined_with_or
from pinledger.core.quantities import Quantity
from pinledger.engines.allowed import value_table
from pinledger.engines.args.allowed_values import faults
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.constraints import CONFLICT, Constraint, Facts, UndecidedError, Versions, known
from pinledger.engines.flags import Version
from pinledger.engines.vllm.arguments import GRAMMAR

_TERM = re.compile(r"(!?)(\w+)((?:\.\w+)*)(?:([=>?])(.*))?")
_BOUND = re.compile(r"(above|below|at least|at most) ([0-9]+)")
_COMPARISONS = {"above": operator.gt, "below": operator.lt, "at least": operator.ge, "at most": operator.le}
MICROBATCHING = "enable_dbo ubatch_size>1"
Condition = Callable[[Facts], bool]


class Scope(TypedDict):
    """When a row holds. With neither version, it holds in every release that has its flags."""

    since: NotRequired[Version]
    before: NotRequired[Version]
    when: NotRequired[Condition]
    rule: NotRequired[Rule]
    effect: NotRequired[Literal["refused", "likely-refused"]]


def read(s: Facts, path: str) -> Any:
    """Return what the deployment sets a knob or `knob.key` to, as JSON would hold it, or None.

    Raises UndecidedError if the value is unknown, or if arguments that cannot be seen may set it.
    """
    name, *keys = path.split(".")
    if not s.has(name):
        if s.settings.unresolved or _has_unseen_entrypoint(s):
            raise UndecidedError
        return None
    value: Any = s.value(name)
    if isinstance(value, Quantity):
        return value.low
    value = _loaded(value) if keys else value
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _has_unseen_entrypoint(s: Facts) -> bool:
    launch = s.settings.launch
    return launch.after_entrypoint and not s.settings.is_official and all("vllm" not in w.value for w in launch.argv)


def count(s: Facts, path: str, default: int | None = None) -> int:
    """Return a whole number that the deployment sets, or else `default`. Raises UndecidedError if there is neither."""
    value = read(s, path)
    return known(default if value is None else value if isinstance(value, int) else None)


def numbers(s: Facts, path: str) -> list[int | float | Fraction]:
    """Return the numbers in a value, which may be one number, a JSON list or a flag's several whole numbers."""
    value = read(s, path)
    if isinstance(value, str):
        return [int(word) for word in value.split() if re.fullmatch(r"-?[0-9]{1,30}", word)]
    return [item for item in (value if isinstance(value, list) else [value]) if type(item) in (int, float, Fraction)]


def entries(s: Facts, path: str) -> dict[str, Any]:
    """Return the JSON object at `path`, or an empty one if something else is there."""
    value = read(s, path)
    value = _loaded(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def _loaded(text: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        raise UndecidedError from None


def variable(s: Facts, name: str) -> str:
    """Return a variable's value, or "". Raises UndecidedError if it is unknown, or may be set from outside."""
    launch = s.settings.launch
    text = launch.env.get(name)
    if text.unknown if text else launch.env_is_partial or not s.settings.is_official:
        raise UndecidedError
    return text.value if text else ""


def holds(s: Facts, *terms: str) -> bool:
    """Return whether any of the terms holds."""
    for term in terms:
        negated, knob, keys, sign, operand = _parts(term)
        value = read(s, knob + keys)
        if sign == "?":
            found = value is not None
        elif sign == ">":
            found = value is not None and not isinstance(value, str | list | dict) and value > int(operand)
        elif sign == "=":
            found = value is not None and str(value).lower() in operand.lower().split("|")
        else:
            found = value is False if negated else bool(value) and value != "None"
        if found:
            return True
    return False


def _is_given(s: Facts, terms: list[str]) -> bool:
    """Return whether any of the terms is seen to hold, whatever arguments that cannot be seen may add."""
    return holds(s, *(term for term in terms if s.has(_parts(term)[1])))


def is_listed(s: Facts, knob: str) -> bool:
    """Return whether the table of allowed values takes a knob's value, for a knob that it leaves to a constraint."""
    table, value = known(value_table(GRAMMAR)), read(s, knob)
    releases = table.history.around(s.settings.version)
    return any(not any(faults(table.paths(knob, release), knob, value)) for release in releases)


def _parts(term: str) -> tuple[str, ...]:
    match = _TERM.fullmatch(term)
    assert match is not None, term
    return match.groups("")


def spelt(term: str) -> str:
    """Return a term as a user would write it."""
    negated, knob, keys, sign, operand = _parts(term)
    if knob.isupper():
        return f"{knob}={operand}"
    flag = f"--{'no-' if negated and not keys else ''}{knob.replace('_', '-')}{keys}"
    value = {">": f" above {operand}", "=": f" {operand.replace('|', ' or ')}"}.get(sign, "")
    return flag + (" false" if negated and keys else value)


def refuses(terms: str, message: str, fix: str, upstream: str, **scope: Unpack[Scope]) -> Constraint:
    """Return a row that fails when any of the space-separated `terms` holds, and so does `when`.

    `message` follows "vLLM refuses ".
    """
    each, when = terms.split(), scope.get("when")

    is_bounded = "since" in scope or "before" in scope
    return Constraint(
        knobs=tuple(dict.fromkeys(_parts(term)[1] for term in each)),
        when=lambda s: _is_given(s, each),
        requires=lambda s: when is not None and not when(s),
        message=f"vLLM refuses {message}",
        fix=fix,
        upstream=f"vllm/{upstream}",
        versions=Versions(scope.get("since", ()), scope.get("before")) if is_bounded else None,
        rule=scope.get("rule", CONFLICT),
        effect=scope.get("effect", "refused"),
    )


def either(terms: str) -> str:
    """Return the space-separated terms as a user would write them, joined by "or"."""
    return joined_with_or(map(spelt, terms.split()))


def _also(scope: Scope, condition: Condition) -> Scope:
    when = scope.get("when")
    return {**scope, "when": lambda s: condition(s) and (when is None or when(s))}


def needs(terms: str, others: str, upstream: str, **scope: Unpack[Scope]) -> Constraint:
    """Return a row by which each of `terms` needs one of `others`."""
    scope = _also(scope, lambda s: not holds(s, *others.split()))
    fix = f"add {either(others)}, or remove this setting"
    return refuses(terms, f"{either(terms)} without {either(others)}", fix, upstream, **scope)


def excludes(terms: str, others: str, upstream: str, **scope: Unpack[Scope]) -> Constraint:
    """Return a row by which none of `terms` goes with any of `others`."""
    message = f"{either(terms)} together with {either(others)}"
    return refuses(
        terms, message, "remove one of them", upstream, **_also(scope, lambda s: _is_given(s, others.split()))
    )


def bounded(path: str, bounds: str, upstream: str, **scope: Unpack[Scope]) -> Constraint:
    """Return a row by which each number at `path` is within `bounds`, such as "at least 0 and below 1"."""

    def is_outside(s: Facts) -> bool:
        limits = _BOUND.findall(bounds)
        return not all(_COMPARISONS[word](number, int(limit)) for number in numbers(s, path) for word, limit in limits)

    scope = _also({**scope, "rule": VALUE_REFUSED}, is_outside)
    return refuses(f"{path}?", f"{spelt(path)} unless it is {bounds}", VALUE_REFUSED.remedy, upstream, **scope)


def at_most(knob: str, limit: str, upstream: str, **scope: Unpack[Scope]) -> Constraint:
    """Return a row by which one knob is no more than another, or than a derived value such as `window`."""
    return Constraint(
        knobs=(knob,),
        when=scope.get("when"),
        requires=lambda s: s[knob] <= s[limit],
        message=f"{knob}, {{left}}, is above {limit}, {{right}}, so vLLM does not start",
        fix="change one of them",
        upstream=f"vllm/{upstream}",
        versions=Versions(scope["since"]) if "since" in scope else None,
    )
