import pytest
from wired import GATEWAY, LLAMA, SERVER_POD, compose, faults, linked, litellm, opencode, pod, vllm, webui

ERROR, WARNING = ["error client-address"], ["warning client-address"]
NAMED = vllm(container_name="box", networks={"default": {"aliases": ["brain"]}})


@pytest.mark.parametrize(
    ("address", "servers", "expected"),
    [
        ("http://llm:8000/v1", [["llm"]], []),
        ("http://box:8000/v1/", [["llm"]], []),
        ("http://user:pw@BRAIN:8000/v1", [["llm"]], []),
        ("http://host.docker.internal:18000/v1", [["llm"]], []),
        ("https://api.openai.com/v1;http://llm:8000/v1", [["llm"]], []),
        ("http://llm:18000/v1", [[]], ERROR),
        ("http://llm/v1", [[]], ERROR),
        ("https://llm:8000/v1", [["llm"]], ERROR),
        ("http://llm:8000", [["llm"]], ERROR),
        ("http://llm:8000/v1/chat/completions", [["llm"]], ERROR),
        ("http://localhost:18000/v1", [[]], WARNING),
        ("http://vllm:8000/v1", [[]], WARNING),
        ("http://gpu2:8000/v1", [], []),
        ("http://llm.example.com:8000/v1", [], []),
        ("http://host.docker.internal:11434/v1", [], []),
        ("http://llm:${PORT}/v1", [], []),
    ],
)
def test_a_containers_address_is_resolved_in_its_project(repo, address, servers, expected):
    repo.write({"compose.yaml": compose(llm=NAMED, ui=webui(address))})
    assert (linked(repo), faults(repo)) == (servers, expected)


def test_containers_need_a_common_network(repo):
    text = compose(llm=vllm(networks=["back"]), ui=webui("http://llm:8000/v1"))
    repo.write({"compose.yaml": text[:-1] + ', "networks": {"back": {}}}'})
    assert faults(repo) == ERROR


@pytest.mark.parametrize("modes", [("host", "host"), (None, "service:llm")])
def test_localhost_reaches_a_server_on_the_same_network(repo, modes):
    server = vllm(**({"network_mode": modes[0]} if modes[0] else {}))
    repo.write({"compose.yaml": compose(llm=server, ui=webui("http://localhost:8000/v1", network_mode=modes[1]))})
    assert (linked(repo), faults(repo)) == ([["llm"]], [])


@pytest.mark.parametrize(
    ("namespace", "host", "servers", "expected"),
    [
        ("ai", "llm", [["llm"]], []),
        ("web", "llm.ai", [["llm"]], []),
        ("web", "llm.ai.svc.cluster.local:80", [["llm"]], []),
        ("web", "llm.ai.svc:8000", [[]], ERROR),
        ("web", "llm", [[]], WARNING),
        ("web", "vllm-old.ai.svc", [[]], WARNING),
        ("web", "llm.other.svc", [], []),
        ("ai", "whisper", [], []),
        ("ai", "localhost:8000", [], []),
    ],
)
def test_a_service_is_resolved_by_namespace_and_port(repo, namespace, host, servers, expected):
    env = [{"name": "OPENAI_API_BASE_URL", "value": f"http://{host}/v1"}]
    repo.write({"llm.yaml": SERVER_POD, "ui.yaml": pod("ui", {"image": "open-webui", "env": env}, namespace)})
    assert (linked(repo), faults(repo)) == (servers, expected)


def test_another_host_port_is_a_fault_only_if_the_model_is_ours(repo):
    repo.write({"compose.yaml": compose(llm=vllm()), "opencode.json": opencode("http://localhost:8000/v1")})
    assert faults(repo) == WARNING
    repo.write({"opencode.json": opencode("http://localhost:8000/v1", "another")})
    assert faults(repo) == []


def test_a_client_must_suit_one_alternative_in_every_respect(repo):
    repo.write({"a/compose.yaml": compose(small=vllm(8192)), "b/compose.yaml": compose(large=vllm())})
    repo.write({"opencode.json": opencode()})
    assert (linked(repo), faults(repo)) == ([["small", "large"]], [])
    repo.write({"b/compose.yaml": compose(large=vllm(name="other"))})
    assert faults(repo) == ["warning client-above-window"]


def test_a_client_means_the_server_in_its_own_folder(repo):
    repo.write({"a/compose.yaml": compose(small=vllm(16384)), "b/compose.yaml": compose(large=vllm())})
    repo.write({"a/.opencode/opencode.json": opencode()})
    assert (linked(repo), faults(repo)) == ([["small"]], ["warning client-above-window"])


def test_another_program_on_the_port_may_be_what_is_meant(repo):
    proxy = {"image": "nginx", "ports": ["18000:80"]}
    repo.write({"a/compose.yaml": compose(llm=vllm(8192)), "b/compose.yaml": compose(proxy=proxy)})
    assert faults(repo.write({"opencode.json": opencode()})) == []


@pytest.mark.parametrize(
    ("offered", "asked", "context", "expected"),
    [
        ("fast", "fast", 32768, []),
        ("fast", "fast", 32769, ["warning client-above-window"]),
        ("fast", "slow", 32768, ["warning client-model-name"]),
        ("*", "chat", 32769, ["warning client-above-window"]),
    ],
)
def test_a_gateway_passes_a_call_on_by_name(repo, offered, asked, context, expected):
    repo.write({"compose.yaml": compose(llm=vllm(), gateway=GATEWAY), "litellm.yaml": litellm(name=offered)})
    repo.write({"opencode.json": opencode("http://localhost:4000", asked, context)})
    assert faults(repo) == expected


def test_a_gateways_address_may_come_from_its_containers_variable(repo):
    gateway = GATEWAY | {"environment": {"BASE": "http://llm:9/v1"}}
    repo.write({"compose.yaml": compose(llm=vllm(), gateway=gateway), "litellm.yaml": litellm("os.environ/BASE")})
    assert faults(repo) == ERROR


SWAP = {"image": "ghcr.io/mostlygeek/llama-swap:cuda", "volumes": ["./swap.yaml:/app/config.yaml"]}
SWAPPED = "models:\n  big:\n    cmd: llama-server --port ${PORT} -m /m.gguf -c 32768\n    aliases: [large]\n"
ROUTER = LLAMA | {"command": "--models-preset /p.ini", "volumes": ["./p.ini:/p.ini"]}


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": compose(llm=SWAP | {"ports": ["18000:8080"]}), "swap.yaml": SWAPPED},
        {"compose.yaml": compose(llm=ROUTER), "p.ini": "[big]\nmodel = /m.gguf\nctx-size = 32768\nalias = large\n"},
    ],
)
@pytest.mark.parametrize(
    ("name", "expected"), [("big", "above-window"), ("large", "above-window"), ("small", "model-name")]
)
def test_the_name_picks_a_model_behind_a_router(repo, files, name, expected):
    repo.write(files | {"opencode.json": opencode(model=name, context=65536)})
    assert faults(repo) == [f"warning client-{expected}"]


@pytest.mark.parametrize(("folder", "expected"), [("apps/ai", ERROR), ("apps/x", [])])
def test_a_folder_stands_for_a_namespace_that_no_file_states(repo, folder, expected):
    server = SERVER_POD.replace('"namespace": "ai"', '"labels": {}')
    repo.write({f"{folder}/llm.yaml": server, "litellm.yaml": litellm("http://llm.ai:8000/v1")})
    assert faults(repo) == expected


@pytest.mark.parametrize(("more", "expected"), [({}, WARNING), ({"extra_hosts": ["llm:host-gateway"]}, [])])
def test_a_server_on_the_hosts_network_has_no_name(repo, more, expected):
    repo.write({"compose.yaml": compose(llm=vllm(network_mode="host"), ui=webui("http://llm:8000/v1", **more))})
    assert faults(repo) == expected


@pytest.mark.parametrize(
    ("path", "model", "expected"),
    [
        ("/v1", "big", []),
        ("", "big", ["warning client-address"]),
        ("/upstream/big/v1", "any", []),
        ("/upstream/large", "any", []),
    ],
)
def test_llama_swap_has_paths_of_its_own(repo, path, model, expected):
    config = litellm(f"http://llm:8080{path}", f"openai/{model}")
    repo.write({"compose.yaml": compose(llm=SWAP, gateway=GATEWAY), "swap.yaml": SWAPPED, "litellm.yaml": config})
    assert (linked(repo), faults(repo)) == ([["big"]], expected)


@pytest.mark.parametrize(
    ("address", "model", "expected"),
    [
        ("http://localhost:9292/v1", "large", ["warning client-above-window"]),
        ("http://llama-swap:8080/v1", "big", ["warning client-above-window"]),
        ("http://localhost:9292/v1", "other", []),
        ("http://gpu.example.com:8080/v1", "big", []),
    ],
)
def test_a_llama_swap_that_no_file_starts_is_known_by_its_models(repo, address, model, expected):
    assert (
        faults(repo.write({"llama-swap.yaml": SWAPPED, "opencode.json": opencode(address, model, 65536)})) == expected
    )


def test_a_served_name_may_hold_a_space(repo):
    server = vllm(command=["org/m", "--served-model-name", "My Model"])
    repo.write({"compose.yaml": compose(llm=server, gateway=GATEWAY), "litellm.yaml": litellm(model="openai/My Model")})
    assert (linked(repo), faults(repo)) == ([["llm"]], [])


@pytest.mark.parametrize(("model", "expected"), [("openai/chat", WARNING), ("openai/theirs", [])])
def test_a_similar_name_is_someone_elses_unless_the_model_is_ours(repo, model, expected):
    config = litellm("http://llm-gpu2:8000/v1", model)
    assert (
        faults(repo.write({"compose.yaml": compose(llm=vllm(), gateway=GATEWAY), "litellm.yaml": config})) == expected
    )


@pytest.mark.parametrize(("stored", "expected"), [("true", []), ("false", ["warning client-model-name"])])
def test_a_gateway_with_a_database_may_know_more_models(repo, stored, expected):
    config = f"{litellm()}general_settings: {{store_model_in_db: {stored}}}\n"
    repo.write({"compose.yaml": compose(llm=vllm(), gateway=GATEWAY), "litellm.yaml": config})
    assert faults(repo.write({"opencode.json": opencode("http://localhost:4000/v1", "added")})) == expected


def test_a_named_target_port_may_be_a_sidecars(repo):
    proxy = '{"name": "proxy", "image": "nginx", "ports": [{"name": "web", "containerPort": 9000}]},'
    server = SERVER_POD.replace('"containers": [', f'"containers": [{proxy}')
    repo.write({"llm.yaml": server, "litellm.yaml": litellm("http://llm.ai.svc/prefix/v1")})
    assert faults(repo) == ERROR
    assert faults(repo.write({"llm.yaml": server.replace('"targetPort": "http"', '"targetPort": "web"')})) == []


SERVES = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: org/m --served-model-name {}\n"
ASKS = "  ui:\n    image: ghcr.io/karakeep-app/karakeep\n    environment: {{OPENAI_BASE_URL: 'http://llm:8000/v1', INFERENCE_TEXT_MODEL: {0}, INFERENCE_IMAGE_MODEL: {0}}}\n"


@pytest.mark.parametrize(("asked", "rules"), [("small", []), ("big", []), ("other", ["client-model-name"])])
def test_an_optional_compose_file_is_an_alternative(repo, asked, rules):
    overlay = "services:\n  llm:\n    command: org/m --served-model-name big\n"
    repo.write({"compose.yaml": SERVES.format("small") + ASKS.format(asked), "compose.big.yaml": overlay})
    assert sorted(set(repo.rules())) == rules


@pytest.mark.parametrize(("folder", "rules"), [("apps", ["client-model-name"]), ("archive", [])])
def test_an_archived_client_is_not_held_to_todays_server(repo, folder, rules):
    client = "model_list:\n  - model_name: a\n    litellm_params: {model: openai/old, api_base: 'http://localhost:18000/v1'}\n"
    repo.write({"compose.yaml": SERVES.format("new") + "    ports: ['18000:8000']\n", f"{folder}/litellm.yaml": client})
    assert repo.rules() == rules
