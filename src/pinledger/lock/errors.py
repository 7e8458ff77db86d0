"""Why one model could not be read."""

from __future__ import annotations


class ModelError(Exception):
    """The message is recorded in the lock, so it names no path on this machine and no secret."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


class StatusError(ModelError):
    """A server answered with an HTTP error."""

    def __init__(self, host: str, status: int, name: str) -> None:
        remedy = "correct its name" if status == 404 else "run `pinledger lock` again later" if status >= 429 else ""
        super().__init__(f"{host} answers HTTP {status} for {name}", remedy)
        self.status = status
