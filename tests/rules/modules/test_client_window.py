import random

import pytest
from module_checks import Checked, slack

COMPOSE = """
services:
  vision:
    image: ghcr.io/ggml-org/llama.cpp:server
    command: -m /m.gguf -np 2 -c 16384
"""
LEDGER = """
version: 1
sources:
  litellm: client/*.yaml
  servers: {file: compose.yaml, server: "*"}
rules:
  - use: client_window
    with: {litellm: litellm, servers: servers%s}
"""
CONFIG = """\
model_list:
  - model_name: chat
    litellm_params: {model: openai/m, api_base: "%s"}
    model_info: {max_input_tokens: %d}
  - model_name: hosted
    litellm_params: {model: openai/vision, api_base: "https://api.example.com/v1"}
    model_info: {max_input_tokens: 999999}
"""
RESOURCE = """\
kind: LiteLLMModel
spec:
  modelName: chat
  params: {model: openai/m, apiBase: "%s"}
  info: {maxInputTokens: %d}
"""
CONFIG_MAP = "kind: ConfigMap\ndata:\n  config.yaml: |\n" + "".join(f"    {line}\n" for line in CONFIG.splitlines())


def deploy(repo, client, more=""):
    repo.write({"compose.yaml": COMPOSE, "ledger.yaml": LEDGER % more, "client/a.yaml": client})


@pytest.mark.parametrize(("shape", "line"), [(CONFIG, 4), (RESOURCE, 5), (CONFIG_MAP, 7)])
def test_a_limit_above_one_slots_window_fails_at_its_line(repo, shape, line):
    deploy(repo, shape % ("http://vision.llm:8080/v1", 8192))
    assert repo.rules() == []
    deploy(repo, shape % ("http://vision.llm:8080/v1", 8193))
    (finding,) = repo.findings()
    assert (finding["rule"], finding["path"], finding["line"]) == ("client-window/chat", "client/a.yaml", line)


def test_a_host_can_be_mapped_to_its_server(repo):
    deploy(repo, CONFIG % ("http://192.0.2.1:8080", 9000), ', hosts: {"192.0.2.1:8080": vision}')
    assert repo.rules() == ["client-window/chat"]


def test_a_local_model_with_no_server_is_reported_unless_it_runs_elsewhere(repo):
    for more, expected in (("", ["warning"]), (", elsewhere: [gone]", []), (", hosts: {gone: typo}", ["error"])):
        deploy(repo, CONFIG % ("http://vision:8080", 1), more)
        repo.write({"client/b.yaml": RESOURCE % ("http://gone:8080", 1)})
        assert [finding["severity"] for finding in repo.findings()] == expected


def test_no_pair_at_all_is_an_error(repo):
    deploy(repo, CONFIG % ("https://other.example.com", 1))
    assert repo.rules() == ["ledger-invalid"]


@pytest.mark.parametrize("seed", range(3))
def test_moving_any_input_moves_the_slack(repo, seed):
    draw = random.Random(seed).randint
    now = {"limit": draw(1, 9000), "context": 4096 * draw(4, 9), "slots": 2}
    for name, step in {"limit": draw(1, 99), "context": 4096 * draw(1, 9), "slots": 2}.items():
        now[name] += step
        deploy(repo, CONFIG % ("http://vision:8080", now["limit"]))
        repo.edit("compose.yaml", "-np 2 -c 16384", f"-np {now['slots']} -c {now['context']}")
        assert slack(repo, "ledger.yaml", "client-window/chat") == now["context"] // now["slots"] - now["limit"]


def test_each_entry_of_a_model_has_a_guard_of_its_own(repo):
    deploy(repo, CONFIG % ("http://vision:8080", 1))
    repo.write({"client/b.yaml": RESOURCE % ("http://vision:8080", 9000)})
    assert Checked(repo).verdicts == {"client-window/chat": "holds", "client-window/chat/2": "fails"}


@pytest.mark.parametrize(
    ("address", "more", "severities"),
    [
        ("http://gone:81", ', elsewhere: ["gone:81"]', []),
        ("http://gone:82", ', elsewhere: ["gone:81"]', ["warning"]),
        ("https://gone", ", hosts: {gone: typo}", ["error"]),
        ("http://[::1]:81", ', elsewhere: ["[::1]:81"]', []),
        ("http://[::1]:81", ', hosts: {"[::1]": vision}', []),
        ("https://gone", "", ["warning"]),
        ("https://api.example.com", ", hosts: {api.example.com: typo}", ["error", "error"]),
    ],
)
def test_a_port_or_a_stated_server_narrows_a_host(repo, address, more, severities):
    deploy(repo, CONFIG % ("http://vision:8080", 1), more)
    repo.write({"client/b.yaml": RESOURCE % (address, 1)})
    assert [finding["severity"] for finding in repo.findings()] == severities


def test_a_model_with_no_name_goes_by_the_name_that_it_is_served_as(repo):
    deploy(repo, (RESOURCE % ("http://vision:8080", 9000)).replace("  modelName: chat\n", "").replace("/m,", "/org/m,"))
    assert repo.rules() == ["client-window/org/m"]


def test_a_server_whose_window_is_not_known_is_never_passed(repo):
    deploy(repo, CONFIG % ("http://vision:8080", 1))
    repo.write({"compose.yaml": "services:\n  vision: {image: org/own, command: serve --port 80}\n"})
    repo.edit("ledger.yaml", 'server: "*"', "server: vision")
    assert Checked(repo).errors == ["ledger-invalid"]
    assert "window is not known" in repo.run("check").out


@pytest.mark.parametrize(("host", "rules"), [("vision.example.com", []), ("vision.llm.svc", ["client-window/chat"])])
def test_a_hosted_api_is_not_taken_for_a_server_of_its_name(repo, host, rules):
    deploy(repo, CONFIG % (f"https://{host}", 9000))
    repo.write({"client/b.yaml": RESOURCE.replace("chat", "local") % ("http://vision:8080", 1)})
    assert repo.rules() == rules


def test_a_model_with_no_provider_before_it_still_picks_its_server(repo):
    deploy(repo, (RESOURCE % ("http://router", 9000)).replace("openai/m", "vision"))
    assert Checked(repo).errors == ["client-window/chat"]


def test_each_server_of_one_name_has_a_guard_of_its_own(repo):
    deploy(repo, CONFIG % ("http://vision:8080", 8192))
    repo.edit("ledger.yaml", "rules:", "  small: {file: small/compose.yaml, server: vision}\nrules:")
    repo.edit("ledger.yaml", "servers: servers", "servers: [servers, small]")
    repo.write({"small/compose.yaml": COMPOSE.replace("-np 2", "-np 4")})
    assert Checked(repo).verdicts == {"client-window/chat/vision-1": "holds", "client-window/chat/vision-2": "fails"}


@pytest.mark.parametrize(
    ("old", "new", "rules"), [("9000", "null", []), ("model: openai/m, ", "", ["client-window/chat"])]
)
def test_a_model_needs_its_limit_and_not_the_name_that_it_is_served_as(repo, old, new, rules):
    deploy(repo, (CONFIG % ("http://vision:8080", 9000)).replace(old, new))
    repo.write({"client/b.yaml": RESOURCE.replace("chat", "local") % ("http://vision:8080", 1)})
    assert repo.rules() == rules
