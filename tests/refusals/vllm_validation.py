"""Runs vLLM 0.22.0's own start-up checks with no GPU, in a Python that has it installed.

Eight A100s are stood in for. Nothing is loaded or served, so what fails later (weights, kernels, memory) is not seen.
"""

import contextlib
import io
import json
import os
import sys
import types

ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # vLLM logs to stdout
os.environ.update(HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", VLLM_LOGGING_LEVEL="CRITICAL")
os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"  # as `vllm serve` sets it
os.environ.pop("VLLM_PYTHON", None)
for name in ("_C", "_C_stable_libtorch", "vllm_flash_attn._vllm_fa2_C", "vllm_flash_attn._vllm_fa3_C"):
    sys.modules[f"vllm.{name}"] = types.ModuleType(f"vllm.{name}")


def stand_in_for_the_gpus():
    from vllm import platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform
    from vllm.platforms.interface import DeviceCapability

    class StandIn(NonNvmlCudaPlatform):
        get_device_capability = classmethod(lambda cls, device_id=0: DeviceCapability(8, 0))
        get_device_name = classmethod(lambda cls, device_id=0: "NVIDIA A100-SXM4-80GB")
        get_device_total_memory = classmethod(lambda cls, device_id=0: 80 * 2**30)
        device_count = classmethod(lambda cls: 8)

    platforms.current_platform = StandIn()
    import vllm._custom_ops as ops
    import vllm.config.model

    for name in dir(ops):
        if name.startswith("cutlass_") and "support" in name:
            setattr(ops, name, lambda *_: True)
    vllm.config.model.is_cumem_allocator_available = lambda: True


def stand_in_for_the_model_files():
    """The folders hold only a config, so a reasoning parser is looked up and not given a tokenizer."""
    from vllm.config.reasoning import ReasoningConfig
    from vllm.model_executor.models import registry
    from vllm.reasoning import ReasoningParserManager

    registry._run_in_subprocess = lambda inspect: inspect()  # which would import vLLM again for each model
    ReasoningConfig.initialize_token_ids = lambda self, _: (
        self.reasoning_parser and ReasoningParserManager.get_reasoning_parser(self.reasoning_parser)
    )


def refusal(model, *words):
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.openai.api_server import validate_api_server_args
    from vllm.entrypoints.openai.cli_args import make_arg_parser, validate_parsed_serve_args
    from vllm.model_executor.model_loader import _LOAD_FORMAT_TO_MODEL_LOADER
    from vllm.tokenizers.registry import TokenizerRegistry
    from vllm.usage.usage_lib import UsageContext
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            args = make_arg_parser(FlexibleArgumentParser()).parse_args(["--model", model, *words])
        validate_parsed_serve_args(args)
        validate_api_server_args(args)
        config = AsyncEngineArgs.from_cli_args(args).create_engine_config(UsageContext.OPENAI_API_SERVER)
        # These two look-ups come later in start-up, when the weights and the tokenizer are loaded.
        _LOAD_FORMAT_TO_MODEL_LOADER[config.load_config.load_format]
        if config.model_config.tokenizer_mode not in ("auto", "slow"):
            TokenizerRegistry.tokenizers[config.model_config.tokenizer_mode]
    except SystemExit:
        return "parser: " + said.getvalue().rpartition("error: ")[2][:300]
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:300]


if __name__ == "__main__":
    stand_in_for_the_gpus()
    stand_in_for_the_model_files()
    for line in sys.stdin:
        variables = dict(os.environ)
        print(json.dumps(refusal(*json.loads(line))), file=ANSWERS, flush=True)
        os.environ.clear()  # some settings leave variables behind
        os.environ.update(variables)
