"""What the official images of Text Embeddings Inference hold, by their tags and Dockerfiles."""

from __future__ import annotations

import re

from pinledger.core.text import Text
from pinledger.engines.flags import History, parse_version
from pinledger.engines.images import Build, Image, parse_image
from pinledger.engines.settings import Settings, text_of

IMAGE_VARIABLES = {"PORT": "80", "HUGGINGFACE_HUB_CACHE": "/data"}
_PLATFORM = r"cpu|cuda|turing|hopper|arm64|ipex|xpu|hpu|[0-9]{2,3}"
_TAG = re.compile(rf"(?:(?:{_PLATFORM})-)*(?:latest|([0-9]{{1,3}}\.[0-9]{{1,3}}(?:\.[0-9]{{1,3}})?))?(?:-grpc)?")


def build_of(image: Image, history: History) -> Build:
    """Return the build that a tag such as `89-1.8` names. One without a patch number follows the newest patch."""
    match = _TAG.fullmatch(image.tag)
    if match is None or match[1] is None:
        return Build(True, is_floating=match is not None and not image.has_digest)
    named = parse_version(match[1])
    if len(named) == 2 and image.has_digest:
        return Build(True, is_frozen=True)
    patches = [version for version in history.versions if version[: len(named)] == named]
    return Build(True, match[1], max(patches, default=(*named, 0)[:3]))


def is_for_cpu(server: Settings) -> bool:
    """Return whether the server's image is a build without GPU support."""
    image = server.launch.container.image
    return image is not None and parse_image(image.value).tag.startswith("cpu")


def cache_of(server: Settings) -> Text | None:
    """Return the folder that it downloads into, where a setting or the official image names one."""
    folder = text_of(server, "huggingface_hub_cache") or server.launch.chart_env.get("HUGGINGFACE_HUB_CACHE")
    return None if folder is None or folder.unknown or server.doubt else folder
