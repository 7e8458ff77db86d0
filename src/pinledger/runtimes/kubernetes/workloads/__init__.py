"""One module for each family of documents that defines pods. Each turns its own into workloads."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.formats.document import node_at
from pinledger.runtimes.kubernetes.placement import Placement
from pinledger.runtimes.kubernetes.resources import Resource
from pinledger.runtimes.kubernetes.workload import Workload
from pinledger.runtimes.kubernetes.workloads import charts, kserve, llmkube, manifests, production_stack, ray

Shape = Callable[[Placement], list[Workload]]

_BY_GROUP_AND_KIND: dict[tuple[str, str], Shape] = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): charts.from_helm_release,
    ("argoproj.io", "Application"): charts.from_argo_application,
    ("inference.llmkube.dev", "InferenceService"): llmkube.from_inference_service,
    ("production-stack.vllm.ai", "VLLMRuntime"): production_stack.from_vllm_runtime,
    **{("ray.io", kind): ray.from_ray for kind in ("RayCluster", "RayService", "RayJob")},
    ("serving.kserve.io", "InferenceService"): kserve.from_inference_service,
    ("serving.kserve.io", "ServingRuntime"): kserve.from_serving_runtime,
    ("serving.kserve.io", "ClusterServingRuntime"): kserve.from_serving_runtime,
}


def shape_of(resource: Resource) -> Shape | None:
    """None for a resource that defines no container."""
    if not resource.kind and not (resource.name and node_at(resource.node, "spec")):
        return charts.from_values_file
    shape = _BY_GROUP_AND_KIND.get((resource.group, resource.kind))
    return shape or (manifests.from_manifest if manifests.holds_containers(resource) else None)
