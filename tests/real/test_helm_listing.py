"""Each server of a chart is listed once, and is called unread only if it is."""

import pytest
from chart_samples import CHART, TEMPLATE, VALUES, argo, places

pytestmark = pytest.mark.real
LEDGER = "version: 1\nsources:\n  llm: {chart: llm, server: %s}\n"


@pytest.fixture
def two_servers(repo):
    repo.write(CHART)
    second = repo.read(TEMPLATE).replace("{{ .Release.Name }}", "second").replace("Values.image", "Values.other")
    values = repo.read(VALUES) + "other: docker.io/vllm/vllm-openai\n"
    return repo.write({"llm/templates/second.yaml": second, VALUES: values, "ledger.yaml": LEDGER % "llm"})


def unread(repo):
    return [(path, line) for _, rule, path, line in places(repo) if rule == "server-unread"]


def test_the_warning_is_on_the_server_that_the_ledger_leaves_out(two_servers):
    assert unread(two_servers) == [(VALUES, 9)]


def test_it_can_be_waived_there(two_servers):
    two_servers.edit(VALUES, "other:", "# pinledger: waive server-unread because it is a spare\nother:")
    assert not {"server-unread", "unused-waiver"} & {rule for _, rule, *_ in places(two_servers)}


def test_there_is_none_if_another_ledger_names_that_server(two_servers):
    assert unread(two_servers.write({"second.ledger.yaml": LEDGER % "second"})) == []


@pytest.mark.parametrize(
    ("options", "count"), [("chat llm -n ai", 1), ("$NAME llm", 1), ("other llm", 2), ("chat llm --set context=1", 2)]
)
def test_a_command_that_repeats_a_release_adds_no_server(repo, options, count):
    files = {"llm/prod.yaml": "context: 4096", "app.yaml": argo("{valueFiles: [prod.yaml]}")}
    repo.write(CHART | files | {"up.sh": f"helm upgrade --install {options} -f llm/prod.yaml"})
    assert len(repo.json("scan", "--render")["servers"]) == count
