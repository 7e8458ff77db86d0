"""Which servers the real Helm's rendering brings to light."""

import pytest
from chart_samples import CHART, argo, knobs

pytestmark = pytest.mark.real


def test_values_that_are_named_after_installed_ones_are_rendered_too(repo):
    files = {
        "app.yaml": argo("{valueFiles: [../envs/llm.yaml]}"),
        "envs/llm.yaml": "context: 1024",
        "envs/llm-amd.yaml": "context: 2048",
        "envs/llm-gateway.yaml": "routes: []",
        "envs/other.yaml": "context: 4096",
    }
    found = knobs(repo.write(CHART | files), "window", "--render")
    assert sorted(found.values()) == [(1024, "envs/llm.yaml", 1), (2048, "envs/llm-amd.yaml", 1)]


def test_a_chart_of_another_engine_is_reported(repo):
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - name: a\n    image: {{ .Values.image }}"
    files = {
        "a/Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0",
        "a/values.yaml": "image: ghcr.io/huggingface/text-generation-inference:3.3",
        "a/templates/pod.yaml": pod,
    }
    _, warning = repo.write(files).findings("--render")
    assert (warning["rule"], warning["path"]) == ("server-unread", "a/values.yaml")
    assert "TGI" in warning["message"]


def test_values_in_the_charts_folder_are_known_by_their_keys(repo):
    folder = next(iter(CHART)).rpartition("/")[0]
    files = {f"{folder}/prod.yaml": "context: 1024", f"{folder}/artifacthub-repo.yml": "owners: []"}
    found = knobs(repo.write(CHART | files), "window", "--render")
    assert (1024, f"{folder}/prod.yaml", 1) in found.values()
    assert len(found) == 2
