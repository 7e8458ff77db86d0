"""What a runtime would start: the one shape that Compose, Kubernetes, systemd and scripts are all read into."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field

from pinledger.core.findings import Finding
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.interpolation import Reference
from pinledger.formulas.tree import Input
from pinledger.runtimes.network import ListenAddress, Network

Runtime = Literal["compose", "kubernetes", "docker", "systemd", "shell", "llama-swap"]
BUILT_IMAGE = "<build>"
"""Stands for the image of a service that only has a Dockerfile."""
_STARTS_RAY = frozenset({"ray", "multi-node-serving.sh", "ray_init.sh"})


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
    """The runtime's own setting. Rules read `Launch.memlock`, which also knows of `ulimit`."""
    gpu_count: Input | None = None
    """None where the deployment asks for all GPUs, or does not say."""
    gpu_ids: tuple[str, ...] = ()
    """The cards that it names, when it names them."""
    gpu_resource: str = ""
    """The kind of GPU that it asks for: a resource or CDI name such as `amd.com/gpu`, or a driver such as `nvidia`."""
    devices: tuple[str, ...] = ()
    """Device paths that are passed in, such as /dev/kfd."""


class Privileges(Struct, frozen=True):
    """What the process is allowed to do, beyond its runtime's defaults."""

    is_privileged: bool = False
    capabilities: frozenset[str] = frozenset()
    """The capabilities that are added, in capitals and without `CAP_`, such as `IPC_LOCK` or `ALL`."""
    user: Text | None = None
    """The user as typed, such as `llm` or `1000:1000`. None leaves it to the image, the caller or systemd."""
    is_known: bool = True
    """False where something unread may grant more: an unknown chart, unresolved options, or `docker exec`."""

    def may_have(self, capability: str) -> bool:
        """Return whether the process has `capability`, or could have it for all that the repository shows."""
        return self.is_privileged or not self.is_known or not self.capabilities.isdisjoint((capability, "ALL"))

    @property
    def drops_root(self) -> bool:
        """Whether a user other than root is named."""
        return self.user is not None and self.user.value.partition(":")[0] not in ("root", "0")


def capability_names(typed: Iterable[Text]) -> frozenset[str]:
    """Return capabilities in the spelling that `Privileges` uses. One text may list several."""
    names = (name for text in typed for name in text.value.upper().replace(",", " ").split())
    return frozenset(name.removeprefix("CAP_") for name in names)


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
    privileges: Privileges = Privileges()
    memlock_override: Input | None = None
    """A limit that replaces the container's own: from `ulimit -l` before the server, or Podman's `--ulimit host`."""
    network: Network = field(default_factory=Network)
    listen: ListenAddress | None = None
    """Where the server listens. Runtimes leave it None, and the engine fills it in from its flags and defaults."""
    folder: Text | None = None
    """The working directory, where the deployment sets one."""
    setup: tuple[Launch, ...] = ()
    """The commands that may run before it in its own container or host, in order, such as `pip install vllm`.

    They are a script's earlier commands without their wrappers, and a unit's `ExecStartPre=` lines.
    """
    setup_elsewhere: Callable[[], list[Launch]] = list
    """Returns what runs before it outside its container: init containers, or the commands before `docker run`."""
    after_start: tuple[list[Text], ...] = ()
    """The commands that its runtime runs in its container once that has started, such as a `postStart` hook."""
    staged: dict[str, str] = field(default_factory=dict)
    """The address that an operator fetches each model from, by the path or unresolved word that stands for it."""
    in_ray_cluster: bool = False
    """True where KubeRay runs its pod. Rules read `uses_ray`, which also knows of `ray start`."""
    group_size: Input | None = None
    """The number of pods in its LeaderWorkerSet group, with the leader. None outside such a group."""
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

    @property
    def memlock(self) -> Input | None:
        """The limit on locked memory that the server starts with: a size, "unlimited", Unknown, or None if not set."""
        return self.container.memlock if self.memlock_override is None else self.memlock_override

    @property
    def uses_ray(self) -> bool:
        """Whether it is part of a Ray cluster, by its resource, its variables or a command that runs before it."""
        programs = (word.value.rpartition("/")[2] for step in self.setup for word in step.argv[:2])
        has_variables = any(name.startswith("RAY_") for name in self.env)
        return self.in_ray_cluster or has_variables or not _STARTS_RAY.isdisjoint(programs)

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
