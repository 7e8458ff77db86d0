"""Parses the command line, runs one command, and lets no traceback out."""

from __future__ import annotations

import gc
import io
import os
import sys
from typing import NoReturn

from pinledger.commands.parser import build_parser

_INTERRUPTED = 130
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def program() -> NoReturn:
    """Run the command line as the installed program, and exit with its code."""
    # Either may have been closed, and the exit code still answers.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    # A run makes millions of small objects and few cycles, so the usual collections cost a fifth of its time.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # `check` runs nothing but rule modules, and looking through every installed package for plugins is slow.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    code = main()
    gc.freeze()  # spares the interpreter's last collection
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would replace the exit code if that failed.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    """Run one command, print its output, and return its exit code."""
    arguments = build_parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # Imported after parsing, so that `--help` is instant.
        from pinledger.commands.context import run_command
        from pinledger.commands.registry import command_named

        text, code = run_command(command_named(arguments.command), arguments)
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
