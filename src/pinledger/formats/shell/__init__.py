"""Reads shell text as bash would. Nothing is executed, and what only running it could tell is unresolved."""
