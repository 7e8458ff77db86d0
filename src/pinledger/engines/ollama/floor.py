"""The least memory that Ollama needs to keep one model on its GPUs. It follows server/sched.go and llm/."""

from __future__ import annotations

from msgspec.structs import replace

from pinledger.core.quantities import UNITS, Quantity
from pinledger.engines.floors import NOTHING, Floor, FloorContext, unknown
from pinledger.engines.llama_cpp.cache import BYTES_PER_VALUE, CachePlan, bytes_per_value, cache_size
from pinledger.engines.llama_cpp.floor import OVERHEAD
from pinledger.engines.llama_cpp.slots import trained_length
from pinledger.engines.llama_cpp.weights import GpuTensors
from pinledger.engines.ollama.arguments import BY_GPU
from pinledger.engines.settings import Settings, figure, setting, since
from pinledger.formats.document import to_plain
from pinledger.formulas.tree import Formula, Input, cases, lift, minimum, total
from pinledger.formulas.values import Unknown
from pinledger.models.gguf_shape import GgufMetadata, GgufShape, read_shape
from pinledger.models.keys import OLLAMA
from pinledger.models.lock_file import LockedModel

_RUNS_LLAMA_SERVER = (0, 30)
_FLASH_ATTENTION_BY_MODEL = (0, 11)
_LEAST_DEFAULT_CONTEXT = 4096
_LLAMA_CPP_NAMES = {"gptoss": "gpt-oss", "qwen25vl": "qwen2vl"}
_ONE_SLOT = "lfm2 lfm2moe nemotron_h nemotron_h_moe qwen35 qwen35moe qwen3next qwen3vl qwen3vlmoe"
_WITH_FLASH_ATTENTION = f"{_ONE_SLOT} gemma3 gemma4 gpt-oss gptoss mistral3 qwen3 qwen3moe"
"""The architectures for which a release before 0.30 may turn flash attention on unasked."""
_RESERVE = Quantity.of(457, UNITS["MiB"])
"""What releases before 0.30 leave free on a card: `MinimumMemory` in ml/device.go."""
_FIT_MARGIN = Quantity.of(1024, UNITS["MiB"])


def floor(context: FloorContext) -> Floor | Unknown:
    """Return the floor for one of the server's models."""
    settings, model = context.settings, context.model
    if model is None or model.format != "gguf":
        return Unknown("its models are not in the lock")
    metadata = GgufMetadata(model)
    shape = read_shape(metadata, name=_LLAMA_CPP_NAMES.get(model.architecture, ""))
    tokens = _parameter(context, model, "num_ctx")
    tokens = settings.knobs["context_length"] if tokens is None or not figure(tokens) else tokens
    cache = _cache(context, metadata, shape, tokens)
    gpu_cache = _cache(context, metadata, shape, lift(_LEAST_DEFAULT_CONTEXT)) if tokens.value == BY_GPU else cache

    depth = metadata.count("block_count")
    ties_output = isinstance(shape, GgufShape) and shape.architecture.may_tie_output
    tensors = GpuTensors.of(model, depth, depth - metadata.count("nextn_predict_layers"), ties_output=ties_output)
    gpu_weights = tensors.size(context.fact_name("layer_weights"))
    layers = figure(_parameter(context, model, "num_gpu"))
    if layers == 0:
        gpu_weights = gpu_cache = NOTHING
    elif layers is not None and 0 < layers <= depth:
        gpu_weights = gpu_cache = unknown("the model's num_gpu leaves some of its layers on the CPU")

    def default_cache(room: Formula) -> Formula:
        return _cache(context, metadata, shape, _default_context(room))

    context_setting = "num_ctx" if tokens.kind == "fact" else "OLLAMA_CONTEXT_LENGTH"
    follows_cards = tokens.value == BY_GPU and layers is None and not figure(settings.knobs["gpu_overhead"])
    # A projector is left on the CPU when memory is short, which slows only images.
    projectors = [each for each in context.projectors if each.key.partition("#")[0] == model.key]
    weights = [each.weights(f"{context.prefix}projector.weights") for each in projectors]
    return Floor(
        weights=total([model.weights(context.fact_name("weights")), *weights]),
        cache=cache,
        gpu_weights=gpu_weights,
        gpu_cache=gpu_cache,
        spread="over-cards",
        cache_for_room=default_cache if follows_cards and isinstance(shape, GgufShape) else None,
        when_short="refuses" if (layers or 0) > depth else "spills",
        severity="warning",  # the server goes on, and a request may choose another context
        overhead=_overhead(settings),
        downloads_to=_store(settings),
        remedy=f"for {model.key.removeprefix(OLLAMA)}, set a lower {context_setting} or "
        "OLLAMA_NUM_PARALLEL, or OLLAMA_KV_CACHE_TYPE=q8_0 with OLLAMA_FLASH_ATTENTION=1, or pull a smaller model",
    )


def _default_context(room: Formula) -> Formula:
    """Return the context that releases from 0.15.5 pick for the memory of all cards, in server/routes.go."""
    large, medium = (room >= Quantity.of(size, UNITS["GiB"]) for size in (47, 23))
    return cases(large, 262144, medium, 32768, _LEAST_DEFAULT_CONTEXT)


def _store(settings: Settings) -> str:
    """Return the folder that models are pulled into, or "" if that is not known."""
    if (folder := settings.launch.env.get("OLLAMA_MODELS")) is not None:
        return "" if folder.unknown else folder.value
    return "/root/.ollama/models" if settings.is_official and "HOME" not in settings.launch.env else ""


def _parameter(context: FloorContext, model: LockedModel, name: str) -> Input | None:
    """Return a parameter that comes with the model, which wins over the server's settings."""
    node = model.config.entries.get(f"ollama.{name}")
    if node is None or type(value := to_plain(node)) is not int:
        return None
    return Input(
        context.fact_name(name), Quantity.of(value), node.span, "fact", note=f"{node.span.path}:{node.span.line}"
    )


def _cache(context: FloorContext, metadata: GgufMetadata, shape: GgufShape | Unknown, tokens: Formula) -> Formula:
    """Return the least cache of any of Ollama's runners, which differ in padding and in what sliding layers keep."""
    if isinstance(shape, Unknown):
        return unknown(shape.reason)
    slots, size = _slots(context.settings, metadata), _value_size(context.settings, metadata.model)
    each = minimum(tokens, trained_length(context, metadata))
    cells = context.named("full_cells", each * slots, "tokens in a layer with full attention", in_gib=False)
    sliding = minimum(each, shape.sliding_window) * slots
    plan = CachePlan(full_cells=cells, sliding_cells=sliding, states=slots, key_bytes=size, value_bytes=size)
    return cache_size(plan, shape.layers, metadata.model, context.fact_name(""))


def _slots(settings: Settings, metadata: GgufMetadata) -> Formula:
    """Return the requests that the model serves at once. An automatic number falls to one when memory is short."""
    knob = settings.knobs["num_parallel"]
    is_embedding = metadata.get("pooling_type") is not None
    if is_embedding or metadata.model.architecture in _ONE_SLOT.split() or knob.value == BY_GPU:
        return lift(1)
    return replace(knob, format=knob.format and replace(knob.format, minimum=1))


def _value_size(settings: Settings, model: LockedModel) -> Formula:
    """Return the bytes of one cached number. Before 0.30, OLLAMA_KV_CACHE_TYPE needs flash attention."""
    knob, flash = settings.knobs["kv_cache_type"], setting(settings, "flash_attention")
    by_default = since(settings, *_FLASH_ATTENTION_BY_MODEL) and model.architecture in _WITH_FLASH_ATTENTION.split()
    may_quantize = flash is not False and (flash is not None or by_default or since(settings, *_RUNS_LLAMA_SERVER))
    if not may_quantize:
        return lift(BYTES_PER_VALUE["f16"])
    knob = replace(knob, value=knob.value.lower()) if isinstance(knob.value, str) else knob
    return bytes_per_value(knob, offered=("f16", "q8_0"))


def _overhead(settings: Settings) -> Quantity:
    """Return what Ollama keeps free beside a model. From 0.30, OLLAMA_GPU_OVERHEAD no longer places layers."""
    if since(settings, *_RUNS_LLAMA_SERVER):
        has_own_margin = "LLAMA_ARG_FIT_TARGET" in settings.launch.env
        return Quantity.of(OVERHEAD.low + (0 if has_own_margin else _FIT_MARGIN.low), UNITS["B"])
    return Quantity.of(_RESERVE.low + (figure(settings.knobs["gpu_overhead"]) or 0), UNITS["B"])
