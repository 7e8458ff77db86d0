"""Finds the servers that a chart which is not rendered takes from other charts."""

from __future__ import annotations

import re

from pinledger.core.findings import InputError
from pinledger.core.source import Span
from pinledger.discovery.suspected_servers import NAME
from pinledger.formats.document import items_at, node_at, string_at
from pinledger.repo.workspace import Workspace, beside

_ENGINE_CHART = re.compile(rf"(?:{NAME}|text-generation-inference|local-ai)(?:-stack|-helm)?")


def serving_dependencies(workspace: Workspace, path: str) -> list[Span]:
    """Return the name of each dependency in a Chart.yaml that is an engine's chart, and is on by default.

    A `file://` dependency is left out, since it is reported where it is.
    """
    try:
        if not _ENGINE_CHART.search(workspace.file(path).text):
            return []
        from pinledger.runtimes.kubernetes.helm.chart import DEFAULTS, values_in
        from pinledger.runtimes.kubernetes.nodes import truth_at

        dependencies = items_at(values_in(workspace, path), "dependencies")
        defaults = beside(path, DEFAULTS)
        values = values_in(workspace, defaults) if workspace.tree.is_file(defaults) else None
    except InputError:
        return []  # `broken_files` judges a file that does not parse.
    return [
        (node_at(one, "name") or one).span
        for one in dependencies
        if _ENGINE_CHART.fullmatch(string_at(one, "name"))
        and not string_at(one, "repository").startswith("file:")
        and truth_at(values, *string_at(one, "condition").split(",")[0].split("."), default=True)
    ]
