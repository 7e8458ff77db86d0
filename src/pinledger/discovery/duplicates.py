"""Tells when a script and a deployment that runs it are one server, so that it is listed and checked once."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from pinledger.engines.server import Server
from pinledger.runtimes.scripts import reader as scripts


class ServerPlace(NamedTuple):
    """The file in which a server was found, and the script's command behind it."""

    found_in: str
    name: str
    command: tuple[str, int] | None
    """The path and offset of the script's command that starts it, where a script does."""

    @classmethod
    def of(cls, path: str, server: Server) -> ServerPlace:
        """Return the place of a server that was found by reading the file at `path`."""
        span = server.launch.command_span
        return cls(path, server.name, (span.path, span.start) if span else None)


def started_by_deployments(places: Collection[ServerPlace]) -> set[ServerPlace]:
    """Return the servers of scripts that a service, a pod or a unit among `places` starts by running that script.

    The deployment's reading is the one to keep, since it knows the image, the variables and the limits.
    """
    scripted = [place for place in places if place.command]
    deployed = {place.command for place in scripted if not _is_script(place)}
    return {place for place in scripted if place.command in deployed and _is_script(place)}


def _is_script(place: ServerPlace) -> bool:
    is_template = place.found_in.endswith(".j2") and place.command is not None and place.command[0] == place.found_in
    return is_template or scripts.may_hold(place.found_in.lower())
