"""The probes and health checks that a runtime runs against a container."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formulas.tree import Input

# A script that has another way to pass does not match: it may only end in `|| exit 1` or the like.
_FIRST_PROGRAM = re.compile(r"\s*(?:exec +)?([\w./-]+) (?:(?!\|\|)[^;\n])*(?:\|\| *(?:exit [1-9]|false))?\s*")


class Probe(Struct, frozen=True):
    """One check. A timing that is not typed holds the runtime's default, and its `typed` is None."""

    kind: Literal["startup", "liveness", "readiness", "health"]
    """The first three are Kubernetes' probes, and `health` is Docker's or Podman's health check."""
    span: Span
    delay: Input
    """The time before a failure counts: `initialDelaySeconds` or `start_period`."""
    period: Input
    failures: Input
    """The number of failures in a row that fail the check."""
    command: tuple[Text, ...] = ()
    """What it runs in the container. A check in shell form is given as `/bin/sh -c SCRIPT`."""
    port: Text | None = None
    """The number or name of the port that an HTTP, TCP or gRPC probe calls."""
    path: Text | None = None
    scheme: str = ""
    """`http`, `https`, `tcp` or `grpc`. It is empty for a command."""
    host: str = ""
    """The address that it calls, where that is not the pod's own."""
    is_awaited: bool = False
    """Whether a Compose service waits for this health check, and is not started if it fails."""

    @property
    def is_fatal(self) -> bool:
        """Whether its failure restarts the container, or stops the deployment."""
        return self.kind in ("startup", "liveness") or self.is_awaited

    @property
    def program(self) -> Text | None:
        """The name of the program without which it cannot pass, if that is plain and is one of the image's."""
        if not self.command:
            return None
        program = self.command[0]
        if program.value.rpartition("/")[2] in ("sh", "bash") and len(self.command) > 2:
            match = _FIRST_PROGRAM.fullmatch(self.command[2].value)
            if match is None:
                return None
            program = self.command[2][slice(*match.span(1))]
        folder = re.match(r"(?:/usr)?/bin/", program.value)
        return program[folder.end() :] if folder else program
