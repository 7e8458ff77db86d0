"""Reads the ledger file, and looks up the names that its formulas use. Observations and the pin format are here too."""
