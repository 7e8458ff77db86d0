"""What a runtime would start: the one shape that Compose, Kubernetes, systemd and scripts are all read into."""

from __future__ import annotations

import posixpath
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.interpolation import Reference
from pinledger.formulas.tree import Input

Runtime = Literal["compose", "kubernetes", "docker", "systemd", "shell", "llama-swap"]
BUILT_IMAGE = "<build>"
"""Stands for the image of a service that only has a Dockerfile."""


class Unresolved(Struct, frozen=True):
    """Something that only the running system could say. It is listed, and never guessed."""

    what: str
    why: str
    span: Span
    is_server: bool = False
    """True when a whole server was passed over, which `check` reports as `server-unread`."""


class Container(Struct):
    """Sizes are knobs whose value is a Quantity, or Unknown. None means that the deployment does not set it."""

    image: Text | None = None
    build: dict[str, str] = field(default_factory=dict)
    """How the image is built, such as `args.CUDA`, where the deployment builds it."""
    memory_limit: Input | None = None
    memory_request: Input | None = None
    shm_size: Input | None = None
    shm: Literal["default", "sized", "unbounded", "unknown"] = "default"
    """`default` is the runtime's 64 MiB, `sized` goes with `shm_size`, `unbounded` is the host's or has no limit."""
    memlock: Input | None = None
    """Its value is the word "unlimited" where there is no limit."""
    gpu_count: Input | None = None
    """None where the deployment asks for all GPUs, or does not say."""
    gpu_ids: tuple[str, ...] = ()
    """The cards that it names, when it names them."""
    devices: tuple[str, ...] = ()
    """Device paths that are passed in, such as /dev/kfd."""


class Launch(Struct):
    name: str
    """Unique in its file. A ledger's `server:` uses it."""
    span: Span
    runtime: Runtime
    argv: list[Text]
    """The program and its arguments, once shells, `env`, `exec` and `docker run` have been seen through."""
    after_entrypoint: bool = False
    """True when `argv` follows the image's own entrypoint, and so does not start with a program."""
    env: dict[str, Text] = field(default_factory=dict)
    env_is_partial: bool = False
    """True when something outside the repository (a Secret, a missing env file) may set more variables."""
    container: Container = field(default_factory=Container)
    """Limits apply without an image too: a systemd unit has MemoryMax= and LimitMEMLOCK=."""
    mounts: dict[str, str | Text] = field(default_factory=dict)
    """By path as the server sees it: a file or folder of the repository, or a ConfigMap's content."""
    volumes: dict[str, str] = field(default_factory=dict)
    """The source of each volume in words, by where it is mounted, whether or not the repository holds it."""
    active: bool = True
    """False when it does not run as committed: no replicas, under a profile, or left out of its kustomization."""
    replicas: int = 1
    profiles: tuple[str, ...] = ()
    """It runs only when one of these is switched on."""
    swap_group: str | None = None
    """Launches in one file that share a group replace each other, and never run together."""
    defaulted: list[Reference] = field(default_factory=list)
    """Compose's `${NAME:-default}`s that took their default."""
    home: Span | None = None
    """Where its engine's defaults point, if that is not its image: a preset's section."""
    findings: list[Finding] = field(default_factory=list)
    """Traps on the way here. They are reported only if this turns out to be a model server."""
    unresolved: list[Unresolved] = field(default_factory=list)

    def setting(self, flag: str, variable: str) -> Text | None:
        """The word after the last `flag`, or else `variable`."""
        values = [value for word, value in pairwise(self.argv) if word.value == flag]
        return values[-1] if values else self.env.get(variable)

    def mounted_at(self, path: str) -> str | Text | None:
        """What the innermost mount puts at `path`: a path in the repository, which need not exist, or a content."""
        wanted = posixpath.normpath(path)
        targets = [target for target in self.mounts if f"{wanted}/".startswith(f"{target.rstrip('/')}/")]
        if not targets:
            return None
        target = max(targets, key=len)
        source, inside = self.mounts[target], wanted[len(target.rstrip("/")) :]
        if isinstance(source, Text):
            return None if inside else source
        return posixpath.normpath(f"{source or '.'}{inside}")


class FileLaunches(Struct):
    """What one file defines."""

    launches: list[Launch] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Faults of the whole file. They are reported only if the file defines, or plainly means to define, a server."""
    unresolved: list[Unresolved] = field(default_factory=list)
