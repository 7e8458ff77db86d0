import json

import pytest
from wired import GATEWAY, HOST, SERVER_POD, compose, faults, linked, litellm, opencode, pod, vllm, webui

NAME, ABOVE, ADDRESS = "client-model-name", "client-above-window", "client-address"


def with_gateway(repo, config, **more):
    return repo.write({"compose.yaml": compose(llm=vllm(), gateway=GATEWAY | more), "litellm.yaml": config})


@pytest.mark.parametrize(
    "settings",
    [
        "router_settings: {fallbacks: [{chat: [%s]}]}",
        "litellm_settings: {context_window_fallbacks: [{'*': [{model: %s}]}]}",
        "litellm_settings: {default_fallbacks: [%s]}",
        "router_settings: {model_group_alias: {fast: %s}}",
        "router_settings: {model_group_alias: {fast: {model: %s, hidden: true}}}",
        "  - model_name: auto\n    litellm_params: {model: auto_router/x, complexity_router_config: {tiers: {A: %s}}}",
    ],
)
def test_a_gateway_refers_only_to_its_own_models(repo, settings):
    assert faults(with_gateway(repo, litellm() + settings % "chat")) == []
    assert linked(repo) == [["llm"]]
    assert faults(with_gateway(repo, litellm() + settings % "gone")) == [f"warning {NAME}"]


@pytest.mark.parametrize(
    ("config", "variables"),
    [
        (litellm(id="other"), {}),
        (litellm(name="${NAME}"), {}),
        ("include: [more.yaml]\n" + litellm(), {}),
        (litellm(), {"STORE_MODEL_IN_DB": "True"}),
    ],
)
def test_a_fallback_may_be_a_model_that_is_not_listed_by_name(repo, config, variables):
    assert (
        faults(with_gateway(repo, config + "router_settings: {default_fallbacks: [other]}", environment=variables))
        == []
    )


def test_a_client_reaches_the_server_through_an_alias(repo):
    with_gateway(repo, litellm() + "router_settings: {model_group_alias: {fast: chat, a: b, b: a}}")
    repo.write({"opencode.json": opencode("http://localhost:4000/v1", "fast", 40000)})
    assert (linked(repo), faults(repo)) == ([["llm"], ["llm"]], [f"warning {ABOVE}"])


@pytest.mark.parametrize(
    ("model", "address", "more", "expected"),
    [
        ("hosted_vllm/chat", "http://llm:8000/v1", "", []),
        ("hosted_vllm/old", "http://llm:8000/v1", "", [f"error {NAME}"]),
        ("hosted_vllm/chat", "http://llm:8001/v1", "", [f"error {ADDRESS}"]),
        ("hosted_vllm/chat", "llm:8000/v1", "", [f"error {ADDRESS}"]),
        ("openai/old", "http://llm:8000/v1", "", []),
        ("hosted_vllm/old", "http://llm:8000/v1", ", litellm_credential_name: theirs", []),
    ],
)
def test_a_providers_variable_gives_the_address_of_its_models(repo, model, address, more, expected):
    config = f"model_list:\n  - model_name: chat\n    litellm_params: {{model: {model}{more}}}\n"
    assert faults(with_gateway(repo, config, environment={"HOSTED_VLLM_API_BASE": address})) == expected


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"max_tokens": 32768, "max_output_tokens": 4096}, []),
        ({"max_tokens": 32769}, [f"warning {ABOVE}"]),
        ({"max_tokens": 4096, "max_input_tokens": 32769}, [f"error {ABOVE}"]),
    ],
)
def test_the_size_that_a_gateway_only_advertises_draws_a_warning(repo, info, expected):
    assert faults(with_gateway(repo, litellm(**info))) == expected


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        (webui("llm:8000/v1"), [f"error {ADDRESS}"]),
        (webui("elsewhere:8000/v1"), []),
        ({"image": "app", "environment": {"OPENAI_BASE_URL": "llm:8000/v1"}}, [f"warning {ADDRESS}"]),
        ({"image": "app", "environment": {"OLLAMA_BASE_URL": "llm:8000"}}, []),
        ({"image": "app", "environment": {"VLLM_HOST": "llm:8000"}}, []),
    ],
)
def test_an_address_needs_a_scheme_where_the_client_adds_none(repo, client, expected):
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(), app=client)})) == expected


@pytest.mark.parametrize(
    ("lists", "is_used"),
    [
        ({"disabled_providers": ["local"]}, False),
        ({"disabled_providers": ["openai"]}, True),
        ({"enabled_providers": ["openai"]}, False),
        ({"enabled_providers": ["local"]}, True),
    ],
)
def test_a_provider_that_opencode_ignores_is_not_checked(repo, lists, is_used):
    settings = json.loads(opencode(HOST, "gone")) | lists
    repo.write({"compose.yaml": compose(llm=vllm()), "opencode.json": json.dumps(settings)})
    assert faults(repo) == [f"warning {NAME}"] * is_used


@pytest.mark.parametrize(("api", "expected"), [("ollama", []), ("openai-completions", [f"warning {ABOVE}"])])
def test_openclaw_sets_the_window_through_ollamas_own_api(repo, api, expected):
    server = {
        "image": "ollama/ollama:0.17.0",
        "ports": ["18000:11434"],
        "environment": {"OLLAMA_CONTEXT_LENGTH": "8192"},
    }
    provider = {"baseUrl": HOST, "api": api, "models": [{"id": "chat", "contextWindow": 65536}]}
    repo.write(
        {"compose.yaml": compose(llm=server), "openclaw.json": json.dumps({"models": {"providers": {"p": provider}}})}
    )
    assert (linked(repo), faults(repo)) == ([["llm"]], expected)


@pytest.mark.parametrize(
    ("command", "more", "expected"),
    [
        ("vllm serve org/m", {}, [f"warning {NAME}"]),
        ("docker run -p ${PORT}:${PORT} vllm/vllm-openai:v0.22.0 org/m", {}, [f"warning {NAME}"]),
        ("vllm serve org/m --served-model-name ${MODEL_ID}", {}, []),
        ("vllm serve org/m --served-model-name ${env.NAME}", {}, []),
        ("vllm serve org/m", {"useModelName": "org/m"}, []),
        ("vllm serve org/m", {"aliases": ["org/m"]}, []),
        ("vllm serve org/m --served-model-name chat", {"useModelName": "org/m"}, [f"warning {NAME}"]),
        ("llama-server -m m.gguf", {}, []),
    ],
)
def test_llama_swap_asks_its_server_for_a_name_that_is_served(repo, command, more, expected):
    config = {"models": {"chat": {"cmd": command + " --port ${PORT}", **more}}}
    assert faults(repo.write({"config.yaml": json.dumps(config)})) == expected


@pytest.mark.parametrize(("variables", "is_refused"), [("[A=1]", False), ("{A: '1'}", True)])
def test_llama_swap_takes_its_variables_as_a_list(repo, variables, is_refused):
    repo.write({"config.yaml": f"models:\n  a:\n    cmd: llama-server -m m --port ${{PORT}}\n    env: {variables}\n"})
    assert ("syntax" in [finding["rule"] for finding in repo.findings()]) == is_refused


@pytest.mark.parametrize(("limit", "is_refused"), [({"context": 9, "output": 1}, False), ({"context": 9}, True)])
def test_opencode_needs_both_limits_whoever_its_server_is(repo, limit, is_refused):
    settings = opencode("http://elsewhere.example/v1", limit=limit)
    repo.write({"compose.yaml": compose(llm=vllm()), "opencode.json": settings})
    assert faults(repo) == ["warning client-unread"] * is_refused


@pytest.mark.parametrize(("replicas", "expected"), [(1, []), (0, [f"warning {ADDRESS}"])])
def test_librechat_calls_a_gateway_that_runs(repo, replicas, expected):
    gateway = pod("gateway", {"image": GATEWAY["image"], "ports": [{"name": "http", "containerPort": 4000}]}, port=4000)
    settings = "version: 1.1.5\nendpoints: {custom: [{name: a, baseURL: 'http://gateway:4000'}]}\n"
    metadata = {"name": "librechat", "namespace": "ai"}
    client = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"librechat.yaml": settings}}
    repo.write({"gateway.yaml": gateway.replace('"template"', f'"replicas": {replicas}, "template"')})
    assert faults(repo.write({"llm.yaml": SERVER_POD, "chat.yaml": json.dumps(client)})) == expected
