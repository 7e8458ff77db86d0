"""Figures in comments and Markdown that a marker ties to a value."""
