"""llama.cpp's `llama-server`, and the forks that keep its name."""

from pinledger.engines.engine import Engine, Signs
from pinledger.engines.llama_cpp import arguments, logs

ENGINE = Engine(
    name="llama.cpp",
    title="llama-server",
    signs=Signs(
        programs=("llama-server", "llama serve", "llama server"),
        word=r"llama[-_.]?cpp(?![-_]python)|llama-server|ik[-_]llama",
        official=r"ghcr\.io/(?:ggml-org|ggerganov)/llama\.cpp",
        entrypoint="{server}",
        signature=("--ctx-size", "--n-gpu-layers", "-ngl"),
    ),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=logs.LOGS,
)
