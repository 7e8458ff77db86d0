"""Runs ledgers and checks over a repository and gathers one Report."""
