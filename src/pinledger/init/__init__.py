"""Implements `init`: ledgers, schemas and pins for what a repository holds, and the jobs that check them."""
