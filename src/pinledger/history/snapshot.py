"""Captures a deployment at one revision, as plain data to compare."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.check.deployments import KERNEL, Address, Deployment
from pinledger.check.evaluation import Evaluation
from pinledger.check.ledger_report import ledger_report
from pinledger.core.findings import Finding
from pinledger.core.quantities import Number, Quantity
from pinledger.core.secrets import MASK, mask
from pinledger.core.source import Span
from pinledger.discovery.duplicates import ServerPlace
from pinledger.formulas.explanation import shown, value_or_unknown
from pinledger.formulas.guards import Outcome, deciding_comparison
from pinledger.formulas.tree import Constant, Formula, Input, Named
from pinledger.formulas.values import Unknown
from pinledger.history.changes import OwedGuard
from pinledger.ledger.entries import Broken
from pinledger.ledger.observations.conditions import is_known_knob, pieces_of
from pinledger.ledger.paths import side_file
from pinledger.ledger.pins import Record
from pinledger.ledger.schemas.loader import schema_path
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace
from pinledger.rules.builtin.clients import RULES as CLIENT_RULES


class SnapshotValue(NamedTuple):
    """One knob, fact, observation or value, as it stood at a revision."""

    kind: str
    """One of knob, fact, observation and value."""
    text: str
    span: Span | None = None
    is_default: bool = False
    typed: str | None = None
    """The text at `span`, if `set` can edit it there and may print it."""
    short_name: str = ""
    gap: str = ""
    """The reason that it is not known, if it is not."""
    server: str = ""
    """The ledger's name for the server that it is a knob of."""


class Snapshot(Struct):
    """All that `diff` compares of one deployment at one revision."""

    pin_file: str = ""
    """The path of its pin file, which is empty unless it is a ledger."""
    values: dict[str, SnapshotValue] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    """The inputs of each guard, and of what a server's knobs amount to."""
    record: Record = field(default_factory=dict)
    """Its pin lines, with facts as they are stated and without the formulas that an engine supplies."""
    schemas: dict[str, str] = field(default_factory=dict)
    """Each source's schema file."""
    modules: list[str] = field(default_factory=list)
    """The repository's own rule modules that it uses."""
    owed: list[OwedGuard] = field(default_factory=list)
    room: dict[str, Number] = field(default_factory=dict)
    """The least slack of each guard that holds, in base units."""
    images: dict[str, list[str]] = field(default_factory=dict)
    """By the name of each server's image, the knobs that are typed within it. That image is one of them."""
    servers: list[Address] = field(default_factory=list)
    place: ServerPlace | None = None
    """Where a lone server was found."""
    files: list[str] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)
    """The errors that kept it from being read at all."""
    unread_sources: set[str] = field(default_factory=set)
    """The sources that its ledger declares, and that could not be read."""

    def without(self, sources: set[str]) -> Snapshot:
        """Return a copy that lacks the values of these sources."""
        kept = {name: value for name, value in self.values.items() if name.partition(".")[0] not in sources}
        return replace(self, values=kept)


class FindingsByDeployment:
    """An index of a run's findings by the ledger or the server that they are about."""

    def __init__(self, findings: Iterable[Finding], by_ledger: bool = True) -> None:
        self._by_owner: dict[tuple[str, str], list[Finding]] = {}
        self._of_clients: dict[tuple[str, str], list[Finding]] = {}
        for finding in findings:
            if finding.server and finding.guard is None and any(finding.rule == rule.id for rule in CLIENT_RULES):
                for span, _ in finding.labels:  # One of them is on the server's side.
                    self._of_clients.setdefault((span.path, finding.server), []).append(finding)
                continue
            path = finding.span.path if finding.span else ""
            owner = (finding.ledger, "") if by_ledger and finding.ledger else (path, finding.server or "")
            self._by_owner.setdefault(owner, []).append(finding)

    def of(self, address: Address, shot: Snapshot) -> list[Finding]:
        """Return a deployment's findings. A lone server's are those in its files that name it, or no server."""
        ends = ((path, server.server) for path in shot.files for server in shot.servers) if self._of_clients else ()
        of_clients = {id(finding): finding for end in ends for finding in self._of_clients.get(end, ())}
        owners = (
            [(path, server) for path in shot.files for server in (address.server, "")] if address.server else [address]
        )
        return [*(finding for owner in owners for finding in self._by_owner.get(owner, ())), *of_clients.values()]


def snapshot(deployment: Deployment, workspace: Workspace) -> Snapshot:
    """Capture a deployment. One that could not be read has only `faults`."""
    if not (deployment.evaluation or deployment.named):
        return Snapshot(faults=list(deployment.findings))
    shot = Snapshot(servers=[Address(entry.server.path, entry.server.name) for entry in deployment.servers])
    shot.servers += [Address(entry.span.path, KERNEL) for entry in deployment.kernel if entry.span]
    if deployment.servers and not deployment.evaluation:
        shot.place = ServerPlace.of(deployment.address.path, deployment.servers[0].server)
    shot.images = _images(deployment)
    short_names = Counter(f.format.name for f in deployment.named.values() if isinstance(f, Input) and f.format)
    servers = {entry.name for entry in deployment.servers if entry.steps}
    for name, formula in deployment.named.items():
        item, source = _snapshot_value(formula, deployment), name.partition(".")[0]
        is_plain = short_names[item.short_name] == 1 and item.short_name not in deployment.named
        shot.values[name] = item._replace(
            short_name=item.short_name if is_plain and deployment.evaluation else name,
            server=source if source in servers else "",
        )
    tied = {str(formula): formula for entry in deployment.servers for formula in entry.server.derived.values()}
    if deployment.evaluation:
        floors = (figure for entry in deployment.servers for figure in entry.memory.pinned())
        terms = {part.name for part in deployment.evaluator.parts(*floors) if isinstance(part, Named)}
        _add_ledger(shot, deployment.evaluation, {*tied, *terms})
        tied |= {id: guard.that for id, guard in deployment.evaluation.ledger.guards.items()}
    shot.inputs = {name: [leaf.name for leaf in deployment.evaluator.inputs(tie)] for name, tie in tied.items()}
    _withhold_private(shot, deployment, git_ignored(workspace))
    shot.files = sorted(deployment.files | set(shot.schemas.values()))
    return shot


def _images(deployment: Deployment) -> dict[str, list[str]]:
    knobs = {name: knob for name, knob in deployment.named.items() if isinstance(knob, Input)}
    typed_at = defaultdict(list)
    for name, knob in knobs.items():
        if len(pieces := pieces_of(knob)) == 1:
            typed_at[pieces[0].span.path, pieces[0].span.start].append(name)
    images = (f"{entry.name}.image" if entry.steps else "image" for entry in deployment.servers)
    return {
        image: [image, *(name for one in pieces_of(knobs[image]) for name in typed_at[one.span.path, one.span.start])]
        for image in images
        if image in knobs
    }


def _withhold_private(shot: Snapshot, deployment: Deployment, is_ignored: Callable[[str], bool]) -> None:
    """Take out the text of git-ignored files that no check uses. An engine's knob keeps a number, or else its place."""
    used = {
        *(deployment.evaluation.named if deployment.evaluation else ()),
        *(name for inputs in shot.inputs.values() for name in inputs),
    }
    servers = [entry.server for entry in deployment.servers]
    known = {knob.name for server in servers for name, knob in server.knobs.items() if is_known_knob(server, name)}
    known |= {entry.select(["image"])[0].name for entry in deployment.servers if entry.server.launch.container.image}
    for name, knob in deployment.named.items():
        # Text that could not be read as a value is of no use to a check.
        if not isinstance(knob, Input) or (name in used and not isinstance(knob.value, Unknown)):
            continue
        pieces = pieces_of(knob)
        if not any(is_ignored(piece.span.path) for piece in pieces):
            continue
        if name not in known and name not in used:
            del shot.values[name]
        elif not isinstance(knob.value, Quantity | bool):
            parts = (f"<{one.span.path}:{one.span.line}>" if is_ignored(one.span.path) else one.text for one in pieces)
            text = MASK if knob.is_secret else mask("".join(parts))
            shot.values[name] = shot.values[name]._replace(text=text, typed=None, gap="")


def _snapshot_value(formula: Formula, deployment: Deployment) -> SnapshotValue:
    text, value = shown(formula, deployment.evaluator), value_or_unknown(formula, deployment.evaluator)
    gap = value.reason if isinstance(value, Unknown) else ""
    if not isinstance(formula, Input):
        return SnapshotValue("value", text, getattr(formula, "span", None), gap=gap)
    span = formula.typed.editable if formula.typed is not None else None
    typed = span.text if span and MASK not in text and mask(span.text) == span.text else None
    is_default = formula.origin == "engine-default"
    if gap and formula.typed is not None and not formula.is_secret:
        text = mask(formula.typed.value)  # a value that is refused, or that only the runtime can fill in
    return SnapshotValue(
        formula.kind, text, formula.span, is_default, typed, formula.format.name if formula.format else "", gap
    )


def _add_ledger(shot: Snapshot, evaluation: Evaluation, of_servers: set[str]) -> None:
    ledger = evaluation.ledger
    shot.record, shot.pin_file = ledger_report(evaluation).record, side_file(ledger.path, "pins")
    shot.unread_sources = {name for name, one in ledger.sources.items() if isinstance(one.entry, Broken)}
    # How a server's window and floor follow from its flags is the engine's doing, not a check that someone changed.
    shot.record["formulas"] = {name: text for name, text in shot.record["formulas"].items() if name not in of_servers}
    # A fact is held as it is stated: one that only lapsed with a knob is stale, not changed.
    for name, fact in ledger.spec.facts.items():
        if fact.under and name in shot.record["facts"]:
            under = ", ".join(f"{knob} = {value}" for knob, value in fact.under.items())
            shot.record["facts"][name] = mask(f"{fact.value or fact.table}, under {under}")
    for name, source in ledger.spec.sources.items():
        if source.schema_file and (path := schema_path(ledger.workspace, ledger.path, source.schema_file)):
            shot.schemas[name] = path
    modules = (ledger.workspace.found_above(ledger.path, f"rules/{use.use}.py") for use in ledger.spec.rules)
    shot.modules = [path for path in modules if path]
    holding = (outcome for outcome in evaluation.outcomes if outcome.verdict == "holds")
    shot.room = {outcome.guard.id: outcome.slack.low for outcome in holding if outcome.slack is not None}
    shot.owed = [_owed(outcome, evaluation) for outcome in evaluation.outcomes if outcome.verdict == "owed"]


def _owed(outcome: Outcome, evaluation: Evaluation) -> OwedGuard:
    """Describe an owed guard with its known figures filled in, so that it can be held against a log by eye."""
    evaluator, guard = evaluation.ledger.evaluator, outcome.guard
    needs = str(guard.that)
    if (comparison := deciding_comparison(guard.that, evaluator)) is not None:
        sides = [
            str(side) if isinstance(side, Constant) or (figure := shown(side, evaluator)) == "unknown" else figure
            for side in comparison.operands
        ]
        needs = f" {comparison.operator} ".join(sides) if comparison is guard.that else needs
    return OwedGuard(guard.id, mask(needs), outcome.gap.remedy if outcome.gap else "", guard.remedy)
