"""LLMKube's InferenceService, with the Model that it names."""

from __future__ import annotations

import re
from collections.abc import Callable

from msgspec import Struct

from pinledger.core.text import Text
from pinledger.formats.document import Node, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.container import OUTSIDE
from pinledger.runtimes.kubernetes.nodes import build, count_at, truth_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads.flags import FlagMapping, is_given, words_for
from pinledger.runtimes.launch import Unresolved
from pinledger.runtimes.network import KubernetesService, ServicePort

_ROPE = (
    FlagMapping("type", "--rope-scaling"),
    FlagMapping("factor", "--rope-scale"),
    FlagMapping("originalContext", "--yarn-orig-ctx", "positive"),
)
_LLAMA_CPP = (
    FlagMapping("contextSize", "--ctx-size", "positive"),
    FlagMapping("parallelSlots", "--parallel", "positive", yields=True),
    FlagMapping("jinja", "--jinja", "switch"),
    FlagMapping("cacheTypeCustomK|cacheTypeK", "--cache-type-k"),
    FlagMapping("cacheTypeCustomV|cacheTypeV", "--cache-type-v"),
    FlagMapping("moeCPUOffload", "--cpu-moe", "switch"),
    FlagMapping("moeCPULayers", "--n-cpu-moe", "positive"),
    FlagMapping("noKvOffload", "--no-kv-offload", "switch"),
    FlagMapping("tensorOverrides", "--override-tensor", "each"),
    FlagMapping("batchSize", "--batch-size", "positive"),
    FlagMapping("uBatchSize", "--ubatch-size", "positive"),
    FlagMapping("noWarmup", "--no-warmup", "switch"),
    FlagMapping("reasoningBudget", "--reasoning-budget"),
    FlagMapping("metadataOverrides", "--override-kv", "each"),
)
_SPECULATION = (FlagMapping("nDraftMax", "--spec-draft-n-max", "positive"), FlagMapping("pMin", "--spec-draft-p-min"))
_SPECULATION_TYPES = {"mtp": "draft-mtp", "draft": "draft-simple", "disabled": "none", "": "none"}
_LLAMA_CPP_MODES = {
    "embedding": (("--embedding",), ("--pooling", "last"), ("--cache-ram", "0")),
    "rerank": (("--reranking",), ("--embedding",), ("--pooling", "rank"), ("--cache-ram", "0")),
}
_SPLIT_MODES = {"row": "row", "tensor": "row", "none": "none"}
_VLLM = (
    FlagMapping("vllmConfig.maxModelLen", "--max-model-len"),
    FlagMapping("vllmConfig.quantization", "--quantization"),
    FlagMapping("vllmConfig.dtype", "--dtype"),
    FlagMapping("vllmConfig.kvCacheCustomDtype|vllmConfig.kvCacheDtype", "--kv-cache-dtype"),
    FlagMapping("vllmConfig.enablePrefixCaching", "--enable-prefix-caching", "switch"),
    FlagMapping("vllmConfig.enableChunkedPrefill", "--enable-chunked-prefill", "switch"),
    FlagMapping("vllmConfig.maxNumBatchedTokens", "--max-num-batched-tokens"),
    FlagMapping("vllmConfig.attentionBackend", "--attention-backend"),
    FlagMapping("vllmConfig.enableExpertParallel", "--enable-expert-parallel", "switch"),
    FlagMapping("parallelSlots", "--max-num-seqs", "positive", yields=True),
)
_VLLM_WITH_GPU = (
    FlagMapping("vllmConfig.cpuOffloadGB", "--cpu-offload-gb"),
    FlagMapping("vllmConfig.gpuMemoryUtilization", "--gpu-memory-utilization"),
)
_SGLANG = (
    FlagMapping("modelRef", "--served-model-name", yields=True),
    FlagMapping("sglangConfig.expertParallelSize", "--ep", "positive"),
    FlagMapping("sglangConfig.dataParallelSize", "--dp", "positive"),
    FlagMapping("sglangConfig.contextLength", "--context-length"),
    FlagMapping("sglangConfig.chunkedPrefillSize", "--chunked-prefill-size"),
    FlagMapping("sglangConfig.maxRunningRequests", "--max-running-requests"),
    FlagMapping("sglangConfig.quantization", "--quantization"),
    FlagMapping("sglangConfig.kvCacheCustomDtype|sglangConfig.kvCacheDtype", "--kv-cache-dtype"),
    FlagMapping("sglangConfig.attentionBackend", "--attention-backend"),
    FlagMapping("sglangConfig.toolCallParser", "--tool-call-parser"),
    FlagMapping("sglangConfig.reasoningParser", "--reasoning-parser"),
    FlagMapping("sglangConfig.chatTemplate", "--chat-template"),
    FlagMapping("sglangConfig.trustRemoteCode", "--trust-remote-code", "switch"),
)
_SGLANG_WITH_GPU = (FlagMapping("sglangConfig.memFractionStatic", "--mem-fraction-static"),)
_KEYS_NOT_MAPPED = ("speculative", "loraAdapters", "loraModules")


class _Service(Struct):
    spec: Node
    model: Node | None
    """The spec of its Model, when that is in the repository."""

    @property
    def extra(self) -> list[Node]:
        return items_at(self.spec, "extraArgs")

    @property
    def gpus(self) -> Text | None:
        places = (node_at(self.model, "hardware", "gpu", "count"), node_at(self.spec, "resources", "gpu"))
        return next((text for node in places if (text := text_at(node)) and count_at(node) != 0), None)

    @property
    def weights(self) -> Text:
        source = text_at(self.model, "source") or text_at(self.spec, "modelRef")
        why = "the operator chooses where it keeps the model"
        return Text.unresolved(source.span if source else self.spec.span, why, source.value if source else "<model>")

    def words(self, table: tuple[FlagMapping, ...], with_gpu: tuple[FlagMapping, ...] = ()) -> list[Text]:
        return words_for(table + (with_gpu if self.gpus or not self.model else ()), self.spec, self.extra)

    def ranks(self, config: str, flag: str) -> list[object]:
        """Return the flag for tensor parallelism. Without a figure of its own, the operator uses all of its GPUs."""
        size = text_at(self.spec, config, "tensorParallelSize") or self.gpus
        return [flag, size] if size and size.value != "1" else []


def _llama_cpp(service: _Service) -> list[object]:
    spec, gpu = service.spec, node_at(service.model, "hardware", "gpu")
    words: list[object] = ["--model", service.weights]
    has_gpu = service.gpus or items_at(gpu, "resourceClaims")
    if has_gpu:
        words += ["--n-gpu-layers", text_at(gpu, "layers") if count_at(gpu, "layers") else "99"]
    if service.gpus and service.gpus.value != "1":
        words += ["--split-mode", _SPLIT_MODES.get(string_at(gpu, "sharding", "strategy"), "layer")]
    if (has_gpu or not service.model) and truth_at(spec, "flashAttention"):
        words += [build(word, (node_at(spec, "flashAttention") or spec).span) for word in ("--flash-attn", "on")]
    if (rope := node_at(spec, "ropeScaling")) and not is_given("--rope-scaling", service.extra):
        words += words_for(_ROPE, rope)
    words += service.words(_LLAMA_CPP)
    if speculation := node_at(spec, "speculativeDecoding"):
        kind = string_at(speculation, "type")
        if (kind := _SPECULATION_TYPES.get(kind, kind)) != "none":
            words += [build(word, speculation.span) for word in ("--spec-type", kind)]
            if draft := text_at(speculation, "draftModelRef") or text_at(speculation, "draftModel"):
                words += ["-md", Text.unresolved(draft.span, service.weights.unknown)]
            words += words_for(_SPECULATION, speculation)
    if (projector := text_at(service.model, "mmproj")) and not is_given("--mmproj", service.extra):
        words += ["--mmproj", Text.unresolved(projector.span, service.weights.unknown)]
    for setting in _LLAMA_CPP_MODES.get(string_at(spec, "mode"), ()):
        words += () if is_given(setting[0], service.extra) else setting
    return words


def _vllm(service: _Service) -> list[object]:
    ranks = service.ranks("vllmConfig", "--tensor-parallel-size")
    return [service.weights, *ranks, *service.words(_VLLM, _VLLM_WITH_GPU)]


def _sglang(service: _Service) -> list[object]:
    ranks = service.ranks("sglangConfig", "--tp")
    return ["--model-path", service.weights, *ranks, *service.words(_SGLANG, _SGLANG_WITH_GPU)]


class _Runtime(Struct, frozen=True):
    image: str
    """Without the tag, which changes with the operator's version."""
    command: tuple[str, ...]
    port: str
    args: Callable[[_Service], list[object]]


_LLAMA_CPP_IMAGE = "ghcr.io/ggml-org/llama.cpp:server"
_RUNTIMES = {
    "llamacpp": _Runtime(_LLAMA_CPP_IMAGE, (), "8080", _llama_cpp),
    "llamacpp-router": _Runtime(_LLAMA_CPP_IMAGE, (), "8080", lambda _: ["--models-dir", "/models"]),
    "vllm": _Runtime("vllm/vllm-openai", ("vllm", "serve"), "8000", _vllm),
    "sglang": _Runtime("lmsysorg/sglang", ("python3", "-m", "sglang.launch_server"), "30000", _sglang),
}


def _staged(service: _Service, placement: Placement) -> dict[str, str]:
    """Return the address of each file that the operator fetches, by the word that stands for it in the arguments."""
    source, speculation = text_at(service.model, "source"), node_at(service.spec, "speculativeDecoding")
    if source is None or source.unknown:
        return {}
    # Extra arguments may name a file in the operator's cache, whose folder is a hash of the source.
    folders = re.findall("/models/[0-9a-f]{16}(?=/)", " ".join(map(string_at, service.extra)))
    staged = dict.fromkeys(folders, source.value) | {source.value: _primary_file(service.model)}
    for name in filter(None, (string_at(service.model, "mmproj"), string_at(speculation, "draftModel"))):
        staged[name] = f"{source.value.rstrip('/')}/{name}"
    if (name := string_at(speculation, "draftModelRef")) and (draft := placement.find("Model", name)):
        staged[name] = _primary_file(node_at(draft.resource.node, "spec"))
    return staged


def _primary_file(model: Node | None) -> str:
    source, first = string_at(model, "source"), string_at(model, "files", 0)
    return f"{source.rstrip('/')}/{first}" if first.endswith(".gguf") else source


def _gpu_resource(model: Node | None) -> str:
    """Return the resource that the operator asks for a model's GPUs by."""
    name, vendor, runtime = (string_at(model, "hardware", "gpu", key) for key in ("resourceName", "vendor", "runtime"))
    amd = "devic.es/dri-render" if runtime.lower() in ("vulkan", "rocm") else "amd.com/gpu"
    return name or {"amd": amd, "intel": "gpu.intel.com/i915"}.get(vendor.lower(), "nvidia.com/gpu")


def from_inference_service(placement: Placement) -> list[Workload]:
    """Return the workload that the operator builds for an InferenceService."""
    resource = placement.resource
    spec = node_at(resource.node, "spec") or resource.node
    model = placement.find("Model", string_at(spec, "modelRef"))
    service = _Service(spec, node_at(model.resource.node, "spec") if model else None)
    name = string_at(spec, "runtime") or "llamacpp"
    runtime, args = _RUNTIMES.get(name), list[object](items_at(spec, "args"))
    if runtime:
        port = text_at(spec, "containerPort") or text_at(spec, "endpoint", "port") or runtime.port
        host = [] if is_given("--host", service.extra) else ["--host", text_at(spec, "bindAddress") or "::"]
        args = [*runtime.args(service), "--port", port, *host, *service.extra]
    elif name != "generic":
        return []
    memory = node_at(spec, "resources", "hostMemory" if string_at(spec, "resources", "hostMemory") else "memory")
    container: dict[str, object] = {
        "name": name,
        "image": text_at(spec, "image") or (runtime and runtime.image),
        "command": [*(items_at(spec, "command") or (runtime.command if runtime else ()))],
        "args": args,
        "env": node_at(spec, "env"),
        # The operator makes memory a request, and sets no limit.
        "resources": {"requests": {"memory": memory}, "limits": {_gpu_resource(service.model): service.gpus}},
        "volumeMounts": node_at(spec, "extraVolumeMounts"),
        "securityContext": node_at(spec, "securityContext"),
        "startupProbe": node_at(spec, "probeOverrides", "startup"),
    }
    is_native = string_at(service.model, "hardware", "accelerator") == "metal"
    if is_native and name == "llamacpp":
        container["image"] = Text.unresolved(resource.span, "an agent runs the Mac's own build", "<image>")
        container["command"] = ["llama-server"]
    pod = {
        **{key: node_at(spec, key) for key in ("nodeSelector", "affinity")},
        "containers": [container],
        "volumes": node_at(spec, "extraVolumes"),
        "enableServiceLinks": name != "vllm",
        "securityContext": node_at(spec, "podSecurityContext"),
    }
    gaps = [
        Unresolved(f"{name}Config.{key}", "the flags that it stands for are not read", node.span)
        for key in _KEYS_NOT_MAPPED
        if (node := node_at(spec, f"{name}Config", key))
    ]
    if not model and runtime:
        gaps.append(Unresolved(f"Model {string_at(spec, 'modelRef')}", OUTSIDE, service.weights.span))
    is_active = not truth_at(spec, "suspend")
    workload = Workload(resource.name, resource.span, build(pod, resource.span), active=is_active, unresolved=gaps)
    workload.is_complete, workload.staged = not is_native, _staged(service, placement)
    # The operator's Service sends its port to the same number, whatever `containerPort` says.
    endpoint = text_at(spec, "endpoint", "port") or Text.placed("8080", resource.span, "derived")
    ports = (ServicePort(endpoint, endpoint, text_at(spec, "endpoint", "nodePort")),)
    workload.services = [KubernetesService(resource.names[-1].replace(".", "-"), "", resource.span, ports)]
    workload.labels = dict.fromkeys(("app", "inference.llmkube.dev/service"), build(resource.names[-1], resource.span))
    return [workload.scaled_by(node_at(spec, "replicas"))]
