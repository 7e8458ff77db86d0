import pytest

from pinledger.engines.intent import means_to_define_server
from pinledger.readers.tree import WorkTree
from pinledger.readers.workspace import Workspace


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
        ("a.yaml.j2", b"image: vllm/vllm-openai", False),
    ],
)
def test_needs_an_image_or_a_program_outside_a_template(tmp_path, name, data, expected):
    (tmp_path / name).write_bytes(data)
    assert means_to_define_server(Workspace(WorkTree(tmp_path)), name) is expected


def test_a_file_that_cannot_be_opened_means_nothing(tmp_path):
    assert not means_to_define_server(Workspace(WorkTree(tmp_path)), "gone.yaml")
