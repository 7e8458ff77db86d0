"""Records the readings that a ledger's guards are waiting for, as `observe` would."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from pinledger.check.evaluation import Evaluation, evaluate
from pinledger.check.recording import WORK_TREE, knobs_in_use, refuse_lost_readings
from pinledger.core.findings import Collecting
from pinledger.formulas.values import Unknown
from pinledger.ledger.entries import Entry
from pinledger.ledger.ledger import HOST, OBSERVED
from pinledger.ledger.observations.recorded_settings import RecordedSettings
from pinledger.ledger.observations.selection import SelectedRecords, select_records
from pinledger.ledger.observations.writer import with_records
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace
from pinledger.repo.writes import in_style_of


class Recording(Struct):
    """What is to be written for one ledger, and what that does to its guards."""

    before: Evaluation
    after: Evaluation
    writes: dict[str, bytes] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)


def plan_recording(workspace: Workspace, path: str, outputs: Mapping[str, Sequence[bytes]]) -> Recording:
    """Return the recording of each output, by source, that gives a missing reading. Raises InputError."""
    before = evaluate(workspace, path)
    refuse_lost_readings(before)
    recording = Recording(before, before)
    for name, captured in outputs.items():
        for output in captured:
            ledger, awaited = recording.after.ledger, _awaited(recording.after)
            source = ledger.host.entry() if name == HOST else ledger.sources[name].entry
            taken = _records_in(output, source, recording.after)
            readings = {f"{name}.{OBSERVED}.{reading}": text for reading, text in taken.readings.items()}
            if not taken.records or not any(each.startswith(f"{name}.") for each in awaited):
                continue
            file, files = ledger.observations.path, ledger.workspace
            old = files.file(file).text.replace("\r\n", "\n") if files.tree.is_file(file) else None
            text = with_records(old, name, taken.records, ledger.observations.records)
            writes = {file: in_style_of(workspace.tree, file, text)}
            after = evaluate(Workspace(Overlay(workspace.tree, writes)), path)
            if awaited - _awaited(after):
                recording = Recording(before, after, writes, recording.readings | readings)
    return recording


def _records_in(output: bytes, source: Entry, evaluation: Evaluation) -> SelectedRecords:
    ledger = evaluation.ledger
    settings = RecordedSettings(source, ledger.workspace, ledger.observations.path)
    under = settings.under(knobs_in_use(evaluation))
    with Collecting([]):  # an output without readings is passed over
        declared, private = ledger.observations.declared, settings.private_texts(under)
        return select_records(io.BytesIO(output), source, declared, under, WORK_TREE, private)
    return SelectedRecords()


def _awaited(evaluation: Evaluation) -> set[str]:
    """Return the names of the readings that undecided guards lack."""
    undecided = (one.guard for one in evaluation.outcomes if one.verdict in ("owed", "unproven"))
    inputs = (leaf for guard in undecided for leaf in evaluation.ledger.evaluator.inputs(guard.that))
    return {leaf.name for leaf in inputs if leaf.kind == "observation" and isinstance(leaf.value, Unknown)}
