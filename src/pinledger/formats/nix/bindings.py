"""Follows the names in a Nix file to the literals that they are bound to."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core import limits
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.nix.library import applied, condition_of
from pinledger.formats.nix.sets import combined, selected, updated
from pinledger.formats.nix.strings import Strings
from pinledger.formats.nix.syntax import Node, Syntax
from pinledger.formats.nix.values import Atom, Attributes, Definition, Definitions, Items, Lazy, Opaque, Value, only_if
from pinledger.formats.shell.values import in_checkout
from pinledger.repo.workspace import beside

_CONSTANTS = {"true": True, "false": False, "null": None}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class _Scope(Struct):
    names: dict[str, Lazy]
    outer: _Scope | None = None
    opened: Lazy | None = None
    """The set of a `with`, which is searched only for a name that nothing binds."""


def read_nix(file: File, strings: Strings) -> Value:
    """Return a file's value, whose parts are worked out on demand. Both steps raise InputError."""
    syntax = Syntax(file)
    return _Reader(syntax, strings).value(syntax.expression, _Scope({})) if syntax.expression else Opaque(file.start)


def _child(node: Node, field: str) -> Node:
    child = node.child_by_field_name(field)
    assert child is not None, f"the grammar gives every {node.type} a {field}"
    return child


class _Reader:
    def __init__(self, syntax: Syntax, strings: Strings) -> None:
        self.syntax, self.strings, self.depth = syntax, strings, 0

    def value(self, node: Node, scope: _Scope) -> Value:
        span = self.syntax.span(node)
        self.strings.work.spend(1, span)
        if self.depth >= limits.NESTING:
            raise limits.OVER_LIMIT.error(span, limits.TOO_DEEP)
        self.depth += 1
        try:
            read = _READERS.get(node.type.removesuffix("_expression"))
            return read(self, node, scope, span) if read else Opaque(span)
        finally:
            self.depth -= 1

    def lazy(self, node: Node, scope: _Scope) -> Lazy:
        return Lazy(partial(self.value, node, scope), self.syntax.span(node))

    def number(self, node: Node, scope: _Scope, span: Span) -> Value:
        if len(span.text) > limits.NUMBER_DIGITS:
            return Opaque(span)
        return Atom(int(span.text) if span.text.isdecimal() else float(span.text), span)

    def string(self, node: Node, scope: _Scope, span: Span) -> Text:
        parts = self.syntax.string(node, lambda inner: self.strings.interpolated(self.value(inner, scope)))
        return self.strings.joined(parts, span)

    def path(self, node: Node, scope: _Scope, span: Span) -> Value:
        if node.named_child_count > 1:
            return Opaque(span)
        return Text.at(span) if span.text[0] == "/" else in_checkout(beside(span.path, span.text), span)

    def items(self, node: Node, scope: _Scope, span: Span) -> Value:
        return Items([self.value(item, scope) for item in node.children_by_field_name("element")], span)

    def variable(self, node: Node, scope: _Scope, span: Span) -> Value:
        name, opened = span.text, []
        level: _Scope | None = scope
        while level and name not in level.names:
            opened += [level.opened] if level.opened else []
            level = level.outer
        if level:
            return _bound(level.names[name].get())
        if name in _CONSTANTS:
            return Atom(_CONSTANTS[name], span)
        innermost = opened[0].get() if opened else None
        is_in_it = isinstance(innermost, Attributes) and name in innermost.entries
        return _bound(selected(innermost, name, span)) if innermost and is_in_it else Opaque(span, name)

    def select(self, node: Node, scope: _Scope, span: Span) -> Value:
        value = self.value(_child(node, "expression"), scope)
        default = node.child_by_field_name("default")
        for step in _child(node, "attrpath").children_by_field_name("attr"):
            key = self.key(step, scope)
            if key.unknown:
                return Opaque(span)
            if default and isinstance(value, Attributes) and key.value not in value.entries and not value.rest:
                return self.value(default, scope)
            value = selected(value, key.value, span)
        return _bound(value)

    def key(self, node: Node, scope: _Scope) -> Text:
        if node.type == "identifier":
            return Text.at(self.syntax.span(node))
        return self.strings.interpolated(self.value(node.child_by_field_name("expression") or node, scope))

    def bindings(self, node: Node, outer: _Scope, span: Span, is_recursive: bool) -> tuple[Attributes, _Scope]:
        """Return the set that the bindings in `node` make, and the scope that their values see."""
        found = Attributes({}, {}, span)
        scope = _Scope(found.entries, outer) if is_recursive else outer
        defined: dict[str, list[Lazy]] = {}
        computed: list[Node] = []

        def define(key: Text, value: Lazy) -> None:
            self.strings.work.spend(1, key.span)
            parts = defined.setdefault(key.value, [])
            parts.append(value)
            found.entries[key.value] = value if len(parts) == 1 else Lazy(partial(combined, parts), parts[0].span)
            found.key_spans.setdefault(key.value, key.span)
            found.rest = Opaque(key.span) if key.unknown else found.rest

        def bind(binding: Node) -> None:
            first, *steps = _child(binding, "attrpath").children_by_field_name("attr")
            if len(steps) > limits.NESTING:
                raise limits.OVER_LIMIT.error(self.syntax.span(binding), limits.TOO_DEEP)
            value = self.lazy(_child(binding, "expression"), scope)
            for step in reversed(steps):
                value = Lazy(partial(self.single, step, scope, value), self.syntax.span(binding))
            define(self.key(first, scope), value)

        sets = (child for child in node.named_children if child.type == "binding_set")
        for binding in (each for child in sets for each in child.children_by_field_name("binding")):
            if binding.type != "binding":
                source = binding.child_by_field_name("expression")
                origin = self.lazy(source, scope) if source else None
                for name in _child(binding, "attrs").children_by_field_name("attr"):
                    key = self.key(name, outer)
                    define(key, Lazy(partial(self.inherited, key, origin, outer, name), key.span))
            elif _child(_child(binding, "attrpath"), "attr").type == "identifier":
                bind(binding)
            else:
                computed.append(binding)  # its name may use the others
        for binding in computed:
            bind(binding)
        return found, scope

    def single(self, step: Node, scope: _Scope, value: Lazy) -> Value:
        """Return the set that one step of a dotted name stands for."""
        key = self.key(step, scope)
        rest = Opaque(key.span) if key.unknown else None
        return Attributes({key.value: value}, {key.value: key.span}, key.span, rest)

    def inherited(self, key: Text, origin: Lazy | None, outer: _Scope, name: Node) -> Value:
        return _bound(selected(origin.get(), key.value, key.span)) if origin else self.variable(name, outer, key.span)

    def attributes(self, node: Node, scope: _Scope, span: Span) -> Value:
        return self.bindings(node, scope, span, node.type.startswith("rec"))[0]

    def let(self, node: Node, scope: _Scope, span: Span) -> Value:
        return self.value(_child(node, "body"), self.bindings(node, scope, span, is_recursive=True)[1])

    def body(self, node: Node, scope: _Scope, span: Span) -> Value:
        if opened := node.child_by_field_name("environment"):
            scope = _Scope({}, scope, self.lazy(opened, scope))
        return self.value(node.child_by_field_name("body") or _child(node, "expression"), scope)

    def function(self, node: Node, scope: _Scope, span: Span) -> Value:
        formals = node.child_by_field_name("formals")
        names = [_child(formal, "name") for formal in formals.children_by_field_name("formal")] if formals else []
        spans = [self.syntax.span(name) for name in (*names, *node.children_by_field_name("universal"))]
        inner = _Scope({each.text: Lazy.of(Opaque(each, each.text)) for each in spans}, scope)
        return Opaque(span, body=self.lazy(_child(node, "body"), inner))

    def call(self, node: Node, scope: _Scope, span: Span) -> Value:
        function = self.value(_child(node, "function"), scope)
        return applied(function, self.lazy(_child(node, "argument"), scope), span, self.strings)

    def choice(self, node: Node, scope: _Scope, span: Span) -> Value:
        typed = _child(node, "condition")
        condition = condition_of(self.value(typed, scope), self.syntax.span(typed))
        if isinstance(condition, bool):
            return self.value(_child(node, "consequence" if condition else "alternative"), scope)
        branches = {condition: _child(node, "consequence"), f"!({condition})": _child(node, "alternative")}
        return Definitions([Definition(only_if(text, self.value(one, scope))) for text, one in branches.items()], span)

    def unary(self, node: Node, scope: _Scope, span: Span) -> Value:
        value = self.value(_child(node, "argument"), scope)
        if not isinstance(value, Atom) or value.value is None:
            return Opaque(span)
        return Atom(not value.value if span.text[0] == "!" else -value.value, span)

    def binary(self, node: Node, scope: _Scope, span: Span) -> Value:
        sign = _child(node, "operator").type
        sides = (self.lazy(_child(node, "left"), scope), self.lazy(_child(node, "right"), scope))
        if sign not in ("++", "//", *_ARITHMETIC):
            return Opaque(span, arguments=sides)
        left, right = (side.get() for side in sides)
        if sign == "++":
            return Items([*self.strings.items(left), *self.strings.items(right)], span)
        if sign == "//":
            return updated(left, right, span, self.strings.work)
        if isinstance(left, Atom) and isinstance(right, Atom) and type(left.value) is type(right.value) is int:
            result = _ARITHMETIC[sign](left.value, right.value)
            return Atom(result, span) if result.bit_length() < 64 else Opaque(span)
        if sign == "+" and (isinstance(left, Text) or isinstance(right, Text)):
            return self.strings.joined([self.strings.interpolated(side) for side in (left, right)], span)
        return Opaque(span)


def _bound(value: Value) -> Value:
    """Mark a literal as reached through a name, so that what is built from it still points at the binding."""
    if isinstance(value, Atom):
        return replace(value, is_bound=True)
    return value.coming_from("variable") if isinstance(value, Text) else value


_READERS: dict[str, Callable[[_Reader, Node, _Scope, Span], Value]] = {
    "integer": _Reader.number,
    "float": _Reader.number,
    "string": _Reader.string,
    "indented_string": _Reader.string,
    "path": _Reader.path,
    "list": _Reader.items,
    "variable": _Reader.variable,
    "select": _Reader.select,
    "attrset": _Reader.attributes,
    "rec_attrset": _Reader.attributes,
    "let": _Reader.let,
    "with": _Reader.body,
    "assert": _Reader.body,
    "parenthesized": _Reader.body,
    "function": _Reader.function,
    "apply": _Reader.call,
    "if": _Reader.choice,
    "unary": _Reader.unary,
    "binary": _Reader.binary,
}
