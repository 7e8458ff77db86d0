"""Mounts that replace a container's /dev/shm, whatever its `shm_size` and `ipc` say."""

from __future__ import annotations

import posixpath
import re

from pinledger.core.text import Text
from pinledger.runtimes.docker.sizes import size_knob
from pinledger.runtimes.launch import Container, Launch
from pinledger.runtimes.mounts import Mount

SHM = "/dev/shm"


def mount_tmpfs(launch: Launch, mount: Text) -> None:
    """Mount a tmpfs that is written as `PATH` or `PATH:OPTIONS`."""
    target = posixpath.normpath(mount.value.partition(":")[0])
    launch.mounts.append(Mount(target, "tmpfs", mount.span))
    if target == SHM:
        size = re.search("[:,]size=([^,]*)", mount.value)
        mount_shm(launch, mount[size.start(1) : size.end(1)] if size else None)


def mount_shm(launch: Launch, size: Text | None) -> None:
    """Mount a tmpfs at /dev/shm."""
    container = launch.container
    if size is None or size.value == "0":
        container.shm, container.shm_size = "unbounded", None
    elif size.value.endswith("%"):
        container.shm, container.shm_size = "unknown", None
    else:
        container.shm, container.shm_size = "sized", size_knob("tmpfs.size", size, launch.findings)


def covers_shm(container: Container, target: str) -> bool:
    """Return whether a mount at `target` replaces the container's /dev/shm."""
    return target == SHM or (target == "/dev" and container.shm == "default")


def bind_shm(container: Container, source: Text | None, target: str) -> None:
    """Record that a volume replaces /dev/shm."""
    is_the_hosts = source is not None and source.value.rstrip("/") == target
    container.shm, container.shm_size = "unbounded" if is_the_hosts else "unknown", None
