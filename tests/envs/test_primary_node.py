import pytest
from module_checks import Checked

ENV = "envs/primary-node"
OUTSIDE = "reserve-covers-outside-rtx5090"


@pytest.fixture
def repo(repo):
    return repo.copy_env("primary-node")


def test_the_reported_figures(repo):
    assert repo.run("check", "--settled").code == 0
    checked = Checked(repo)
    figures = {
        "budget.rtx5090": 27999,
        "committed.rtx5090": 26112,
        "free.rtx5090": 1887,
        "evictable.rtx5090": 0,
        "short.comfyui.rtx5090": 10401,
        "short.vision.rtx5090": 10401,
        "outside.rtx5090": 5731,
        "over_reserve.rtx5090": 1123,
        "optimism.rtx5090": 1542,
        "sim.free.sim5090": 7712,
        "sim.scenario.cycle[1].short.sim5090": 4576,
    }
    assert {name: checked.numbers[name] / 2**20 for name in figures} == figures
    assert {name: verdict for name, verdict in checked.verdicts.items() if verdict != "holds"} == {OUTSIDE: "waived"}


def test_the_observation_is_what_the_sample_gives(repo):
    committed = repo.read(f"{ENV}/ledger.observed.yaml")
    (repo.root / ENV / "ledger.observed.yaml").unlink()
    assert Checked(repo).verdicts[OUTSIDE] == "owed"
    repo.run("observe", "host", f"{ENV}/samples/nvidia-smi.txt")
    assert repo.read(f"{ENV}/ledger.observed.yaml") == committed


def test_a_larger_resident_breaks_its_mirror_its_fraction_and_the_budget(repo):
    checked = Checked(repo.edit(f"{ENV}/serves.toml", "14336", "16384"))
    broken = ["fraction-matches-fast-on-rtx5090", "mirror-agrees-fast-in-serves.comfyui.toml", "within-budget-rtx5090"]
    assert checked.errors == broken
    assert checked.line(repo, "within-budget-rtx5090") == ("serves.toml", "vram_mib = 16384")
    assert checked.verdicts[OUTSIDE] == "owed"
    assert "a fraction of 0.5025" in repo.run("check").out


@pytest.mark.parametrize(("fraction", "holds"), [("0.4397", True), ("0.4395", False), ("0.5120", False)])
def test_a_fraction_is_of_the_whole_card(repo, fraction, holds):
    errors = Checked(repo.edit(f"{ENV}/compose.yaml", "0.4396", fraction)).errors
    assert errors == ([] if holds else ["fraction-matches-fast-on-rtx5090"])


@pytest.mark.parametrize(
    ("old", "new", "rule"), [("31843", "31844", OUTSIDE), ("32607", "24564", "capacity-matches-rtx5090")]
)
def test_another_report(repo, old, new, rule):
    repo.run("observe", "host", stdin=repo.read(f"{ENV}/samples/nvidia-smi.txt").replace(old, new))
    assert Checked(repo).errors == [rule]


def test_a_resident_is_never_evicted(repo):
    checked = Checked(repo.edit(f"{ENV}/simulated.toml", '"evictable"', '"resident"'))
    assert "4,576 MiB short on sim5090, with 0 MiB evictable" in checked.findings["sim-scenario-cycle"]["message"]
    assert checked.line(repo, "sim-scenario-cycle") == ("simulated.toml", "vram_mib = 12288")
