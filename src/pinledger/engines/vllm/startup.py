"""What vLLM needs in order to come up. The programs follow the `vllm-base` stage of its docker/Dockerfile."""

from pinledger.engines.constraints import Versions
from pinledger.engines.startup import ImageGap, Startup, hub_cache

_CUDA_IMAGES = r"vllm/vllm-openai:.*"

STARTUP = Startup(
    seconds=60,
    cache=lambda server: hub_cache(server, "VLLM_USE_MODELSCOPE"),
    missing_programs=(
        ImageGap(("python",), _CUDA_IMAGES, "python3", is_certain=False),
        ImageGap(("wget",), _CUDA_IMAGES, "curl", Versions((0, 20)), is_certain=False),
    ),
    missing_gpus=(ImageGap(("AMD", "Intel"), _CUDA_IMAGES, "an image that is built for it"),),
)
