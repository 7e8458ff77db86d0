"""Asks what is running, and compares it with the repository, for `verify`. It only reads."""
