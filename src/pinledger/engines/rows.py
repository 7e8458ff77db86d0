"""Short ways to state a constraint from conditions. Each row says that the engine does not start."""

from __future__ import annotations

import operator
import re
from typing import Literal, NotRequired, TypedDict, Unpack

from pinledger.core.findings import Rule
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import Predicate, Term, numbers, term
from pinledger.engines.constraints import CONFLICT, Constraint, Message, Versions
from pinledger.engines.flags import Version

_BOUND = re.compile(r"(above|below|at least|at most) (-?[0-9]+)")
_COMPARISONS = {"above": operator.gt, "below": operator.lt, "at least": operator.ge, "at most": operator.le}


class RowScope(TypedDict):
    """When a row holds. With neither version, it holds in every release that has its flags."""

    since: NotRequired[Version]
    before: NotRequired[Version]
    when: NotRequired[Predicate]
    rule: NotRequired[Rule]
    effect: NotRequired[Literal["refused", "likely-refused", "harmful"]]


def fails(this: Term, message: Message, fix: str, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row that reports `message` when `this` holds, and so does the scope's `when`."""
    condition, when = term(this), scope.get("when")
    is_bounded = "since" in scope or "before" in scope
    return Constraint(
        knobs=condition.knobs,
        when=condition.holds,
        requires=lambda s: when is not None and not when(s),
        message=message,
        fix=fix,
        upstream=upstream,
        versions=Versions(scope.get("since", ()), scope.get("before")) if is_bounded else None,
        rule=scope.get("rule", CONFLICT),
        effect=scope.get("effect", "refused"),
    )


def refuses(this: Term, what: str, fix: str, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row like `fails`, whose message says that the engine refuses `what`."""
    return fails(this, f"{{engine}} refuses {what}", fix, upstream, **scope)


def needs(this: Term, other: Term, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row by which the engine refuses `this` without `other`."""
    first, second = term(this), term(other)
    return fails(
        first.unless(second),
        lambda s: f"{{engine}} refuses {first.describe(s)} without {second.text}",
        f"use {second.text}, or remove this setting",
        upstream,
        **scope,
    )


def excludes(this: Term, other: Term, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row by which the engine refuses `this` together with `other`."""
    first, second = term(this), term(other)
    return fails(
        first & second,
        lambda s: f"{{engine}} refuses {first.describe(s)} together with {second.describe(s)}",
        "change or remove one of them" if first.knobs and second.knobs else "change or remove the setting",
        upstream,
        **scope,
    )


def bounded(path: str, bounds: str, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row by which each number at `path` is within `bounds`, such as "at least 0 and below 1"."""
    given, when = term(f"{path}?"), scope.get("when")
    limits = [(_COMPARISONS[word], int(limit)) for word, limit in _BOUND.findall(bounds)]
    scope["rule"] = VALUE_REFUSED
    scope["when"] = lambda s: (
        not all(compare(number, limit) for number in numbers(s, path) for compare, limit in limits)
        and (when is None or when(s))
    )
    return refuses(given, f"{given.text} unless it is {bounds}", VALUE_REFUSED.remedy, upstream, **scope)


def at_most(knob: str, limit: str, upstream: str, **scope: Unpack[RowScope]) -> Constraint:
    """Return a row by which one knob is no more than another, or than a derived value such as `window`."""
    return Constraint(
        knobs=(knob,),
        when=scope.get("when"),
        requires=lambda s: s[knob] <= s[limit],
        message=f"{knob}, {{left}}, is above {limit}, {{right}}, so {{engine}} does not start",
        fix="change one of them",
        upstream=upstream,
        versions=Versions(scope["since"]) if "since" in scope else None,
    )
