"""Decides what `init` writes. No file that is there already is ever among it."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from pinledger.check.options import Options
from pinledger.check.pins import pins_text
from pinledger.check.report import Report, blocking
from pinledger.check.run import check
from pinledger.init.additions import lines_to_add
from pinledger.init.cards import Cards, cards_for
from pinledger.init.guards import guards_for
from pinledger.init.hosts import FoundHost, hosts_of
from pinledger.init.jobs import JobFile
from pinledger.init.ledgers import Draft
from pinledger.init.names import slug, unused
from pinledger.init.patterns import patterns_for
from pinledger.init.schemas import inferred_schema
from pinledger.init.survey import Survey
from pinledger.ledger.loader import load_ledger
from pinledger.ledger.paths import side_file
from pinledger.repo.globs import matching_files
from pinledger.repo.private_files import git_ignored
from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.file_names import KUSTOMIZATION_NAMES

# Every YAML file in such a folder is taken for a workflow, a chart's template or a part of a playbook.
_RESERVED_FOLDER = re.compile(
    r"(?:^|/)(?:workflows|templates|roles|tasks|playbooks|inventory|inventories|(?:host|group)_vars)(?:/|$)"
)
_MOST_NAMED = 8
"""A host with more servers has them gathered by patterns."""


class NewLedger(Struct):
    """What `init` has to say of a ledger that it writes."""

    path: str
    servers: int
    cards: Sequence[Cards]
    lacks_card: bool
    guards: Sequence[str] = ()


class InitPlan(Struct):
    """The files that `init` would write, and what it has to tell the user of the rest."""

    tree: WorkTree
    writes: dict[str, bytes] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    additions: dict[str, str] = field(default_factory=dict)
    """The lines that the user is to add, by file."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file that no ledger will name."""
    ledgers: list[NewLedger] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    """What `check` will say, apart from pins. A ledger that has errors gets none."""
    has_unrendered_chart: bool = False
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

    def add_job(self, job: JobFile) -> None:
        """Plan to write a job, or to show the lines that its file lacks."""
        if job.is_set_up:
            self.kept.append(job.path)
            return
        self.jobs.append(job.path)
        if self.exists(job.path):
            self.additions[job.path] = job.addition
        else:
            self.add(job.path, job.whole)

    def workspace(self) -> Workspace:
        """Return the repository as it would be with the writes so far."""
        return Workspace(Overlay(self.tree, dict(self.writes)))


def plan_for(
    tree: WorkTree, place: str, found: Survey, stated: Sequence[Cards], confirms: Callable[[str, Sequence[Cards]], bool]
) -> InitPlan:
    """Plan a ledger for each host in `found`. `confirms` is asked whether the guess for a ledger's cards is right."""
    plan, workspace = InitPlan(tree, kept=list(found.ledgers), left_out=dict(found.left_out)), Workspace(tree)
    plan.has_unrendered_chart = found.has_unrendered_chart
    is_ignored, drafts = git_ignored(workspace), list[Draft]()
    schemas = _schema_names(plan, found, is_ignored)
    hosts = hosts_of(found.servers, [env for env in found.envs if env.path in schemas])
    folders = Counter(host.folder for host in hosts)
    unnamed = {path: list(found.unnamed.get(path, ())) for path in found.ledgers}
    for host in hosts:
        path = _ledger_path(plan, host, folders[host.folder] > 1 or (host.is_in_cluster and len(hosts) > 1))
        texts = {f"schemas/{schemas[env.path]}": inferred_schema(env) for env in host.envs}
        ignored = next(filter(is_ignored, [path, side_file(path, "pins")]), None)
        own = next((one for one in (f"{_stem_in_ledgers(host)}.ledger.yaml", path) if one in unnamed), None)
        if own and not host.envs:  # The host has a ledger already.
            unnamed[own] += host.servers
            continue
        if ignored or plan.exists(path):
            why = f"git would ignore {ignored}" if ignored else f"add it to {path}"
            plan.left_out.update(dict.fromkeys(host.paths, why))
            continue
        cards = cards_for(workspace, host, stated, len(hosts) == 1)
        if cards and cards[0].is_guess and confirms(path, cards):
            cards = [each._replace(is_guess=False) for each in cards]
        drafts.append(draft := Draft(path, host, cards, _patterns(workspace, host, found), schemas))
        plan.ledgers.append(NewLedger(path, len(host.servers), cards, bool(host.gpu_servers) and not cards))
        for file, text in {**texts, path: draft.text({})}.items():
            plan.add(file, text)
    drafted = plan.workspace()
    for draft, ledger in zip(drafts, plan.ledgers, strict=True):
        guards = guards_for(load_ledger(drafted, draft.path))
        plan.add(draft.path, draft.text(guards))
        ledger.guards = list(guards)
    plan.additions |= {path: text for path in unnamed if (text := lines_to_add(workspace, path, unnamed[path]))}
    _add_pins(plan, place)
    return plan


def _schema_names(plan: InitPlan, found: Survey, is_ignored: Callable[[str], bool]) -> dict[str, str]:
    """Return the name of each env file's schema. A file whose schema would not be committed is left out."""
    names: dict[str, str] = {}
    for env in found.envs:
        name = unused(slug(env.path), {name.removesuffix(".schema.json") for name in names.values()}) + ".schema.json"
        if is_ignored(f"schemas/{name}"):
            plan.left_out[env.path] = f"git would ignore schemas/{name}"
        else:
            names[env.path] = name
    return names


def _ledger_path(plan: InitPlan, host: FoundHost, is_one_of_many: bool) -> str:
    """Place a ledger above its files, unless `kubectl apply -f`, Flux or the like would then try to deploy it."""
    lists_its_files = any(plan.exists(posixpath.join(host.folder, file)) for file in KUSTOMIZATION_NAMES)
    if not (is_one_of_many or _RESERVED_FOLDER.search(host.folder) or (host.is_in_cluster and not lists_its_files)):
        return posixpath.join(host.folder, "ledger.yaml")
    taken = {path.removesuffix(".ledger.yaml") for path in (*plan.writes, *plan.tree.files())}
    return unused(_stem_in_ledgers(host), taken) + ".ledger.yaml"


def _stem_in_ledgers(host: FoundHost) -> str:
    return "ledgers/" + slug(host.name or ("cluster" if host.is_in_cluster else "main"))


def _patterns(workspace: Workspace, host: FoundHost, found: Survey) -> list[str]:
    """Return patterns that gather exactly the host's servers, or nothing if they are to be named one by one."""
    files = Counter(server.path for server in host.servers)
    is_whole = all(found.counts[path] == count for path, count in files.items())
    if len(host.servers) <= _MOST_NAMED or not is_whole or any(one.env_files or one.chart for one in host.servers):
        return []

    def is_safe(pattern: str) -> bool:
        return all(path in files or not found.counts[path] for path in matching_files(workspace, "ledger", pattern))

    return list(patterns_for(files, is_safe))


def _add_pins(plan: InitPlan, place: str) -> None:
    paths = [ledger.path for ledger in plan.ledgers]
    plan.report = check(plan.workspace(), [place, *paths], Options(pins=False))
    for ledger in plan.report.ledgers:
        if ledger.path in paths and not blocking(ledger.findings):
            plan.add(side_file(ledger.path, "pins"), pins_text(ledger))
