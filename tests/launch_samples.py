"""Reads a repository's file as discovery does, down to the launches."""

from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.command import see_through
from pinledger.runtimes.registry import read_launches


def launches(repo, files):
    """Those of the first file. Faults of the whole file are added to each one's own."""
    workspace = Workspace(WorkTree(str(repo.write(files).root)))
    found = read_launches(workspace, workspace.file(next(iter(files))))
    seen = [launch for outer in found.launches for launch in see_through(outer, workspace)]
    for launch in seen:
        launch.findings = found.findings + launch.findings
    return seen


def line(launch):
    """The command, with `?` for each unresolved word."""
    return " ".join("?" if word.unknown else word.value for word in launch.argv)


def variables(launch):
    return {name: None if text.unknown else text.value for name, text in launch.env.items()}


def rules(launch):
    return [finding.rule for finding in launch.findings if finding.severity != "note"]
