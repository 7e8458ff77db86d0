import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from pinledger.commands.main import main

pytest_plugins = ["pytester"]

PROJECT = Path(__file__).parent.parent


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Repo:
    """A folder to run pinledger in, in this process."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        """Text is dedented, and bytes are written as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text
        (self.root / name).write_bytes(text.replace(old, new).encode())
        return self

    def copy_env(self, name):
        """One of this project's deployments, with its schemas and rule modules, or with the lock if it has no ledger."""
        for folder in (f"envs/{name}", "schemas", "rules"):
            shutil.copytree(PROJECT / folder, self.root / folder, dirs_exist_ok=True)
        if not (PROJECT / "envs" / name / "ledger.yaml").exists():
            shutil.copy(PROJECT / "models.lock.yaml", self.root)
        return self

    def run(self, *arguments, stdin=b"", cwd="."):
        out, err, real_stdin = io.StringIO(), io.StringIO(), sys.stdin
        sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        try:
            with contextlib.chdir(self.root / cwd), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        finally:
            sys.stdin = real_stdin
        return Result(code, out.getvalue(), err.getvalue())

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).out)

    def findings(self, *arguments):
        """The errors and warnings of `check`, other than those about pins."""
        found = self.json("check", *arguments)["findings"]
        return [f for f in found if f["severity"] != "note" and not f["rule"].startswith("pins-")]

    def rules(self, *arguments):
        return sorted(finding["rule"] for finding in self.findings(*arguments))

    def ledger(self, *arguments):
        """The JSON of the only ledger."""
        (ledger,) = self.json("check", *arguments)["ledgers"]
        return ledger

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def commit(self, message="Change the deployment"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    for variable in ("CI", "GITHUB_STEP_SUMMARY", *(name for name in os.environ if name.startswith("GIT_"))):
        monkeypatch.delenv(variable, raising=False)
    root = tmp_path / "repo"
    root.mkdir()
    return Repo(root.resolve())
