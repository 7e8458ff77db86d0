"""Mounts that replace a container's /dev/shm, whatever its `shm_size` and `ipc` say."""

from __future__ import annotations

import re

from pinledger.core.text import Text
from pinledger.runtimes.docker.sizes import size_knob
from pinledger.runtimes.launch import Container, Launch

SHM = "/dev/shm"


def mount_tmpfs(launch: Launch, mount: Text) -> None:
    """`mount` is `PATH` or `PATH:OPTIONS`."""
    if mount.value.partition(":")[0].rstrip("/") == SHM:
        size = re.search("[:,]size=([^,]*)", mount.value)
        mount_shm(launch, mount[size.start(1) : size.end(1)] if size else None)


def mount_shm(launch: Launch, size: Text | None) -> None:
    """A tmpfs at /dev/shm."""
    container = launch.container
    if size is None or size.value == "0":
        container.shm, container.shm_size = "unbounded", None
    elif size.value.endswith("%"):
        container.shm, container.shm_size = "unknown", None
    else:
        container.shm, container.shm_size = "sized", size_knob("tmpfs.size", size, launch.findings)


def covers_shm(container: Container, target: str) -> bool:
    return target == SHM or (target == "/dev" and container.shm == "default")


def bind_shm(container: Container, source: Text | None, target: str) -> None:
    """A volume whose `target` `covers_shm`."""
    is_the_hosts = source is not None and source.value.rstrip("/") == target
    container.shm, container.shm_size = "unbounded" if is_the_hosts else "unknown", None
