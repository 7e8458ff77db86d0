"""Whatever shape a setting has, reading ends in a result or a finding."""

import contextlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pinledger.core.findings import InputError
from pinledger.repo.tree import Overlay
from pinledger.repo.workspace import Workspace
from pinledger.runtimes import compose
from pinledger.runtimes.compose.resolved import resolve_services

SETTINGS = """command entrypoint environment env_file extends deploy gpus volumes tmpfs configs ulimits devices profiles
    mem_limit shm_size scale ipc image depends_on networks"""
KEYS = (
    "path file service format source target type size resources limits reservations devices memory count memlock soft"
)
TEXTS = [
    "",
    "a",
    "llm",
    "all",
    "$A",
    "${A:-}",
    "${",
    "a=$B",
    "'",
    "/dev/shm",
    "./a:/b",
    "b.yaml",
    ".env",
    "bash -c a b",
]
values = st.recursive(
    st.sampled_from([*TEXTS, None, True, 0, -1, 2, 1.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=6,
)
services = st.dictionaries(st.sampled_from(SETTINGS.split()), values, max_size=4)
documents = st.fixed_dictionaries(
    {"services": st.fixed_dictionaries({"llm": services}) | values}, optional={"include": values, "configs": values}
)


class NoFiles:
    def read(self, path):
        raise FileNotFoundError(2, "it does not exist")

    def is_file(self, path):
        return False

    def files(self):
        return []


@settings(derandomize=True, max_examples=150, deadline=None)
@given(documents, documents, documents)
def test_any_shape_is_read_or_refused(base, override, other):
    named = {"compose.yaml": base, "compose.override.yaml": override, "b.yaml": other}
    workspace = Workspace(Overlay(NoFiles(), {path: json.dumps(one, indent=0).encode() for path, one in named.items()}))
    for path in named:
        with contextlib.suppress(InputError):
            compose.read(workspace, workspace.file(path))
    _, findings = resolve_services(workspace, "")
    assert all(finding.span and finding.remedy for finding in findings)
