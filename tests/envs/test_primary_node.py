import re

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
    assert checked.errors == sorted([*broken, "growth-fits-rtx5090"])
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


def append(repo, name, text):
    repo.write({f"{ENV}/{name}": (repo.read(f"{ENV}/{name}") + text).encode()})


def add_server(repo, name, size):
    append(
        repo,
        "compose.yaml",
        f"  {name}:\n    <<: *vllm\n    command: --model m --gpu-memory-utilization {size / 32607:.4f}\n",
    )


def add_serve(repo, size, residency='residency = "resident"', files=("serves.toml", "serves.comfyui.toml")):
    add_server(repo, "guard", size)
    entry = 'name = "guard"\ncontainer = "guard"\nruntime = "docker"\nport = 1\nmodel = "m"\ngpu_role = "rtx5090"'
    for file in files:
        up = 'up = "start"' if file == files[0] else ""
        append(repo, file, f"\n[[serve]]\n{entry}\nvram_mib = {size}\n{residency}\n{up}\n")
    return Checked(repo)


@pytest.mark.parametrize(("name", "severity"), [("guard", "error"), ("stt", "warning")])
def test_a_server_without_a_reservation_is_reported(repo, name, severity):
    add_server(repo, name, 1000)
    checked = Checked(repo)
    assert {rule: finding["severity"] for rule, finding in checked.findings.items()} == {f"reserved-{name}": severity}
    assert checked.line(repo, f"reserved-{name}") == ("compose.yaml", f"{name}:")


@pytest.mark.parametrize(("size", "errors"), [(12_698, []), (12_697, ["holds-weights-fast-on-rtx5090"])])
def test_a_reservation_must_cover_its_weights(repo, size, errors):
    repo.edit(f"{ENV}/serves.toml", "14336", str(size)).edit(f"{ENV}/serves.comfyui.toml", "14336", str(size))
    assert Checked(repo.edit(f"{ENV}/compose.yaml", "0.4396", "0.3894")).errors == errors


@pytest.mark.parametrize(("size", "errors"), [(345, []), (346, ["growth-fits-rtx5090"])])
def test_a_new_resident_must_fit_what_was_observed_free(repo, size, errors):
    assert add_serve(repo, size).errors == errors


@pytest.mark.parametrize(("size", "warns"), [(345, False), (346, True), (1887, True), (1888, False)])
def test_room_that_only_the_ledger_has_is_a_warning(repo, size, warns):
    checked = add_serve(repo, size, 'residency = "on-demand"', ["serves.toml"])
    assert list(checked.findings) == ["room-for-guard-on-rtx5090"] * warns


def test_a_reservation_without_a_residency_is_a_warning(repo):
    assert list(add_serve(repo, 300, "").findings) == ["has-residency-guard"]


@pytest.mark.parametrize(
    ("file", "entry"),
    [
        ("serves.comfyui.toml", r'serve]]\nname = "ocr"'),
        ("serves.comfyui.toml", r'serve]]\nname = "vision"'),
        ("serves.comfyui.toml", "gpu_roles]]"),
        ("serves.toml", r'serve]]\nname = "ocr"'),
    ],
)
@pytest.mark.parametrize("is_read_alone", [True, False])
def test_a_manifest_that_lacks_an_entry_is_reported(repo, file, entry, is_read_alone):
    repo.write({f"{ENV}/{file}": re.sub(rf"\[\[{entry}\n(.+\n)*", "", repo.read(f"{ENV}/{file}")).encode()})
    repo.edit(f"{ENV}/ledger.yaml", "read_alone: true", f"read_alone: {str(is_read_alone).lower()}")
    unasked = "warning" if file == "serves.comfyui.toml" else None  # the other file has no mirror at all
    severity = Checked(repo).severities.get(f"mirrors-complete-rtx5090-in-{file}")
    assert severity == ("error" if is_read_alone else unasked)
