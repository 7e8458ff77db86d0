"""Unquoted values have the text that the real Helm prints for them."""

import subprocess

import pytest
import yaml
from chart_samples import CHART, VALUES, argo

pytestmark = pytest.mark.real
TYPED = ["1.10", "0.10", "2.0", "1000000", "1234567.50", "010", "08", "0x1F", "0o17", "0b11", "1_000", "1e3", ".50"]
TYPED += ["+7", "1_0.50", "yes", "Off", "y", "1:30", "2024-01-02", "'1.10'"]
POD = """
    apiVersion: v1
    kind: Pod
    metadata: {name: llm}
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai:v0.22.0
          args:
            - org/m
            - --served-model-name
            {{- range .Values.names }}
            - {{ . | quote }}
            - v{{ . }}
            {{- end }}
"""


@pytest.mark.parametrize("is_in_release", [False, True])
def test_a_word_is_what_helm_prints(repo, is_in_release):
    names = f"names: [{', '.join(TYPED)}]"
    repo.write(CHART | {"llm/templates/server.yaml": POD, VALUES: names})
    rendered = subprocess.run(["helm", "template", repo.root / "llm"], capture_output=True, check=True).stdout
    (pod,) = (one for one in yaml.safe_load_all(rendered) if one["kind"] == "Pod")
    expected = pod["spec"]["containers"][0]["args"]
    if is_in_release:
        repo.write({VALUES: "names: []", "app.yaml": argo(f"{{valuesObject: {{{names}}}}}")})
    (server,) = repo.json("scan", "--render")["servers"]
    assert server["argv"][-len(expected) :] == expected


def test_a_number_whose_zeros_helm_drops_can_be_set(repo):
    assert repo.write(CHART).run("set", "--render", "gpu_memory_utilization=0.5").code == 0
    assert "fraction: 0.5\n" in repo.read(VALUES)
