"""Edits knobs where they live: what `set` writes, and what `check --set` only tries."""
