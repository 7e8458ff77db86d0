"""Reads captured output: the boots in a server's log, and reports of GPUs and memory.

Each engine describes its own lines with a `LogFormat`.
"""
