"""Finds the servers that a repository's files define, and what could not be read."""
