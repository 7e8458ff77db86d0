"""Checks that a server's probes wait until it has downloaded and loaded its model."""

from __future__ import annotations

import posixpath
import re
from math import ceil

from pinledger.core.findings import Rule
from pinledger.core.quantities import Quantity
from pinledger.engines.engine import Unsupported
from pinledger.engines.settings import figure
from pinledger.engines.startup import Startup
from pinledger.ledger.servers import ServerEntry
from pinledger.models.lock_file import LockedModel
from pinledger.rules.builtin.checklist import Checklist
from pinledger.rules.builtin.model_cache import downloaded_models
from pinledger.runtimes.probes import Probe

TOO_SHORT = Rule(
    "probe-too-short",
    "warning",
    "A probe gives up sooner than the server is likely to have downloaded and loaded its model.",
    "add a startup probe, or raise its failureThreshold",
)
_DOWNLOADED_PER_SECOND, _READ_PER_SECOND = 10**8, 2 * 10**9
"""Bytes, over a gigabit line and from an NVMe disk."""
_PARAMETERS = re.compile(r"(?<![a-z0-9.])([0-9]{1,4}(?:\.[0-9]{1,2})?)([bm])(?![a-z])")


def check_probes(checks: Checklist, entry: ServerEntry) -> None:
    """Check the probes of a server that answers them itself."""
    launch, startup = entry.server.launch, entry.server.engine.startup
    if not launch.probes or launch.front is not None:
        return
    if isinstance(startup, Unsupported):
        checks.skip_unsupported(entry, "its probe", startup)
        return
    by_kind = {probe.kind: probe for probe in launch.probes if probe.is_fatal}
    if first := by_kind.get("startup") or by_kind.get("liveness") or by_kind.get("health"):
        _check_time(checks, entry, startup, first)


def _check_time(checks: Checklist, entry: ServerEntry, startup: Startup, probe: Probe) -> None:
    server, model = entry.server, entry.server.model_knob()
    delay, period, failures = figure(probe.delay), figure(probe.period), figure(probe.failures)
    if startup.seconds is None or model is None or delay is None or period is None or failures is None:
        return
    if probe.command and not any(re.search(r"https?://|localhost|127\.0\.0\.1", word.value) for word in probe.command):
        return  # It may pass as soon as the process exists.
    cache = startup.cache(server)
    # Even an emptyDir outlives a restart, so a download into any mount gets further each time.
    downloads = bool(downloaded_models(server)) and cache is not None and server.launch.mount_at(cache.value) is None
    locked = [one.download_bytes for _, one in entry.models.entries if isinstance(one, LockedModel)]
    size = sum(locked) or _size_in_name(str(model.value)) or startup.usual_bytes
    needed = startup.seconds + (size / _DOWNLOADED_PER_SECOND if downloads else 0)
    needed += 0 if startup.accepts_while_loading and probe.scheme == "tcp" else size / _READ_PER_SECOND
    allowed = delay + period * failures
    if allowed >= needed:
        return
    weights = f"{'' if locked else 'perhaps '}{Quantity.of(round(size / 10**9, 1), 'GB')}"
    work = f"download {weights} at 100 MB/s and start" if downloads else f"read {weights} at 2 GB/s and start"
    what, remedy = f"the {probe.kind} probe restarts the container", ""
    if probe.kind == "health":
        what, remedy = "the health check fails the services that wait for it", "raise start_period"
    message = f"{what} after {float(allowed):g} s, and the server needs about {ceil(needed)} s to {work}"
    details = ["no volume holds the model cache, so each new container downloads again"] if downloads else []
    checks.report(TOO_SHORT.at(probe.span, message, remedy, details=details), entry)


def _size_in_name(name: str) -> float | None:
    """Return the bytes of a model that is not locked, at one for each parameter in a name such as `Qwen3-8B`."""
    match = _PARAMETERS.search(posixpath.basename(name.rstrip("/")).lower())
    return float(match[1]) * (10**9 if match[2] == "b" else 10**6) if match else None
