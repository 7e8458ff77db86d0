"""What Ollama needs in order to come up. The programs follow the last stage of its Dockerfile."""

from pinledger.engines.constraints import Versions
from pinledger.engines.startup import ImageGap, Startup, cache_folder

_PLAIN, _ROCM = r"ollama/ollama:(?!.*rocm).*", r"ollama/ollama:.*rocm"
_CLIENTS = ("curl", "wget", "nc", "python", "python3")

STARTUP = Startup(
    seconds=None,
    cache=lambda server: cache_folder(server, (("OLLAMA_MODELS", ""), ("HOME", ".ollama/models"))),
    cache_names=(".ollama", "ollama"),
    missing_programs=(
        ImageGap(_CLIENTS, _PLAIN, "ollama list"),
        # Early ROCm images were built on AMD's development image.
        ImageGap(_CLIENTS, _ROCM, "ollama list", Versions((0, 6)), is_certain=False),
    ),
    missing_gpus=(
        # Vulkan is in the plain image, and is known to be off by default up to 0.23.
        ImageGap(("AMD",), _PLAIN, "the rocm tag, or OLLAMA_VULKAN=1", Versions((), (0, 24)), unless="OLLAMA_VULKAN"),
        ImageGap(("NVIDIA",), _ROCM, "the tag without rocm"),
    ),
)
