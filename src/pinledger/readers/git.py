"""Asks git about the repository."""

from __future__ import annotations

import os
import subprocess


class GitError(Exception):
    """Git is missing, or refused. The message is fit to print."""


def run_git(root: str, *arguments: str) -> bytes:
    # A hook's GIT_DIR or GIT_INDEX_FILE would point git at something other than `root`.
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    command = ["git", "-C", root, "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=environment | {"LC_ALL": "C"})
    except OSError as error:
        raise GitError(f"git could not be run: {error.strerror}") from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip().removeprefix("fatal: "))
    return done.stdout


def tracked_files(root: str) -> set[str]:
    """Empty where `root` is not a git repository."""
    if not os.path.exists(os.path.join(root, ".git")):
        return set()
    try:
        return set(os.fsdecode(run_git(root, "ls-files", "-z")).split("\0")) - {""}
    except GitError:
        return set()
