"""KubeRay's clusters, and the vLLM engines that a RayService's Serve config declares."""

from __future__ import annotations

import json

from msgspec.structs import replace

from pinledger.core.text import Text
from pinledger.formats.document import Node, Scalar, entries_at, items_at, node_at, string_at, text_at, to_plain
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.runtimes.kubernetes.environment import is_run_by_shell
from pinledger.runtimes.kubernetes.nodes import build, key_span, typed_value, with_entry
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads.groups import group_gpus
from pinledger.runtimes.kubernetes.workloads.manifests import from_manifest


def from_ray(placement: Placement) -> list[Workload]:
    """Return the workloads of a Ray cluster's groups, and of the models in its Serve config."""
    resource = placement.resource
    workloads = [replace(workload, pod=_as_ray_runs_it(workload.pod)) for workload in from_manifest(placement)]
    config = text_at(resource.node, "spec", "serveConfigV2")
    for document in read_embedded_yaml(config, []) if config else []:
        for application in items_at(document, "applications"):
            models = [model for model in items_at(application, "args", "llm_configs") if entries_at(model)]
            workloads += [_served_model(resource, model) for model in models]
    return [replace(workload, in_ray_cluster=True) for workload in workloads]


def _served_model(service: Resource, model: Node) -> Workload:
    """Return the workload of one of `llm_configs`, whose `engine_kwargs` are vLLM's flags by their Python names."""
    loading, settings = node_at(model, "model_loading_config"), node_at(model, "engine_kwargs") or build({}, model.span)
    source = text_at(loading, "model_source") or Text.unresolved(model.span, "Ray fetches the model", "<model>")
    words: list[object] = ["vllm", "serve", source]
    for key, node in entries_at(settings).items():
        value = typed_value(node)
        flag = Text.placed(("--no-" if value is False else "--") + key.replace("_", "-"), key_span(settings, key))
        if isinstance(value, bool):
            words.append(flag)
        elif value is not None or not isinstance(node, Scalar):
            words += [flag, text_at(node) or Text.placed(json.dumps(to_plain(node)), node.span)]
    image = Text.unresolved(model.span, "it runs in whichever pod Ray chooses", "<image>")
    # Bundles of its own may give each rank a part of a GPU.
    has_whole_gpus = not (node_at(model, "placement_group_config") or node_at(model, "resources_per_bundle"))
    container = {"name": "vllm", "image": image, "command": words}
    pod = build(
        {"containers": [container], "nodeSelector": {"accelerator": node_at(model, "accelerator_type")}}, model.span
    )
    name, gpus = f"{service.name}/{string_at(loading, 'model_id')}", group_gpus(service) if has_whole_gpus else None
    return Workload(
        name,
        model.span,
        pod,
        is_complete=False,
        group_gpus=gpus,
        is_given_gpus=bool(string_at(model, "accelerator_type")),
    )


def _as_ray_runs_it(pod: Node) -> Node:
    """Return the pod with the command that KubeRay gives it.

    KubeRay replaces the entrypoint: a shell runs the first container's words, joined by spaces, then `ray start`.
    """
    first, *others = items_at(pod, "containers")
    words = [text for key in ("command", "args") for item in items_at(first, key) if (text := text_at(item))]
    if not words:
        return with_entry(pod, "containers", build(others, pod.span))
    if not is_run_by_shell([word.value for word in words]):
        script = Text.join([part for word in words for part in (word, Text.placed(" ", word.span))]).strip()
        first = with_entry(first, "command", build(["bash", "-c"], first.span))
        first = with_entry(first, "args", build([script], first.span))
    return with_entry(pod, "containers", build([first, *others], pod.span))
