"""Which models a server loads, and their keys in the lock."""

import json
import re

import pytest

from pinledger.discovery.models import server_models
from pinledger.discovery.servers import discover
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

VLLM, SGLANG, LLAMA, OLLAMA = (
    "vllm/vllm-openai:v0.22.0",
    "lmsysorg/sglang:v0.5.10",
    "ghcr.io/ggml-org/llama.cpp:server",
    "ollama/ollama",
)
URL = "https://huggingface.co/org/m-GGUF/resolve/main/m.gguf"
FILE = "hf://org/m-GGUF/m.gguf"


def keys(repo, files, path=None):
    """Each server's keys by its name, with the role where that is not `model`, and without any hash."""
    workspace = Workspace(WorkTree(str(repo.write(files).root)))
    return {
        server.name: [
            ("" if model.role == "model" else f"{model.role} ") + re.sub("//[0-9a-f]{8}/", "//HASH/", str(model.key))
            for model in server_models(server, workspace)
        ]
        for server in discover(workspace, path or next(iter(files))).servers
    }


def compose(**services):
    return {"compose.yaml": json.dumps({"services": services, "volumes": {"weights": None}}, indent=1)}


def pod(container, **more):
    spec = {"containers": [{"name": "server", **container}], **more}
    return {
        "llm.yaml": json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "llm", "namespace": "ai"}, "spec": spec}, indent=1
        )
    }


@pytest.mark.parametrize(
    ("image", "command", "expected"),
    [
        (VLLM, "org/m", ["hf://org/m"]),
        (VLLM, "--model gpt2 --revision v2", ["hf://gpt2@v2"]),
        (VLLM, "org/m --revision ${REVISION}", ["None"]),
        (VLLM, "org/m-GGUF:Q8_0", ["hf://org/m-GGUF:Q8_0"]),
        (VLLM, "/models/m", ["./models/m"]),
        (VLLM, "s3://me:pw@bucket/m?sig=1", ["s3://bucket/m"]),
        (VLLM, "/models/m.gguf --hf-config-path org/m", ["None"]),
        (VLLM, "${MODEL}", ["None"]),
        (VLLM, "/models/${MODEL}", ["None"]),
        (
            VLLM,
            """org/m --speculative-config '{"model": "org/d", "revision": "v1"}'""",
            ["hf://org/m", "draft hf://org/d@v1"],
        ),
        (VLLM, """org/m --speculative-config '{"model": "ngram"}'""", ["hf://org/m"]),
        (
            SGLANG,
            "python3 -m sglang.launch_server --model org/m --speculative-draft-model-path /models/d",
            ["hf://org/m", "draft ./models/d"],
        ),
        (
            LLAMA,
            "-m /models/m.gguf --mmproj /models/p.gguf -md /models/d.gguf",
            ["./models/m.gguf", "projector ./models/p.gguf", "draft ./models/d.gguf"],
        ),
        (LLAMA, "-hf org/m", ["hf://org/m:latest", "projector hf://org/m:latest#mmproj"]),
        (LLAMA, "-hf org/m:Q8_0 --no-mmproj -hfd org/d", ["hf://org/m:Q8_0", "draft hf://org/d:latest#draft"]),
        (
            LLAMA,
            "-hf org/m --hf-file a/m.gguf --no-mmproj --spec-type draft-mtp",
            ["hf://org/m/a/m.gguf", "draft hf://org/m/a/m.gguf#mtp"],
        ),
        (LLAMA, f"--model-url {URL} -m /models/saved.gguf", [FILE]),
        (LLAMA, "-m /srv/m.gguf", ["host://HASH/m.gguf"]),
        (LLAMA, "-m /weights/a/m.gguf", ["volume://weights/a/m.gguf"]),
        (LLAMA, "-m /baked/m.gguf", ["container://HASH/m.gguf"]),
        (
            "me/ds4",
            "ds4-server --chdir /models -m m.gguf --mtp mtp.gguf",
            ["./models/m.gguf", "draft ./models/mtp.gguf"],
        ),
    ],
)
def test_an_engine_s_arguments_name_its_models(repo, image, command, expected):
    volumes = ["./models:/models:ro", "/data/gguf:/srv", "weights:/weights"]
    assert keys(repo, compose(llm={"image": image, "command": command, "volumes": volumes})) == {"llm": expected}


@pytest.mark.parametrize(
    "sources", [("./a", "./b"), ("/srv/a", "/srv/b"), ("weights", "./weights"), ("${A}", "${B}"), (None, None)]
)
def test_one_path_under_different_mounts_is_two_models(repo, sources):
    services = {
        name: {"image": LLAMA, "command": "-m /models/m.gguf", "volumes": [f"{source}:/models"] if source else []}
        for name, source in zip("ab", sources, strict=True)
    }
    workspace = Workspace(WorkTree(str(repo.write(compose(**services)).root)))
    found = {
        model.key
        for server in discover(workspace, "compose.yaml").servers
        for model in server_models(server, workspace)
    }
    assert len(found - {None}) == 2


def test_a_script_s_path_starts_at_its_folder(repo):
    files = {"run/serve.sh": 'cd "$(dirname "$0")/.."\nllama-server -m models/m.gguf -md ~/d.gguf\n'}
    assert keys(repo, files) == {"serve": ["./models/m.gguf", "draft host://HASH/d.gguf"]}


def test_a_router_s_presets_are_followed_through_its_mounts(repo):
    files = compose(
        router={
            "image": LLAMA,
            "command": "--models-preset /etc/p.ini",
            "volumes": ["./p.ini:/etc/p.ini", "./gguf:/models"],
        }
    )
    files["p.ini"] = "[a]\nmodel = /models/a.gguf\n[org/b:Q8_0]\nctx-size = 4096\nno-mmproj = true\n"
    assert list(keys(repo, files, "p.ini").values()) == [["./gguf/a.gguf"], ["hf://org/b:Q8_0"]]


@pytest.mark.parametrize(
    ("script", "key"),
    [
        ("hf download org/m-GGUF m.gguf --local-dir /data", FILE),
        (
            "pip install hf && huggingface-cli download --revision=v1 org/m-GGUF --include '*.gguf' --local-dir /data/",
            "hf://org/m-GGUF@v1/m.gguf",
        ),
        ("hf download org/other p.gguf --local-dir /data; cd /data; uvx hf download org/m-GGUF --local-dir .", FILE),
        (f'test -f /data/m.gguf || curl -fsSLo /data/m.gguf.part -H "Authorization: x" "{URL}?download=true"', FILE),
        (f"wget -q -P /data {URL}", FILE),
        (f"U={URL}; wget -O /data/m.gguf $U", FILE),
        ("git clone --depth 1 https://huggingface.co/org/m-GGUF /data", FILE),
        (f"wget -O /elsewhere/m.gguf {URL}", "container://HASH/m.gguf"),
        ("hf download org/a --local-dir /data; hf download org/b --local-dir /data", "container://HASH/m.gguf"),
    ],
)
def test_an_init_container_s_download_is_followed(repo, script, key):
    server = {"image": LLAMA, "args": ["-m", "/models/m.gguf"], "volumeMounts": [{"name": "w", "mountPath": "/models"}]}
    init = {
        "name": "get",
        "image": "python",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "w", "mountPath": "/data"}],
    }
    assert keys(repo, pod(server, initContainers=[init], volumes=[{"name": "w", "emptyDir": {}}])) == {"llm": [key]}


def test_a_download_in_the_server_s_own_script_is_followed(repo):
    files = {"serve.sh": "hf download org/m --local-dir /tmp/m\nvllm serve /tmp/m\n"}
    assert keys(repo, files) == {"serve": ["hf://org/m"]}


def test_a_download_by_another_service_or_script_is_followed(repo):
    server = {
        "image": LLAMA,
        "command": "-m /models/m.gguf -md /local/d.gguf",
        "volumes": ["weights:/models", "./gguf:/local"],
    }
    files = compose(
        llm=server, get={"image": "curlimages/curl", "command": f"-L -o /out/m.gguf {URL}", "volumes": ["weights:/out"]}
    )
    files["get.sh"] = "#!/bin/bash\nREPO=org/d\nhf download $REPO d.gguf --local-dir ./gguf\n"
    assert keys(repo, files) == {"llm": [FILE, "draft hf://org/d/d.gguf"]}


def test_llmkube_s_source_is_followed(repo):
    text = """
        apiVersion: inference.llmkube.dev/v1alpha1
        kind: Model
        metadata: {name: m}
        spec: {source: "hf://org/m-GGUF", files: [m.gguf, d.gguf], mmproj: p.gguf}
        ---
        apiVersion: inference.llmkube.dev/v1alpha1
        kind: InferenceService
        metadata: {name: llm}
        spec: {modelRef: m, speculativeDecoding: {type: draft, draftModel: d.gguf}}
    """
    assert keys(repo, {"llm.yaml": text}) == {
        "llm": [FILE, "projector hf://org/m-GGUF/p.gguf", "draft hf://org/m-GGUF/d.gguf"]
    }


def test_kserve_s_storage_uri_is_followed(repo):
    text = """
        apiVersion: serving.kserve.io/v1beta1
        kind: InferenceService
        metadata: {name: llm}
        spec: {predictor: {model: {modelFormat: {name: vLLM}, storageUri: "hf://org/m:v1"}}}
    """
    assert keys(repo, {"llm.yaml": text}) == {"llm": ["hf://org/m@v1"]}


def pulled(repo, files, path=None):
    return {
        name: sorted(key for key in found if "projector" not in key) for name, found in keys(repo, files, path).items()
    }


def test_ollama_s_models_are_those_that_the_repository_pulls(repo):
    script = "ollama serve & for m in a:1b b; do ollama pull $$m; done; wait"
    files = compose(one={"image": OLLAMA, "entrypoint": ["sh", "-c", script]}, two={"image": OLLAMA})
    assert pulled(repo, files) == {"one": ["ollama://a:1b", "ollama://b:latest"], "two": []}
    files = compose(llm={"image": OLLAMA}, get={"image": OLLAMA, "command": "pull a:1b"})
    files["scripts/setup.sh"] = (
        """docker exec llm ollama run --keepalive 1h b hi\n# ollama pull no\ncurl localhost:11434/api/pull -d '{"model": "c"}'\n"""
    )
    assert pulled(repo, files) == {"llm": ["ollama://a:1b", "ollama://b:latest", "ollama://c:latest"]}


def test_a_start_hook_and_the_ollama_chart_pull_models(repo):
    hook = {"postStart": {"exec": {"command": ["sh", "-c", "sleep 5; ollama pull a:1b"]}}}
    assert pulled(repo, pod({"image": OLLAMA, "lifecycle": hook})) == {"llm": ["ollama://a:1b"]}
    values = {"chart/values.yaml": "ollama:\n  models:\n    pull: [b:2b]\n    run: [b:2b, c]\n"}
    assert list(pulled(repo, values).values()) == [["ollama://b:2b", "ollama://c:latest"]]
