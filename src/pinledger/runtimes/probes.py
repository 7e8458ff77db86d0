"""The probes and health checks that a runtime runs against a container."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formulas.tree import Input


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
