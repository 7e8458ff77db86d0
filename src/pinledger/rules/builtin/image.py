"""Checks that a published image has the programs that the deployment runs in it, and can use its GPUs."""

from __future__ import annotations

import posixpath

from pinledger.core.findings import Rule, Severity
from pinledger.engines.engine import Unsupported
from pinledger.engines.startup import find_gap
from pinledger.ledger.servers import ServerEntry
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.launch import Launch

PROGRAM_MISSING = Rule(
    "program-not-in-image",
    "error",
    "A server's command, a probe or a health check runs a program that the image does not have.",
    "run a program that the image has",
)
GPU_UNUSABLE = Rule(
    "image-cannot-use-gpu",
    "warning",
    "A container asks for a GPU that its image has no backend for, so the server runs on the CPU or does not start.",
    "use the image that is built for this GPU",
)
_INSTALLERS = frozenset({"apt", "apt-get", "apk", "dnf", "yum", "ln", "cp", "install", "source", "."})
_PROGRAM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")
_VENDORS = {"nvidia": "NVIDIA", "amd.com": "AMD", "intel.com": "Intel"}
"""By a word in the name of a GPU resource or driver."""


def check_image(checks: Checklist, entry: ServerEntry) -> None:
    """Check a server against what its engine declares that its images lack."""
    server, launch, startup = entry.server, entry.server.launch, entry.server.engine.startup
    if isinstance(startup, Unsupported):
        return
    runs = [(probe.program, "this check never passes") for probe in launch.probes if launch.front is None]
    # A program that nobody typed is a router's or an operator's own, as is such an image.
    if launch.argv and launch.argv[0].editable and not launch.after_entrypoint:
        runs.append((launch.argv[0], "the server does not start"))
    for program, outcome in runs:
        gap = program and find_gap(startup.missing_programs, server, program.value)
        if program and gap and not _may_add(launch, program.value):
            severity: Severity = "error" if gap.is_certain else "warning"
            message = f"the image has no {program.value}{'' if '/' in program.value else ' on its PATH'}, so {outcome}"
            checks.report(PROGRAM_MISSING.at(program.span, message, f"use `{gap.instead}`", severity=severity), entry)
    vendor = next((name for word, name in _VENDORS.items() if word in launch.container.gpu_resource), "")
    image = launch.container.image
    if image and image.origin != "derived" and (gap := find_gap(startup.missing_gpus, server, vendor)):
        message = f"the container asks for an {vendor} GPU, which this image cannot use"
        checks.report(GPU_UNUSABLE.at(image.span, message, f"use {gap.instead}"), entry)


def _may_add(launch: Launch, program: str) -> bool:
    """Return whether the deployment may put `program` within reach: by a mount, a set-up command or a new PATH."""
    commands = (*(step.argv for step in launch.setup), *launch.after_start)
    words = {word for command in commands for text in command for word in text.value.split()}
    is_mounted = any(launch.mount_at(posixpath.join(folder, program)) for folder in _PROGRAM_FOLDERS)
    return is_mounted or "PATH" in launch.env or not _INSTALLERS.isdisjoint(words)
