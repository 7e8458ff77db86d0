"""Checks that the volume for a server's models is mounted where the engine keeps them."""

from __future__ import annotations

import re

from pinledger.core.findings import Label, Rule
from pinledger.engines.engine import PulledModels, Unsupported
from pinledger.engines.server import Server
from pinledger.engines.startup import Startup
from pinledger.ledger.servers import ServerEntry
from pinledger.models.references import ModelReference
from pinledger.rules.builtin.checklist import Checklist
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.mounts import Mount

NOT_MOUNTED = Rule(
    "model-cache-not-mounted",
    "warning",
    "A volume for a server's models does not keep them: the engine looks elsewhere, or it goes with the pod.",
    "mount the volume where the engine looks, or point the engine at the volume",
)
_FOR_THE_HUB = re.compile(r"huggingface|(?<![a-z])hf(?![a-z])")


def downloaded_models(server: Server) -> list[ModelReference]:
    """Return the models that the server's arguments make it download."""
    loads = server.engine.loads
    return [] if isinstance(loads, PulledModels) else [model for model in loads(server) if model.key]


def check_model_cache(checks: Checklist, entry: ServerEntry) -> None:
    """Check a containerised server that downloads models, and has a volume that nothing else explains."""
    server, launch, engine = entry.server, entry.server.launch, entry.server.engine
    keeps_host_files = launch.container.image is None or launch.runtime == "apptainer"
    if keeps_host_files or not launch.mounts or isinstance(engine.startup, Unsupported):
        return
    cache = engine.startup.cache(server)
    if cache is None or not (isinstance(engine.loads, PulledModels) or downloaded_models(server)):
        return
    holder = launch.mount_at(cache.value)
    if holder and holder.is_ephemeral and isinstance(engine.loads, PulledModels) and not launch.after_start:
        message = "the volume for its models is deleted with the pod, so each new pod starts with none"
        checks.report(NOT_MOUNTED.at(holder.span, message, "use a PersistentVolumeClaim"), entry)
    if (holder and _lasts(holder)) or any(mount.target.startswith(f"{cache.value}/") for mount in launch.mounts):
        return
    for mount in filter(_lasts, launch.mounts):
        if _is_for_models(mount, engine.startup) and not mount.is_read_only and not _is_used(mount, launch):
            message = f"the server keeps its models in {cache.value}, which is outside the volume at {mount.target}"
            related = [] if cache.origin == "engine-default" else [Label(cache.span, "this places the cache")]
            checks.report(NOT_MOUNTED.at(mount.span, message, related=related), entry)
            return


def _is_for_models(mount: Mount, startup: Startup) -> bool:
    """Return whether its path or name says so. A host's folder of models may well hold only other servers' files."""
    names = f"{mount.target} {mount.name or mount.source}"
    is_models_volume = mount.kind != "bind" and "model" in names
    return (
        is_models_volume or bool(_FOR_THE_HUB.search(names)) or mount.target.rpartition("/")[2] in startup.cache_names
    )


def _lasts(mount: Mount) -> bool:
    return mount.kind in ("bind", "volume", "claim", "other")


def _is_used(mount: Mount, launch: Launch) -> bool:
    """Return whether an argument, a variable or a set-up command names the mount, or may do so."""
    words = (*launch.argv, *launch.env.values(), *(word for step in launch.setup for word in step.argv))
    return "$" in mount.target or any(mount.target in word.value for word in words)
