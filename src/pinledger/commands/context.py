"""Holds what every command starts from: the repository, the paths asked for, and how to answer."""

from __future__ import annotations

import contextlib
import os
import posixpath
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinledger.check.report import COULD_NOT_RUN, Report, exit_code
from pinledger.check.root import absolute, locate, path_in
from pinledger.check.scope import STANDARD_INPUT
from pinledger.core import limits
from pinledger.core.findings import PINS_PREFIX, Finding, InputError
from pinledger.ledger.paths import is_ledger
from pinledger.models.lock_file import LOCK_PATH
from pinledger.output import json, text
from pinledger.output.redaction import redacted
from pinledger.output.registry import renderer
from pinledger.output.style import Style, counted
from pinledger.repo.letter_case import remedy_for_missing
from pinledger.repo.tree import Overlay, WorkTree
from pinledger.repo.workspace import Workspace, under
from pinledger.rules.workflow import USAGE
from pinledger.runtimes.kubernetes.rendering import rendering


class Answer(NamedTuple):
    text: str
    code: int


class Context:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.format: str = arguments.format
        here = absolute(os.getcwd())
        places = [absolute(name) for name in _path_arguments(arguments) if os.path.lexists(name)]
        self.tree = WorkTree(locate(places or [here], here))
        self.workspace = Workspace(self.tree)
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
        self.style = Style.within(self.tree.root, here, colour, width)

    def path(self, name: str) -> str:
        """Return a path from the command line as a path of the repository. Raises InputError."""
        try:
            os.lstat(name)
        except PermissionError:
            raise USAGE.error(None, f"{name} is in a folder that is closed to this user", "make it readable") from None
        except (OSError, ValueError):
            raise USAGE.error(None, f"{name} does not exist", remedy_for_missing(name)) from None
        return path_in(self.tree, absolute(name))

    def paths(self) -> list[str]:
        """Return the PATH arguments. For `-`, standard input becomes a file of the workspace."""
        names = self.arguments.paths or ["."]
        if "-" in names:
            self.workspace = Workspace(Overlay(self.tree, {STANDARD_INPUT: _piped_bytes()}))
        paths = (STANDARD_INPUT if name == "-" else self.path(name) for name in names)
        return ["" if path == LOCK_PATH else path for path in paths]  # the lock bears on every server

    def ledgers(self) -> list[str]:
        """Return the ledgers that --ledger names, or those under the working folder, or else all of them."""
        name = self.arguments.ledger or "."
        # A remedy gives a ledger's path from the root, wherever it is printed.
        place = name if not os.path.lexists(name) and self.tree.is_file(name) else self.path(name)
        if self.tree.is_file(place):
            if not is_ledger(place):
                raise USAGE.error(None, f"{self.arguments.ledger} is not a ledger", "name a ledger.yaml, or its folder")
            return [place]
        everywhere = [path for path in self.tree.files() if is_ledger(path)]
        below = list(filter(under([place]), everywhere))
        if self.arguments.ledger:
            if not below:
                remedy = "correct the path; if the folder is ignored, name the ledger's file"
                raise USAGE.error(None, f"there is no ledger in {self.arguments.ledger}", remedy)
            return [path for path in below if posixpath.dirname(path) == place] or below
        return below or everywhere

    def one_ledger(self, candidates: Sequence[str], what: str) -> str:
        """Return the only one of `candidates`, which are the ledgers that have `what`. Raises InputError."""
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            raise USAGE.error(
                None, f"no ledger has {what}", "correct the name, or start a ledger with `pinledger init`"
            )
        listed = ", ".join(self.style.path(path) for path in candidates[:8]) + (", ..." if len(candidates) > 8 else "")
        raise USAGE.error(None, f"{len(candidates)} ledgers have {what}: {listed}", "choose one with --ledger")

    def report(self, report: Report) -> Answer:
        """Return a whole report in the format that was asked for."""
        if self.format != "text":  # any other is a page for other people, or an artifact that CI keeps
            report = redacted(report, self.workspace)
        if self.format == "github" and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
            from pinledger.output.github import job_summary

            _append_job_summary(path, job_summary(report, self.style))
        return Answer(renderer(self.format)(report, self.style), report.exit_code)

    def answer(self, findings: Sequence[Finding], body: str, **data: Any) -> Answer:
        """Return a command's own output: the findings and then `body` as text, or the findings and `data` as JSON."""
        code = exit_code(findings)
        if self.format == "json":
            return Answer(json.document(findings, self.style, **data), code)
        return Answer((text.findings_text(findings, self.style) + body).rstrip("\n") + "\n", code)

    def answer_to_writing(self, report: Report, body: str, **data: Any) -> Answer:
        """Return the output of `set` or `update`. It omits findings about pins, and as text only counts owed guards."""
        owed, findings = ([], report.findings) if self.format == "json" else report.owed_and_others()
        if owed:
            body = f"{counted(len(owed), 'guard')} owed after boot; `pinledger check` says why\n{body}"
        return self.answer([one for one in findings if not one.rule.startswith(PINS_PREFIX)], body, **data)


def run_command(run: Callable[[Context], Answer], arguments: Namespace) -> Answer:
    try:
        context = Context(arguments)
    except FileNotFoundError:
        print("pinledger: the working folder no longer exists", file=sys.stderr)
        return Answer("", COULD_NOT_RUN)
    try:
        # What a rule module prints must not end up inside JSON or XML.
        with contextlib.redirect_stdout(sys.stderr), rendering(getattr(arguments, "render", False)):
            return run(context)
    except InputError as error:
        findings = list(error.findings)
    except Exception as error:
        from pinledger.rules.loader import crash_finding

        findings = [crash_finding(error, None)]
    return context.answer(findings, "") if context.format == "text" else context.report(Report(findings))


def _piped_bytes() -> bytes:
    """Return all of standard input. Raises InputError if it is closed, a terminal, or too large."""
    remedy = "pipe the manifests in, as in `helm template . | pinledger check -`"
    if sys.stdin is None or sys.stdin.isatty():
        raise USAGE.error(None, "nothing is piped to standard input", remedy)
    try:
        piped = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise USAGE.error(None, f"cannot read standard input: {str(error.strerror).lower()}", remedy) from None
    if len(piped) > limits.FILE_BYTES:
        raise limits.OVER_LIMIT.error(None, f"standard input is larger than {limits.FILE_BYTES // 2**20} MiB")
    return piped


def _append_job_summary(path: str, page: str) -> None:
    try:
        with open(path, "a", encoding="utf-8") as stream:
            stream.write(f"\n{page}")
    except OSError as error:
        print(f"pinledger: cannot write the job summary: {error.strerror}", file=sys.stderr)


def _path_arguments(arguments: Namespace) -> list[str]:
    single = (getattr(arguments, key, None) for key in ("ledger", "path", "file"))
    return [*getattr(arguments, "paths", ()), *filter(None, single)]
