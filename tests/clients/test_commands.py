import pytest
from wired import GATEWAY, compose, faults, linked, litellm, opencode, vllm, webui

ABOVE = "client-above-window"


@pytest.fixture
def site(repo):
    gateway = GATEWAY | {"volumes": ["../gateway/litellm.yaml:/c.yaml"]}
    return repo.write(
        {
            "llm/compose.yaml": compose(llm=vllm(), gateway=gateway),
            "gateway/litellm.yaml": litellm(max_input_tokens=28672, max_output_tokens=4096),
            "agent/opencode.json": opencode(context=24000),
            "other/compose.yaml": compose(other=vllm(name="other", ports=[])),
        }
    )


def test_a_fault_is_found_from_either_end_and_nowhere_else(site):
    site.edit("agent/opencode.json", "24000", "40000")
    for path in (".", "llm", "agent", "agent/opencode.json"):
        assert faults(site, path) == [f"warning {ABOVE}"]
    assert site.run("check", "agent/opencode.json").code == 0
    assert faults(site, "other") == faults(site, "gateway") == []


def test_a_client_is_linked_to_a_server_in_another_batch(repo):
    repo.write({f"d{n:03}/compose.yaml": compose(llm=vllm(ports=[f"{17990 + n}:8000"])) for n in range(80)})
    repo.write({"z/opencode.json": opencode(context=40000)})
    assert faults(repo) == [f"warning {ABOVE}"]
    assert repo.json("scan")["links"][0]["servers"][0]["path"] == "d010/compose.yaml"


def test_a_comment_waives_it_and_is_unused_once_it_is_mended(site):
    site.edit("gateway/litellm.yaml", "28672", "40000")
    site.edit(
        "gateway/litellm.yaml",
        "    model_info",
        f"    # pinledger: waive {ABOVE} because it is a trial\n    model_info",
    )
    assert site.rules() == []
    site.edit("gateway/litellm.yaml", "40000", "1000")
    assert site.rules() == ["waiver-unused"]


def test_base_excuses_an_old_fault_until_it_gets_worse(site):
    site.edit("gateway/litellm.yaml", "28672", "40000").commit()
    assert faults(site, "--base", "HEAD") == []
    site.edit("gateway/litellm.yaml", "40000", "50000")
    assert faults(site, "--base", "HEAD") == [f"error {ABOVE}"]


def test_replay_sees_a_commit_that_touches_only_the_client(site):
    first = site.commit()
    site.edit("agent/opencode.json", "24000", "40000").commit("Raise the agent's context")
    assert f"+ warning[{ABOVE}] agent/opencode.json" in site.run("replay", f"{first}..HEAD").out


def test_diff_lists_the_clients_of_a_server_that_moved(site):
    site.commit()
    site.edit("llm/compose.yaml", "32768", "16384")
    (moved,) = site.json("diff", "HEAD")["deployments"]
    assert [link["client"] for link in moved["clients"]] == ["opencode", "LiteLLM"]
    assert [finding["rule"] for finding in moved["raised"]] == [ABOVE, ABOVE]
    assert "opencode's chat (context 24,000, output 4,096) in agent/opencode.json" in site.run("diff", "HEAD").out


def test_set_refuses_to_leave_a_client_behind(site):
    result = site.run("set", "llm.max_model_len=16384")
    assert (result.code, "`--follow clients`" in result.out) == (1, True)
    assert "32768" in site.read("llm/compose.yaml")


@pytest.mark.parametrize(("window", "prompt", "context"), [(16384, 12288, 16384), (65536, 61440, 24000)])
def test_follow_lowers_what_does_not_fit_and_raises_what_filled_the_window(site, window, prompt, context):
    assert site.run("set", f"llm.max_model_len={window}", "--follow").code == 0
    assert site.read("gateway/litellm.yaml") == litellm(max_input_tokens=prompt, max_output_tokens=4096)
    assert site.read("agent/opencode.json") == opencode(context=context)


def test_follow_takes_the_name_of_a_limit(site):
    assert site.run("set", "llm.max_model_len=16384", "--follow", "max_input_tokens").code == 0
    assert ("12288" in site.read("gateway/litellm.yaml"), "24000" in site.read("agent/opencode.json")) == (True, True)
    assert site.run("set", "llm.max_model_len=8192", "--follow", "no_such").code == 2


LEDGER = "version: 1\nsources:\n  llm: {file: llm/compose.yaml, server: llm%s}\n"


def test_a_formula_names_a_servers_clients(site):
    guards = 'guards:\n  a: llm.clients["opencode/chat"].context <= 24000\n  b: max(llm.clients[*].output) < 4096\n'
    assert site.write({"ledger.yaml": LEDGER % "" + guards}).rules() == ["b"]


def test_a_ledgers_reading_of_the_server_replaces_the_files(site):
    site.write({"small.yaml": compose(llm={"command": vllm(30000)["command"]})})
    site.write({"ledger.yaml": LEDGER % ", overrides: small.yaml"})
    assert faults(site) == faults(site, "gateway") == ["warning client-input-plus-output"]


def test_a_fault_that_a_guard_reports_is_not_reported_again(site):
    rules = (
        "  litellm: gateway/litellm.yaml\nrules:\n  - {use: client_window, with: {litellm: litellm, servers: llm}}\n"
    )
    site.write({"ledger.yaml": LEDGER % "" + rules})
    assert site.rules() == []
    assert site.edit("gateway/litellm.yaml", "28672", "32768").rules() == ["client-window/chat/with-output"]
    assert site.edit("gateway/litellm.yaml", "32768", "40000").rules() == ["client-window/chat"]


OWN = "version: 1\nsources: {router: router.toml}\nclients:\n  mine: {source: router, each: tiers.*, address: url, context: %s}\n"


def test_a_ledger_describes_its_own_client(site):
    site.write({"own/router.toml": '[[tiers]]\nurl = "http://localhost:18000/v1"\nmost = 32768\n'})
    assert site.write({"own/ledger.yaml": OWN % "most"}).rules() == []
    site.edit("own/router.toml", "32768", "32769")
    assert faults(site) == faults(site, "llm") == faults(site, "own") == [f"warning {ABOVE}"]
    assert linked(site, "own/router.toml") == [["llm"]]
    assert site.write({"own/ledger.yaml": OWN % "mots"}).rules() == ["ledger-invalid"]


def test_the_graph_draws_a_gateway_between_its_client_and_its_server(site):
    site.write({"agent/opencode.json": opencode("http://localhost:4000/v1")})
    lines = {line.strip() for line in site.run("scan", "--format", "mermaid").out.splitlines()}
    assert {'n0["llm"]', 'n2("opencode")', 'n3{{"gateway"}}', 'n2 -->|"chat"| n3', 'n3 -->|"chat"| n0'} <= lines


def test_the_graph_keeps_a_name_as_text(site):
    site.write({"agent/opencode.json": opencode(model='a"]|`x`')})
    assert '-->|"a#34;#93;#124;#96;x#96;"| n0' in site.run("scan", "--format", "mermaid").out


@pytest.mark.parametrize(
    "arguments", [["scan"], ["scan", "--format", "json"], ["check"], ["check", "--format", "json"]]
)
def test_an_addresses_password_is_never_printed(repo, arguments):
    repo.write({"compose.yaml": compose(llm=vllm(), ui=webui("http://me:hunter2pass@llm:9/v1"))})
    printed = repo.run(*arguments).out
    assert ("llm:9" in printed, "hunter2pass" in printed) == (True, False)


PINS_OF_0_1 = """\
# Written by `pinledger update`. Review it in the diff; do not edit it.
version: 1
knobs:
  litellm.model_list[model_name="chat"].model_info.max_input_tokens: 28,672
  llm.data_parallel_size: 1 (the engine's default)
  llm.gpu_memory_utilization: 0.92 (the engine's default)
  llm.image: vllm/vllm-openai:v0.22.0
  llm.max_model_len: 32,768
  llm.max_num_seqs: unknown (the engine's default)
  llm.pipeline_parallel_size: 1 (the engine's default)
  llm.tensor_parallel_size: 1 (the engine's default)
values:
  llm.gpu_fraction: 0.92
  llm.ranks: 1
  llm.slots: unknown
  llm.window: 32,768
guards:
  client-window/chat: holds, 4,096 spare
formulas:
  llm.gpu_fraction: llm.gpu_memory_utilization
  llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
  llm.slots: llm.max_num_seqs
  llm.window: llm.max_model_len
conditions:
  client-window/chat: litellm.model_list[model_name="chat"].model_info.max_input_tokens <= llm.window
"""


def test_the_modules_new_guard_leaves_older_pins_current(repo):
    sources = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}, litellm: litellm.yaml}\n"
    rules = "rules: [{use: client_window, with: {litellm: litellm, servers: llm}}]\n"
    repo.write({"compose.yaml": compose(llm=vllm()), "ledger.yaml": sources + rules, "ledger.pins.yaml": PINS_OF_0_1})
    result = repo.write({"litellm.yaml": litellm(max_input_tokens=28672, max_output_tokens=4096)}).run("check")
    assert (result.code, "2 guards (2 hold)" in result.out) == (0, True)


def test_a_server_in_another_batch_is_found_by_its_name_or_its_model(repo):
    servers = {f"llm{n}": vllm(name=f"m{n}", ports=[f"{9000 + n}:8000"]) for n in range(80)}
    repo.write({f"{name}/compose.yaml": compose(**{name: server}) for name, server in servers.items()})
    repo.write({"z/litellm.yaml": litellm("http://llm3:1/v1"), "z/opencode.json": opencode(model="m4")})
    assert faults(repo) == ["warning client-address"] * 2


@pytest.mark.parametrize("address", ["http://me:a@hunter2pass@llm:9/v1", "http://llm:9/v1?key=hunter2pass"])
def test_a_secret_anywhere_in_an_address_is_hidden_in_the_quoted_line(repo, address):
    printed = repo.write({"compose.yaml": compose(llm=vllm(), ui=webui(address))}).run("check").out
    assert ("client-address" in printed, "hunter2pass" in printed) == (True, False)


def test_a_formula_sees_the_clients_that_its_ledger_describes(repo):
    ledger = OWN.replace("router.toml}", "router.toml, llm: {file: compose.yaml, server: llm}}") % "most"
    ledger += "guards:\n  all: llm.largest_client <= 20000\n  one: llm.clients.mine.context <= 30000\n"
    repo.write({"compose.yaml": compose(llm=vllm()), "ledger.yaml": ledger})
    assert repo.write({"router.toml": '[[tiers]]\nurl = "http://localhost:18000/v1"\nmost = 20000\n'}).rules() == []
    assert repo.edit("router.toml", "20000", "20001").rules() == ["all"]
    assert sorted(repo.edit("router.toml", "20001", "30001").rules()) == ["all", "one"]
