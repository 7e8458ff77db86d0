"""Small deployments for the tests of clients."""

import json

TOOLS = "--enable-auto-tool-choice --tool-call-parser hermes"
VLLM = {"image": "vllm/vllm-openai:v0.22.0", "ports": ["18000:8000"]}
LLAMA = {"image": "ghcr.io/ggml-org/llama.cpp:server-b9222", "command": "-m /m.gguf -c 32768", "ports": ["18000:8080"]}
GATEWAY = {
    "image": "ghcr.io/berriai/litellm:main-stable",
    "volumes": ["./litellm.yaml:/c.yaml"],
    "ports": ["4000:4000"],
}
HOST = "http://localhost:18000/v1"


def vllm(window=32768, flags=TOOLS, name="chat", **more):
    return VLLM | {"command": f"org/m --served-model-name {name} --max-model-len {window} {flags}"} | more


def compose(**services):
    return json.dumps({"services": services}, indent=1)


def webui(address, **more):
    return {"image": "ghcr.io/open-webui/open-webui:main", "environment": {"OPENAI_API_BASE_URL": address}, **more}


def litellm(address="http://llm:8000/v1", model="openai/chat", name="chat", **info):
    return (
        f"model_list:\n  - model_name: {json.dumps(name)}\n"
        f"    litellm_params: {json.dumps({'model': model, 'api_base': address})}\n    model_info: {json.dumps(info)}\n"
    )


def opencode(address=HOST, model="chat", context=32768, output=4096, **more):
    models = {model: {"limit": {"context": context, "output": output}, **more}}
    return json.dumps({"provider": {"local": {"options": {"baseURL": address}, "models": models}}}, indent=1)


def pod(name, container, namespace="ai", port=None):
    metadata, labels = {"name": name, "namespace": namespace}, {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", **container}]}}
    documents = [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": template}}]
    if port:
        spec = {"selector": labels, "ports": [{"port": port, "targetPort": "http"}]}
        documents.append({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    return "\n---\n".join(json.dumps(document, indent=1) for document in documents)


SERVER_POD = pod(
    "llm",
    {"image": VLLM["image"], "args": vllm()["command"].split(), "ports": [{"name": "http", "containerPort": 8000}]},
    port=80,
)


def faults(repo, *arguments):
    """Return the severity and rule of each finding on a client."""
    found = repo.findings(*arguments)
    assert "rule-crashed" not in [finding["rule"] for finding in found], found
    return [f"{one['severity']} {one['rule']}" for one in found if one["rule"].startswith("client-")]


def linked(repo, *arguments):
    """Return the names of the servers of each link."""
    return [[server["name"] for server in link["servers"]] for link in repo.json("scan", *arguments)["links"]]
