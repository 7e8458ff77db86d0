import pytest
from wired import compose, faults, opencode, vllm

ABOVE = "client-above-window"


def deployment(repo, waiver, context=40000):
    ledger = (
        "version: 1\nsources:\n  main: {file: compose.yaml, server: llm}\nguards:\n  long: main.max_model_len >= 8192\n"
    )
    ledger += f"waivers:\n  - {{{waiver}, reason: prompts are short}}\n"
    files = {"llm/compose.yaml": compose(llm=vllm()), "llm/ledger.yaml": ledger}
    return repo.write(files | {"agent/opencode.json": opencode(context=context)})


@pytest.mark.parametrize("more", ["", ", server: main", ", up_to: 7232"])
@pytest.mark.parametrize("path", [".", "llm", "agent/opencode.json"])
def test_the_servers_ledger_waives_a_clients_finding(repo, more, path):
    deployment(repo, f"rule: {ABOVE}{more}").run("update")
    assert repo.rules(path) == []
    assert [waived["rule"] for waived in repo.json("check", path)["waived"]] == [ABOVE]


@pytest.mark.parametrize(
    ("waiver", "context", "left"),
    [
        (f"rule: {ABOVE}", 32768, []),
        (f"rule: {ABOVE}, up_to: 7231", 40000, [f"warning {ABOVE}"]),
        ("rule: client-address", 40000, [f"warning {ABOVE}"]),
    ],
)
def test_a_waiver_that_excuses_nothing_is_an_error(repo, waiver, context, left):
    assert "waiver-unused" in deployment(repo, waiver, context).rules()
    assert faults(repo) == left


def test_a_ledger_does_not_waive_a_link_that_it_has_no_part_in(repo):
    deployment(repo, f"rule: {ABOVE}").write({"llm/compose.yaml": compose(llm=vllm(ports=[]))})
    repo.write({"other/compose.yaml": compose(llm=vllm())})
    assert "waiver-unused" in repo.rules()
    assert faults(repo) == [f"warning {ABOVE}"]


@pytest.mark.parametrize("path", [".", "llm/ledger.yaml"])
def test_a_ledger_waives_an_unread_client_in_its_folder(repo, path):
    deployment(repo, "rule: client-unread", 32768).write({"llm/opencode.json": opencode()[:-1]}).run("update")
    assert repo.rules(path) == []
