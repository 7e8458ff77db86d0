"""The rules about a run itself: its paths, pins, waivers, marked figures, edits and history.

Other rules are declared beside the code that raises them. These are raised by `check`, `edit`, `history` and
`commands`, which lie above the catalogue in the layers, so they are declared here.
"""

from pinledger.core.findings import Rule

STRAY_FILE = Rule(
    "ledger-not-read",
    "error",
    "A file looks like a ledger or its observations, but its name keeps it from being read.",
    "name a ledger `ledger.yaml` or `NAME.ledger.yaml`",
)
NOTHING_TO_CHECK = Rule(
    "nothing-to-check",
    "error",
    "A run, or a ledger, has no guard, server or schema. Passing it would say that something had been checked.",
    "name a path with a ledger or a model server; `pinledger scan` lists what is seen and cannot be read",
)
PATH_NOT_CHECKED = Rule(
    "path-not-checked",
    "error",
    "A file, a folder or an input was named on the command line, and nothing in it could be checked.",
    "make it readable, or do not name it",
)
BAD_WAIVER = Rule(
    "waiver-invalid",
    "error",
    "A waiver lacks its reason or its largest shortfall, or names something that cannot be waived.",
    "complete it, or remove it",
)
UNUSED_WAIVER = Rule(
    "waiver-unused",
    "error",
    "A waiver excuses nothing. Left in place, it would hide the next real failure.",
    "remove it",
)
PINS_MISSING = Rule("pins-missing", "error", "A ledger has no pin file yet.", "run `pinledger update`, and commit it")
PINS_OUTDATED = Rule(
    "pins-outdated",
    "error",
    "Every guard holds, but the pin file records other figures.",
    "run `pinledger update`, and review the diff",
)
PINS_ORPHANED = Rule(
    "pins-orphaned",
    "error",
    "A pin file has no ledger, so the figures in it are no longer checked.",
    "restore the ledger, or run `pinledger update` to remove the pin file",
)
USAGE = Rule("usage", "error", "The command line names something that is not there.", "see `pinledger --help`")
STALE_PROSE = Rule(
    "pins-prose",
    "error",
    "A marked figure in a comment or a Markdown file is no longer its value.",
    "run `pinledger update`, and read the sentence again",
)
BAD_MARKER = Rule(
    "prose-marker",
    "error",
    "A marker names no value of a ledger, or follows no figure that could be that value.",
    "write the figure, its unit, and then the marker with the name of a value",
)
NO_SUCH_KNOB = Rule(
    "knob-not-found",
    "error",
    "A name that is to be set or explained belongs to no knob, or to several.",
    "run `pinledger scan` to see the servers and their knobs",
)
NOT_SETTABLE = Rule(
    "knob-not-settable",
    "error",
    "A knob that is to be set has no one place where its value is typed, or the new value would be misread there.",
    "edit the file by hand",
)
NOT_REPLAYED = Rule(
    "history-not-replayed",
    "warning",
    "Part of a range went unchecked: the clone is shallow, or a ledger's sources were not there yet.",
    "give a later range, or point the ledger at the files as they were then",
)
DEFAULT_MOVED = Rule(
    "default-moved",
    "warning",
    "A new image changes a default that the server relies on, so it runs with a setting that nobody typed.",
    "set the knob yourself, or accept the new default",
)
BUMP_UNCHECKED = Rule(
    "bump-unchecked",
    "note",
    "A new image is of a release whose flags and defaults are not known, so what it changes cannot be said.",
    "read its release notes, and prefer a tag that names the release",
)
