"""Captured output as readings: one module for each engine or kind of report, mostly tables."""
