"""Holds one ledger in memory: its sources, values and guards, and what each name in a formula stands for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pinledger.core import limits
from pinledger.core.findings import PINS_PREFIX, Collecting, Finding, InputError, Label, Rule, did_you_mean
from pinledger.core.source import File, Span
from pinledger.formats.document import Node, Scalar, node_at, walk
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.guards import Guard
from pinledger.formulas.parser import parse_formula
from pinledger.formulas.tree import Formula, Input, Name, Named, Operation, Step
from pinledger.formulas.values import FormulaError
from pinledger.ledger.entries import ALREADY_REPORTED, Entry, TooManyItemsError, UnknownNameError
from pinledger.ledger.host import Host
from pinledger.ledger.observations import Observations
from pinledger.ledger.servers import ServerEntry
from pinledger.ledger.sources import Source
from pinledger.ledger.validation import INVALID_LEDGER
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace

if TYPE_CHECKING:
    from pinledger.ledger.spec import FactSpec, LedgerSpec

UNKNOWN_NAME = Rule(
    "unknown-name",
    "error",
    "A formula uses a name that no source, fact or value has. Nothing is ever assumed for it.",
    "correct the name, or add the key to its file",
)
HOST = "host"
OBSERVED = "observed"
_DOTTED_WORD = re.compile(r"[\w.-]+")


class Ledger:
    """A loaded ledger file. Rule modules and links add to its values and guards before they are evaluated."""

    def __init__(self, workspace: Workspace, root: Node, spec: LedgerSpec) -> None:
        self.workspace = workspace
        self.root = root
        self.spec = spec
        self.path = root.span.path
        self.sources: dict[str, Source] = {}
        self.host = Host()
        self.values: dict[str, Named | Input] = {}
        """Facts and values, by name."""
        self.untied: dict[Input, tuple[FactSpec, Node]] = {}
        """The facts whose `under:` is yet to be applied."""
        self.guards: dict[str, Guard] = {}
        self.editions: dict[Named | Input | Guard, int] = {}
        """The edition of the pin file that brought a value or a guard. One that is not here was in the first."""
        self.consulted: list[Formula] = []
        """What rule modules looked at to decide which values and guards to add. Its inputs are pinned."""
        self.own_modules: dict[str, File] = {}
        """The repository's own rule modules that it uses, by name."""
        self.findings: list[Finding] = []
        self.observations = Observations(workspace, self.path)
        self.evaluator = Evaluator(self.resolve)
        self._resolved: dict[str, Formula] = {}
        self._unknown_names = 0

    @property
    def servers(self) -> list[ServerEntry]:
        """The servers that `sources:` names, or gathers with `on_host`. Others are checked as if no ledger did."""
        return [
            entry
            for name, source in self.sources.items()
            for entry in (source.parts if self.spec.sources[name].on_host else (source.entry,))
            if isinstance(entry, ServerEntry)
        ]

    def close(self) -> None:
        """Break the cycle through the evaluator, so that its memory is freed at once. No name resolves after this."""
        self.evaluator = Evaluator()

    def node(self, *path: str | int) -> Node:
        """Return the ledger file's node at `path`, or the nearest one above it."""
        return node_at(self.root, *path) or self.node(*path[:-1])

    def collecting(self) -> Collecting:
        """Return a context that records bad input and goes on, so that one run reports all of it."""
        return Collecting(self.findings)

    def define(self, value: Named | Input) -> None:
        """Add a fact or a value. Raises InputError if its name is taken."""
        earlier = self.values.get(value.name)
        if earlier is not None or value.name in self.sources or value.name == HOST:
            related = [Label(earlier.span, "first defined here")] if earlier is not None and earlier.span else []
            remedy = "rename one; to use a rule module twice, give each use its own `as:`"
            raise InputError(INVALID_LEDGER.at(value.span, f"the name {value.name} is taken", remedy, related=related))
        self.values[value.name] = value

    def require(self, guard: Guard) -> None:
        """Add a guard. Raises InputError if its id is taken or reserved."""
        if guard.id.startswith(PINS_PREFIX):
            raise INVALID_LEDGER.error(guard.span, f"a guard's id may not start with {PINS_PREFIX}", "rename it")
        if guard.id in self.guards:
            remedy = "rename one; to use a rule module twice, give each use its own `as:`"
            raise INVALID_LEDGER.error(guard.span, f"there is already a guard {guard.id}", remedy)
        self.guards[guard.id] = guard

    def entries(self, steps: Sequence[Step], *, strict: bool = True) -> list[Entry]:
        """Return what a name selects in a source or the host. Raises FormulaError."""
        first, *rest = steps
        if first != HOST and first not in self.sources:
            known = [*self.values, *self.sources, HOST]
            holders = [f"{name}.{first}" for name, source in self.sources.items() if first in source.entry.keys()]  # noqa: SIM118
            raise UnknownNameError(
                f"{Name(tuple(steps))} is not defined",
                f"did you mean {' or '.join(holders)}?" if holders else did_you_mean(str(first), known),
            )
        entry = self.host.entry() if first == HOST else self.sources[str(first)].entry
        if rest[:1] == [OBSERVED] and OBSERVED not in entry.keys():  # noqa: SIM118
            return self.observations.of(entry).select(rest[1:], strict=strict)
        return entry.select(rest, strict=strict)

    def resolve(self, name: Name) -> Formula:
        """Return what `name` stands for. A name that is not there is reported once, and is unknown from then on."""
        formula = self.values.get(name.text)
        if formula is not None:
            return formula
        if name.text not in self._resolved:
            self._resolved[name.text] = self._look_up_or_report(name)
        return self._resolved[name.text]

    def _look_up_or_report(self, name: Name) -> Formula:
        if self._unknown_names < limits.UNKNOWN_NAMES:
            try:
                return self.look_up(name)
            except FormulaError as error:
                self._unknown_names += 1
                finding = self.unknown_name(name, error)
                if finding not in self.findings:  # both halves of a hyphenated name give the same one
                    self.findings.append(finding)
        return Input(name.text, ALREADY_REPORTED)

    def look_up(self, name: Name) -> Formula:
        """Return what `name` stands for. Raises FormulaError if it is not there."""
        if name.text in self.values:
            return self.values[name.text]
        entries = self.entries(name.steps)
        if not entries:
            raise UnknownNameError(f"{name} selects nothing", "correct the path")
        return Operation("list", tuple([entry.formula for entry in entries])) if name.is_list else entries[0].formula

    def find(self, text: str, *within: Step) -> Formula | None:
        """Return what a name that the user typed stands for, or None if it is no name or names nothing."""
        try:
            name = parse_formula(text)
            return self.look_up(Name((*within, *name.steps))) if isinstance(name, Name) else None
        except FormulaError:
            return None

    def is_ambiguous(self, key: str) -> bool:
        """Return whether several files or servers have this key."""
        return sum(key in entry.keys() for source in self.sources.values() for entry in source.parts) > 1  # noqa: SIM118

    def unknown_name(self, name: Name, error: FormulaError) -> Finding:
        """Return the finding for a name that could not be looked up, placed where the ledger writes it."""
        written, near = self._where_written(name), getattr(error, "near", None)
        if isinstance(error, TooManyItemsError):
            return limits.OVER_LIMIT.at(written, str(error), error.remedy)
        if hyphenated := self._hyphenated(written):
            return hyphenated
        related = [Label(near, "is this misspelt?")] if near else []
        return UNKNOWN_NAME.at(written, str(error), self.remedy_for(error), related=related)

    def remedy_for(self, error: FormulaError) -> str:
        """Return the error's remedy, unless it would offer the names in a git-ignored file."""
        among = error.among if isinstance(error, UnknownNameError) else None
        if among is not None and git_ignored(self.workspace)(among.path):
            return f"correct the name; git ignores {among.path}, so its keys are not listed here"
        return error.remedy

    def _hyphenated(self, written: Span) -> Finding | None:
        """Explain a name such as `llm.ctx-size`, which is read as a subtraction, if it plainly means a knob."""
        line = written.file.line_span(written.line)
        for match in _DOTTED_WORD.finditer(line.file.text, line.start, line.end):
            if match.start() <= written.start < match.end() and "-" in match[0]:
                owner, _, key = match[0].rpartition(".")
                for meant in (match[0].replace("-", "_"), f'{owner}["{key}"]'):
                    if self.find(meant) is not None:
                        message = f"{match[0]} is read as a subtraction"
                        return UNKNOWN_NAME.at(Span(line.file, *match.span()), message, f"did you mean {meant}?")
        return None

    def _where_written(self, name: Name) -> Span:
        """Search the ledger file for `name`. Parsed formulas are shared between ledgers, so they carry no place."""
        for wanted in (name.text, str(name.steps[0])):
            pattern = re.compile(rf"(?<![\w.]){re.escape(wanted)}(?!\w)")
            for section in ("values", "guards", "links", "rules", "facts"):
                for _, node in walk(node_at(self.root, section) or Scalar(None, "", self.root.span)):
                    if isinstance(node, Scalar) and (match := pattern.search(node.raw)):
                        return node.text[match.start() : match.end()].span
        return self.node("rules").span
