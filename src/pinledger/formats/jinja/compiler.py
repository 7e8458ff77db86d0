"""Has Jinja compile a template so that its text, literals, filters and loops pass through the sandbox's hooks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from jinja2 import Environment, nodes, pass_context
from jinja2.lexer import TokenStream
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

LexerOptions = tuple[tuple[str, Any], ...]
"""Settings of Jinja's lexer, such as `lstrip_blocks`."""
HOOK = "hook"


class HookedEnvironment(SandboxedEnvironment):
    """A sandbox whose one filter calls the method that its first argument names."""

    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, cache_size=0, **options)
        self.filters = {HOOK: _hook}


@pass_context
def _hook(context: Any, value: Any, method: str, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(context.environment, method)(context, value, *arguments, **keywords)


@lru_cache(maxsize=4096)
def compiled(source: str, name: str, options: LexerOptions, is_inline: bool) -> CodeType:
    """Return the code of a template. Raises TemplateSyntaxError, whose `lineno` is a line of `source`."""
    environment = HookedEnvironment(extensions=("jinja2.ext.do", "jinja2.ext.loopcontrols"), **dict(options))
    tokens = list(_tokens(environment, source, is_inline))
    # Jinja's nodes keep only a token's line, so each token is given its own number as its line.
    numbered = ((number, kind, value) for number, (kind, value, _, _) in enumerate(tokens))
    parser = Parser(environment, "")
    parser.stream = TokenStream(environment.lexer.wrap(numbered), None, None)
    try:
        tree = _Hooks(name, tokens).visit(parser.parse())
    except Exception:
        environment.parse(source)  # raises the same, with the true line
        raise
    return environment.compile(tree.set_lineno(1, override=True).set_environment(environment))


def _tokens(environment: Environment, source: str, is_inline: bool) -> Iterator[tuple[str, str, int, int]]:
    cursor, in_expression = 0, False
    for _, kind, value in environment.lex(source):
        start = max(source.find(value, cursor), cursor)
        cursor = start + len(value)
        in_expression = kind == "variable_begin" or (in_expression and kind != "variable_end")
        if kind == "string" and is_inline and in_expression:
            value = value.replace("\\", "\\\\")  # Ansible leaves these escapes to YAML.
        yield kind, value, start, cursor


class _Hooks(NodeTransformer):
    def __init__(self, name: str, tokens: list[tuple[str, str, int, int]]) -> None:
        self.name, self.tokens = name, tokens
        self.printed: list[tuple[int, int]] = []
        """For each token, the start and end of the `{{ }}` around it, or else its own."""
        opened = None
        for number, (kind, _, start, end) in enumerate(tokens):
            self.printed.append((start, end))
            if kind == "variable_begin":
                opened = number
            elif kind == "variable_end" and opened is not None:
                self.printed[opened:] = [(tokens[opened][2], end)] * (number + 1 - opened)

    def hooked(self, value: Any, method: str, *arguments: Any) -> nodes.Filter:
        return nodes.Filter(value, HOOK, [nodes.Const(each) for each in (method, *arguments)], [], None, None)

    def place(self, node: nodes.Node) -> tuple[str, int, int]:
        return (self.name, *self.printed[node.lineno or 0])

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [
            self.hooked(nodes.Const(None), "typed_text", self.place(child))
            if isinstance(child, nodes.TemplateData)
            else self.hooked(self.visit(child), "printed", self.place(child))
            for child in node.nodes
        ]
        return node

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        return self.hooked(node, "literal", (self.name, *self.tokens[node.lineno or 0][2:]))

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return self.hooked(nodes.List([self.visit(part) for part in node.nodes]), "joined", self.place(node))

    def visit_Filter(self, node: nodes.Filter | nodes.Test) -> nodes.Node:
        self.generic_visit(node)
        method = "filtered" if isinstance(node, nodes.Filter) else "tested"
        arguments = [*self.hooked(None, method, node.name, self.place(node)).args, *node.args]
        return nodes.Filter(node.node, HOOK, arguments, node.kwargs, node.dyn_args, node.dyn_kwargs)

    visit_Test = visit_Filter

    def visit_For(self, node: nodes.For) -> nodes.Node:
        size = sum(1 for _ in node.find_all(nodes.Node))
        self.generic_visit(node)
        width = len(node.target.items) if isinstance(node.target, nodes.Tuple) else 0
        node.iter = self.hooked(node.iter, "looped", width, size)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        operands: list[Any] = [node, *node.ops]
        for operand in operands:
            operand.expr = self.hooked(operand.expr, "weighed")
        return node

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        self.generic_visit(node)
        return self.hooked(node, "weighed") if node.ctx == "load" else node
