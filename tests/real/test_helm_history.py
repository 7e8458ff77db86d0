"""A change to any part of a chart reaches the servers that are rendered from it."""

import pytest

pytestmark = pytest.mark.real

POD = """
apiVersion: v1
kind: Pod
metadata: {name: llm}
spec:
  containers:
    - name: llm
      image: vllm/vllm-openai:v0.22.0
      args: [org/m, "--max-model-len={{ .Values.length }}", '--max-num-seqs={{ include "slots" . }}', --seed=1]
"""
FILES = {
    "chart/Chart.yaml": "apiVersion: v2\nname: llm\nversion: 1.0.0",
    "chart/values.yaml": "server: {length: 8192}",
    "chart/charts/server/Chart.yaml": "apiVersion: v2\nname: server\nversion: 1.0.0",
    "chart/charts/server/templates/pod.yaml": POD,
    "chart/charts/server/templates/_helpers.tpl": '{{ define "slots" }}32{{ end }}',
    "site/ledger.yaml": "version: 1\nsources: {llm: {chart: ../chart}}",
}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("chart/values.yaml", "8192", "-5"),
        ("chart/charts/server/templates/_helpers.tpl", "32", "0"),
        ("chart/charts/server/templates/pod.yaml", "seed=1", "seed=x"),
    ],
)
def test_it_is_new_since_the_base(repo, path, old, new):
    repo.write(FILES).commit()
    assert repo.edit(path, old, new).rules("--base", "HEAD") == ["value-refused"]
    assert [one["path"] for one in repo.json("diff", "HEAD")["deployments"]] == ["site/ledger.yaml"]
