"""Shell text, read as bash would read it. Nothing is executed, and what only running it could tell is unresolved."""
