"""Holds the work tree against other commits."""
