"""Questions about a llama-server that several of its constraints ask."""

from __future__ import annotations

import re

from pinledger.engines.constraints import Facts
from pinledger.engines.images import parse_image
from pinledger.engines.settings import since

QUANTIZED = ("q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1")
NEWEST = (10**6,)
"""For what came with release 1.0, whose build number is not known."""
_JINJA_BY_DEFAULT, LAST_WITHOUT_JINJA = 7423, 7126
_BACKENDS = {"cuda": "cuda", "rocm": "rocm", "vulkan": "vulkan", "intel": "sycl", "musa": "musa"}
_BARE_NAME = re.compile(r"[\w./-]+")


def may_use_flash_attention(s: Facts) -> bool:
    return s.value("flash_attn") is not False


def cache_types(s: Facts) -> tuple[str, str]:
    return str(s.value("cache_type_k")), str(s.value("cache_type_v"))


def items(s: Facts, name: str) -> list[str]:
    """Return the items of a knob that is a list with commas, and that may be given several times."""
    return str(s.value(name) or "").replace(",", " ").split()


def stock_backend(s: Facts) -> str | None:
    """Return what an unaltered, published image calls its GPUs, such as `cuda`, or None if that is not known."""
    launch = s.settings.launch
    image = launch.container.image or (launch.front.container.image if launch.front else None)
    is_published = s.settings.is_official or (launch.front is not None and s.settings.version is not None)
    if image is None or image.unknown or not is_published or s.settings.is_altered:
        return None
    return next((backend for word, backend in _BACKENDS.items() if word in parse_image(image.value).tag), None)


def uses_jinja(s: Facts) -> bool | None:
    """Return whether chat templates are read as Jinja, or None if the default or the flags are not known."""
    if s.has("jinja"):
        return s.is_on("jinja")
    if s.settings.unresolved or s.settings.launch.env_is_partial:
        return None
    if since(s.settings, _JINJA_BY_DEFAULT):
        return True
    return None if since(s.settings, LAST_WITHOUT_JINJA + 1) else False


def names_a_template(s: Facts) -> bool:
    """Return whether --chat-template is a name or a path, and not the text of a template."""
    return not s.has("chat_template_file") and _BARE_NAME.fullmatch(str(s.value("chat_template"))) is not None
