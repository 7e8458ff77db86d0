"""Servers that are spread over a LeaderWorkerSet's group or a Ray cluster."""

import json

import pytest
from floor_samples import lock

RAY = "--distributed-executor-backend ray"
JOINS = "--master-addr $(LWS_LEADER_ADDRESS) --node-rank $(LWS_WORKER_INDEX)"


def template(gpus, flags=None, **more):
    container = {"name": "c", "image": "rayproject/ray:2.50.0", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    if flags is not None:
        container |= {"image": "vllm/vllm-openai:v0.22.0", "args": ["org/m", *flags.split()]}
    return {"spec": {"hostIPC": True, "containers": [container | more]}}


def found(repo, api, kind, spec):
    repo.write({"llm.json": json.dumps({"apiVersion": api, "kind": kind, "metadata": {"name": "llm"}, "spec": spec})})
    return [f"{one['severity']} {one['rule']}" for one in repo.findings()]


@pytest.mark.parametrize(
    ("flags", "size", "worker", "expected"),
    [
        (f"-tp 4 -pp 2 {RAY}", 2, template(4), []),
        (f"-tp 4 -pp 3 {RAY}", 2, template(4), ["error ranks-above-gpus"]),
        (f"-tp 4 -pp 3 {RAY}", 2, template(8), []),
        (f"-tp 4 -pp 3 {RAY}", 2, template(4, securityContext={"privileged": True}), []),
        (f"-tp 8 --nnodes $(LWS_GROUP_SIZE) {JOINS}", 2, template(4), []),
        (f"-tp 16 --nnodes $(LWS_GROUP_SIZE) {JOINS}", 2, template(4), ["error ranks-above-gpus"]),
        (f"-tp 8 --nnodes $(LWS_GROUP_SIZE) {JOINS}", 3, template(4), ["error ranks-do-not-divide"]),
        (f"-tp 8 --nnodes 2 {JOINS}", 2, template(4), []),
        (f"-tp 8 --nnodes 4 {JOINS}", 2, template(4), ["error hosts-differ-from-group"]),
        (f"-tp 8 --nnodes 2 {JOINS}", 4, template(4), ["error hosts-differ-from-group"]),
        ("-tp 8 --nnodes 2 --master-addr head", 4, template(4), ["warning hosts-differ-from-group"]),
    ],
)
def test_ranks_against_a_leader_worker_set(repo, flags, size, worker, expected):
    group = {"size": size, "leaderTemplate": template(4, flags), "workerTemplate": worker}
    spec = {"replicas": 3, "leaderWorkerTemplate": group}
    assert found(repo, "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec) == expected


@pytest.mark.parametrize(
    ("group", "scales", "model", "expected"),
    [
        ({"replicas": 2}, False, {}, []),
        ({"replicas": 1, "maxReplicas": 2}, False, {}, ["error ranks-above-gpus"]),
        ({"replicas": 1, "maxReplicas": 2}, True, {}, []),
        ({"replicas": 1}, True, {}, []),
        ({"replicas": 1, "numOfHosts": 2}, False, {}, []),
        ({"replicas": 1, "rayStartParams": {"num-gpus": "4"}}, False, {}, []),
        ({"replicas": 1}, False, {"placement_group_config": {"bundles": [{"GPU": 0.5}]}}, []),
    ],
)
def test_a_served_model_against_its_ray_cluster(repo, group, scales, model, expected):
    loading = {"model_id": "m", "model_source": "org/m"}
    model = {"model_loading_config": loading, "engine_kwargs": {"tensor_parallel_size": 4}, **model}
    application = {"import_path": "ray.serve.llm:build_openai_app", "args": {"llm_configs": [model]}}
    cluster = {
        "enableInTreeAutoscaling": scales,
        "headGroupSpec": {"template": template(0)},
        "workerGroupSpecs": [{"groupName": "gpu", "template": template(2), **group}],
    }
    spec = {"serveConfigV2": json.dumps({"applications": [application]}), "rayClusterConfig": cluster}
    assert found(repo, "ray.io/v1", "RayService", spec) == expected


@pytest.mark.parametrize(("ranks", "expected"), [(1, ["error cannot-fit"]), (2, [])])
def test_a_served_model_is_held_to_its_accelerator_type(repo, ranks, expected):
    settings = {"max_model_len": 131072, "tensor_parallel_size": ranks}
    model = {"model_loading_config": {"model_id": "m", "model_source": "org/m"}, "engine_kwargs": settings}
    config = {"applications": [{"args": {"llm_configs": [{**model, "accelerator_type": "L4"}]}}]}
    repo.write(lock())
    assert found(repo, "ray.io/v1", "RayService", {"serveConfigV2": json.dumps(config)}) == expected
