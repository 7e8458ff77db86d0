"""Reads each file format into values that remember where they were typed."""
