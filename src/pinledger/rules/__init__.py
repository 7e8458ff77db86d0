"""Shipped rule modules, and the checks that need no configuration."""
