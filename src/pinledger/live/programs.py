"""Runs the programs that know a runtime or the host, within a time and a size."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import tempfile
import threading
from typing import TypeVar

import msgspec
import psutil
from msgspec import Struct

from pinledger.engines.live import UnreachedError

T = TypeVar("T")
MOST_BYTES = 16 * 2**20
"""The most that is read of one answer or one log."""


class Programs(Struct, frozen=True):
    """Runs programs from PATH, with no shell and no input."""

    seconds: float

    def has(self, program: str) -> bool:
        return shutil.which(program) is not None

    def output(self, *argv: str, is_log: bool = False) -> bytes:
        """Return what a program prints. Raises UnreachedError. A log has standard error too, and may be cut short."""
        program = shutil.which(argv[0])
        if program is None:
            raise UnreachedError(f"{argv[0]} is not on PATH")
        with tempfile.TemporaryFile() as errors:
            stderr = subprocess.STDOUT if is_log else errors
            try:
                run = subprocess.Popen(
                    [program, *argv[1:]], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr
                )
            except OSError as error:
                raise UnreachedError(f"{argv[0]} cannot be run: {str(error.strerror).lower()}") from None
            printed, is_late = self._read(run)
            errors.seek(0)
            complaint = (printed if is_log else errors.read(2000) or printed)[:2000].decode(errors="replace").strip()
        if is_late:
            raise UnreachedError(f"{argv[0]} gave no answer in {self.seconds:g} s", "allow it longer with --timeout")
        if len(printed) > MOST_BYTES:
            if is_log:
                return printed[: printed.rfind(b"\n") + 1]
            raise UnreachedError(f"{argv[0]} printed more than {MOST_BYTES // 2**20} MiB")
        if run.returncode:
            cause = complaint.splitlines()[0][:300] if complaint else f"exit code {run.returncode}"
            raise UnreachedError(f"{argv[0]} failed: {cause}", f"make {argv[0]} work for this user")
        return printed

    def json(self, shape: type[T], *argv: str) -> T:
        """Return what a program prints as a `shape`. Raises UnreachedError."""
        try:
            return msgspec.json.decode(self.output(*argv), type=shape)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            raise UnreachedError(f"what {argv[0]} printed is not the JSON that was asked for") from None

    def _read(self, run: subprocess.Popen[bytes]) -> tuple[bytes, bool]:
        """Return the output up to the limit, and whether the time ran out."""
        is_late = threading.Event()

        def give_up() -> None:
            is_late.set()
            _end(run)

        timer = threading.Timer(self.seconds, give_up)
        timer.daemon = True
        timer.start()
        with run:
            assert run.stdout is not None
            printed = run.stdout.read(MOST_BYTES + 1)
            if len(printed) > MOST_BYTES:
                _end(run)
        timer.cancel()
        return printed, is_late.is_set()


def _end(run: subprocess.Popen[bytes]) -> None:
    """End a program and its children, which would keep its output open."""
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(run.pid).children(recursive=True):
            child.kill()
    run.kill()
