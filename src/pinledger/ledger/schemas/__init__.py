"""Applies users' JSON Schemas, which type a source's keys and validate its values."""
