"""Names a ledger and the files that go with it."""

from __future__ import annotations

from typing import Literal, get_args

SideFile = Literal["pins", "observed"]
_SIDE_ENDINGS = tuple(f".{kind}.yaml" for kind in get_args(SideFile))


def is_ledger(path: str) -> bool:
    return path.endswith(("/ledger.yaml", ".ledger.yaml")) or path == "ledger.yaml"


def side_file(ledger: str, kind: SideFile) -> str:
    """Return the path of a ledger's pin file or observation file."""
    return f"{ledger.removesuffix('.yaml')}.{kind}.yaml"


def owner_of(path: str) -> str | None:
    """Return the ledger that a pin or observation file belongs to, or None for any other file."""
    is_side_file = path.endswith(_SIDE_ENDINGS) and is_ledger(owner := f"{path.rsplit('.', 2)[0]}.yaml")
    return owner if is_side_file else None
