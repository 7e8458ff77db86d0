import pytest

POD = """
    apiVersion: v1
    kind: Pod
    metadata: {name: llm}
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai:v0.22.0
          args: [m, "--max-model-len=%s"]
          resources: {limits: {memory: "%s"}}
"""


def window_and_faults(repo, files):
    (server,) = repo.write(files).json("scan")["servers"]
    findings = repo.json("check")["findings"]
    return server["knobs"]["window"]["value"], [each["rule"] for each in findings if each["severity"] != "note"]


@pytest.mark.parametrize("typed", ["@CTX@", "@@CTX@@", "__CTX__", "<CTX>", "{{CTX}}"])
def test_a_unit_that_an_installer_fills_in(repo, typed):
    unit = f"[Service]\nExecStart=@BIN@/llama-server -m m.gguf -c {typed}\nMemoryMax=@MEMORY@G\n"
    assert window_and_faults(repo, {"llm.service": unit}) == (None, [])
    assert {gap["what"] for gap in repo.json("scan")["unresolved"]} == {typed, "@MEMORY@G"}


def test_ollama_does_not_fall_back_on_its_default(repo):
    compose = "services: {llm: {image: 'ollama/ollama:0.12.3', environment: [OLLAMA_CONTEXT_LENGTH=__CTX__]}}"
    assert window_and_faults(repo, {"compose.yaml": compose}) == (None, [])


@pytest.mark.parametrize(
    ("window", "memory", "faults"),
    [("__CTX__", "__MEMORY__Gi", []), ("${CTX}", "${MEMORY}Gi", []), ("__CTX__", "16GB", ["k8s-quantity"])],
)
def test_a_manifest_that_is_filled_in(repo, window, memory, faults):
    assert window_and_faults(repo, {"pod.yaml": POD % (window, memory)}) == (None, faults)
