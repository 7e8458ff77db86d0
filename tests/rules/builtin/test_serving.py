"""The address, probes, cache and rollout of a server."""

import json

import pytest
from check_samples import LLAMA, deployment, found, llama, service, sglang, vllm
from gguf_shapes import metadata_of, write_lock

OLLAMA = "ollama/ollama:0.9.0"
LOOPBACK, PORT = ["error listens-on-loopback"], ["error port-mismatch"]
SHORT, CACHE = ["warning probe-too-short"], ["warning model-cache-not-mounted"]
SIDECAR = {"name": "proxy", "image": "nginx", "ports": [{"name": "web", "containerPort": 80}]}


def manifest(server, targets=(), pod=None, spec=None, beside=(), **container):
    """A Deployment of a Compose service's image and command, with a Service for each target port."""
    container |= {"name": "llm", "image": server["image"], "args": server["command"]}
    template = {"metadata": {"labels": {"app": "llm"}}, "spec": {"containers": [container, *beside], **(pod or {})}}
    objects = [("apps/v1", "Deployment", {"template": template, **(spec or {})})]
    objects += [
        ("v1", "Service", {"selector": {"app": "llm"}, "ports": [{"port": 80, "targetPort": t}]}) for t in targets
    ]
    documents = (
        {"apiVersion": api, "kind": kind, "metadata": {"name": f"llm{place or ''}"}, "spec": body}
        for place, (api, kind, body) in enumerate(objects)
    )
    return {"llm.yaml": "\n---\n".join(json.dumps(document, indent=1) for document in documents)}


def http(port=8000, **timings):
    return {"httpGet": {"path": "/health", "port": port}, **timings}


def swap(model):
    return {"config.yaml": json.dumps({"models": {"m": model}}, indent=1)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (deployment(sglang(ports=["30000:30000"])), LOOPBACK),
        (deployment(sglang("--host 0.0.0.0", ports=["30000:30000"])), []),
        (deployment(sglang(network_mode="host")), []),
        (deployment(vllm("--host localhost")), []),
        (
            deployment(
                {
                    "llm": vllm("--host localhost", ports=["80:80"]),
                    "vpn": {"image": "vpn", "network_mode": "service:llm"},
                }
            ),
            [],
        ),
        (deployment(llama(ports=["8080:8080"])), []),
        (deployment(service(OLLAMA, "serve", env={"OLLAMA_HOST": "127.0.0.1"}, ports=["11434"])), LOOPBACK),
        (manifest(vllm("--host 127.0.0.1"), [8000]), LOOPBACK),
        (manifest(vllm("--host 127.0.0.1"), readinessProbe=http()), LOOPBACK),
        (manifest(vllm("--host 127.0.0.1"), readinessProbe={"tcpSocket": {"port": 8000, "host": "127.0.0.1"}}), []),
        (manifest(vllm("--host 127.0.0.1"), readinessProbe={"exec": {"command": ["curl", "localhost:8000"]}}), []),
        (manifest(vllm("--host 127.0.0.1"), ["web"], beside=[SIDECAR]), []),
        (deployment(vllm(ports=["8000:8080"])), PORT),
        (deployment(vllm(ports=["9090:9090", "80:8000"])), []),
        (manifest(vllm(), [8080]), PORT),
        (manifest(vllm(), [9090, 8000]), []),
        (manifest(vllm(), ["http"], ports=[{"name": "http", "containerPort": 8000}]), []),
        (manifest(vllm(), ["http"], ports=[{"name": "http", "containerPort": 8080}]), PORT),
        (manifest(vllm(), ["http"]), PORT),
        (manifest(vllm(), [8000], readinessProbe=http(8080)), PORT),
        (swap({"cmd": "llama-server -m m.gguf --port 9000", "proxy": "http://127.0.0.1:9001"}), PORT),
        (swap({"cmd": "llama-server -m m.gguf --port 9000", "proxy": "http://127.0.0.1:9000"}), []),
        (swap({"cmd": "llama-server -m m.gguf --port ${PORT}", "proxy": "http://127.0.0.1:8080"}), PORT),
        (swap({"cmd": "llama-server -m m.gguf --port ${PORT}"}), []),
        (swap({"cmd": "llama-server -m m.gguf --port 9000"}), ["error llama-swap-macro"]),
        (swap({"cmd": f"docker run -p ${{PORT}}:8080 {LLAMA} -m m.gguf"}), []),
        (swap({"cmd": f"docker run -p 9000:8080 {LLAMA} -m m.gguf", "proxy": "http://localhost:9001"}), PORT),
    ],
)
def test_a_server_listens_where_it_is_called(repo, files, expected):
    assert found(repo, files) == expected


@pytest.mark.parametrize(("published", "expected"), [("80:9292", []), ("80:8080", PORT)])
def test_callers_of_swapped_models_reach_their_proxy(repo, published, expected):
    proxy = {"image": "ghcr.io/mostlygeek/llama-swap:cuda", "command": "-listen :9292", "ports": [published]}
    proxy["volumes"] = ["./config.yaml:/app/config.yaml"]
    assert found(repo, deployment(proxy) | swap({"cmd": "/app/llama-server -m m.gguf --port ${PORT}"})) == expected


CACHED = {
    "volumeMounts": [{"name": "cache", "mountPath": "/root/.cache"}],
    "pod": {"volumes": [{"name": "cache", "emptyDir": {}}]},
}


@pytest.mark.parametrize(
    ("server", "settings", "expected"),
    [
        (vllm(), {"livenessProbe": http(initialDelaySeconds=90)}, SHORT),
        (vllm(), {"livenessProbe": http(initialDelaySeconds=90), **CACHED}, []),
        (vllm(), {"livenessProbe": http(), **CACHED}, SHORT),
        (vllm(), {"livenessProbe": http(), "startupProbe": http(failureThreshold=60)}, []),
        (vllm(), {"livenessProbe": http(initialDelaySeconds=900), "startupProbe": http()}, SHORT),
        (vllm(), {"readinessProbe": http()}, []),
        (vllm(), {"livenessProbe": {"exec": {"command": ["pgrep", "python3"]}}}, []),
        (service(LLAMA, "-m /m-405B.gguf"), {"livenessProbe": http(8080)}, SHORT),
        (service(LLAMA, "-m /m-405B.gguf"), {"livenessProbe": {"tcpSocket": {"port": 8080}}}, []),
        (service(LLAMA, "-hf org/m-135M"), {"livenessProbe": http(8080)}, []),
        (service(OLLAMA, "serve"), {"livenessProbe": http(11434)}, []),
    ],
)
def test_probes_leave_time_to_download_and_load(repo, server, settings, expected):
    assert found(repo, manifest(server, **settings)) == expected


@pytest.mark.parametrize(("condition", "expected"), [("service_healthy", SHORT), ("service_started", [])])
def test_a_short_health_check_matters_only_to_those_who_wait(repo, condition, expected):
    server = vllm(healthcheck={"test": "curl -f http://localhost:8000/health", "interval": "5s"})
    app = {"image": "app", "depends_on": {"llm": {"condition": condition}}}
    assert found(repo, deployment({"llm": server, "app": app})) == expected


@pytest.mark.parametrize(
    ("image", "test", "more", "is_missing"),
    [
        (OLLAMA, ["CMD", "curl", "localhost:11434"], {}, True),
        (OLLAMA, ["CMD-SHELL", "/usr/bin/wget -q localhost:11434 || exit 1"], {}, True),
        (OLLAMA, "curl localhost:11434 || ollama list", {}, False),
        (OLLAMA, "ollama list", {}, False),
        (OLLAMA, "curl localhost:11434", {"volumes": ["./curl:/usr/bin/curl"]}, False),
        (OLLAMA, "curl localhost:11434", {"entrypoint": ["sh", "-c", "apt install curl; ollama serve"]}, False),
        ("ollama/ollama:0.1.30-rocm", "curl localhost:11434", {}, False),
        ("example.org/ollama:1", "curl localhost:11434", {}, False),
        (LLAMA, "curl localhost:8080", {}, False),
        (LLAMA, "wget localhost:8080", {}, True),
    ],
)
def test_a_health_check_runs_what_the_image_has(repo, image, test, more, is_missing):
    server = {"image": image, "healthcheck": {"test": test}, **more}
    assert ("error program-not-in-image" in found(repo, deployment(server))) == is_missing


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (vllm(volumes=["/srv/hf:/root/.cache/huggingface"]), []),
        (vllm(volumes=["/srv/hf:/root/.cache/huggingface"], env={"HF_HOME": "/data"}), CACHE),
        (vllm(volumes=["/srv/hf:/models"]), CACHE),
        (vllm(volumes=["/srv/gguf:/models"]), []),
        (vllm("--download-dir /models", volumes=["/srv/hf:/models"]), []),
        (vllm(volumes=["/srv/hf:/home/llm/.cache/huggingface"], user="1000"), []),
        (vllm(volumes=["/srv/logs:/logs", "/srv/compiled:/root/.cache/vllm"]), []),
        (llama(volumes=["/srv/hf:/models"]), []),
        (service(f"{LLAMA}-b9222", "-hf org/m", volumes=["/srv/m:/root/.cache/llama.cpp"]), CACHE),
        (service(f"{LLAMA}-b6122", "-hf org/m", volumes=["/srv/m:/root/.cache/llama.cpp"]), []),
        (service(OLLAMA, "serve", volumes=["/srv/m:/root/.ollama"]), []),
        (service(OLLAMA, "serve", volumes=["/srv/m:/home/ollama/.ollama"]), CACHE),
    ],
)
def test_the_cache_is_mounted_where_the_engine_looks(repo, server, expected):
    assert found(repo, deployment(server)) == expected


@pytest.mark.parametrize(
    ("spec", "cards", "waits"),
    [
        ({}, 1, True),
        ({}, 2, False),
        ({"replicas": 3}, 3, True),
        ({"replicas": 4}, 4, False),
        ({"strategy": {"type": "Recreate"}}, 1, False),
        ({"strategy": {"rollingUpdate": {"maxSurge": 0}}}, 1, False),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}, 1, False),
        ({"replicas": 4, "strategy": {"rollingUpdate": {"maxUnavailable": 0}}}, 4, True),
    ],
)
def test_a_rolling_update_needs_a_spare_card(repo, spec, cards, waits):
    files = manifest(service(OLLAMA, "serve"), spec=spec, resources={"limits": {"nvidia.com/gpu": 1}})
    host = {"gpus": {"card": {"memory": "24 GiB", "count": cards, "runs": ["llm"]}}}
    files["ledger.yaml"] = json.dumps(
        {"version": 1, "sources": {"llm": {"file": "llm.yaml", "server": "llm"}}, "host": host}
    )
    assert found(repo, files) == ["warning rollout-waits-for-gpus"] * waits


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({}, []),
        ({"nvidia.com/gpu.count": "1"}, []),
        ({"kubernetes.io/hostname": "a"}, ["note"]),
        ({"kubernetes.io/hostname": "a", "nvidia.com/gpu.count": "1"}, ["warning"]),
        ({"kubernetes.io/hostname": "a", "nvidia.com/gpu.count": "2"}, []),
    ],
)
def test_a_rolling_update_on_one_node_needs_no_ledger(repo, selector, expected):
    files = manifest(service(OLLAMA, "serve"), resources={"limits": {"nvidia.com/gpu": 1}})
    files["llm.yaml"] = files["llm.yaml"].replace(
        '"containers"', f'"nodeSelector": {json.dumps(selector)}, "containers"'
    )
    findings = repo.write(files).json("check")["findings"]
    assert [one["severity"] for one in findings if one["rule"] == "rollout-waits-for-gpus"] == expected


def flux(**post_build):
    spec = {"path": "./", "sourceRef": {"name": "flux-system"}, "postBuild": post_build}
    header = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "all"}}
    return {"flux.yaml": json.dumps(header | {"spec": spec})}


STATED, FROM_SECRET = flux(substitute={"APP": "llm"}), flux(substituteFrom=[{"kind": "Secret", "name": "s"}])


@pytest.mark.parametrize(
    ("script", "applied", "severity"),
    [
        ("for f in a b; do ls ${f}; done", STATED, "error"),
        ("f=a.gguf; ls ${f%.gguf}", FROM_SECRET, "error"),
        ("ls ${FOLDER}", STATED, "error"),
        ("ls ${FOLDER}", FROM_SECRET, "warning"),
        ("for f in a b; do ls $${f} $f; done", STATED, None),
        ("APP=x; ls ${APP}", STATED, None),
        ('DOMAIN="${DOMAIN}"; ls ${DOMAIN}', FROM_SECRET, None),
        ("f=a\n# ${f} is a file", STATED, None),
        ("f=a; ls ${f}", flux(substitute={}), None),
        ("f=a; ls ${f}", {}, None),
    ],
)
def test_flux_leaves_a_scripts_variables_alone(repo, script, applied, severity):
    step = {"name": "fetch", "image": "busybox", "command": ["sh", "-c", script]}
    step["env"] = [{"name": "FOLDER", "value": "/models"}]
    files = manifest(vllm(), pod={"initContainers": [step]}) | applied
    assert found(repo, files) == ([f"{severity} flux-empties-variable"] if severity else [])


GENERIC = ("squat/generic-device-plugin", "--domain", "devic.es", "--device", "name: dri")


@pytest.mark.parametrize(
    ("resource", "plugin", "applied", "is_offered"),
    [
        ("devic.es/dri", GENERIC, {}, True),
        ("devic.es/kfd", GENERIC, {}, False),
        ("squat.ai/dri", GENERIC, {}, False),
        ("rdma/ib", GENERIC, {}, True),
        ("example.org/nic", GENERIC, {}, True),
        ("nvidia.com/gpu", GENERIC, {}, True),
        ("nvidia.com/gpu", GENERIC, STATED, False),
        ("nvidia.com/gpu", ("nvcr.io/nvidia/k8s-device-plugin",), STATED, True),
        ("nvidia.com/gpu", ("node-exporter",), STATED, True),
    ],
)
def test_a_device_is_one_that_a_plugin_offers(repo, resource, plugin, applied, is_offered):
    spec = {"template": {"spec": {"containers": [{"name": "a", "image": plugin[0], "args": plugin[1:]}]}}}
    daemon = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "a"}, "spec": spec}
    files = manifest(vllm(), resources={"limits": {resource: 1}}) | applied | {"plugin.yaml": json.dumps(daemon)}
    assert found(repo, files) == ([] if is_offered else ["warning k8s-device-not-offered"])


def test_a_stray_key_is_reported_without_showing_a_secret(repo):
    repo.write(manifest(vllm(), env=[{"name": "HF_TOKEN", "value": "first", "second-half": None}]))
    assert [finding["rule"] for finding in repo.findings()] == ["k8s-env-stray-key"]
    assert "second-half" not in json.dumps(repo.findings())


@pytest.mark.parametrize(
    ("image", "program", "expected"),
    [
        (LLAMA, "llama-server", ["error program-not-in-image"]),
        (LLAMA, "/app/llama-server", []),
        (f"{LLAMA}-b4234", "/llama-server", []),
        (f"{LLAMA}-b6122", "/llama-server", ["error program-not-in-image"]),
        ("example.org/llama.cpp:server", "llama-server", []),
    ],
)
def test_the_servers_program_is_where_the_image_has_it(repo, image, program, expected):
    server = service(image, "-m /m.gguf --host 0.0.0.0", entrypoint=[program])
    assert found(repo, deployment(server)) == expected


@pytest.mark.parametrize(
    ("server", "resource", "is_usable"),
    [
        (vllm(), "nvidia.com/gpu", True),
        (vllm(), "amd.com/gpu", False),
        (llama(), "gpu.intel.com/i915", False),
        (service(LLAMA.replace("cuda", "vulkan"), "-m /m.gguf"), "amd.com/gpu", True),
        (service(OLLAMA, "serve"), "amd.com/gpu", False),
        (service(f"{OLLAMA}-rocm", "serve"), "amd.com/gpu", True),
    ],
)
def test_the_image_can_use_the_gpu(repo, server, resource, is_usable):
    files = manifest(server, resources={"limits": {resource: 1}})
    assert found(repo, files) == ([] if is_usable else ["warning image-cannot-use-gpu"])


@pytest.mark.parametrize(
    ("script", "is_dropped"),
    [
        ("su - llm -c 'ollama serve'", True),
        ("sudo -u llm ollama serve", True),
        ("su llm -c 'ollama serve'", False),
        ("su -l -w OLLAMA_HOST llm -c 'ollama serve'", False),
        ("su - llm -c 'OLLAMA_HOST=0.0.0.0 ollama serve'", False),
        ("setpriv --reuid 1000 --init-groups ollama serve", False),
    ],
)
def test_a_change_of_user_keeps_the_settings(repo, script, is_dropped):
    server = {"image": OLLAMA, "entrypoint": ["sh", "-c", script], "environment": {"OLLAMA_HOST": "0.0.0.0"}}
    assert found(repo, deployment(server)) == ["warning shell-variables-dropped"] * is_dropped
    assert len(repo.json("scan")["servers"]) == 1


@pytest.mark.parametrize(("kind", "expected"), [("ephemeral", CACHE), ("persistentVolumeClaim", [])])
def test_pulled_models_outlive_the_pod(repo, kind, expected):
    mounts, volumes = [{"name": "m", "mountPath": "/root/.ollama"}], [{"name": "m", kind: {}}]
    assert found(repo, manifest(service(OLLAMA, "serve"), pod={"volumes": volumes}, volumeMounts=mounts)) == expected


@pytest.mark.parametrize(("rows", "expected"), [(1_000, []), (20_000_000, SHORT)])
def test_the_locked_size_wins_over_the_name(repo, rows, expected):
    write_lock(repo, {"hf://org/m-8B/m.gguf": (metadata_of("llama"), [f"output.weight F16 1000x{rows} {rows * 2000}"])})
    server = service(LLAMA, "-hf org/m-8B -hff m.gguf --no-mmproj")
    files = manifest(server, livenessProbe=http(8080, failureThreshold=6 if rows < 10**6 else 30))
    assert found(repo, files) == expected


@pytest.mark.parametrize(("storage", "expected"), [({}, SHORT), ({"pvcStorage": "50Gi"}, [])])
def test_the_production_stack_keeps_its_cache_on_its_claim(repo, storage, expected):
    model = {"name": "llm", "repository": "vllm/vllm-openai", "tag": "v0.22.0", "modelURL": "org/m-8B", **storage}
    values = {"servingEngineSpec": {"startupProbe": {"failureThreshold": 9}, "modelSpec": [model]}}
    assert found(repo, {"values.yaml": json.dumps(values, indent=1)}) == expected


def test_the_server_of_an_early_image_is_known_by_its_old_path(repo):
    assert found(repo, deployment(llama(entrypoint=["/server"]))) == ["error program-not-in-image"]


@pytest.mark.parametrize(
    ("name", "more", "is_served"), [("chat", {}, True), ("gone", {}, False), ("far", {"peers": {"a": {}}}, True)]
)
def test_a_client_asks_llama_swap_for_a_name_or_an_alias(repo, name, more, is_served):
    models = {"m": {"cmd": "/app/llama-server -m m.gguf --port ${PORT}", "aliases": ["chat"]}}
    proxy = {"image": "ghcr.io/mostlygeek/llama-swap:cuda", "command": "-listen :9292"}
    proxy["volumes"] = ["./config.yaml:/app/config.yaml"]
    settings = {"OPENAI_BASE_URL": "http://swap:9292/v1", "INFERENCE_TEXT_MODEL": name}
    files = deployment({"swap": proxy, "app": {"image": "karakeep", "environment": settings}})
    findings = found(repo, files | {"config.yaml": json.dumps({"models": models, **more})})
    assert [finding.split()[1] for finding in findings] == ([] if is_served else ["client-model-name"])


def test_flux_leaves_the_script_of_a_client_alone(repo):
    provider = {"options": {"baseURL": "http://llm1/v1"}, "models": {"org/m": {}}}
    data = {"opencode.json": json.dumps({"provider": {"a": provider}}, indent=1), "run.sh": "#!/bin/sh\ncd ${HOME}\n"}
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "opencode"}, "data": data}
    files = manifest(vllm(), [8000]) | STATED | {"client.yaml": json.dumps(config, indent=1)}
    assert "error flux-empties-variable" in found(repo, files)
