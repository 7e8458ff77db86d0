"""Renders a report or a diff as one self-contained page, which runs no script and fetches nothing."""
