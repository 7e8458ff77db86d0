"""The archon deployment, through the states of the change that it was taken from."""

import re

import pytest

ENV, PINS = "envs/archon/service.env", "envs/archon/ledger.pins.yaml"
MIB = 2**20


@pytest.fixture
def archon(repo):
    return repo.copy_env("archon")


def turn(repo, **knobs):
    text = repo.read(ENV)
    for name, value in knobs.items():
        text, count = re.subn(rf"^{name}=.*", f"{name}={value}", text, flags=re.MULTILINE)
        assert count == 1
    repo.write({ENV: text})


def line_of(repo, start):
    return next(number for number, line in enumerate(repo.read(ENV).splitlines(), 1) if line.startswith(start))


def test_the_committed_state_is_clean(archon):
    ledger = archon.ledger()
    assert archon.run("check").code == 0
    figures = {"pinned": "161,848 MiB", "ttm_spare": "152 MiB", "checkpoint_slots": "40", "expert_floor": "19.60 GiB"}
    assert {name: ledger["values"][name]["text"] for name in figures} == figures
    assert ledger["values"]["pinned"]["low"] == 161_848 * MIB
    assert ledger["values"]["queue_cap"]["low"] == 32
    assert ledger["guards"]["forecast-meets-order"]["verdict"] == "holds"
    assert ledger["guards"]["pool-meets-order"]["verdict"] == "owed"


def test_the_fallback_breaks_the_ttm_minimum(archon):
    turn(archon, HOST_POOL_MIB=50176)
    (finding,) = archon.findings()
    assert (finding["guard"], finding["path"], finding["line"]) == (
        "ttm-covers-pins",
        ENV,
        line_of(archon, "TTM_MIN_MIB"),
    )
    assert "1,896 MiB" in finding["message"]
    assert finding["fixes"] == [{"knob": "TTM_MIN_MIB", "value": "164000"}, {"knob": "HOST_POOL_MIB", "value": "49228"}]
    result = archon.run("check")
    assert result.code == 1
    assert "was 49,152 MiB" in result.out


def test_four_slots_on_the_old_pool_have_nothing_behind_them(archon):
    turn(archon, HOST_POOL_MIB=44928)
    (finding,) = archon.findings()
    assert finding["guard"] == "forecast-meets-order"
    assert [fix["knob"] for fix in finding["fixes"]] == ["HOST_POOL_MIB"]
    assert archon.ledger()["values"]["forecast_pool"]["low"] == pytest.approx(334_500, rel=0.001)


def test_the_rollback_does_not_hold(archon):
    turn(archon, MAX_SEQS=2, HOST_POOL_MIB=44928, TTM_MIN_MIB=150000)
    values = archon.ledger()["values"]
    assert (values["pinned"]["low"], values["ttm_spare"]["low"]) == (151_160 * MIB, -1_160 * MIB)
    assert values["forecast_pool"]["low"] == pytest.approx(365_204, rel=0.01)
    assert "ttm-covers-pins" in archon.rules()


@pytest.mark.parametrize(
    ("window", "slots"), [(100_000, 36), (132_095, 36), (132_096, 40), (263_167, 40), (263_168, 44)]
)
def test_the_checkpoint_ladder(archon, window, slots):
    turn(archon, MAX_MODEL_LEN=window)
    assert archon.ledger()["values"]["checkpoint_slots"]["low"] == slots


@pytest.mark.parametrize(("pool", "floor"), [(0, "67.60 GiB"), (80_000, "0 GiB")])
def test_the_expert_floor_is_clamped(archon, pool, floor):
    turn(archon, HOST_POOL_MIB=pool)
    assert archon.ledger()["values"]["expert_floor"]["text"] == floor


def test_a_sound_change_only_moves_pins(archon):
    before = archon.read(PINS).splitlines()
    turn(archon, TTM_MIN_MIB=170000)
    result = archon.run("check")
    assert result.code == 3
    assert "+ svc.TTM_MIN_MIB: 170,000 MiB" in result.out
    assert archon.run("update").code == 0
    moved = [
        new.split(":")[0].strip() for old, new in zip(before, archon.read(PINS).splitlines(), strict=True) if old != new
    ]
    assert moved == ["svc.TTM_MIN_MIB", "ttm_spare", "ttm-covers-pins", "ttm-target-suffices"]
    assert archon.run("check").code == 0


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("HOST_POOL_MIB=48GiB", "write 49152"),
        ("HOST_POOL_MIB=49,152", "write 49152"),
        ("HOST_POOL_MIB=", "give it a value"),
        ("HOST_POOL_MB=49152", "HOST_POOL_MIB"),
        ("HOST_POOL_MIB=049152", "leading zero"),
        ("HOST_POOL_MIB=49152.0", "digits"),
        ("HOST_POOL_MIB=49152 # was 44928", "line of its own"),
        ("HOST_POOL_MIB=\uff14\uff19152", "digits 0 to 9"),
    ],
)
def test_a_malformed_knob_is_an_error_at_its_line(archon, line, advice):
    number = line_of(archon, "HOST_POOL_MIB")
    archon.edit(ENV, "HOST_POOL_MIB=49152", line)
    findings = archon.findings()
    assert {(f["severity"], f["path"], f["line"]) for f in findings} == {("error", ENV, number)}
    assert any(advice in finding["remedy"] for finding in findings)
    assert archon.ledger()["guards"]["ttm-covers-pins"]["verdict"] == "unproven"


def test_update_cannot_bless_a_failure(archon):
    before = archon.read(PINS)
    turn(archon, HOST_POOL_MIB=50176)
    assert archon.run("update").code == 1
    assert archon.read(PINS) == before


def test_no_verdict_reads_the_pins(archon):
    turn(archon, HOST_POOL_MIB=50176)
    archon.edit(PINS, "49,152", "50,176").edit(PINS, "161,848", "163,896")
    assert archon.rules() == ["ttm-covers-pins"]


@pytest.mark.parametrize("folder", [".", "envs", "envs/archon", "rules"])
def test_paths_are_relative_to_the_working_folder(archon, folder):
    turn(archon, HOST_POOL_MIB=50176)
    found = archon.json("check", archon.root / "envs", cwd=folder)["findings"]
    (path,) = [finding["path"] for finding in found if finding["severity"] == "error"]
    assert (archon.root / folder / path).resolve() == archon.root / ENV


@pytest.mark.parametrize(
    ("knobs", "fits"),
    [
        ({"HOST_POOL_MIB": 0, "MAX_MODEL_LEN": 1_048_576}, False),
        ({"MAX_SEQS": 1, "MAX_MODEL_LEN": 972_911}, False),
        ({"MAX_SEQS": 1, "MAX_MODEL_LEN": 972_910}, True),
    ],
)
def test_the_expert_floor_and_the_cache_must_fit_the_card(archon, knobs, fits):
    turn(archon, **knobs)
    assert archon.rules() == ([] if fits else ["card-holds-floor-and-cache"])


@pytest.mark.parametrize("knobs", [{"HOST_POOL_MIB": 0}, {"HOST_POOL_MIB": 44_928}, {"MAX_SEQS": 2}])
def test_a_longer_window_is_never_the_fix_for_a_short_pool(archon, knobs):
    turn(archon, **knobs)
    (finding,) = [finding for finding in archon.findings() if finding["guard"] == "forecast-meets-order"]
    assert [fix["knob"] for fix in finding["fixes"]] == list(knobs)


def test_a_misspelt_knob_to_keep_is_an_error_before_any_guard_fails(archon):
    archon.edit("envs/archon/ledger.yaml", "keeping: svc.MAX_MODEL_LEN", "keeping: [svc.MAX_MODEL_LENGTH]")
    assert archon.rules() == ["unknown-name"]
