"""`lock --from PATH=SOURCE`, by which the user says where a model comes from."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pinledger.core.secrets import mask
from pinledger.models.keys import HUB, HubKey, key_inside, remote_key
from pinledger.models.references import ServerModel
from pinledger.rules.workflow import USAGE


class Origin(NamedTuple):
    source: str
    """A key such as `hf://org/repo/m.gguf`, or an absolute path on this machine."""
    is_local: bool = False


def origins_of(statements: Sequence[str], models: Sequence[ServerModel]) -> dict[str, Origin]:
    """Return the origin that the statements give each key. Raises InputError for one that is wrong or ambiguous."""
    origins: dict[str, Origin] = {}
    for statement in statements:
        path, equals, source = statement.partition("=")
        if not (path and equals and source):
            raise USAGE.error(None, f"--from {mask(statement)} is not PATH=SOURCE", _EXAMPLE)
        matches = [(model, inside) for model in models if (inside := _inside(path.rstrip("/"), model)) is not None]
        if not matches:
            known = sorted({model.name for model in models if model.place})
            remedy = f"use one of: {', '.join(known[:8])}{', ...' if len(known) > 8 else ''}" if known else ""
            raise USAGE.error(None, f"no server loads a model from {path}", remedy or "leave --from out")
        places = sorted({(model.place or model.name).removesuffix(inside).rstrip("/") for model, inside in matches})
        if len(places) > 1:
            message = f"{path} is {len(places)} different places: {', '.join(places[:8])}"
            raise USAGE.error(None, message, "name one of those in --from, or lock only the file of the server")
        origins |= {model.key: _origin(source, inside, model) for model, inside in matches if model.key}
    return origins


_EXAMPLE = "write it as in --from /models/m.gguf=hf://org/repo/m.gguf"


def _inside(path: str, model: ServerModel) -> str | None:
    """Return the model's path below `path`, which is "" if `path` names the model itself."""
    for name in filter(None, (model.name.rstrip("/"), model.place, model.key)):
        if model.key and not model.is_optional and f"{name}/".startswith(f"{path}/"):
            return name[len(path) + 1 :]
    return None


def _origin(source: str, inside: str, model: ServerModel) -> Origin:
    local = os.path.expanduser(source)
    if os.path.exists(local):
        return Origin(os.path.abspath(os.path.join(local, inside)), is_local=True)
    if (key := remote_key(source) or remote_key(HUB + source)) is None:
        raise USAGE.error(None, f"{mask(source)} is neither a path on this machine nor an address", _EXAMPLE)
    hub = HubKey.parse(key)
    if hub and not (inside or hub.path or hub.quant) and model.name.endswith(".gguf"):
        return Origin(str(replace(hub, path=posixpath.basename(model.name))))
    return Origin(key_inside(key, inside))
