import pytest
from wired import faults, linked, opencode

ABOVE = "client-above-window"
NIX_SERVER = """services.llama-cpp = { enable = true; model = "/m.gguf"; port = 8081;
  extraFlags = [ "-c" "32768" "-np" "1" "--alias" "chat" ]; };"""
NIX_GATEWAY = """services.litellm = { enable = %s; port = 4000; settings.model_list = more ++ [ {
  model_name = "chat"; model_info.max_input_tokens = %d;
  litellm_params = { model = "openai/chat"; api_base = "http://127.0.0.1:8081/v1"; }; } ]; };"""
PLAYBOOK = """- hosts: all
  vars: {window: 32768, promised: %d}
  tasks:
    - community.docker.docker_container:
        name: llm
        image: vllm/vllm-openai:v0.22.0
        command: org/m --served-model-name chat --max-model-len {{ window }}
        network_mode: host
    - template: {src: config.yaml.j2, dest: /etc/litellm/config.yaml}
    - community.docker.docker_container:
        name: gateway
        image: ghcr.io/berriai/litellm:main-stable
        volumes: ["/etc/litellm/config.yaml:/app/config.yaml"]
        network_mode: host
    - community.docker.docker_container:
        name: webui
        image: ghcr.io/open-webui/open-webui:main
        env: {OPENAI_API_BASE_URL: "http://localhost:8000%s"}
        network_mode: host
"""
TEMPLATE = """model_list:
  - model_name: chat
    litellm_params: {model: openai/chat, api_base: "http://localhost:8000/v1"}
    model_info: {max_input_tokens: {{ promised }} }
"""


def nix(*definitions):
    return "{ more, ... }: {\n" + "\n".join(definitions) + "\n}\n"


@pytest.mark.parametrize(
    ("switch", "limit", "expected"), [("true", 32768, []), ("true", 32769, [f"error {ABOVE}"]), ("false", 32769, [])]
)
def test_the_settings_of_nixos_litellm_are_checked(repo, switch, limit, expected):
    assert faults(repo.write({"ai.nix": nix(NIX_SERVER, NIX_GATEWAY % (switch, limit))})) == expected


def test_nixos_litellm_passes_a_client_on_and_may_have_more_models(repo):
    repo.write({"ai.nix": nix(NIX_SERVER, NIX_GATEWAY % ("true", 32768))})
    repo.write({"a/opencode.json": opencode("http://localhost:4000/v1", "other")})
    repo.write({"b/opencode.json": opencode("http://localhost:4000/v1")})
    assert (sorted(linked(repo)), faults(repo)) == ([[], ["llama-cpp"], ["llama-cpp"]], [])


@pytest.mark.parametrize(
    "client",
    [
        'services.open-webui = { enable = true; environment.OLLAMA_BASE_URL = "http://127.0.0.1:11434%s"; };',
        """virtualisation.oci-containers.containers.webui = { image = "ghcr.io/open-webui/open-webui:main";
          extraOptions = [ "--network=host" ]; environment.OLLAMA_BASE_URL = "http://127.0.0.1:11434%s"; };""",
    ],
)
def test_open_webui_is_linked_in_nix(repo, client):
    repo.write({"ai.nix": nix("services.ollama.enable = true;", client % "")})
    assert (linked(repo), faults(repo)) == ([["ollama"]], [])
    repo.write({"ai.nix": nix("services.ollama.enable = true;", client % "/v1")})
    assert faults(repo) == ["warning client-address"]


def test_home_managers_opencode_is_linked(repo):
    client = """programs.opencode = { enable = true; settings.provider.local = {
      options.baseURL = "http://localhost:8081/v1"; models.chat.limit = { context = 40000; output = 4096; }; }; };"""
    assert faults(repo.write({"ai.nix": nix(NIX_SERVER), "home.nix": nix(client)})) == [f"warning {ABOVE}"]


@pytest.mark.parametrize(
    ("limit", "path", "expected"),
    [(32768, "/v1", []), (32769, "/v1", [f"error {ABOVE}"]), (32768, "", ["error client-address"])],
)
def test_a_playbooks_containers_and_their_templates_are_linked(repo, limit, path, expected):
    repo.write({"site.yml": PLAYBOOK % (limit, path), "templates/config.yaml.j2": TEMPLATE})
    assert (linked(repo), faults(repo)) == ([["llm"], ["llm"]], expected)
