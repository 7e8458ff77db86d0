"""The keys of the lock file, each of which says where a model comes from.

A key is worked out from the repository's files alone, so that `check` finds a model's entry without the model.
"""

from __future__ import annotations

import posixpath
import re
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

HUB, OLLAMA = "hf://", "ollama://"
DEFAULT_QUANT = "latest"
"""Stands for the quantization that llama.cpp picks when `-hf` names none."""
OLLAMA_REGISTRY = "registry.ollama.ai"

_NAME = r"\w[\w.-]{0,95}"
_HUB_KEY = re.compile(
    rf"hf://(?P<repo>{_NAME}(?:/{_NAME})?)(?:@(?P<revision>[^/:#]+))?(?::(?P<quant>[\w.+-]+))?(?:/(?P<path>[^#]*))?"
    r"(?:#(?P<companion>\w+))?",
    re.ASCII,
)
_HUB_URL = re.compile(
    rf"https?://(?:www\.)?(?:huggingface\.co|hf\.co)/({_NAME}/{_NAME})(?:/(?:resolve|blob|tree)/([^/]+)(?:/(.*))?)?/?"
)
_HUB_CACHE = re.compile(rf"(?:^|/)models--({_NAME}?)--({_NAME})/snapshots/([0-9a-f]{{40}})(?:/(.*))?$")
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^?#]+)", re.IGNORECASE)
_OLLAMA_NAME = re.compile(
    r"(?:(?P<scheme>https?)://)?(?:(?:(?P<host>\w[\w.:-]*)/)?(?P<owner>\w[\w.-]*)/)?(?P<name>\w[\w.-]*)"
    r"(?::(?P<tag>\w[\w.-]*))?",
    re.ASCII,
)


class HubKey(Struct, frozen=True):
    """`hf://REPO[@REVISION][:QUANT][/PATH][#COMPANION]`: a Hugging Face repository, or a file or folder in one."""

    repo: str
    revision: str = ""
    quant: str = ""
    """Selects a GGUF file as llama.cpp's `-hf` does."""
    path: str = ""
    companion: str = ""
    """Selects the file that llama.cpp loads beside that one, such as `mmproj`."""

    @classmethod
    def parse(cls, key: str) -> HubKey | None:
        if (match := _HUB_KEY.fullmatch(key)) is None:
            return None
        repo, revision, quant, path, companion = match.groups("")
        return cls(repo, unquote(revision), quant, path.strip("/"), companion)

    def __str__(self) -> str:
        revision = "" if self.revision == "main" else quote(self.revision, safe="")
        parts = (("@", revision), (":", self.quant), ("/", self.path), ("#", self.companion))
        return HUB + self.repo + "".join(mark + part for mark, part in parts if part)


class OllamaKey(Struct, frozen=True):
    """`ollama://[[HOST/]OWNER/]NAME:TAG`: a model as `ollama pull` names it."""

    scheme: str
    host: str
    owner: str
    name: str
    tag: str

    @classmethod
    def parse(cls, name: str) -> OllamaKey | None:
        """Return the key for a name, with or without `ollama://`. Ollama's defaults fill in what it leaves out."""
        if (match := _OLLAMA_NAME.fullmatch(name.removeprefix(OLLAMA))) is None:
            return None
        scheme, host, owner, name, tag = match.groups("")
        return cls(scheme or "https", host or OLLAMA_REGISTRY, owner or "library", name, tag or "latest")

    def __str__(self) -> str:
        place = f"{self.host}/{self.owner}/" if self.scheme == "https" else f"http://{self.host}/{self.owner}/"
        return f"{OLLAMA}{place.removeprefix(f'{OLLAMA_REGISTRY}/').removeprefix('library/')}{self.name}:{self.tag}"


def remote_key(address: str) -> str | None:
    """Return the key for a URL, an `hf://` or `ollama://` address, or a snapshot's path in a Hugging Face cache.

    A URL loses its credentials and its query, either of which may be a secret. Anything else gives None.
    """
    if address.startswith(HUB):
        return str(hub) if (hub := HubKey.parse(address)) else None
    if address.startswith(OLLAMA):
        return str(ollama) if (ollama := OllamaKey.parse(address)) else None
    if url := _URL.match(address):
        bare = url[1].lower() + url[2]
        if match := _HUB_URL.fullmatch(bare):
            return str(HubKey(match[1], unquote(match[2] or ""), path=unquote(match[3] or "").strip("/")))
        return bare
    if match := _HUB_CACHE.search(address):
        return str(HubKey(f"{match[1]}/{match[2]}", match[3], path=(match[4] or "").strip("/")))
    return None


def key_inside(key: str, path: str) -> str:
    """Return the key of the file or folder at `path` in the Hub repository or the folder that `key` names."""
    if hub := HubKey.parse(key):
        return str(replace(hub, path=posixpath.join(hub.path, path).strip("/")))
    return f"{key.rstrip('/')}/{path}" if path else key
