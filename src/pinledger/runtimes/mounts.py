"""What is mounted into a container."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formulas.tree import Input

MountKind = Literal["bind", "volume", "claim", "empty-dir", "tmpfs", "config", "secret", "other"]


class Mount(Struct, frozen=True):
    """One volume, bind mount or configuration at one place in a container."""

    target: str
    """The path as the container sees it, normalised."""
    kind: MountKind
    """`bind` is a path of the host, `volume` is Docker's, `claim` is a PersistentVolumeClaim, and `tmpfs` is RAM."""
    span: Span
    source: str = ""
    """The host's path as typed, or the name of the volume, claim, ConfigMap or Secret. It is "" where there is none."""
    sub_path: str = ""
    """The folder or file of the volume that is mounted, where that is not all of it."""
    is_read_only: bool = False
    files: dict[str, str | Text] = field(default_factory=dict)
    """What the repository holds of it, by the container's path: a file or folder's path, or a ConfigMap's content."""
    size: Callable[[], Input | None] = lambda: None
    """Returns the size of a claim or an emptyDir, where the repository states it. It may search for the claim."""
    condition: str | None = None
    """Its source as an observation's `volumes[...]` condition records it. None for a mount that is not recorded."""
    name: str = ""
    """The name of a pod's volume, by which the pod's containers share it."""
    is_ephemeral: bool = False
    """True for a claim that is made for one pod, and deleted with it."""

    def holds(self, path: str) -> bool:
        """Return whether the normalised `path` is the target, or lies under it."""
        return f"{path}/".startswith(f"{self.target.rstrip('/')}/")
