"""How a server names a model, and what the lock knows of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Scalar
from pinledger.models.keys import HubKey, remote_key

Role = Literal["model", "draft", "projector"]

# These folder names are no owners on the Hub, so `models/llama` is a path.
_HUB_NAME = re.compile(r"(?!(?:models?|checkpoints|weights)/)\w[\w.-]*(?:/\w[\w.-]*)?(?<!\.gguf)", re.ASCII)
_HUB_GGUF = re.compile(rf"({_HUB_NAME.pattern}):([\w.+-]+)", re.ASCII)


class ModelReference(Struct, frozen=True):
    """A model that a server's arguments name. Each engine's folder declares these."""

    role: Role
    text: Text
    """The name, address or path, as the server is given it."""
    key: str | None = None
    """Its key in the lock. None for a path, which is followed through the server's mounts, and for an unknown name."""
    is_optional: bool = False
    """True for a file that is loaded only if the model's repository has one, such as the projector of `-hf`."""
    created_as: str = ""
    """The key of the model that is created, where `text` is the path of a Modelfile."""
    parameters: Mapping[str, Scalar] = {}
    """Those that a Modelfile sets on top of the model."""
    variant: Text | None = None
    """The further argument that chooses a revision or a file of that repository."""

    @classmethod
    def by_name_or_path(cls, role: Role, text: Text, revision: Text | None, on_modelscope: bool) -> ModelReference:
        """Return the reference for what Transformers takes: a Hub repository, `REPO:QUANT`, or else a path."""
        if text.unknown:
            return cls(role, text)
        gguf = _HUB_GGUF.fullmatch(text.value)
        if not gguf and not _HUB_NAME.fullmatch(text.value):
            return cls(role, text, remote_key(text.value))
        if on_modelscope:
            return cls(role, text, f"modelscope://{text.value}")
        if revision is not None and revision.unknown:
            return cls(role, Text.unresolved(revision.span, revision.unknown, text.value))
        key = HubKey(gguf[1], quant=gguf[2]) if gguf else HubKey(text.value)
        return cls(role, text, str(replace(key, revision=revision.value if revision else "")), variant=revision)


class ServerModel(Struct, frozen=True):
    """A model that a server loads, with its key in the lock."""

    role: Role
    name: str
    """The name or path as the server is given it, without secrets."""
    span: Span
    key: str | None
    """None where the repository does not say which model it is."""
    is_optional: bool = False
    unknown: str = ""
    """Why it has no key."""
    place: str = ""
    """Where a path leads through the server's mounts, such as `./models/m.gguf` or `/srv/models/m.gguf`."""
    folders: tuple[str, ...] = ()
    """Places on the host where `lock` may find it: the path itself, or the cache that the server mounts."""
    parameters: Mapping[str, Scalar] = {}
    """Those that a Modelfile sets on top of the model."""
