import pytest
from kubernetes_samples import IMAGE, deployment, faults, resource, variables

SHM = [{"name": "shm", "mountPath": "/dev/shm/"}]


def service(name="vllm", **spec):
    return resource("Service", name, spec=spec)


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        ("16Gi", 2**34),
        ("16G", 16 * 10**9),
        ("1.5Gi", 3 * 2**29),
        ("129e6", 129 * 10**6),
        (2**30, 2**30),
        ("1288490188800m", 1288490189),
    ],
)
def test_sizes(launch, typed, size):
    server = launch(deployment(resources={"limits": {"memory": typed}}))
    assert (server.container.memory_limit.value.low, server.findings) == (size, [])


def test_a_size_is_turned_in_its_own_suffix(launch):
    limit = launch(deployment(resources={"limits": {"memory": "16Gi"}})).container.memory_limit
    assert (limit.format.spell(24), limit.format.unit.name, limit.typed.editable.text) == ("24Gi", "GiB", "16Gi")


@pytest.mark.parametrize(
    ("typed", "fixes"),
    [
        ("512m", ["512Mi"]),
        ("16g", ["16Gi"]),
        ("16GB", ["16Gi"]),
        ("16 GiB", ["16Gi"]),
        ("1K", ["1Ki"]),
        (16384, []),
        ("-1Gi", []),
    ],
)
def test_wrong_sizes(launch, typed, fixes):
    (finding,) = launch(deployment(resources={"limits": {"memory": typed}})).findings
    assert (finding.rule, finding.severity, [fix.value for fix in finding.fixes]) == ("k8s-quantity", "error", fixes)


@pytest.mark.parametrize(
    ("requests", "limits", "rule"),
    [
        ({"memory": "16Gi"}, {"memory": "16G"}, "k8s-request-limit"),
        ({"memory": "16G", "cpu": "500m"}, {"memory": "16Gi", "cpu": 1}, None),
        ({"cpu": 2}, {"cpu": "1500m"}, "k8s-request-limit"),
        ({"nvidia.com/gpu": 1}, {"nvidia.com/gpu": 2}, "k8s-request-limit"),
        ({"amd.com/gpu": 1}, {}, "k8s-request-limit"),
        ({"amd.com/gpu": 1}, {"amd.com/gpu": "1"}, None),
        ({}, {"nvidia.com/gpu": 0.5}, "k8s-quantity"),
    ],
)
def test_requests_against_limits(launch, requests, limits, rule):
    server = launch(deployment(resources={"requests": requests, "limits": limits}))
    assert faults(server) == ([(rule, "error")] if rule else [])


def test_gpu_memory_is_not_a_count(launch):
    server = launch(deployment(resources={"limits": {"nvidia.com/gpu": 2, "nvidia.com/gpumem": 3000}}))
    assert server.container.gpu_count.value.low == 2


@pytest.mark.parametrize(
    ("pod", "mounts", "shm"),
    [
        ({}, [], "default"),
        ({"hostIPC": True}, [], "unbounded"),
        ({"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]}, [], "default"),
        ({"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]}, SHM, "unbounded"),
        ({"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}]}, SHM, "sized"),
        ({"volumes": [{"name": "shm", "hostPath": {"path": "/dev/shm"}}]}, SHM, "unbounded"),
        ({"volumes": [{"name": "shm", "persistentVolumeClaim": {}}]}, SHM, "unknown"),
    ],
)
def test_shared_memory(launch, pod, mounts, shm):
    container = launch(deployment(pod, volumeMounts=mounts)).container
    assert container.shm == shm
    assert container.shm_size.value.low == 2**31 if shm == "sized" else container.shm_size is None


@pytest.mark.parametrize(
    ("source", "mount", "mounted"),
    [
        ({}, {}, {"/etc/x/a": "1", "/etc/x/b": "2"}),
        ({}, {"subPath": "b"}, {"/etc/x": "2"}),
        ({"items": [{"key": "a", "path": "c"}]}, {}, {"/etc/x/c": "1"}),
    ],
)
def test_config_map_volumes(launch, source, mount, mounted):
    pod = {"volumes": [{"name": "v", "configMap": {"name": "files", **source}}]}
    workload = deployment(pod, volumeMounts=[{"name": "v", "mountPath": "/etc/x", **mount}])
    server = launch(workload, resource("ConfigMap", "files", data={"a": "1", "b": "2"}))
    assert {path: text.value for path, text in server.mounted_files().items()} == mounted


@pytest.mark.parametrize(
    ("workload", "linked", "clashes"),
    [
        (deployment(), service(), True),
        (deployment(image="lmsysorg/sglang"), service("sglang"), True),
        (deployment(image="ollama/ollama"), service("ollama"), False),
        (deployment(image="ollama/ollama"), service(), False),
        (deployment(), service("vllm-server"), False),
        (deployment(), service(clusterIP="None"), False),
        (deployment({"enableServiceLinks": False}), service(), False),
        (deployment(env=variables(VLLM_PORT="9000")), service(), False),
    ],
)
def test_service_links(launch, workload, linked, clashes):
    assert faults(launch(workload, files={"service.yaml": linked})) == [("k8s-service-link", "warning")] * clashes


def test_an_unrelated_or_renamed_service_does_not_clash(launch):
    assert not launch(deployment(), files={"other/service.yaml": service()}).findings
    renaming = {"kustomization.yaml": {"resources": ["llm.yaml"], "namePrefix": "p-"}}
    assert not launch(deployment(), service(), files=renaming).findings


def test_a_sidecar_does_not_take_the_name(found):
    pod = {
        "containers": [{"name": "proxy", "image": "nginx"}, {"name": "server", "image": IMAGE}],
        "initContainers": [{"name": "download", "image": IMAGE}],
    }
    launches = found({"llm.yaml": deployment(pod)}).launches
    assert {launch.name: launch.container.image.value for launch in launches} == {"llm/proxy": "nginx", "llm": IMAGE}
