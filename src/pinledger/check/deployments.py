"""Gathers deployments, which `set` edits and `diff` compares: ledgers, lone servers and kernel files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from msgspec import Struct, field

from pinledger.check.batches import Progress, in_batches
from pinledger.check.evaluation import Evaluation, evaluate
from pinledger.check.scope import Scope
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.discovery.kernel_files import parameters_in, sets_ttm
from pinledger.discovery.servers import FileServers, discover
from pinledger.engines.server import Server
from pinledger.formats.document import Scalar
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.tree import Formula, Input
from pinledger.ledger.documents import DocumentEntry, text_knob
from pinledger.ledger.entries import Entry, Group, Leaf
from pinledger.ledger.host import kernel_shape
from pinledger.ledger.paths import is_ledger
from pinledger.ledger.servers import ServerEntry
from pinledger.repo.workspace import Workspace
from pinledger.rules.loader import blaming_modules
from pinledger.runtimes.registry import has_reader

T = TypeVar("T")

KERNEL = "kernel"
"""The server name in the address of a file of kernel parameters."""
_REACH = 200
_DEFAULT_OF = re.compile(r"""\$\{(\w+):?[-=](?=(?:\$\{\w+:?[-=])*["']?\Z)""")
_ASSIGNED_TO = re.compile(r"""(\w+)(?:=|: +)["']?\Z""")
_VALUE_END = re.compile(r"""["']?(?:\}|[ \t]*(?:[\r\n]|\Z)|[ \t]+#)""")


class Address(NamedTuple):
    path: str
    server: str = ""
    """The server's name, which is empty for a ledger."""

    def qualified(self, name: str) -> str:
        """Return a knob's name within the file that defines its deployment."""
        return f"{self.server}.{name}" if self.server else name


class Deployment(Struct, dict=True):
    address: Address
    servers: list[ServerEntry] = field(default_factory=list)
    evaluation: Evaluation | None = None
    """The evaluated ledger. It is None for a lone server, and for a ledger that cannot be read."""
    findings: Sequence[Finding] = ()
    """The findings from reading it and from its guards. The checks on a lone server are not run."""
    kernel: Sequence[Entry] = ()
    """The files that hold kernel parameters."""

    @property
    def input_errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error" and finding.guard is None]

    @cached_property
    def evaluator(self) -> Evaluator:
        return self.evaluation.ledger.evaluator if self.evaluation else Evaluator()

    @cached_property
    def named(self) -> dict[str, Formula]:
        """Return its values and inputs by name, and also the knobs that none of them uses."""
        named: dict[str, Formula] = dict(self.evaluation.named) if self.evaluation else {}
        sources = self.evaluation.ledger.sources.values() if self.evaluation else ()
        documents = [source.entry for source in sources if isinstance(source.entry, DocumentEntry)]
        modules = [module for kernel in self.kernel for module in kernel.items()]
        for entry in [*self.servers, *documents, *modules]:
            for leaf in _leaves(entry):
                named.setdefault(leaf.name, leaf.formula)
        for total in (entry.host_memory.total for entry in self.servers if entry.host_memory.terms):
            named.setdefault(str(total), total)
        for formula in list(named.values()):
            if isinstance(formula, Input) and formula.typed is not None and formula.typed.editable is None:
                for variable in _variables_in(formula.typed):
                    named.setdefault(variable.name, variable)
        return named

    @cached_property
    def files(self) -> set[str]:
        """Return the files that it takes any text from."""
        sources = self.evaluation.ledger.sources.values() if self.evaluation else ()
        spans = [span for entry in self.servers for span in typed_spans(entry.server)]
        spans += [formula.span for formula in self.named.values() if isinstance(formula, Input) and formula.span]
        return {self.address.path, *(path for source in sources for path in source.paths), *(s.path for s in spans)}


def survey(
    workspace: Workspace,
    scope: Scope,
    look: Callable[[Deployment], T],
    work_tree: Workspace | None = None,
    progress: Progress | None = None,
) -> dict[Address, T]:
    """Return `look(deployment)` for each in scope. `look` may run in another process, so it must give plain data."""

    def work(paths: Sequence[str]) -> dict[Address, T]:
        found = [one for path in paths for one in _deployments_in(workspace, path, work_tree)]
        seen = {one.address: look(one) for one in found}
        for one in found:
            if one.evaluation:
                one.evaluation.ledger.close()
        workspace.forget()
        return seen

    batches = in_batches(sorted([*scope.ledgers, *scope.files]), work, progress)
    return {address: seen for batch in batches for address, seen in batch.items()}


def scope_around(addresses: Sequence[Address]) -> Scope:
    """Return the scope of these deployments, and of any that share a file with one of them."""
    paths = sorted({address.path for address in addresses})
    return Scope([path for path in paths if is_ledger(path)], [path for path in paths if not is_ledger(path)])


def _deployments_in(workspace: Workspace, path: str, work_tree: Workspace | None) -> list[Deployment]:
    try:
        with blaming_modules(File(path, "").start):
            if is_ledger(path):
                evaluation = evaluate(workspace, path, work_tree, settled=False)
                ledger = evaluation.ledger
                return [Deployment(Address(path), ledger.servers, evaluation, evaluation.findings, ledger.host.kernel)]
            defined = discover(workspace, path) if has_reader(workspace, path) else FileServers()
            if not defined.servers and sets_ttm(workspace, path):
                parameters = DocumentEntry((), parameters_in(workspace, path), kernel_shape())
                return [Deployment(Address(path, KERNEL), kernel=[parameters])]
    except InputError as error:
        return [Deployment(Address(path), findings=error.findings)]
    if not defined.servers and any(finding.severity == "error" for finding in defined.findings):
        return [Deployment(Address(path), findings=defined.findings)]
    return [
        Deployment(
            Address(path, server.name),
            [ServerEntry((), server, workspace=workspace)],
            findings=[*defined.findings, *server.launch.findings, *server.findings],
        )
        for server in defined.servers
    ]


def deployment_at(workspace: Workspace, address: Address) -> Deployment:
    """Return the deployment at `address`, or an empty one if it is no longer there."""

    def by_address() -> dict[Address, Deployment]:
        return {one.address: one for one in reversed(_deployments_in(workspace, address.path, None))}

    # Remembered, or asking for each server of a file would cost the square of their number.
    return workspace.remember((deployment_at, address.path), by_address).get(address) or Deployment(address)


def typed_spans(server: Server) -> Iterator[Span]:
    launch, container = server.launch, server.launch.container
    limits = (container.memory_limit, container.memory_request, container.shm_size, container.gpu_count)
    knobs = (knob.typed for knob in (*server.knobs.values(), *limits, container.memlock) if knob is not None)
    for text in (*launch.argv, *launch.env.values(), container.image, *knobs):
        yield from (piece.span for piece in text.pieces) if text else ()


def variables_defaulting_to(span: Span) -> list[str]:
    """Return each X for which `span` is the default in `${X:-span}`, outermost first."""
    is_whole = span.file.text[span.end : span.end + 2].lstrip("\"'").startswith("}")
    return _DEFAULT_OF.findall(text_before(span)) if is_whole else []


def text_before(span: Span) -> str:
    return span.file.text[max(0, span.start - _REACH) : span.start]


def _variables_in(text: Text) -> Iterator[Input]:
    """Yield the variables that make up part of a value, such as an image's tag."""
    for piece in text.pieces:
        part, span = Text((piece,)), piece.span
        if piece.origin != "literal" and part.editable and _VALUE_END.match(span.file.text, span.end):
            for name in (variables_defaulting_to(span) or _ASSIGNED_TO.findall(text_before(span)))[:1]:
                yield text_knob(name, part, name, name)


def _leaves(entry: Entry) -> Iterator[Entry]:
    for item in entry.items():
        if isinstance(item, Group):
            yield from _leaves(item)
        elif isinstance(item, Leaf) or (isinstance(item, DocumentEntry) and isinstance(item.node, Scalar)):
            yield item
