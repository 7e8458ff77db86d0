"""Builds each model in the real vLLM 0.22.0, with no GPU and no weights, and prints the cache that one request needs.

Run it with vLLM's own Python. It reads a JSON object of configs by name, fills each with Transformers' defaults, and
prints a JSON line for each: the whole config, and the bytes that vLLM's layers ask for before any padding.
"""

import json
import os
import sys
import tempfile
import types
from dataclasses import replace
from functools import partialmethod
from pathlib import Path
from unittest import mock

os.environ.update(HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1", VLLM_LOGGING_LEVEL="ERROR")
os.environ.update(GLOO_SOCKET_IFNAME="lo", VLLM_ALLOW_LONG_MAX_MODEL_LEN="1")
WINDOW, BUDGET = 16384, 2048


def stand_in_for_gpu():
    for name in ("_C", "_C_stable_libtorch", "vllm_flash_attn._vllm_fa2_C", "vllm_flash_attn._vllm_fa3_C"):
        sys.modules[f"vllm.{name}"] = types.ModuleType(name)
    import torch
    from vllm import platforms
    from vllm.platforms.cuda import NonNvmlCudaPlatform
    from vllm.platforms.interface import DeviceCapability

    class StandIn(NonNvmlCudaPlatform):
        get_device_capability = classmethod(lambda cls, device_id=0: DeviceCapability(8, 0))
        get_device_name = classmethod(lambda cls, device_id=0: "NVIDIA A100-SXM4-80GB")
        get_device_total_memory = classmethod(lambda cls, device_id=0: 81920 * 2**20)
        num_compute_units = classmethod(lambda cls, device_id=0: 108)
        current_device = classmethod(lambda cls: "meta")
        use_custom_allreduce = classmethod(lambda cls: False)

    platforms.current_platform = StandIn()
    torch.cuda.Stream = torch.cuda.Event = torch.Event = type("Nothing", (), {"__init__": lambda *_, **__: None})
    torch.cuda.current_device = torch.accelerator.current_device_index = lambda: "meta"
    torch.cuda.get_device_capability = lambda *_: (8, 0)
    torch.cuda.get_device_properties = lambda *_: types.SimpleNamespace(major=8, minor=0, multi_processor_count=108)
    torch.cuda._lazy_init = lambda: None
    from vllm import _custom_ops
    from vllm.model_executor import custom_op
    from vllm.model_executor.models import registry

    for name in dir(_custom_ops):
        if name.startswith("cutlass_") and "support" in name:
            setattr(_custom_ops, name, lambda *_: False)
    # An operator looks up its CUDA kernel when it is built, and is never run here.
    namespaces = type(torch.ops._C)
    namespaces.__getattr__ = partialmethod(_kernel, find=namespaces.__getattr__)
    custom_op.CustomOp.enabled = classmethod(lambda cls: False)
    registry._run_in_subprocess = lambda function: function()


def _kernel(namespace, name, find):
    try:
        return find(namespace, name)
    except AttributeError:
        if namespace.name != "_C" or name.startswith("__"):
            raise
        return types.SimpleNamespace(default=None, out=None)


def filled(config):
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    given = dict(config)
    kind = given.pop("model_type")
    whole = json.loads(transformers.AutoConfig.for_model(kind, **given).to_json_string(use_diff=False))
    return whole | given | {"architectures": config.get("architectures") or [MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[kind]]}


def cache_bytes(config, folder):
    import torch
    from vllm import distributed, platforms
    from vllm.config import set_current_vllm_config
    from vllm.engine.arg_utils import EngineArgs
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype

    Path(folder, "config.json").write_text(json.dumps(config))
    engine = EngineArgs(
        model=folder, dtype="bfloat16", max_model_len=WINDOW, max_num_batched_tokens=BUDGET, enforce_eager=True,
        skip_tokenizer_init=True, enable_prefix_caching=False, language_model_only=True,
    ).create_engine_config()  # fmt: skip
    with set_current_vllm_config(engine):
        if not torch.distributed.is_initialized():
            distributed.init_distributed_environment(1, 0, f"file://{folder}/store", 0, "gloo")
        distributed.destroy_model_parallel()  # only a model with experts gets a group for them
        distributed.initialize_model_parallel(1, 1, backend="gloo")
        engine.device_config.device = torch.device("meta")
        on_meta = mock.patch.object(type(platforms.current_platform), "device_type", "meta")
        with set_default_torch_dtype(torch.bfloat16), torch.device("meta"), on_meta:
            initialize_model(engine)
        layers = engine.compilation_config.static_forward_context.values()
        keeping = [
            x
            for x in layers
            if hasattr(x, "get_kv_cache_spec") and not getattr(x, "kv_sharing_target_layer_name", None)
        ]
        specs = filter(None, (layer.get_kv_cache_spec(engine) for layer in keeping))
        return sum(replace(spec, page_size_padded=None).max_memory_usage_bytes(engine) for spec in specs)


if __name__ == "__main__":
    stand_in_for_gpu()
    with tempfile.TemporaryDirectory() as top:
        for name, partial in json.load(sys.stdin).items():
            try:
                whole = filled(partial)
                answer = {"config": whole, "cache": cache_bytes(whole, tempfile.mkdtemp(dir=top))}
            except Exception as error:
                answer = {"error": f"{type(error).__name__}: {error}"}
            print("\n" + json.dumps({"name": name, **answer}), flush=True)
