"""Runs `helm template` on a copy of a chart, with no cluster, plugin or network, and within limits."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pinledger.core import limits

_HAS_LIMITS = sys.platform != "win32"
"""Whether a process's time and memory can be limited. On Windows only the time on the clock is."""
if _HAS_LIMITS:
    import resource

CPU_SECONDS, WALL_SECONDS, MEMORY_BYTES = 5, 60, 2**30
CHART = "chart"
"""The folder of the chart's copy."""
# Validating against a schema would fetch each address that it refers to.
_COMMAND = ("helm", "template", "--skip-schema-validation", "--skip-tests", "--no-hooks")
_HOMES = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_PLUGINS")


class HelmResult(NamedTuple):
    """What one run gave: the manifests, or else Helm's complaint, or else the limit that stopped it."""

    manifests: str = ""
    complaint: str = ""
    limit: str = ""


@lru_cache(maxsize=256)
def helm_template(files: tuple[tuple[str, bytes], ...], arguments: tuple[str, ...]) -> HelmResult:
    """Run Helm in a new folder that holds `files`. Raises OSError if it cannot be started."""
    with tempfile.TemporaryDirectory(prefix="pinledger-") as name:
        folder = Path(name)
        for path, content in files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            try:
                code = subprocess.run(
                    [*_COMMAND, *arguments],
                    cwd=folder,
                    env=_environment(folder),
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=errors,
                    timeout=WALL_SECONDS,
                    preexec_fn=_set_limits if _HAS_LIMITS else None,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return HelmResult(limit=f"takes more than {WALL_SECONDS} seconds")
            out.seek(0)
            errors.seek(0)
            return _output(code, out.read(limits.FILE_BYTES), errors.read().decode(errors="replace"))


def _output(code: int, manifests: bytes, said: str) -> HelmResult:
    if len(manifests) >= limits.FILE_BYTES:
        return HelmResult(limit=f"gives more than {limits.FILE_BYTES // 2**20} MiB")
    if code == 0:
        return HelmResult(manifests.decode(errors="replace"))
    if _HAS_LIMITS and code in (-signal.SIGKILL, -signal.SIGXCPU):
        return HelmResult(limit=f"takes more than {CPU_SECONDS} seconds of processor time")
    if code != 1 and any(words in said for words in ("memory", "stack overflow", "pthread_create")):
        return HelmResult(limit=f"needs more than {MEMORY_BYTES // 2**30} GiB of memory")
    complaint = said.partition("Error: ")[2] or said
    return HelmResult(complaint=complaint.partition("\n\nUse --debug")[0].strip() or f"it ended with status {code}")


def _environment(folder: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBE"))}
    # Each of Go's threads has a stack that counts against the limit on memory.
    return kept | dict.fromkeys(_HOMES, str(folder / "none")) | {"KUBECONFIG": str(folder / "none"), "GOMAXPROCS": "2"}


def _set_limits() -> None:
    wanted = {
        resource.RLIMIT_CPU: CPU_SECONDS,
        resource.RLIMIT_DATA: MEMORY_BYTES,
        resource.RLIMIT_FSIZE: limits.FILE_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in wanted.items():
        present = resource.getrlimit(kind)[1]
        lowest = most if present == resource.RLIM_INFINITY else min(most, present)
        with suppress(ValueError):  # macOS refuses a limit on memory that is below what is already mapped
            resource.setrlimit(kind, (lowest, lowest))
