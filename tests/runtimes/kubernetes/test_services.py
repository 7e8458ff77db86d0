import pytest
from kubernetes_samples import deployment, found_in, resource


def labelled(**labels):
    manifest = deployment()
    manifest["spec"]["template"]["metadata"] = {"labels": labels}
    return manifest


def service(name="llm", namespace=None, **selector):
    ports = [{"port": 80, "targetPort": "http"}, {"port": 53, "protocol": "UDP"}]
    manifest = resource("Service", name, spec={"selector": selector, "ports": ports})
    manifest["metadata"] |= {"namespace": namespace} if namespace else {}
    return manifest


def services(root, files):
    (launch,) = found_in(root, files).launches
    return [
        (found.name, found.namespace, [(port.port.value, port.target.value) for port in found.ports])
        for found in launch.network.services()
    ]


POD, PORTS = labelled(app="a", tier="gpu"), [("80", "http")]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"a/d.yaml": (POD, service(app="a"), service("other", app="b"), service("none"))}, ["llm"]),
        ({"a/d.yaml": (POD, service(app="a", tier="cpu"))}, []),
        ({"a/d.yaml": (POD, service(app="a")), "a/s.yaml": service("outer", tier="gpu")}, ["llm", "outer"]),
        ({"a/d.yaml": POD, "b/s.yaml": service(app="a")}, ["llm"]),
        ({"a/d.yaml": (POD, service(app="a")), "b/s.yaml": service("copy", app="a")}, ["llm"]),
    ],
)
def test_services_select_by_every_label(tmp_path, files, names):
    assert services(tmp_path, files) == [(name, "", PORTS) for name in names]


def test_a_kustomization_renames_and_labels_both(tmp_path):
    kustomization = {
        "resources": ["d.yaml", "s.yaml"],
        "namePrefix": "p-",
        "namespace": "ai",
        "commonLabels": {"a": "b"},
    }
    files = {"d.yaml": deployment(), "s.yaml": service(), "kustomization.yaml": kustomization}
    assert services(tmp_path, files | {"x/s.yaml": service("far", "web", a="b")}) == [("p-llm", "ai", PORTS)]


def release(chart, values):
    spec = {"chart": {"spec": {"chart": chart}}, "values": values, "targetNamespace": "ai", "releaseName": "llm"}
    return resource("HelmRelease", "llm", "helm.toolkit.fluxcd.io/v2", spec=spec)


APP = {
    "controllers": {"main": {"containers": {"app": {"image": {"repository": "vllm"}}}}},
    "service": {"app": {"controller": "main", "ports": {"http": {"port": 8000}}}},
}
STACK = {"servingEngineSpec": {"modelSpec": [{"name": "m", "repository": "vllm", "modelURL": "m"}]}}


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (release("app-template", APP), ("llm", "ai", [("8000", "8000")])),
        (release("ollama", {"ollama": {"port": 1}}), ("llm-ollama", "ai", [("11434", "1")])),
        (release("vllm-stack", STACK), ("llm-m-engine-service", "ai", [("80", "8000")])),
        (resource("InferenceService", "a.b", "inference.llmkube.dev/v1", spec={}), ("a-b", "", [("8080", "8080")])),
    ],
)
def test_charts_and_operators_make_services(tmp_path, manifest, expected):
    assert services(tmp_path, {"r.yaml": manifest}) == [expected]
