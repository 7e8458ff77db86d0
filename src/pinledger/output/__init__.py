"""Turns results into text. `registry` lists the formats of a report."""
