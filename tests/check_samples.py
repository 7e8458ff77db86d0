"""Small deployments for the tests of the built-in checks."""

import json
import shlex

VLLM = "vllm/vllm-openai:v0.22.0"
SGLANG = "lmsysorg/sglang:v0.5.5"
LLAMA = "ghcr.io/ggml-org/llama.cpp:server-cuda"
LMCACHE = """--kv-transfer-config '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'"""
DENSE = {
    "model_type": "llama",
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 32768,
}


def vllm(flags="", version="0.22.0", **more):
    return service(f"vllm/vllm-openai:{f'v{version}' if version else 'latest'}", f"--model org/m {flags}", **more)


def sglang(flags="", version="0.5.5", **more):
    return service(f"lmsysorg/sglang:v{version}", f"python3 -m sglang.launch_server --model-path org/m {flags}", **more)


def llama(flags="", **more):
    return service(LLAMA, f"-m /m.gguf {flags}", **more)


def service(image, command, gpus=None, env=None, replicas=None, **more):
    """A Compose service with the host's /dev/shm. A key that is given as None is left out."""
    deploy = {} if replicas is None else {"replicas": replicas}
    if gpus is not None:
        devices = [{"driver": "nvidia", "device_ids": list(map(str, gpus)), "capabilities": ["gpu"]}]
        deploy["resources"] = {"reservations": {"devices": devices}}
    keys = {
        "image": image,
        "command": shlex.split(command),
        "ipc": "host",
        "environment": env,
        "deploy": deploy or None,
    }
    return {key: value for key, value in (keys | more).items() if value is not None}


def deployment(services, model=None, **ledger):
    """One service is called llm. There is a ledger if there is a model or a key for it."""
    services = {"llm": services} if "image" in services else services
    files = {"compose.yaml": json.dumps({"services": services}, indent=1)}
    if model is not None:
        files["config.json"] = json.dumps(model, indent=1)
    if model is not None or ledger:
        config = {} if model is None else {"model": "config.json"}
        sources = {name: {"file": "compose.yaml", "server": name, **config} for name in services}
        files["ledger.yaml"] = json.dumps({"version": 1, **ledger, "sources": sources | ledger.get("sources", {})})
    return files


def kubernetes(server, name="llm", replicas=1, **container):
    """A Deployment of the image, command and environment of a Compose service."""
    env = [{"name": key, "value": text} for key, text in server.get("environment", {}).items()]
    container |= {"name": name, "image": server["image"], "args": server["command"], "env": env}
    spec = {"replicas": replicas, "template": {"spec": {"hostIPC": True, "containers": [container]}}}
    return json.dumps(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}, indent=1
    )


def found(repo, files):
    """Each error and warning, as `severity rule`."""
    return sorted(f"{finding['severity']} {finding['rule']}" for finding in repo.write(files).findings())


def notes(repo, files):
    return [finding for finding in repo.write(files).json("check")["findings"] if finding["severity"] == "note"]


def skipped(repo, files):
    return [note for note in notes(repo, files) if note["rule"] == "check-skipped"]


def fixes(repo, files):
    (finding,) = repo.write(files).findings()
    return {fix["knob"]: fix["value"] for fix in finding["fixes"]}


def value(repo, formula, services, model=None):
    """In base units, or None where it is unknown."""
    return repo.write(deployment(services, model, values={"asked": formula})).ledger()["values"]["asked"]["low"]
