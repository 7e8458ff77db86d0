"""The names of a ledger and of the files that go with it."""

from __future__ import annotations

import re
from typing import Literal

SideFile = Literal["pins", "observed"]
_LEDGER = re.compile(r"(?:^|[/.])ledger\.yaml$")
_SIDE_FILE = re.compile(r"(?:(?<=[/.]ledger)|(?<=^ledger))\.(?:pins|observed)(?=\.yaml$)")


def is_ledger(path: str) -> bool:
    return path.endswith("ledger.yaml") and _LEDGER.search(path) is not None


def side_file(ledger: str, kind: SideFile) -> str:
    return f"{ledger.removesuffix('.yaml')}.{kind}.yaml"


def owner_of(path: str) -> str | None:
    """The ledger that a pin or observation file belongs to. None for any other file."""
    owner = _SIDE_FILE.sub("", path) if "ledger." in path else path
    return owner if owner != path else None
