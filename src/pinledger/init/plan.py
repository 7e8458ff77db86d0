"""Decides what `init` writes. No file that is there already is ever among it."""

from __future__ import annotations

import os
import posixpath
import re

from msgspec import Struct, field

from pinledger.check.options import Options
from pinledger.check.pins import pins_text
from pinledger.check.report import blocking
from pinledger.check.run import check
from pinledger.core.findings import Finding
from pinledger.init.jobs import jobs
from pinledger.init.ledgers import ledger_text, unused
from pinledger.init.schemas import inferred_schema
from pinledger.init.survey import Folder, survey
from pinledger.ledger.paths import side_file
from pinledger.repo.private_files import git_ignored
from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.rules.workflow import NOTHING_TO_CHECK

_KUSTOMIZATIONS = frozenset({"kustomization.yaml", "kustomization.yml", "Kustomization"})
# Every YAML file in such a folder is taken for a workflow or a chart's template.
_RESERVED_FOLDER = re.compile(r"(?:^|/)(?:workflows|templates)(?:/|$)")


class InitPlan(Struct):
    """The files that `init` would write, and what it has to tell the user of the rest."""

    tree: WorkTree
    writes: dict[str, bytes] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    additions: dict[str, str] = field(default_factory=dict)
    """The lines that the user is to add, by file."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file that no ledger will name."""
    errors: list[Finding] = field(default_factory=list)
    """The errors that `check` will report. A ledger that has any gets no pins."""
    jobs: list[str] = field(default_factory=list)
    """The files among the writes and additions that install and run pinledger."""

    def exists(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self.tree.root, path))

    def add(self, path: str, text: str) -> None:
        """Plan to write a file, unless it is there already."""
        if self.exists(path):
            self.kept.append(path)
        else:
            self.writes[path] = text.encode()


def plan_for(tree: WorkTree, place: str, requirement: str) -> InitPlan:
    """Plan one ledger for each folder under `place`. Raises InputError if there is nothing to check there."""
    workspace = Workspace(tree)
    found = survey(workspace, place)
    if not (found.folders or found.ledgers or found.left_out):
        remedy = "run it where the deployment's files are; files that git ignores are passed over"
        raise NOTHING_TO_CHECK.error(None, "found no model server and no env file, so nothing was written", remedy)
    plan = InitPlan(tree, kept=found.ledgers, left_out=found.left_out)
    is_ignored, ledgers, schema_names = git_ignored(workspace), list[str](), set[str]()
    for name, folder in found.folders.items():
        path, schemas = _ledger_path(plan, name, folder), {}
        for env in folder.envs:
            schema_names.add(schema := unused(_slug(env.path), schema_names))
            schemas[env.path] = f"{schema}.schema.json"
        texts = {f"schemas/{schemas[env.path]}": inferred_schema(env) for env in folder.envs}
        texts[path] = ledger_text(path, folder, schemas)
        ignored = next(filter(is_ignored, [*texts, side_file(path, "pins")]), None)
        if ignored or plan.exists(path):
            why = f"git would ignore {ignored}" if ignored else "add it to the ledger beside it"
            plan.left_out.update(dict.fromkeys([*(server.path for server in folder.servers), *schemas], why))
            continue
        for file, text in texts.items():
            plan.add(file, text)
        ledgers.append(path)
    _add_pins(plan, place, ledgers)
    for job in jobs(tree, requirement):
        (plan.kept if job.is_set_up else plan.jobs).append(job.path)
        if job.is_set_up:
            continue
        if plan.exists(job.path):
            plan.additions[job.path] = job.addition
        else:
            plan.add(job.path, job.whole)
    return plan


def _slug(path: str) -> str:
    return "-".join(re.findall(r"\w+", path)).lower()[-120:].lstrip("-") or "main"


def _ledger_path(plan: InitPlan, name: str, folder: Folder) -> str:
    """Place a ledger beside its files, unless `kubectl apply -f`, Flux or the like would then try to deploy it."""
    has_manifests = any(found.server.launch.runtime == "kubernetes" for found in folder.servers)
    lists_its_files = any(plan.exists(posixpath.join(name, file)) for file in _KUSTOMIZATIONS)
    if not (_RESERVED_FOLDER.search(name) or (has_manifests and not lists_its_files)):
        return posixpath.join(name, "ledger.yaml")
    taken = {path.removesuffix(".ledger.yaml") for path in (*plan.writes, *plan.tree.files())}
    return unused(f"ledgers/{_slug(name)}", taken) + ".ledger.yaml"


def _add_pins(plan: InitPlan, place: str, ledgers: list[str]) -> None:
    report = check(Workspace(Overlay(plan.tree, dict(plan.writes))), [place, *ledgers], Options(pins=False))
    plan.errors = blocking(report.findings)
    for ledger in report.ledgers:
        if ledger.path in ledgers and not blocking(ledger.findings):
            plan.add(side_file(ledger.path, "pins"), pins_text(ledger))
