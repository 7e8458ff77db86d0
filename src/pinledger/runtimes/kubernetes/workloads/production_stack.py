"""vLLM's production stack: its chart's `modelSpec` entries, and its operator's VLLMRuntime."""

from __future__ import annotations

from pinledger.core.quantities import parse_number
from pinledger.core.text import Text
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at, text_at
from pinledger.runtimes.kubernetes.nodes import build, count_at, key_span, truth_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.quantities import stated_size
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads.flags import FlagMapping, words_for
from pinledger.runtimes.kubernetes.workloads.helm import Release
from pinledger.runtimes.kubernetes.workloads.manifests import image_of, memory_only
from pinledger.runtimes.mounts import Mount
from pinledger.runtimes.network import KubernetesService, ServicePort

_CHART_MODEL = (
    FlagMapping("enableLoRA", "--enable-lora", "switch"),
    FlagMapping("enableTool", "--enable-auto-tool-choice", "switch"),
    FlagMapping("toolCallParser", "--tool-call-parser"),
)
_CHART_CONFIG = (
    FlagMapping("enableChunkedPrefill", "--enable-chunked-prefill", "either"),
    FlagMapping("enablePrefixCaching", "--enable-prefix-caching", "always"),
    FlagMapping("maxModelLen", "--max-model-len"),
    FlagMapping("dtype", "--dtype"),
    FlagMapping("tensorParallelSize", "--tensor-parallel-size"),
    FlagMapping("maxNumSeqs", "--max-num-seqs"),
    FlagMapping("gpuMemoryUtilization", "--gpu_memory_utilization"),
    FlagMapping("maxLoras", "--max_loras"),
    FlagMapping("runner", "--runner"),
    FlagMapping("convert", "--convert"),
)
_CHART_CONFIG_ON_RAY = (
    FlagMapping("enableChunkedPrefill", "--enable-chunked-prefill", "either"),
    FlagMapping("enablePrefixCaching", "--enable-prefix-caching", "switch"),
    FlagMapping("maxModelLen", "--max-model-len"),
    FlagMapping("dtype", "--dtype"),
    FlagMapping("tensorParallelSize", "--tensor-parallel-size"),
    FlagMapping("pipelineParallelSize", "--pipeline-parallel-size"),
    FlagMapping("maxNumSeqs", "--max-num-seqs"),
    FlagMapping("gpuMemoryUtilization", "--gpu-memory-utilization"),
    FlagMapping("maxLoras", "--max-loras"),
)
_OPERATOR = (
    FlagMapping("model.enableLoRA", "--enable-lora", "switch"),
    FlagMapping("model.enableTool", "--enable-auto-tool-choice", "switch"),
    FlagMapping("model.toolCallParser", "--tool-call-parser"),
    FlagMapping("vllmConfig.enableChunkedPrefill", "--enable-chunked-prefill", "always"),
    FlagMapping("vllmConfig.enablePrefixCaching", "--enable-prefix-caching", "always"),
    FlagMapping("model.maxModelLen", "--max-model-len", "positive"),
    FlagMapping("model.dtype", "--dtype"),
    FlagMapping("vllmConfig.tensorParallelSize", "--tensor-parallel-size", "positive"),
    FlagMapping("model.maxNumSeqs", "--max-num-seqs", "positive"),
    FlagMapping("vllmConfig.gpuMemoryUtilization", "--gpu_memory_utilization"),
    FlagMapping("vllmConfig.maxLoras", "--max_loras", "positive"),
)
_VLLM_IN_LMCACHE_IMAGE = "/opt/venv/bin/vllm"
_PEER_SETTINGS = ',"kv_connector_extra_config":{"discard_partial_chunks": false, "lmcache_rpc_port": "%s"}'
_CONFIGS = "<configs>"
_SHM_MOUNT = {"name": "shm", "mountPath": "/dev/shm"}


def fits(values: Node) -> bool:
    """Return whether `values` are written for this chart."""
    return bool(items_at(values, "servingEngineSpec", "modelSpec"))


def from_values(release: Release) -> list[Workload]:
    """Return a workload for each entry of `modelSpec`."""
    engine = entries_at(release.values)["servingEngineSpec"]
    return [_from_model(release, engine, model) for model in items_at(engine, "modelSpec") if entries_at(model)]


def _from_model(release: Release, engine: Node, model: Node) -> Workload:
    lmcache, config = node_at(model, "lmcacheConfig"), node_at(model, "vllmConfig")
    head = node_at(model, "raySpec", "headNode") if truth_at(model, "raySpec", "enabled") else None
    is_disaggregated = truth_at(lmcache, "enablePD")
    buffer = release.printed(node_at(lmcache, "cpuOffloadingBufferSize"), "cpuOffloadingBufferSize")
    env = [
        *([{"name": "VLLM_USE_V1", "value": "0"}] if string_at(config, "v0") == "1" else []),
        *items_at(engine, "env"),
        *items_at(model, "env"),
        *(_local_cpu("False", "0") if is_disaggregated else []),
        *(_local_cpu("True", buffer) if buffer and parse_number(buffer.value) != 0 else []),
    ]
    if devices := release.printed(node_at(lmcache, "cudaVisibleDevices"), "cudaVisibleDevices"):
        env.append({"name": "CUDA_VISIBLE_DEVICES", "value": devices})
    configs = {key: release.printed(node, key) for key, node in entries_at(engine, "configs").items()}
    secret = node_at(model, "envFromSecret") if string_at(model, "envFromSecret", "name") else None
    has_shm = node_at(config, "tensorParallelSize") is not None
    tag = release.printed(node_at(model, "tag"), "tag")
    container = {
        "name": "vllm",
        "image": _image({"repository": node_at(model, "repository"), "tag": tag}, model),
        "command": _chart_command(release, engine, model, on_ray=head is not None),
        "env": env,
        "envFrom": [{"configMapRef": {"name": _CONFIGS}} if configs else None, secret and {"secretRef": secret}],
        "resources": _chart_resources(head or model, with_gpus=head is None),
        "volumeMounts": [_SHM_MOUNT if has_shm else None, *items_at(model, "extraVolumeMounts")],
        "securityContext": node_at(engine, "containerSecurityContext"),
        "startupProbe": _startup_probe(engine),
    }
    pod = {
        "containers": [container],
        "volumes": [_shm_volume(text_at(model, "shmSize") or "20Gi"), *items_at(model, "extraVolumes")],
        "hostIPC": str(is_disaggregated),
        "securityContext": node_at(engine, "securityContext"),
        "affinity": node_at(model, "affinity") or _required_affinity(node_at(model, "nodeSelectorTerms")),
        "initContainers": [node_at(model, "initContainer")],
    }
    storage = text_at(model, "pvcStorage")
    mounts = [Mount("/data", "claim", storage.span, size=lambda: stated_size(storage))] if storage else []
    if (shared := node_at(release.values, "sharedPvcStorage")) and truth_at(shared, "enabled"):
        mounts.append(Mount("/data/shared-pvc-storage", "claim", shared.span))
    replicas = None if head or truth_at(model, "keda", "enabled") else node_at(model, "replicaCount")
    return Workload(
        string_at(model, "name") or release.name,
        (node_at(model, "name") or model).span,
        build(pod, model.span),
        active=truth_at(engine, "enableEngine", default=True) and truth_at(model, "enabled", default=True),
        is_complete=head is None,
        mounts=mounts,
        chart_env={"HF_HOME": Text.placed(mounts[-1].target if mounts else "/tmp", model.span, "derived")},
        services=[_engine_service(release, engine, model)],
        strategy=None if head else _strategy(engine, model),
        in_ray_cluster=head is not None,
        injected=("POD_IP", "HF_HOME", "HF_TOKEN", "VLLM_API_KEY", "PYTHONHASHSEED", "PROMETHEUS_MULTIPROC_DIR"),
        made_by_chart=[Resource(build({"data": configs}, engine.span), "ConfigMap", (_CONFIGS,), "", engine.span)],
        findings=release.take_findings(),
    ).scaled_by(replicas)


def _strategy(engine: Node, model: Node) -> Node:
    typed = node_at(engine, "strategy")
    return typed if typed and entries_at(typed) else build({"rollingUpdate": {"maxUnavailable": 0}}, model.span)


def _startup_probe(engine: Node) -> Node | None:
    """Return the startup probe where the values change it, with the chart's own timings for the rest."""
    typed = node_at(engine, "startupProbe")
    defaults: dict[str, object] = {"initialDelaySeconds": 15, "failureThreshold": 60}
    return build(defaults | entries_at(typed), typed.span) if typed and entries_at(typed) else None


def _required_affinity(terms: Node | None) -> dict[str, object]:
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def _engine_service(release: Release, engine: Node, model: Node) -> KubernetesService:
    port = text_at(engine, "servicePort") or Text.placed("80", model.span, "derived")
    target = text_at(engine, "containerPort") or Text.placed("8000", model.span, "derived")
    name = f"{release.installed_as}-{string_at(model, 'name')}-engine-service"
    return KubernetesService(name, "", model.span, (ServicePort(port, target),))


def _chart_command(release: Release, engine: Node, model: Node, on_ray: bool) -> list[object]:
    config, lmcache = node_at(model, "vllmConfig"), node_at(model, "lmcacheConfig")
    is_lmcache_image = string_at(model, "repository") == "lmcache/vllm-openai" and not on_ray
    words: list[object] = [_VLLM_IN_LMCACHE_IMAGE if is_lmcache_image else "vllm", "serve", _model(model)]
    words += ["--host", "0.0.0.0", "--port", release.printed(node_at(engine, "containerPort"), "port") or "8000"]
    words += ["--distributed-executor-backend", "ray"] if on_ray else []
    words += words_for(_CHART_MODEL, model)
    if config and entries_at(config):
        words += words_for(_CHART_CONFIG_ON_RAY if on_ray else _CHART_CONFIG, config, printed=release.printed)
        words += [release.printed(word, "this argument") or word for word in items_at(config, "extraArgs")]
    words += words_for([FlagMapping("modelRevision", "--revision")], model, printed=release.printed)
    if lmcache and truth_at(lmcache, "enabled"):
        is_v1 = string_at(config, "v1") == "1" if on_ray else string_at(config, "v0") != "1"
        role = "kv_both" if on_ray else string_at(lmcache, "kvRole") or "kv_both"
        if node_at(lmcache, "enablePD") and not on_ray:
            words += _kv_transfer(lmcache, True, role, _PEER_SETTINGS % string_at(lmcache, "nixlRole"))
        else:
            words += _kv_transfer(lmcache, is_v1, role)
    if template := text_at(model, "chatTemplate"):
        words += ["--chat-template", Text.placed("" if on_ray else "/templates/", template.span) + template]
    return words


def _chart_resources(model: Node, with_gpus: bool) -> Node:
    if given := entries_at(model, "resources"):
        return build(given, model.span) if with_gpus else memory_only(model)
    gpu_type = string_at(model, "requestGPUType") or "nvidia.com/gpu"
    gpus = {gpu_type: node_at(model, "requestGPU")} if with_gpus and count_at(model, "requestGPU") else {}
    sides = {
        f"{side}s": {"memory": node_at(model, f"{side}Memory"), "cpu": node_at(model, f"{side}CPU"), **gpus}
        for side in ("request", "limit")
    }
    return build(sides, model.span)


def from_vllm_runtime(placement: Placement) -> list[Workload]:
    """Return the workload that the operator builds for a VLLMRuntime."""
    resource = placement.resource
    spec = node_at(resource.node, "spec") or resource.node
    config, lmcache, deployment = (node_at(spec, key) for key in ("vllmConfig", "lmCacheConfig", "deploymentConfig"))
    is_v1 = truth_at(config, "v1")
    args: list[object] = [_model(node_at(spec, "model") or spec), "--host", "0.0.0.0"]
    args += ["--port", text_at(config, "port") or "8000", *words_for(_OPERATOR, spec), *items_at(config, "extraArgs")]
    args += ["--chat-template", "/etc/chat-template.json"] if string_at(spec, "model", "chatTemplate") else []
    env: list[object] = [{"name": "VLLM_USE_V1", "value": str(int(is_v1))}]
    if lmcache and truth_at(lmcache, "enabled"):
        args += _kv_transfer(lmcache, is_v1, "kv_both")
        buffer = text_at(lmcache, "cpuOffloadingBufferSize")
        env += _local_cpu("True", buffer) if buffer and buffer.value else []
    asked, image, shm = node_at(deployment, "resources"), node_at(deployment, "image"), text_at(deployment, "shmSize")
    amounts = {key: node_at(asked, key) for key in ("cpu", "memory") if string_at(asked, key)}
    if string_at(asked, "gpu"):
        amounts[string_at(asked, "gpuType") or "nvidia.com/gpu"] = node_at(asked, "gpu")
    container = {
        "name": "vllm",
        "image": _image({**entries_at(image), "repository": node_at(image, "name")}, spec),
        "command": [_VLLM_IN_LMCACHE_IMAGE, "serve"],
        "args": args,
        "env": env + items_at(config, "env"),
        "resources": {"limits": amounts},
        "volumeMounts": [_SHM_MOUNT] if shm and shm.value else [],
    }
    pod = build({"containers": [container], "volumes": [shm and _shm_volume(shm)]}, resource.span)
    return [Workload(resource.name, resource.span, pod).scaled_by(node_at(deployment, "replicas"))]


def _image(parts: dict[str, object], owner: Node) -> Text:
    return image_of(build(parts, owner.span)) or Text.unresolved(owner.span, "no image is given here", "<image>")


def _model(model: Node) -> Text:
    return text_at(model, "modelURL") or Text.unresolved(model.span, "no modelURL is given here", "<model>")


def _kv_transfer(lmcache: Node, is_v1: bool, role: str, more: str = "") -> list[Text]:
    settings = f'{{"kv_connector":"LMCacheConnector{"V1" if is_v1 else ""}","kv_role":"{role}"{more}}}'
    return [Text.placed(word, key_span(lmcache, "enabled"), "derived") for word in ("--kv-transfer-config", settings)]


def _local_cpu(is_on: str, size: Text | str) -> list[dict[str, object]]:
    return [{"name": "LMCACHE_LOCAL_CPU", "value": is_on}, {"name": "LMCACHE_MAX_LOCAL_CPU_SIZE", "value": size}]


def _shm_volume(size: Text | str) -> dict[str, object]:
    return {"name": _SHM_MOUNT["name"], "emptyDir": {"medium": "Memory", "sizeLimit": size}}
