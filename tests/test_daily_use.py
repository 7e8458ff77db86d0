"""Changes that a repository sees in the weeks after `init`."""

import pytest
import yaml
from floor_samples import LLAMA_8B, lock, tensor

SERVICE = (
    "  {}:\n    image: vllm/vllm-openai:v0.22.0\n    gpus: all\n    command: --model org/{} --max-model-len 8192\n"
)
COMPOSE = "services:\n" + SERVICE.format("llm", "m")
LOCK = lock(big=(LLAMA_8B, [tensor("model.layers.0.mlp.up_proj.weight", 60)]))
POD = """
    apiVersion: v1
    kind: Pod
    metadata: {name: llm}
    spec:
      containers:
        - name: llm
          image: ghcr.io/ggml-org/llama.cpp:server
          args: [-m, /m.gguf, --cache-ram, "4096"]
          resources: {requests: {memory: 8Gi}}
"""


@pytest.fixture
def adopted(repo):
    assert repo.write({"compose.yaml": COMPOSE, **LOCK}).run("init", "--gpu", "RTX 4090").code == 0
    repo.commit()
    return repo


def test_a_server_that_is_added_beside_a_ledgers_is_not_passed_in_silence(adopted):
    adopted.write({"compose.yaml": COMPOSE + SERVICE.format("big", "big")})
    (finding,) = adopted.json("check", "--base", "HEAD")["findings"]
    assert (finding["rule"], finding["severity"], finding["server"]) == ("fit-unchecked", "warning", "big")
    assert "ledger.yaml does not name it" in finding["message"]
    assert adopted.run("diff", "HEAD").out.startswith("Needs a look: it brings 1 warning")
    adopted.commit()
    assert [one["severity"] for one in adopted.json("check", "--base", "HEAD")["findings"]] == ["note"]


def test_a_server_in_another_file_may_run_on_another_host(adopted):
    adopted.write({"other/compose.yaml": "services:\n" + SERVICE.format("big", "big")})
    assert [one["severity"] for one in adopted.json("check")["findings"]] == ["note"]


@pytest.mark.parametrize("compose", [COMPOSE.replace("llm:\n", "chat:\n"), "services: {}\n"])
def test_the_knobs_of_a_source_that_is_lost_are_not_listed_as_moved(adopted, compose):
    deployments = adopted.write({"compose.yaml": compose}).json("diff", "HEAD")["deployments"]
    (ledger,) = (one for one in deployments if one["path"] == "ledger.yaml")
    assert [finding["rule"] for finding in ledger["raised"]] == ["source-not-found"]
    assert (ledger["knobs"], ledger["values"]) == ([], [])


def test_the_verdict_counts_errors_and_warnings_together(adopted):
    adopted.write({"compose.yaml": COMPOSE.replace("8192", "131072") + SERVICE.format("big", "big")})
    assert adopted.run("diff", "HEAD").out.startswith("Blocked: it brings 1 error and 1 warning.")


def test_a_new_servers_empty_terms_are_not_listed(adopted):
    page = adopted.write({"other/compose.yaml": COMPOSE}).run("diff", "HEAD").out
    assert "memory.weights" in page and " 0 GiB" not in page


def test_a_new_knob_that_is_off_by_default_is_no_news(repo):
    repo.write(
        {"compose.yaml": COMPOSE.replace("v0.22.0", "v0.11.0") + "      --gpu-memory-utilization 0.9\n"}
    ).commit()
    assert "default-moved" not in repo.edit("compose.yaml", "v0.11.0", "v0.22.0").rules("--base", "HEAD")


def test_a_new_knob_that_takes_memory_by_default_is_news(repo):
    repo.write(
        {"compose.yaml": "services:\n  llm: {image: 'ghcr.io/ggml-org/llama.cpp:server-b6000', command: -m m}\n"}
    )
    repo.commit()
    assert "brings cache_ram" in repo.edit("compose.yaml", "b6000", "b9222").run("check", "--base", "HEAD").out


def test_a_full_name_is_not_taken_for_one_that_differs_in_dashes(repo):
    compose = "services:\n" + SERVICE.format("my-llm", "m")
    repo.write({"a.compose.yaml": compose, "b.compose.yaml": compose})
    repo.write({"ledger.yaml": "version: 1\nsources: {my_llm: {file: a.compose.yaml, server: my-llm}}\n"})
    assert [edit["path"] for edit in repo.json("set", "my_llm.window=4096")["edits"]] == ["a.compose.yaml"]
    assert repo.run("set", "window=2048").code == 2


def test_memory_that_is_held_against_a_request_is_not_said_to_be_unchecked(repo):
    repo.write({"pod.yaml": POD, "ledger.yaml": "version: 1\nsources: {llm: {file: pod.yaml, server: llm}}\n"})
    assert "no limit" not in repo.run("check").out
    assert "no limit" in repo.edit("pod.yaml", "requests: {memory: 8Gi}", "").run("check").out


def test_the_html_page_says_what_was_covered(adopted):
    assert "Coverage: 1 of 1 server read; model known for 1" in adopted.run("check", "--format", "html").out


def follow_init(repo, path="ledger.yaml"):
    """Add to a ledger what `init` prints for it, and return that."""
    said = repo.json("init")
    assert (said["written"], [one["path"] for one in said["to_add"]]) == ([], [path])
    ledger, lines = yaml.safe_load(repo.read(path)), yaml.safe_load(said["to_add"][0]["text"])
    repo.write({path: yaml.safe_dump(ledger | {key: ledger.get(key, {}) | lines[key] for key in lines})})
    return lines


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": COMPOSE + SERVICE.format("big", "big")},
        {"compose.big.yaml": "services:\n" + SERVICE.format("llm", "big")},
    ],
)
def test_init_prints_the_lines_that_hold_a_new_server_against_the_card(adopted, files):
    assert adopted.write(files).run("check").code == 0
    assert len(follow_init(adopted)["sources"].keys() - {"llm"}) == 1
    assert "cannot-fit" in adopted.rules()
    assert adopted.json("init")["to_add"] == []


def test_a_new_server_joins_the_ledger_of_its_node(repo):
    def pod(name, node):
        return POD.replace("llm", name).replace("    spec:\n", f"    spec:\n      nodeSelector: {{box: {node}}}\n")

    repo.write({"a/pod.yaml": pod("a", "left"), "b/pod.yaml": pod("b", "right")}).run("init")
    repo.write({"c/pod.yaml": pod("c", "left")})
    assert list(follow_init(repo, "ledgers/left.ledger.yaml")["sources"]) == ["c"]


def test_a_lock_after_init_guards_the_card_and_init_prints_the_guard(repo):
    repo.write({"compose.yaml": COMPOSE}).run("init", "--gpu", "RTX 4090")
    assert repo.write(LOCK).run("update").code == 0
    assert "cannot-fit" in repo.rules("--set", "window=131072")
    assert list(follow_init(repo)["guards"]) == ["llm-fits-card"]
    assert repo.json("init")["to_add"] == []


def test_a_bump_past_a_guessed_card_is_shown_though_an_old_error_keeps_the_pins_away(repo):
    broken = "  old:\n    image: vllm/vllm-openai:v0.22.0\n    command: --model org/m --no-such-flag\n"
    repo.write({"compose.yaml": COMPOSE + broken, "README.md": "Runs on an RTX 4090.\n", **LOCK})
    assert "ledger.pins.yaml" not in repo.json("init")["written"]
    repo.commit()
    repo.edit("compose.yaml", "8192", "131072")
    assert "warning[llm-fits-card]" in repo.run("check", "--base", "HEAD").out
    assert repo.run("diff", "HEAD").out.startswith("Needs a look")


def test_a_sample_env_file_beside_servers_is_not_reported(repo):
    assert repo.write({"compose.yaml": COMPOSE, ".env.example": "PORT=1\n"}).json("init")["left_out"] == []


def test_lock_is_not_asked_for_again_once_it_has_found_no_model(repo):
    repo.write({"compose.yaml": "services:\n  ollama: {image: 'ollama/ollama:0.12.0'}\n"})
    assert repo.json("check")["coverage"]["command"] == "pinledger lock"
    assert repo.json("lock")["written"] == ["models.lock.yaml"]
    said = repo.json("check")
    assert (said["findings"], said["coverage"]["command"]) == ([], None)


def test_the_branch_point_is_named_in_words(adopted):
    assert (
        "changed since the branch point with HEAD"
        in adopted.edit("compose.yaml", "8192", "4096").run("diff", "HEAD...").out
    )
