"""What Helm does to a value on its way into a template."""

from __future__ import annotations

import re
from decimal import Decimal

from msgspec import Struct, field

from pinledger.core.findings import Finding, Rule, Severity
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar
from pinledger.runtimes.kubernetes.nodes import map_scalars, substitute, typed_value, unknown

NUMBER_REWRITTEN = Rule(
    "helm-number-rewritten",
    "error",
    "Helm prints an unquoted number of a million or more with an exponent, which engines refuse or misread.",
    "put the number in quotes",
)
RELEASE_NAME = "{{ .Release.Name }}"
_ACTION = re.compile(r"\{\{-?\s{0,9}([.$(a-z][^{}]{0,500}?)-?\}\}")


class Release(Struct):
    """A chart's values, with the name that they are installed under."""

    name: str
    span: Span
    values: Node
    chart: str = ""
    installed_as: str = RELEASE_NAME
    """A values file does not say, so there the template's own words stand for it."""
    findings: list[Finding] = field(default_factory=list)
    folder: str | None = None
    """The chart's folder, if it is in the repository."""
    has_gaps: bool = False
    """True when it is given further values, which cannot be read."""

    def printed(self, node: Node | None, name: str, severity: Severity = "error") -> Text | None:
        """Return a scalar as `quote` or `toString` prints it. Every number is a Go float by then."""
        value = typed_value(node)
        if not isinstance(node, Scalar) or value is None:
            return None
        if isinstance(value, str):
            return node.text
        shown = str(value).lower() if isinstance(value, bool) else go_float(value)
        if "e+" in shown and not is_secret(name):
            message = f"Helm passes {name} on as {shown}, not {node.raw}"
            remedy = f'write "{node.raw}", with the quotes'
            self.findings.append(NUMBER_REWRITTEN.at(node.span, message, remedy, severity=severity))
            return Text.unresolved(node.span, f"Helm rewrites it as {shown}", shown)
        return node.text if shown == node.raw else Text.placed(shown, node.span)

    def take_findings(self) -> list[Finding]:
        findings, self.findings = self.findings, []
        return findings


def go_float(number: float) -> str:
    """Print a number as Go's `%v` does: the shortest digits, with an exponent from a million up and below 0.0001."""
    digits = Decimal(repr(float(number))).normalize()
    exponent = digits.adjusted()
    return f"{digits:f}" if -4 <= exponent < 6 else f"{digits.scaleb(-exponent):f}e{exponent:+03d}"


def render_actions(node: Node, known: dict[str, str]) -> Node:
    """Replace each `{{ ... }}` in a string by its value in `known`, and leave any other unresolved."""

    def rendered(match: re.Match[str], typed: Text) -> Text:
        value = known.get(match[1].strip(), typed.value)
        if "{{" in value:
            return unknown(Text.placed(value, typed.span), "it is a template that is rendered at deploy time")
        return Text.placed(value, typed.span, "variable")

    return map_scalars(node, lambda s: Scalar.of_text(substitute(s.text, _ACTION, rendered)) if "{{" in s.raw else s)
