"""The options of one run of `check`."""

from __future__ import annotations

from msgspec import Struct

from pinledger.check.batches import Progress
from pinledger.repo.workspace import Workspace


class Options(Struct, frozen=True):
    """What a run does beyond the checks themselves."""

    settled: bool = False
    """Blocks on owed guards too."""
    budgets: bool = False
    """Gives each guard its terms, for drawing."""
    pins: bool = True
    """Compares pin files and checked prose. Off for a state that is only being tried, or is another revision's."""
    pin_lines: bool = True
    """Keeps the lines of each pin file in the report. Only those of waivers stay otherwise."""
    work_tree: Workspace | None = None
    """The workspace that rule modules come from, when the files are those of another revision."""
    progress: Progress | None = None
    paths_are_named: bool = False
    """Blocks on each path that could not be checked, since a user asked for it by name."""
