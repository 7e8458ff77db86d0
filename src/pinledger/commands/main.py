"""The entry point: parses the command line, runs one command, and lets no traceback out."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

from pinledger.commands.parser import build_parser
from pinledger.commands.tuning import tune

_INTERRUPTED = 130


def program() -> NoReturn:
    """Leaves without first freeing every object, which takes as long as checking ten deployments."""
    # Either may have been closed, and the exit code still answers.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    tune()
    code = main()
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    os._exit(code)


def main(argv: list[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from pinledger.commands.context import run_command

        module = import_module(f"{__package__}.{arguments.command}")
        text, code = run_command(module.run, arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"pinledger: cannot write the output: {error.strerror}", file=sys.stderr)
            return 2
    return code
