"""From a manifest all the way to its servers."""

import pytest
from kubernetes_samples import deployment, resource, write

from pinledger.discovery.servers import discover
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

MOUNTED = {
    "llama-swap": (
        {"image": "ghcr.io/mostlygeek/llama-swap:cuda", "args": ["-config", "/etc/llm/file"]},
        "models:\n  big:\n    cmd: llama-server --port ${PORT} -m /m.gguf -c 8192\n",
    ),
    "router": (
        {"image": "ghcr.io/ggml-org/llama.cpp:server", "args": ["--models-preset", "/etc/llm/file"]},
        "[big]\nmodel = /m.gguf\nctx-size = 8192\n",
    ),
    "script": ({"command": ["/etc/llm/file"]}, "#!/bin/sh\nexec llama-server -m /m.gguf -c 8192\n"),
}


@pytest.mark.parametrize("name", MOUNTED)
def test_a_server_defined_in_a_mounted_config_map(tmp_path, name):
    container, content = MOUNTED[name]
    pod = {"volumes": [{"name": "v", "configMap": {"name": "files"}}]}
    workload = deployment(pod, volumeMounts=[{"name": "v", "mountPath": "/etc/llm"}], **container)
    write(tmp_path, {"llm.yaml": workload, "files.yaml": resource("ConfigMap", "files", data={"file": content})})
    size = discover(Workspace(WorkTree(str(tmp_path))), "llm.yaml").servers[-1].knobs["ctx_size"]
    assert (size.value.low, size.span.path, size.span.text) == (8192, "files.yaml", "8192")
