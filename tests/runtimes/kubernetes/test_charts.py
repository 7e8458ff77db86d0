import pytest
from kubernetes_samples import (
    HELM_SCALARS,
    app_template_with_value,
    argv,
    dump,
    env,
    faults,
    resource,
    settings,
    variables,
)

IMAGE = {"repository": "vllm/vllm-openai", "tag": "v1"}
MODEL = {"name": "m", **IMAGE, "modelURL": "org/m", "requestGPU": 2, "requestMemory": "8Gi", "replicaCount": 1}
SERVE = ["vllm", "serve", "org/m", "--host", "0.0.0.0", "--port", "8000"]


def app(container=None, controller=None, **values):
    containers = {"app": {"image": IMAGE, **(container or {})}}
    return {"controllers": {"main": {"containers": containers, **(controller or {})}}, **values}


def release(values=None, chart="app-template", **spec):
    spec = {"chartRef": {"name": chart}, "values": values, **spec}
    return resource("HelmRelease", "llm", "helm.toolkit.fluxcd.io/v2", spec=spec)


def stack(**model):
    return {"servingEngineSpec": {"modelSpec": [MODEL | model]}}


def test_app_template(launch):
    container = {
        "command": "vllm",
        "args": ["serve", "$(A)", "{{ .Release.Name }}", "{{ .Values.x }}"],
        "env": {
            "A": {"value": "$(Z)", "dependsOn": "Z"},
            "Z": 4,
            "K": {"configMapKeyRef": {"name": "llm", "key": "N"}},
        },
        "envFrom": [{"configMapRef": {"identifier": "knobs"}, "prefix": "P_"}, {"configMap": "knobs"}],
    }
    persistence = {
        "shm": {"type": "emptyDir", "medium": "Memory", "sizeLimit": "1Gi", "globalMounts": [{"path": "/dev/shm"}]},
        "config": {"type": "configMap", "identifier": "knobs"},
        "other": {"type": "configMap", "name": "llm", "advancedMounts": {"main": {"sidecar": [{"path": "/x"}]}}},
    }
    controller = {"replicas": 2, "defaultContainerOptions": {"resources": {"limits": {"memory": "2Gi"}}}}
    server = launch(
        release(app(container, controller, persistence=persistence, configMaps={"knobs": {"data": {"N": "7"}}}))
    )
    assert settings(server) == {
        "argv": ["vllm", "serve", "4", "llm", "{{ .Values.x }}"],
        "env": {"A": "4", "Z": "4", "K": "7", "P_N": "7", "N": "7"},
        "image": "vllm/vllm-openai:v1",
        "replicas": 2,
        "sizes": [2**31, None, 2**30, None],
        "mounts": {"/config/N": "7"},
    }
    assert (server.name, server.findings, bool(server.argv[4].unknown)) == ("llm", [], True)


def test_app_template_sorts_a_mapping_of_variables(launch):
    assert faults(launch(release(app({"env": {"ZZ": "1", "AA": "$(ZZ)"}})))) == [("k8s-variable-not-expanded", "error")]
    assert env(launch(release(app({"env": [{"name": "ZZ", "value": 1}, *variables(AA="$(ZZ)")]}))))["AA"] == "1"


@pytest.mark.parametrize("linked", [True, False])
def test_app_template_turns_service_links_off(launch, linked):
    values = app(service={"app": {}}, defaultPodOptions={"enableServiceLinks": True} if linked else {})
    assert faults(launch(release(values, releaseName="vllm"))) == [("k8s-service-link", "warning")] * linked


@pytest.mark.parametrize("document", [release(app(), suspend=True), release(app(controller={"replicas": 0}))])
def test_inactive_releases(launch, document):
    assert not launch(document).active


@pytest.mark.parametrize(("typed", "printed"), HELM_SCALARS.items())
def test_helm_prints_values(launch, typed, printed):
    server = launch(app_template_with_value(typed))
    assert server.env["X"].value == printed
    assert faults(server) == [("helm-number-rewritten", "warning")] * ("e+" in printed)


def test_values_from_a_generated_config_map_are_one_server(found):
    files = {
        "values.yaml": app({"args": ["a"]}),
        "release.yaml": release(
            {"controllers": {"main": {"replicas": 3}}}, valuesFrom=[{"kind": "ConfigMap", "name": "values"}]
        ),
        "kustomization.yaml": {
            "resources": ["release.yaml"],
            "configMapGenerator": [{"name": "values", "files": ["values.yaml"]}],
        },
    }
    (server,) = found(files).launches
    assert (server.name, argv(server), server.replicas) == ("llm", ["a"], 3)
    assert not found(files, "release.yaml").launches


@pytest.mark.parametrize(("last", "args", "gaps"), [("args", ["b"], 0), ("args[0]", ["a"], 1)])
def test_a_target_path_is_applied_or_listed(launch, last, args, gaps):
    source = {
        "kind": "ConfigMap",
        "name": "c",
        "valuesKey": "k",
        "targetPath": f"controllers.main.containers.app.{last}",
    }
    server = launch(release(app({"args": ["a"]}), valuesFrom=[source]), resource("ConfigMap", "c", data={"k": "b"}))
    assert (argv(server), len(server.unresolved)) == (args, gaps)


def test_values_from_outside_leave_the_pod_open(launch):
    server = launch(release(app(), valuesFrom=[{"kind": "Secret", "name": "s"}]))
    assert (server.container.shm, server.unresolved[0].what) == ("unknown", "values from Secret s")


@pytest.mark.parametrize(
    "document",
    [
        resource("Application", "a", "argoproj.io/v1alpha1", spec={"source": {"helm": {"values": dump(stack())}}}),
        {
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "helmCharts": [{"name": "vllm-stack", "valuesInline": stack()}],
        },
        {"vllm-stack": stack()},
        release(stack()),
    ],
)
def test_wherever_values_are_written(launch, document):
    server = launch(document)
    assert (server.name, argv(server)) == ("m", SERVE)


def test_production_stack(launch):
    config = {"maxModelLen": 4096, "tensorParallelSize": 2, "gpuMemoryUtilization": 0.9, "extraArgs": ["--seed", 1]}
    server = launch(stack(vllmConfig=config, lmcacheConfig={"enabled": True, "cpuOffloadingBufferSize": "20"}))
    assert " ".join(argv(server)[len(SERVE) :]) == (
        "--no-enable-prefix-caching --max-model-len 4096 --tensor-parallel-size 2 --gpu_memory_utilization 0.9 --seed 1"
        ' --kv-transfer-config {"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'
    )
    assert env(server) == {"LMCACHE_LOCAL_CPU": "True", "LMCACHE_MAX_LOCAL_CPU_SIZE": "20"}
    assert (settings(server)["sizes"], server.findings) == ([None, 8 * 2**30, 20 * 2**30, 2], [])
    assert server.argv[len(SERVE) + 2].editable.text == "4096"


def test_production_stack_mounts_shared_memory_only_for_its_own_key(launch):
    assert launch(stack(vllmConfig={"extraArgs": ["-tp", "2"]}, shmSize="8Gi")).container.shm == "default"


def test_production_stack_rewrites_a_large_window(launch):
    assert faults(launch(stack(vllmConfig={"maxModelLen": 1048576}))) == [("helm-number-rewritten", "error")]


def test_production_stack_on_ray(launch):
    ray = {"enabled": True, "headNode": {"requestGPU": 1, "requestMemory": "1Gi"}}
    server = launch(stack(raySpec=ray, vllmConfig={"pipelineParallelSize": 2}))
    assert argv(server)[len(SERVE) :] == ["--distributed-executor-backend", "ray", "--pipeline-parallel-size", "2"]
    assert settings(server)["sizes"] == [None, 2**30, None, None]


def test_the_ollama_chart(launch):
    values = {"ollama": {"gpu": {"enabled": True, "number": 2}}, "extraEnv": variables(OLLAMA_NUM_PARALLEL="4")}
    for server in (launch(release(values, "ollama")), launch(files={"gpu/values.yaml": values})):
        assert env(server) == {"OLLAMA_HOST": "0.0.0.0:11434", "OLLAMA_NUM_PARALLEL": "4"}
        assert (server.container.image.value, server.container.gpu_count.value.low) == ("ollama/ollama", 2)


def test_the_address_of_an_ollama_server_is_no_server(found):
    assert not found({"values.yaml": {"ollama": {"host": "x", "models": ["m"]}}}).launches


def test_another_charts_container_is_read_but_left_open(launch):
    server = launch(files={"values-big.yaml": {"image": IMAGE, "extraArgs": ["--max-model-len", 8192]}})
    assert (server.name, argv(server)[:2], server.findings) == ("big", ["--max-model-len", "8192"], [])
    assert (server.container.shm, server.env_is_partial, bool(server.argv[2].unknown)) == ("unknown", True, True)


def test_another_charts_image_alone_is_listed(found):
    result = found({"values.yaml": {"image": IMAGE, "maxLen": 4}})
    assert (result.launches, [gap.span.line for gap in result.unresolved]) == ([], [2])


def test_a_value_loses_the_zeros_that_helm_drops_but_an_observation_of_release_0_1_holds(repo):
    text = dump(release(app({"args": ["org/m"], "env": {"VLLM_X": "NUMBER"}}))).replace("NUMBER", "1.10")
    ledger = "version: 1\nsources: {llm: {file: llm.yaml, server: llm}}\nguards: {fits: llm.observed.kv_pool > 1}"
    observed = """
        version: 1
        sources:
          llm:
            boot:
              lines: ['INFO GPU KV cache size: 100,000 tokens']
              under: {image: 'vllm/vllm-openai:v1', model: org/m, env.VLLM_X: '1.10'}
              at: work tree
    """
    repo.write({"llm.yaml": text.replace('"1.10"', "1.10"), "ledger.yaml": ledger, "ledger.observed.yaml": observed})
    repo.edit("ledger.yaml", "guards", "values: {x: llm.env.VLLM_X}\nguards")
    assert repo.ledger()["values"]["x"]["text"] == "1.1"
    assert repo.ledger()["guards"]["fits"]["verdict"] == "holds"
    assert repo.edit("llm.yaml", "1.10", "1.20").ledger()["guards"]["fits"]["verdict"] != "holds"
