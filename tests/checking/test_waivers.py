import pytest

LEDGER = "version: 1\nsources: {svc: a.env}\nguards:\n  fits: svc.USED_MIB <= 100 MiB\nwaivers:\n  - %s\n"
COMPOSE = """\
services:
  llm:
    image: vllm/vllm-openai:v0.19.0
%s    command: >
      org/m
      --disable-log-requests
    ipc: host
"""


def waive(repo, waiver, used=110):
    return repo.write({"ledger.yaml": LEDGER % waiver, "a.env": f"USED_MIB={used}\n"})


def test_a_waiver_accepts_a_shortfall_up_to_its_limit_and_is_pinned(repo):
    waive(repo, "{rule: fits, reason: the desktop, up_to: 10 MiB}").run("update")
    result = repo.run("check")
    assert (result.code, result.out.endswith("1 waived\n")) == (0, True)
    assert repo.ledger()["guards"]["fits"]["verdict"] == "waived"
    assert "fits: up to 10 MiB, because the desktop" in repo.read("ledger.pins.yaml")


@pytest.mark.parametrize(
    ("waiver", "used", "rules"),
    [
        ("{rule: fits, reason: r, up_to: 10 MiB}", 111, ["fits"]),
        ("{rule: fits, reason: r, up_to: 10 MiB}", 100, ["waiver-unused"]),
        ("{rule: fits, reason: r, up_to: 10 MiB}", "$X", ["env-dialect-dependent", "fits"]),
        ("{rule: fit, reason: r, up_to: 10 MiB}", 110, ["fits", "waiver-unused"]),
        ("{rule: fits, reason: r}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: r, up_to: 10}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: r, up_to: lots}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: ' ', up_to: 10 MiB}", 110, ["ledger-invalid"]),
        ("{rule: pins-missing, reason: r}", 100, ["waiver-invalid"]),
        ("{rule: not-a-number, reason: r}", "x", ["not-a-number", "waiver-invalid"]),
    ],
)
def test_a_waiver_excuses_no_more_than_it_says(repo, waiver, used, rules):
    assert waive(repo, waiver, used).rules() == rules


@pytest.fixture
def rule(repo):
    (found,) = repo.write({"compose.yaml": COMPOSE % ""}).rules()
    return found


@pytest.mark.parametrize(("server", "waived"), [("", True), (", server: s", True), (", server: other", False)])
def test_a_servers_finding_is_waived_in_its_ledger(repo, rule, server, waived):
    ledger = f"version: 1\nsources:\n  s: {{file: ../compose.yaml, server: llm}}\nwaivers:\n  - {{rule: {rule}, reason: r{server}}}\n"
    repo.write({"checks/ledger.yaml": ledger})
    assert repo.rules() == repo.rules("compose.yaml") == ([] if waived else sorted([rule, "waiver-unused"]))


def test_a_comment_covers_the_block_below_it(repo, rule):
    repo.write({"compose.yaml": COMPOSE % f"    # pinledger: waive {rule} because we patch it in\n"})
    report = repo.json("check")
    assert (repo.rules(), [waived["reason"] for waived in report["waived"]]) == ([], ["we patch it in"])


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("    # pinledger: waive %s\n", "waiver-invalid"),
        ("    # pinledger: waive %s because r\n    restart: always\n", "waiver-unused"),
        ("    restart: always  # pinledger: waive %s because r\n", "waiver-unused"),
    ],
)
def test_a_comment_without_a_reason_or_a_finding_is_an_error(repo, rule, lines, fault):
    assert repo.write({"compose.yaml": COMPOSE % (lines % rule)}).rules() == sorted([rule, fault])


def test_a_comment_cannot_waive_a_guard(repo):
    files = {
        "ledger.yaml": LEDGER.partition("waivers")[0],
        "a.env": "# pinledger: waive fits because r\nUSED_MIB=110\n",
    }
    assert repo.write(files).rules() == ["fits", "waiver-unused"]
