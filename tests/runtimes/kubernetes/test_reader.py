import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kubernetes_samples import IMAGE, OVERLAYS, argv, deployment, dump, resource

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes import kubernetes

SERVER = deployment(args=["org/m"])


@pytest.mark.parametrize(
    "files",
    [
        {"llm.json": json.dumps(SERVER, indent="\t")},
        {"llm.yaml": resource("List", "", items=[SERVER])},
        {"llm.yaml": SERVER | {"kind": None}},
        {"llm.yaml": "\ufeff" + dump(SERVER).replace("\n", "\r\n")},
        {"llm.yaml": resource("Pod", "llm", spec=SERVER["spec"]["template"]["spec"])},
        {"llm.yaml": resource("CronJob", "llm", "batch/v1", spec={"jobTemplate": {"spec": SERVER["spec"]}})},
        {"llm.yaml": resource("Engine", "llm", "example.com/v1", spec={"image": IMAGE, "args": ["org/m"]})},
    ],
)
def test_forms(launch, files):
    server = launch(files=files)
    assert (server.name, argv(server)[0], server.after_entrypoint, server.active) == ("llm", "org/m", True, True)


def test_piped_output_is_in_no_kustomization(tmp_path):
    (tmp_path / "kustomization.yaml").write_text("resources: []")
    (launch,) = kubernetes.read(Workspace(WorkTree(str(tmp_path))), File("<stdin>.yaml", dump(SERVER))).launches
    assert launch.active


def test_names_are_unique(found):
    assert [launch.name for launch in found({"llm.yaml": (SERVER, SERVER)}).launches] == ["llm", "llm~2"]


def test_a_compose_file_is_not_parsed(found):
    assert not found({"compose.yaml": "services: {llm: {image: vllm/vllm-openai, command: [}}"}).launches


@pytest.mark.parametrize(
    "files",
    [
        {"llm.yaml": dump(SERVER).replace("org/m", "{{ .Values.model }}")},
        {"c/templates/llm.yaml": dump(SERVER).replace("org/m", '"{{ .Values.model }}"'), "c/Chart.yaml": "name: c"},
    ],
)
def test_a_template_is_listed(found, files):
    result = found(files)
    assert (result.launches, result.findings) == ([], [])
    assert IMAGE in result.unresolved[0].span.text


def test_a_template_of_something_else_is_not_listed(found):
    assert not found({"web.yaml": dump(deployment(image="nginx")).replace("llm", "{{ .Values.vllm }}")}).unresolved


def test_a_broken_manifest_is_an_error(found):
    with pytest.raises(InputError, match="not valid YAML"):
        found({"llm.yaml": dump(SERVER) + "x: ['{{ a }}'\n"})


def test_a_repeated_key_is_a_warning(found):
    (finding,) = found({"llm.yaml": dump(SERVER) + "kind: Deployment\n"}).findings
    assert (finding.rule, finding.severity) == ("duplicate-key", "warning")


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_no_shape_of_input_crashes(found, data):
    files = copy.deepcopy(OVERLAYS[data.draw(st.sampled_from(list(OVERLAYS)))][0])
    parent, key = data.draw(st.sampled_from([place for content in files.values() for place in places(content)]))
    parent[key] = data.draw(st.sampled_from([None, 1, "", "x", "$(", [], [None], [[]], {}, {"a": None}]))
    try:
        assert all(launch.span.path == "base/llm.yaml" for launch in found(files).launches)
    except InputError as error:
        assert error.findings[0].span
