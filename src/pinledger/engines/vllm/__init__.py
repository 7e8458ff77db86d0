"""vLLM: `vllm serve` and `python -m vllm.entrypoints.openai.api_server`."""

from pinledger.engines.engine import Engine, Signs
from pinledger.engines.vllm import arguments, logs

ENGINE = Engine(
    name="vllm",
    title="vLLM",
    signs=Signs(
        programs=(
            "vllm serve",
            "vllm.entrypoints.cli.main serve",
            "vllm.entrypoints.openai.api_server",
            "vllm.entrypoints.launchers.api_server.entry",
        ),
        word="vllm",
        official=r"vllm/vllm-openai(?:-(?:rocm|cpu|xpu))?|public\.ecr\.aws/q9t5s3a7/vllm-(?:cpu-|arm64-cpu-)?release-repo",
        entrypoint="{server}",
        signature=("--gpu-memory-utilization", "--max-num-seqs", "--max-num-batched-tokens", "--enforce-eager"),
    ),
    grammar=arguments.GRAMMAR,
    read=arguments.read,
    logs=logs.LOGS,
)
