"""Finds how to type a value in a knob's place, by trying each way and reading the file again."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pinledger.check.deployments import deployment_at
from pinledger.core.findings import Finding, InputError
from pinledger.core.quantities import Quantity, parse_number
from pinledger.core.secrets import mask_value
from pinledger.core.source import Span
from pinledger.edit.knob_names import NamedKnob, look_up, typed_text
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.guards import definition
from pinledger.formulas.tree import Input
from pinledger.repo.tree import Overlay, Tree
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import spliced
from pinledger.rules.workflow import NOT_SETTABLE

_QUOTES = ('"', "'")
_TYPED_FORMATS = (".json", ".jsonc", ".toml", ".nix")
_NUMBER_OR_SWITCH = re.compile(
    r"[-+]?(?:[0-9][0-9,_]*(?:\.[0-9]*)?|\.[0-9]+)|true|false|yes|no|on|off|none|null", re.IGNORECASE
)
_UNTYPABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def spelling_of(value: str, knob: NamedKnob, tree: Tree) -> tuple[Span, str]:
    """Return the span to replace, and its new text. Raises InputError if no way of typing `value` reads back as it."""
    assert knob.span is not None
    if _UNTYPABLE.search(value):
        message = f"the value for {knob.name} holds a line break, a control character or a stray byte"
        raise NOT_SETTABLE.error(knob.span, message, "give it as one line of text")
    faithful = []
    for span, text in _ways(value, knob.span):
        errors = _errors_if_read_back(value, knob, Workspace(Overlay(tree, spliced({span: text}))))
        if errors == 0:
            return span, text
        if errors is not None:
            faithful.append((errors, span, text))
    if faithful:
        # Quotes can matter beyond the text: Kubernetes refuses a bare number among a container's arguments.
        return min(faithful, key=lambda way: way[0])[1:]
    if cause := _new_errors(knob, tree, Overlay(tree, spliced({knob.span: value}))):
        raise InputError(*cause)
    said = f"{knob.name} would not read back as {mask_value(knob.name, value)!r}"
    if _would_become_text(value, knob.span):
        raise NOT_SETTABLE.error(knob.span, said, "spell it as this file's format does, such as `0.5` or `false`")
    if knob.is_indirect:
        raise NOT_SETTABLE.error(
            knob.span, f"{said}: it only follows from this setting", "set that one by its own name"
        )
    raise NOT_SETTABLE.error(knob.span, f"{said} from here, with or without quotes")


def _new_errors(knob: NamedKnob, tree: Tree, edited: Tree) -> list[Finding]:
    """Return the errors that editing a fact adds to its ledger, which say more than how it would be read back."""
    if knob.span is None or knob.span.path != knob.address.path or knob.address.server:
        return []
    before, after = (deployment_at(Workspace(one), knob.address).input_errors for one in (tree, edited))
    return [error for error in after if error.message not in {old.message for old in before}]


def _ways(value: str, span: Span) -> Iterator[tuple[Span, str]]:
    text = span.file.text
    yield span, value
    opening = text[span.start - 1 : span.start]
    if opening in _QUOTES and text.startswith(opening, span.end):
        with_quotes = Span(span.file, span.start - 1, span.end + 1)
        yield from ((with_quotes, f"{quote}{value}{quote}") for quote in (*_QUOTES, "") if quote != opening)
    elif not _would_become_text(value, span):
        yield from ((span, f"{quote}{value}{quote}") for quote in _QUOTES)
        if not span.text and opening == ":":
            yield span, f" {value}"


def _would_become_text(value: str, span: Span) -> bool:
    """Return whether quotes would make a string of `value`: JSON reads `.5` and `False` only in quotes."""
    return span.path.endswith(_TYPED_FORMATS) and bool(_NUMBER_OR_SWITCH.fullmatch(value))


def _errors_if_read_back(value: str, knob: NamedKnob, edited: Workspace) -> int | None:
    """Count the input errors after an edit, or return None unless the knob now reads as `value`."""
    deployment = deployment_at(edited, knob.address)
    formula = look_up(knob.name, deployment)
    if formula is None:
        return None
    if knob.is_indirect:
        found = value_or_unknown(formula, deployment.evaluator)
        is_faithful = isinstance(found, Quantity) and found.low == found.high == parse_number(value)
    else:
        leaf = definition(formula, deployment.evaluator)
        text = typed_text(leaf) if isinstance(leaf, Input) else None
        is_faithful = text is not None and text.value == value and not text.unknown
    return len(deployment.input_errors) if is_faithful else None
