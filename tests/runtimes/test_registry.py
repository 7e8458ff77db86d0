import pytest
from kubernetes_samples import deployment, dump

LLAMA = "ghcr.io/ggml-org/llama.cpp:server-b9222"


def router_pod(key):
    volumes = {"volumes": [{"name": "c", "configMap": {"name": "preset"}}]}
    pod = deployment(
        volumes, image=LLAMA, args=["--models-preset", f"/c/{key}"], volumeMounts=[{"name": "c", "mountPath": "/c"}]
    )
    kustomization = {
        "resources": ["d.yaml"],
        "configMapGenerator": [{"name": "preset", "files": [f"{key}=models.ini"]}],
    }
    return {"d.yaml": dump(pod), "kustomization.yaml": dump(kustomization)}


COMPOSE = f"services: {{llm: {{image: '{LLAMA}', command: --models-preset /c/models.ini, volumes: ['.:/c']}}}}"


@pytest.mark.parametrize("files", [router_pod("models.ini"), router_pod("renamed"), {"compose.yaml": COMPOSE}])
def test_a_routers_presets_are_found_whatever_they_mention(repo, files):
    servers = repo.write({"models.ini": "[a]\nhf = org/m\nc = 4096\n", **files}).json("scan")["servers"]
    assert [(server["name"], server["image"]) for server in servers if server["name"] != "llm"] == [("a", LLAMA)]


def test_another_programs_ini_file_is_left_alone(repo):
    assert repo.write({"app.ini": "[a]\nmodel = m.gguf\n"}).json("scan")["servers"] == []


TWO_MERGE_KEYS = "x-a: &a {a: b}\nx-b: &b {c: d}\nx-c:\n  <<: *a\n  <<: *b\n"
MANIFEST = dump(deployment(args=["org/m"])) + TWO_MERGE_KEYS


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"compose.yaml": TWO_MERGE_KEYS + "services: {llm: {image: vllm/vllm-openai}}"}, ["duplicate-key"]),
        ({"swap.yaml": TWO_MERGE_KEYS + "models: {m: {cmd: llama-server -m m}}"}, ["duplicate-key"]),
        ({"d.yaml": MANIFEST, "kustomization.yaml": "resources: [d.yaml]"}, ["duplicate-key"]),
        ({"d.yaml": MANIFEST}, []),
    ],
)
def test_two_merge_keys_are_reported_where_the_runtime_refuses_them(repo, files, rules):
    assert repo.write(files).rules() == rules
