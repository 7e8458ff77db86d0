import json

import pytest
from wired import GATEWAY, HOST, LLAMA, SERVER_POD, compose, faults, linked, litellm, opencode, pod, vllm

ABOVE, IN_CLUSTER = "client-above-window", "http://llm.ai/v1"
SMALL = "client-needs-larger-window"
CLAUDE = {"ANTHROPIC_BASE_URL": "http://llm:8000", "ANTHROPIC_MODEL": "chat"}


def providers(address, **limits):
    return {"providers": {"p": {"baseUrl": address, "api": "openai-completions", "models": [{"id": "chat", **limits}]}}}


def config_map(name, text):
    body = "".join(f"    {line}\n" for line in text.splitlines())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c, namespace: ai}}\ndata:\n  {name}: |\n{body}"


SETTINGS = {
    "litellm.yaml": lambda url, n: litellm(url, max_input_tokens=n),
    "opencode.jsonc": lambda url, n: "// the agent\n" + opencode(url, context=n),
    "models.json": lambda url, n: json.dumps(providers(url, contextWindow=n)),
    "openclaw.json": lambda url, n: (
        f"{{ // JSON5\n models: {{ providers: {{ p: {{ baseUrl: '{url}', /* local */\n"
        f"models: [{{ id: 'chat', contextWindow: {n}, }},] }} }} }} }}"
    ),
    "hermes.yaml": lambda url, n: f"model:\n  default: chat\n  base_url: {url}\n  context_length: {n}\n",
    "named.yaml": lambda url, n: (
        f"model: {{default: chat, provider: p, context_length: {n}}}\nproviders:\n  p: {{base_url: '{url}'}}\n"
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_clients_file_is_held_against_the_window(repo, name, saved):
    repo.write({"compose.yaml": compose(llm=vllm(65536)), name: saved(SETTINGS[name](HOST, 65536))})
    assert (linked(repo), faults(repo)) == ([["llm"]], [])
    repo.write({name: saved(SETTINGS[name](HOST, 65537))})
    assert faults(repo) == [f"warning {ABOVE}"]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_clients_settings_are_found_in_a_config_map_at_their_line(repo, name):
    text = config_map(name, SETTINGS[name](IN_CLUSTER, 32769))
    (finding,) = [f for f in repo.write({"llm.yaml": SERVER_POD, "c.yaml": text}).findings() if f["rule"] == ABOVE]
    assert finding["severity"] == "error"
    assert "32769" in text.splitlines()[finding["line"] - 1]


def test_an_operators_model_and_proxy_are_a_gateway(repo):
    head = "apiVersion: litellm.home-operations.com/v1alpha1\nkind: LiteLLM%s\nmetadata: {name: %s, namespace: ai}\n"
    model = f"spec:\n  modelName: fast\n  params: {{model: openai/chat, apiBase: '{IN_CLUSTER}'}}\n"
    repo.write({"llm.yaml": SERVER_POD, "model.yaml": head % ("Model", "fast") + model})
    repo.write({"proxy.yaml": head % ("Proxy", "litellm") + "spec: {replicas: 1}\n"})
    repo.write({"agent.yaml": config_map("opencode.json", opencode("http://litellm:4000/v1", "fast", 40000))})
    assert (linked(repo), faults(repo)) == ([["llm"], ["llm"]], [f"error {ABOVE}"])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OPENAI_BASE_URL": "http://llm:8000/v1", "OPENAI_MODEL": "openai/chat"}, []),
        ({"OPENAI_BASE_URL": "http://llm:8000/v1", "MODEL": "old"}, ["warning client-model-name"]),
        ({"OPENAI_BASE_URL": "http://llm:8000"}, ["warning client-address"]),
        ({"APP_LLM_URL": "http://llm:8000", "APP_LLM_MODEL": "chat"}, []),
        ({"APP_LLM_URL": "http://llm:8001"}, ["warning client-address"]),
        ({"OPENAI_BASE_URL": "http://llm:8000/v1", "INFERENCE_TEXT_MODEL": "old"}, ["error client-model-name"]),
        (
            {
                "OPENAI_BASE_URL": "http://llm:8000/v1",
                "INFERENCE_TEXT_MODEL": "chat",
                "INFERENCE_CONTEXT_LENGTH": "32768",
            },
            ["warning client-input-plus-output"],
        ),
        (CLAUDE, [f"warning {SMALL}", "warning client-output-fills-window"]),
        ({"ANTHROPIC_BASE_URL": "http://llm:8000/v1"}, ["warning client-address"]),
    ],
)
def test_a_containers_variables_are_read(repo, variables, expected):
    repo.write({"compose.yaml": compose(llm=vllm(), app={"image": "app", "env_file": "app.env"})})
    repo.write({"app.env": "".join(f"{name}={value}\n" for name, value in variables.items())})
    assert faults(repo) == expected


def test_open_webui_is_not_held_to_an_api_that_is_switched_off(repo):
    ui = {"image": "ghcr.io/open-webui/open-webui", "environment": {"OLLAMA_BASE_URL": "http://llm:8000"}}
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(), ui=ui)})) == ["error client-address"]
    ui["environment"]["ENABLE_OLLAMA_API"] = "False"
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(), ui=ui)})) == []


@pytest.mark.parametrize(
    "values", ["openaiBaseApiUrl: %s\n", "extraEnvVars:\n  - name: OPENAI_BASE_URL\n    value: %s\n"]
)
def test_an_unknown_charts_values_are_read(repo, values):
    repo.write({"llm.yaml": SERVER_POD, "ui/values.yaml": values % "http://llm.ai.svc/v1"})
    assert linked(repo) == [["llm"]]


def test_a_config_maps_variable_is_one_call(repo):
    data = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, namespace: ai}\ndata: {OPENAI_BASE_URL: 'http://llm/v1'}\n"
    app = pod("app", {"image": "app", "envFrom": [{"configMapRef": {"name": "c"}}]})
    assert linked(repo.write({"llm.yaml": SERVER_POD, "c.yaml": data, "app.yaml": app})) == [["llm"]]
    assert linked(repo.write({"c.yaml": f"{data}---\n{app}", "app.yaml": ""})) == [["llm"]]


@pytest.mark.parametrize(
    ("server", "model", "expected"),
    [
        (vllm(flags=""), {}, ["warning client-tools-refused"]),
        (vllm(flags=""), {"tool_call": False}, []),
        (vllm(flags="$MORE"), {}, []),
        (vllm(command="openai/gpt-oss-20b --served-model-name chat"), {}, []),
        (LLAMA, {}, []),
        (LLAMA | {"command": "-m /m.gguf --no-jinja"}, {}, ["warning client-tools-refused"]),
        (LLAMA | {"image": "ghcr.io/ggml-org/llama.cpp:server-b6500"}, {}, ["warning client-tools-refused"]),
    ],
)
def test_an_agent_needs_a_server_that_takes_tools(repo, server, model, expected):
    repo.write({"compose.yaml": compose(llm=server), "opencode.json": opencode(**model)})
    assert faults(repo) == expected


@pytest.mark.parametrize(("server", "expected"), [(vllm(), ["warning client-output-fills-window"]), (LLAMA, [])])
def test_a_long_answer_matters_where_the_engine_reserves_it(repo, server, expected):
    repo.write({"compose.yaml": compose(llm=server), "opencode.json": opencode(output=100_000)})
    assert faults(repo) == expected


@pytest.mark.parametrize(
    ("server", "address", "model", "expected"),
    [
        (vllm(), "http://llm:8000/v1", "hosted_vllm/other", ["error client-model-name"]),
        (vllm(name="a chat"), "http://llm:8000/v1", "openai/chat", []),
        (vllm(flags="--enable-lora"), "http://llm:8000/v1", "openai/adapter", []),
        (vllm(flags="--root-path /x"), "http://llm:8000/x/v1", "openai/chat", []),
        (vllm(flags="--ssl-certfile /c"), "http://llm:8000/v1", "openai/chat", ["error client-address"]),
        (LLAMA, "http://llm:8080", "openai/anything", []),
        ({"image": "ollama/ollama"}, "http://llm:11434", "ollama_chat/any", []),
        ({"image": "ollama/ollama"}, "http://llm:11434/v1", "ollama_chat/any", ["error client-address"]),
        ({"image": "ollama/ollama"}, "http://llm:11434", "openai/any", ["error client-address"]),
    ],
)
def test_each_engine_has_its_own_names_and_paths(repo, server, address, model, expected):
    repo.write({"compose.yaml": compose(llm=server, gateway=GATEWAY), "litellm.yaml": litellm(address, model)})
    assert faults(repo) == expected


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        *((number, f"error {ABOVE}") for number in ("40000.0", "40_000", "4.0e+4")),
        *((other, "warning client-unread") for other in ("40k", "'40,000'", "-1", "[1]")),
        ("os.environ/LIMIT", "note client-unread"),
    ],
)
def test_a_limit_is_read_as_a_number_or_said_to_be_none(repo, limit, expected):
    config = litellm().replace("{}", f"{{max_input_tokens: {limit}}}")
    repo.write({"compose.yaml": compose(llm=vllm(), gateway=GATEWAY), "litellm.yaml": config})
    found = repo.json("check")["findings"]
    assert [f"{one['severity']} {one['rule']}" for one in found if "client" in one["rule"]] == [expected]


@pytest.mark.parametrize(
    ("address", "model", "info", "expected"),
    [
        ("", "hosted_vllm/bge", {"mode": "rerank"}, []),
        ("", "hosted_vllm/bge-reranker", {}, []),
        ("/v1/embeddings", "hosted_vllm/bge", {"mode": "embedding"}, []),
        ("", "hosted_vllm/bge", {"mode": "embedding"}, ["error client-address"]),
        ("", "llamafile/bge", {}, ["error client-address"]),
    ],
)
def test_litellms_path_depends_on_what_the_model_is_for(repo, address, model, info, expected):
    repo.write({"compose.yaml": compose(llm=vllm(name="bge bge-reranker"), gateway=GATEWAY)})
    assert faults(repo.write({"litellm.yaml": litellm(f"http://llm:8000{address}", model, **info)})) == expected


@pytest.mark.parametrize(
    ("window", "variables", "expected"),
    [
        (200_000, {}, []),
        (131_072, {}, [f"warning {ABOVE}"]),
        (131_072, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "131072"}, []),
        (131_072, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "65536"}, [f"warning {SMALL}"]),
        (1_000_000, {"ANTHROPIC_MODEL": "chat[1m]"}, []),
        (200_000, {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "old"}, ["warning client-model-name"]),
    ],
)
def test_claude_code_has_its_own_window_and_names(repo, window, variables, expected):
    agent = {"image": "agent", "environment": CLAUDE | variables}
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(window), agent=agent)})) == expected


@pytest.mark.parametrize(("window", "expected"), [(64_000, []), (63_999, [f"warning {SMALL}"])])
def test_hermes_has_a_least_window(repo, window, expected):
    config = f"model: {{default: chat, base_url: '{HOST}'}}\n"
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(window)), "hermes.yaml": config})) == expected


def test_karakeep_is_known_by_its_image(repo):
    variables = {"OPENAI_BASE_URL": "http://llm:8000/v1", "INFERENCE_CONTEXT_LENGTH": "65536"}
    app = {"image": "ghcr.io/karakeep-app/karakeep:release", "environment": variables}
    assert faults(repo.write({"compose.yaml": compose(llm=vllm(), app=app)})) == [f"error {ABOVE}"]


@pytest.mark.parametrize(
    ("values", "is_linked"),
    [
        ("enableOpenaiApi: false\nopenaiBaseApiUrl: %s\n", False),
        ("ollamaUrlsFromExtraEnv: true\nollamaUrls: ['%s']\n", False),
        ("ollamaUrlsFromExtraEnv: false\nollamaUrls: ['%s']\n", True),
    ],
)
def test_open_webuis_chart_can_switch_an_address_off(repo, values, is_linked):
    repo.write({"llm.yaml": SERVER_POD, "ui/values.yaml": values % "http://llm.ai.svc/v1"})
    assert bool(linked(repo)) == is_linked
