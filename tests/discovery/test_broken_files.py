import pytest

from pinledger.discovery.broken_files import faults_that_count
from pinledger.formats.document import SYNTAX
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.yaml", b"image: docker.io/vllm/vllm-openai:v0.22.0\n  [", True),
        ("a.yaml", b'command:\n  - "vllm"\n  - "serve"\n', True),
        ("a.service", "ExecStart=/opt/llama-server -m m".encode("utf-16"), True),
        ("a.service", "ExecStart=ollama serve".encode("utf-16-le"), True),
        ("a.yaml", b"name: vllm\nurl: http://llama-server:8080\nhost: llama-server.llm.svc", False),
        ("a.yaml", b"# vllm serve\nimage: nginx  # not ollama/ollama\n", False),
        ("a.yaml", b"image: vllm/vllm-openai:{{ .Values.tag }}", False),
        ("a.yaml", b"image: registry.example:5000/ml/vllm:1\n  [", True),
        ("a.yaml", b"image: example/ollama-exporter:1\n  [", False),
        ("a.yaml", b"image: a\ncommand: --max-num-seqs=4\n  [", True),
        ("a.json", b'{"name": "a", "image": "vllm/vllm-openai"', True),
        ("a.yaml.j2", b"image: vllm/vllm-openai", False),
    ],
)
def test_needs_an_image_or_a_program_outside_a_template(tmp_path, name, data, expected):
    (tmp_path / name).write_bytes(data)
    faults = [SYNTAX.at(None, "broken")]
    assert faults_that_count(Workspace(WorkTree(tmp_path)), name, faults) == (faults if expected else [])


def test_a_file_that_cannot_be_opened_means_nothing(tmp_path):
    assert not faults_that_count(Workspace(WorkTree(tmp_path)), "gone.yaml", [SYNTAX.at(None, "broken")])
