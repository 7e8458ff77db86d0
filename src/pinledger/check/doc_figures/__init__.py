"""Checks the figures in comments and Markdown that a marker ties to a ledger's value."""
