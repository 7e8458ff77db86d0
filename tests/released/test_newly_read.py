"""Release 0.1 wrote the pins and observations in `0.1-newly-*`, whose files hold servers that it did not read."""

import shutil
from pathlib import Path

import pytest

WAIVER = "# pinledger: waive server-unread because it is in a container\n"


@pytest.fixture
def upgraded(repo):
    shutil.copytree(Path(__file__).with_name("0.1-newly-read"), repo.root, dirs_exist_ok=True)
    return repo


def test_an_upgrade_alone_blocks_nothing(upgraded):
    assert upgraded.run("check").code == 0
    assert {guard["verdict"] for guard in upgraded.ledger()["guards"].values()} == {"holds"}


def test_nor_do_new_engines_runtimes_and_subcharts(repo):
    shutil.copytree(Path(__file__).with_name("0.1-newly-found"), repo.root, dirs_exist_ok=True)
    assert (repo.run("check").code, repo.json("check")["coverage"]["read"]) == (0, 11)


def test_the_new_servers_are_pinned_by_the_next_update(upgraded):
    assert upgraded.run("update").code == 0
    assert upgraded.edit("jobs/b/serve.sh", "8192", "1024").run("check").code == 3


def test_a_server_that_was_read_before_is_still_held_to_its_pins(upgraded):
    assert upgraded.edit("jobs/a/serve.sh", "-np 1", "-np 2 -kvu").run("check").code == 3


def test_a_figure_that_was_pinned_for_an_unknown_engine_is_still_held(upgraded):
    assert upgraded.edit("stack/compose.yaml", "tokens 8192", "tokens 4096").run("check").code == 3


def test_a_real_change_still_makes_a_reading_stale(upgraded):
    guards = upgraded.edit("llm.service", "32768", "16384").ledger()["guards"]
    assert guards["unit"]["verdict"] == "unproven"


@pytest.mark.parametrize(
    "files",
    [
        {"a.sh": f"{WAIVER}apptainer exec a.sif ollama serve"},
        {
            "a.sh": "apptainer exec a.sif ollama serve",
            "ledger.yaml": "version: 1\nsources: {a: a.sh}\nwaivers: [{rule: server-unread, reason: in a container}]",
        },
    ],
)
def test_a_waiver_for_a_server_that_is_now_read_is_only_a_note(repo, files):
    assert repo.write(files).findings() == []
    assert "waiver-unused" in [finding["rule"] for finding in repo.json("check")["findings"]]
