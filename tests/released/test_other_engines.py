"""Release 0.1 wrote the pins and observations in `0.1-other-engines`, and took its TEI and MLX for unknown engines."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def upgraded(repo):
    shutil.copytree(Path(__file__).with_name("0.1-other-engines"), repo.root, dirs_exist_ok=True)
    return repo


def test_names_pins_and_observations_stay_valid(upgraded):
    assert sorted(server["engine"] for server in upgraded.json("scan")["servers"]) == ["mlx", "tei"]
    assert upgraded.run("check").code == 0
    assert {guard["verdict"] for guard in upgraded.ledger()["guards"].values()} == {"holds"}
    assert (upgraded.run("update").code, upgraded.run("check").code) == (0, 0)


@pytest.mark.parametrize(
    ("path", "old", "new", "guard"),
    [
        ("compose.yaml", "float16", "float32", "batch"),
        ("compose.yaml", "      DTYPE: float16\n", "", "batch"),
        ("compose.yaml", "tokens 8192", "tokens 4096", "batch"),
        ("mac.service", "4GB", "4GB --kv-bits 4", "output"),
    ],
)
def test_a_real_change_still_makes_a_reading_stale(upgraded, path, old, new, guard):
    assert upgraded.edit(path, old, new).ledger()["guards"][guard]["verdict"] == "unproven"
