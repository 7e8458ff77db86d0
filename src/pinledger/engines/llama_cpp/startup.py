"""What llama-server needs in order to come up. The programs follow the `server` stage of .devops/*.Dockerfile."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.constraints import Versions
from pinledger.engines.settings import Settings, since
from pinledger.engines.startup import HUB_CACHE, ImageGap, Startup, cache_folder

_SERVER, _SWAP = r"ghcr\.io/(?:ggml-org|ggerganov)/llama\.cpp:server", r"ghcr\.io/mostlygeek/llama-swap:"
_RELEASE = r"(?:-[bv][0-9.]+)?"
_OWN_CACHE = (("XDG_CACHE_HOME", "llama.cpp"), ("HOME", ".cache/llama.cpp"))
# It moved to the Hugging Face cache somewhere between these builds.
_KNOWN_WITH_OWN_CACHE, _KNOWN_WITH_HUB_CACHE = 8390, 9222


def _cache(server: Settings) -> Text | None:
    defaults: tuple[tuple[str, str], ...] = ()
    if since(server, _KNOWN_WITH_HUB_CACHE) and "model_url" not in server.knobs:
        defaults = HUB_CACHE
    elif not since(server, _KNOWN_WITH_OWN_CACHE + 1):
        defaults = _OWN_CACHE
    return cache_folder(server, (("LLAMA_CACHE", ""), *defaults))


STARTUP = Startup(
    seconds=0,
    accepts_while_loading=True,
    cache=_cache,
    cache_names=("llama.cpp",),
    missing_programs=(
        ImageGap(("wget", "nc", "python", "python3"), rf"{_SERVER}(?:-cuda[0-9]*)?{_RELEASE}", "curl"),
        ImageGap(("llama-server", "/usr/local/bin/llama-server"), rf"{_SERVER}.*", "/app/llama-server"),
        ImageGap(("/server", "/llama-server"), rf"{_SERVER}.*", "/app/llama-server", Versions((4291,))),
        ImageGap(("/app/llama-server",), rf"{_SWAP}unified.*", "/usr/local/bin/llama-server", is_certain=False),
    ),
    missing_gpus=(
        ImageGap(("NVIDIA", "AMD", "Intel"), _SERVER + _RELEASE, "a tag such as server-cuda or server-vulkan"),
        ImageGap(("AMD", "Intel"), rf"{_SERVER}-cuda.*", "the tag server-vulkan"),
        ImageGap(("NVIDIA",), rf"{_SERVER}-(?:rocm|intel).*", "the tag server-cuda"),
    ),
)
