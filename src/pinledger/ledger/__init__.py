"""The ledger file: its models, name lookup, observations and pins."""
