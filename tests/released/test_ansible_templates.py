"""Release 0.1 read these Ansible templates as plain files, and wrote the pins and observations beside them."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def upgraded(repo):
    shutil.copytree(Path(__file__).with_name("0.1-ansible-templates"), repo.root, dirs_exist_ok=True)
    return repo


def test_an_upgrade_blocks_nothing_and_says_which_host_is_guarded(upgraded):
    assert upgraded.run("check").code == 0
    (warning,) = upgraded.findings()
    assert "only llm@one is guarded" in warning["message"]
    assert {guard["verdict"] for guard in upgraded.ledger()["guards"].values()} == {"holds"}


def test_a_real_change_still_makes_a_reading_stale(upgraded):
    guards = upgraded.edit("roles/llm/templates/compose.yml", "4096", "2048").ledger()["guards"]
    assert guards["embed-pool"]["verdict"] == "unproven"
