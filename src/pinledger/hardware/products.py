"""Reads the catalogue of cards from cards.csv."""

from __future__ import annotations

import csv
from functools import cache
from pathlib import Path

from msgspec import Struct


class Product(Struct, frozen=True):
    """One model of card, in one size."""

    vendor: str
    family: str
    """Its name without a size, such as `A100`."""
    gb: int
    """Its nominal size."""
    reported_mib: int | None = None
    ecc_mib: int | None = None
    """What it reports while ECC is on, if it ships so and that takes some of its memory."""
    target: str = ""
    """A compute capability such as `8.9`, or a gfx target such as `gfx1100`. Other vendors have none."""
    unified: bool = False
    also_called: tuple[str, ...] = ()
    is_slice: bool = False
    """Whether it is a MIG slice of a card."""

    @property
    def name(self) -> str:
        """Return the name that selects this product and no other size of it."""
        return f"{self.family} {self.gb}GB"

    @property
    def memory_mib(self) -> int:
        """Return the most that the card reports, so that what exceeds this certainly does not fit."""
        return self.reported_mib or self.gb * 1024

    @property
    def compute_capability(self) -> tuple[int, int] | None:
        """Return an NVIDIA card's major and minor version."""
        major, dot, minor = self.target.partition(".")
        return (int(major), int(minor)) if dot else None


def read_table(name: str) -> list[dict[str, str]]:
    """Return the rows of one of this package's CSV files, without its comment lines."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


@cache
def catalogue() -> tuple[Product, ...]:
    """Return every known product."""
    return tuple(
        Product(
            row["vendor"],
            row["name"],
            int(row["gb"]),
            int(row["reported"]) if row["reported"] else None,
            int(row["with_ecc"]) if row["with_ecc"] else None,
            row["target"],
            row["unified"] == "yes",
            tuple(filter(None, row["also_called"].split("|"))),
        )
        for row in read_table("cards.csv")
    )
