from kubernetes_samples import IMAGE, argv, dump, env, resource, settings, variables

LLMKUBE = "inference.llmkube.dev/v1alpha1"
KSERVE = "serving.kserve.io/v1beta1"
RUNTIME = resource(
    "ServingRuntime",
    "engine",
    KSERVE,
    spec={
        "containers": [
            {"name": "kserve-container", "image": IMAGE, "args": ["--name={{.Name}}"], "env": variables(A="1", B="1")}
        ]
    },
)


def llmkube(gpus=1, **spec):
    model = resource("Model", "m", LLMKUBE, spec={"source": "hf://m", "hardware": {"gpu": {"count": gpus}}})
    return resource("InferenceService", "llm", LLMKUBE, spec={"modelRef": "m", **spec}), model


def predictor(**model):
    return resource("InferenceService", "llm", KSERVE, spec={"predictor": {"model": model}})


def pod(**container):
    return {"spec": {"containers": [{"name": "c", "image": IMAGE, **container}]}}


def test_llmkube_llama_cpp(launch):
    spec = {"contextSize": 8192, "parallelSlots": 2, "batchSize": 0, "flashAttention": True, "mode": "embedding"}
    caches = {"cacheTypeK": "q8_0", "cacheTypeCustomK": "tq3"}
    extra = ["--parallel", "4", "--pooling=mean"]
    server = launch(*llmkube(**spec, **caches, extraArgs=extra, resources={"memory": "1Gi"}))
    assert " ".join(argv(server)) == (
        "--model hf://m --n-gpu-layers 99 --flash-attn on --ctx-size 8192 --cache-type-k tq3 --embedding --cache-ram 0"
        " --port 8080 --host :: --parallel 4 --pooling=mean"
    )
    assert (settings(server)["sizes"], server.findings) == ([None, 2**30, None, 1], [])


def test_llmkube_spreads_vllm_over_its_gpus(launch):
    server = launch(*llmkube(2, runtime="vllm", vllmConfig={"gpuMemoryUtilization": 0.8}, suspend=True))
    assert argv(server)[:7] == [
        "vllm",
        "serve",
        "hf://m",
        "--tensor-parallel-size",
        "2",
        "--gpu-memory-utilization",
        "0.8",
    ]
    assert not server.active


def test_llmkube_sglang(launch):
    server = launch(*llmkube(runtime="sglang", sglangConfig={"contextLength": 4096, "tensorParallelSize": 2}))
    assert "--tp 2 --served-model-name m --context-length 4096" in " ".join(argv(server))


def test_vllm_runtime(launch):
    spec = {
        "model": {"modelURL": "org/m", "maxModelLen": 4096, "maxNumSeqs": 0},
        "vllmConfig": {"enablePrefixCaching": True, "v1": True},
        "deploymentConfig": {
            "image": {"registry": "docker.io", "name": IMAGE},
            "resources": {"memory": "1Gi", "gpu": "2"},
            "shmSize": "2Gi",
        },
    }
    server = launch(resource("VLLMRuntime", "llm", "production-stack.vllm.ai/v1alpha1", spec=spec))
    assert argv(server)[7:] == ["--no-enable-chunked-prefill", "--enable-prefix-caching", "--max-model-len", "4096"]
    assert (settings(server)["image"], settings(server)["sizes"]) == (f"docker.io/{IMAGE}", [2**30, None, 2**31, 2])


def test_kserve_appends_to_its_runtime(found):
    files = {"llm.yaml": predictor(runtime="engine", args=["--x"], env=variables(B="2")), "runtime.yaml": RUNTIME}
    (server,) = found(files).launches
    assert (argv(server), env(server), server.active) == (["--name=llm", "--x"], {"A": "1", "B": "2"}, True)
    assert not found(files, "runtime.yaml").launches[0].active


def test_kserve_without_its_runtime(launch):
    server = launch(predictor(modelFormat={"name": "vLLM"}, runtime="gone", args=["--x"]))
    assert (argv(server), server.unresolved[0].what) == (["vllm", "serve", "<model>", "--x"], "serving runtime gone")


def test_leader_worker_set(found):
    group = {"size": 4, "leaderTemplate": pod(args=["$(LWS_GROUP_SIZE)"]), "workerTemplate": pod()}
    spec = {"replicas": 2, "leaderWorkerTemplate": group}
    launches = found({"l.yaml": resource("LeaderWorkerSet", "llm", "leaderworkerset.x-k8s.io/v1", spec=spec)}).launches
    assert [(launch.name, launch.replicas, launch.findings) for launch in launches] == [
        ("llm", 2, []),
        ("llm/worker", 6, []),
    ]


def test_ray_replaces_the_entrypoint(launch):
    workers = [{"groupName": "gpu", "replicas": 2, "template": pod(args=["vllm serve", "$M"])}]
    server = launch(
        resource(
            "RayCluster", "llm", "ray.io/v1", spec={"headGroupSpec": {"template": pod()}, "workerGroupSpecs": workers}
        )
    )
    assert (server.name, argv(server), server.container.shm) == ("llm/gpu", ["bash", "-c", "vllm serve $M"], "unknown")


def test_ray_serve_declares_an_engine(launch):
    model = {
        "model_loading_config": {"model_id": "m", "model_source": "org/m"},
        "engine_kwargs": {"max_model_len": 4096, "enforce_eager": True, "limit_mm_per_prompt": {"image": 1}},
    }
    spec = {"serveConfigV2": dump({"applications": [{"args": {"llm_configs": [model]}}]})}
    server = launch(resource("RayService", "llm", "ray.io/v1", spec=spec))
    assert " ".join(argv(server)[2:]) == 'org/m --max-model-len 4096 --enforce-eager --limit-mm-per-prompt {"image": 1}'
    assert (server.name, server.findings) == ("llm/m", [])


def test_llmkube_on_metal_runs_no_image(launch):
    service, model = llmkube()
    server = launch(service, model | {"spec": {"hardware": {"accelerator": "metal"}}})
    assert (argv(server)[0], bool(server.container.image.unknown)) == ("llama-server", True)
