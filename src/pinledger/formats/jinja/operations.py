"""Applies operators, filters, tests and methods to values that have places or are unknown, within a budget."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Sequence, ValuesView
from functools import partial
from typing import Any

from jinja2 import Undefined
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.utils import Namespace

from pinledger.core import limits
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.jinja import filters
from pinledger.formats.jinja.compiler import HookedEnvironment
from pinledger.formats.jinja.places import through_text, traced
from pinledger.formats.jinja.values import JinjaUnknown, OpenList, String, leaves, string_of, text_of

_CHARACTERS_PER_STEP = 64
_CALL_STEPS = 4
_LARGEST_PRODUCT = 16 * limits.EXPANDED_CHARACTERS
"""Bounds the size of a filter's subject times that of its arguments, which is what `join` or `replace` can make."""
_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_NOT_THERE = "nothing in the repository sets it"


class Operations(HookedEnvironment):
    """The part of the sandbox that computes. `place` is the expression that is being worked out."""

    def __init__(self, work: limits.Work, place: Span) -> None:
        super().__init__()
        self.work, self.place = work, place
        self.globals = {"range": self._range, "dict": dict, "namespace": Namespace}

    def unknown(self, name: str, why: str) -> JinjaUnknown:
        return JinjaUnknown(JinjaUnknown.named(name, why, self.place).text, object())

    def size(self, value: Any) -> int:
        """Return about how many characters `value` prints as, and count them as work. Raises InputError."""
        size = 0
        for leaf in leaves(value):
            if isinstance(leaf, String | JinjaUnknown):
                length, pieces = len(leaf.text.value), len(leaf.text.pieces)
            else:
                length, pieces = len(leaf) if isinstance(leaf, str) else 1, 0
            self.work.spend(1 + length // _CHARACTERS_PER_STEP + pieces // 8, self.place)
            size += length
        return self._bounded(size)

    def _bounded(self, size: int, most: int = limits.EXPANDED_CHARACTERS) -> int:
        if size > most:
            raise limits.OVER_LIMIT.error(self.place, f"a value grows past {limits.EXPANDED_CHARACTERS:,} characters")
        return size

    def weighed(self, _: Context | None, value: Any) -> Any:
        self.size(value)
        return value

    def as_text(self, value: Any) -> Text:
        """Return any value as it is printed."""
        if isinstance(self.weighed(None, value), dict | list | tuple):
            value = through_text(str, [value], self.place)
        elif not isinstance(value, str | int | float | JinjaUnknown | None):
            value = self.unknown("value", "it is not text or a number")
        return text_of(value, self.place)

    def _range(self, *bounds: int) -> list[int]:
        self.work.spend(len(range(*bounds)[: limits.EXPANDED_CHARACTERS]), self.place)
        return list(range(*bounds))

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self._member(obj, attribute, super().getattr)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return (
            argument.after("key")
            if isinstance(argument, JinjaUnknown)
            else self._member(obj, argument, super().getitem)
        )

    def _member(self, owner: Any, key: Any, get: Any) -> Any:
        if isinstance(owner, JinjaUnknown):
            return owner if owner.is_undefined else owner.after(".", key)
        found = get(owner, key)
        return (
            JinjaUnknown.named(str(key)[:40], _NOT_THERE, is_undefined=True) if isinstance(found, Undefined) else found
        )

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = self.size(left), self.size(right)
        if operator == "+" and all(isinstance(side, str | JinjaUnknown) for side in (left, right)):
            if isinstance(left, str) or isinstance(right, str):
                return string_of(text_of(left, self.place) + text_of(right, self.place))
        elif operator == "+" and any(isinstance(side, OpenList | JinjaUnknown) for side in (left, right)):
            if isinstance(left, list) or isinstance(right, list):
                before, after = ([side] if isinstance(side, JinjaUnknown) else side for side in (left, right))
                return OpenList([*before, *after])
        elif operator == "%" and isinstance(left, str):
            return self._attempt("%", through_text, filters.percent_format, [right, left], self.place)
        if isinstance(left, JinjaUnknown) or isinstance(right, JinjaUnknown):
            return (left if isinstance(left, JinjaUnknown) else right).after(operator, left, right)
        bits = [side.bit_length() if isinstance(side, int) else 0 for side in (left, right)]
        if max(*bits, bits[0] * right if operator == "**" and bits[1] else 0) > limits.NUMBER_BITS:
            raise limits.OVER_LIMIT.error(self.place, f"a number grows past {limits.NUMBER_BITS:,} bits")
        if operator == "*" and (isinstance(left, Sequence) or isinstance(right, Sequence)):
            self._bounded(max(sizes) * (left if isinstance(left, int) else right))
        return self._attempt(operator, self.binop_table[operator], left, right)

    def _attempt(self, name: str, function: filters.Function, /, *arguments: Any, **named: Any) -> Any:
        try:
            result = function(*arguments, **named)
            if isinstance(result, Iterator | ItemsView | KeysView | ValuesView):
                result = list(result)
        except _FAILURES:
            return self.unknown(name, f"`{name}` cannot be worked out here")
        return JinjaUnknown.named(name, _NOT_THERE, is_undefined=True) if isinstance(result, Undefined) else result

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        self.size([arguments, [value for name, value in named.items() if not name.endswith("_vars")]])
        self.work.spend(_CALL_STEPS, self.place)
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "call")
        if isinstance(function, JinjaUnknown):
            return JinjaUnknown(function.after("()").text, object())
        if isinstance(function, Macro) or isinstance(owner, LoopContext):
            self.work.spend(_CHARACTERS_PER_STEP, self.place)
            return super().call(context, function, *arguments, **named)
        named = {key: value for key, value in named.items() if key not in ("_loop_vars", "_block_vars")}
        if isinstance(owner, str) and name in filters.STRING_METHODS:
            if name == "join":
                return self.call_filter("join", arguments[0], [owner], context=context)
            return self._computed(name, getattr(str, name), owner, arguments, named)
        if isinstance(owner, dict | list) and name in filters.REARRANGING_METHODS:
            if name in ("extend", "update"):  # a failure must not leave the owner looking complete
                return function(*arguments, **named)
            return self._attempt(name, function, *arguments, **named)
        if function in self.globals.values():
            return self._attempt(name, function, *arguments, **named)
        if isinstance(owner, dict | list):
            raise TypeError(name)  # it may change its owner
        return self.unknown(name, f"`{name}` is not worked out here")

    def call_filter(
        self, name: str, value: Any, args: Any = None, kwargs: Any = None, context: Any = None, eval_ctx: Any = None
    ) -> Any:
        name, arguments, named = name.removeprefix("ansible.builtin."), args or (), kwargs or {}
        if (function := filters.FILTERS.get(name)) is None:
            return self.unknown(name, f"the filter `{name}` is not worked out here")
        value = JinjaUnknown.named(name, _NOT_THERE, is_undefined=True) if isinstance(value, Undefined) else value
        if passed := getattr(function, "jinja_pass_arg", None):
            wanted = {"context": context, "eval_context": context.eval_ctx, "environment": self}
            function = partial(function, wanted[passed.name])
        if name == "format" and isinstance(value, str):
            return self.call_binop(context, "%", value, dict(named) or tuple(arguments))
        if name in filters.CHOOSING:
            return self._attempt(name, function, value, *arguments, **named)
        if isinstance(value, JinjaUnknown) and (name == "join" or name not in filters.COPYING):
            return value.after(name, *arguments, *named.values())
        if isinstance(value, OpenList) and name not in ("join", "list", "map", "flatten"):
            return self.unknown(name, "it depends on a list that is only partly known")
        if name in filters.REARRANGING:
            self.size([value, arguments])
            return self._attempt(name, function, value, *arguments, **named)
        if name not in filters.COPYING:
            return self._computed(name, function, value, arguments, named)
        self._bound_growth(value, [arguments, named])
        if name in filters.SORTS_KEYS and named.get("sort_keys", True):
            value = self._attempt(name, _by_key, value)

        def copy(subject: Any, values: list[Any], options: dict[str, Any]) -> Any:
            return function(subject, *values, **options)

        return self._attempt(name, through_text, copy, [value, arguments, named], self.place)

    def call_test(
        self, name: str, value: Any, args: Any = None, kwargs: Any = None, context: Any = None, eval_ctx: Any = None
    ) -> Any:
        name = name.removeprefix("ansible.builtin.")
        if name in filters.DEFINEDNESS:
            return filters.DEFINEDNESS[name](value)
        if name not in filters.TESTS:
            return self.unknown(name, f"the test `{name}` is not worked out here")
        return self._computed(name, filters.TESTS[name], value, args or (), kwargs or {})

    def _computed(self, name: str, function: filters.Function, value: Any, arguments: Any, named: Any) -> Any:
        self._bound_growth(value, [arguments, named])
        is_about_type = name in ("mapping", "string", "iterable", "sequence", "none") and not isinstance(
            value, JinjaUnknown
        )
        for leaf in () if is_about_type else leaves([value, arguments, named]):
            if isinstance(leaf, JinjaUnknown):
                return leaf.after(name, value, *arguments, *named.values())
        return traced(self._attempt(name, function, value, *arguments, **named), value, self.place)

    def _bound_growth(self, value: Any, arguments: Any) -> None:
        factor = self.size(arguments) + sum(abs(leaf) for leaf in leaves(arguments) if isinstance(leaf, int))
        self._bounded(self.size(value) * factor, _LARGEST_PRODUCT)


def _by_key(value: Any) -> Any:
    """Return `value` with its keys sorted, which is the order in which its parts are then looked for."""
    if isinstance(value, dict):
        return {key: _by_key(value[key]) for key in sorted(value)}
    return list(map(_by_key, value)) if isinstance(value, list) else value
