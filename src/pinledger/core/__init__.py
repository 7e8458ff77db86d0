"""Spans, located text, quantities, findings, limits and secrets. Nothing here does I/O."""
