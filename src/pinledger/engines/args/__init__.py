"""Reads an engine's command line, variables and config file, by the grammar that it declares."""
