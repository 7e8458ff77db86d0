import pytest
from module_checks import Checked

ENV = "envs/strata"
GUARD, LENT = "cache-holds-file-set", "lent-slots-kept-in-ram"


@pytest.fixture
def repo(repo):
    return repo.copy_env("strata")


def check(repo, prefill=4096, budget=12):
    return Checked(repo.write({f"{ENV}/service.env": f"PREFILL={prefill}\nRESIDENT_BUDGET_GIB={budget}\n"}))


def test_the_reported_figures(repo):
    assert repo.run("check", "--settled").code == 0
    checked, chunks = Checked(repo), (2048, 4096, 6144, 8192)
    assert [round(checked.numbers[f"file_set_at[{c}]"] / 2**30, 2) for c in chunks] == [9.83, 11.57, 13.32, 15.07]
    assert [round(checked.numbers[f"cache_spare_at[{c}]"] / 2**30, 2) for c in chunks] == [4.67, 2.93, 1.18, -0.57]
    assert checked.values["cache_spare"] == "2.93 .. 3.03 GiB"
    assert checked.values["largest_choice"] == "4,096"


def test_the_observations_are_what_the_samples_give(repo):
    committed = repo.read(f"{ENV}/ledger.observed.yaml")
    (repo.root / ENV / "ledger.observed.yaml").unlink()
    assert Checked(repo).verdicts[GUARD] == "owed"
    for sample in ("boot", "meminfo", "memory.stat"):
        repo.run("observe", "svc", f"{ENV}/samples/{sample}.txt")
    assert repo.read(f"{ENV}/ledger.observed.yaml") == committed


@pytest.mark.parametrize("prefill", [2048, 4096])
def test_a_small_chunk_holds(repo, prefill):
    checked = check(repo, prefill)
    assert (checked.verdicts[GUARD], checked.errors) == ("holds", [])


@pytest.mark.parametrize("prefill", [6144, 8192, "auto"])
def test_a_large_chunk_fails_and_suggests_4096(repo, prefill):
    checked = check(repo, prefill)
    assert (checked.errors, checked.fixes(GUARD)) == ([GUARD], {"PREFILL": "4096"})
    assert checked.line(repo, GUARD) == ("service.env", f"PREFILL={prefill}")


@pytest.mark.parametrize(("margin", "largest"), [(0, 6144), (1, 6144), (2, 4096), (2.5, 4096), (3, 2048)])
def test_the_pick_for_each_margin(repo, margin, largest):
    repo.edit(f"{ENV}/ledger.yaml", "margin: 2 GiB", f"margin: {margin} GiB")
    assert Checked(repo).numbers["largest_choice"] == largest


@pytest.mark.parametrize(
    ("prefill", "budget", "fits"),
    [(4096, 18, True), (4096, 24, True), (4096, 25, False), (8192, 18, False), (6144, 13, False)],
)
def test_a_new_budget_is_owed_and_held_to_the_forecast(repo, prefill, budget, fits):
    checked = check(repo, prefill, budget)
    assert (checked.verdicts[GUARD], checked.errors) == ("owed", [] if fits else ["forecast-holds-file-set"])
    assert repo.run("update").code == (0 if fits else 1)
    assert repo.run("check", "--settled").code == 1


def test_a_chunk_that_was_not_measured_is_unproven(repo):
    checked = check(repo, 3072)
    assert (checked.verdicts[GUARD], checked.errors) == ("unproven", [GUARD])
    assert "no row" in checked.findings[GUARD]["message"]


def test_mem_available_would_pass_6144_and_is_refused(repo):
    assert Checked(repo).values["false_room_at_6144"] == "0.08 .. 0.68 GiB"
    checked = Checked(repo.edit(f"{ENV}/ledger.yaml", "observed.page_cache", "observed.mem_available"))
    assert checked.errors == ["ledger-invalid"]
    assert "MemAvailable" in checked.findings["ledger-invalid"]["message"]


def test_lent_slots_warn_until_the_budget_and_the_log_keep_them_in_ram(repo):
    line = repo.read(f"{ENV}/samples/boot.txt").replace("budget 12", "budget 24")
    assert check(repo, 2048).findings[LENT]["severity"] == "warning"
    assert check(repo, budget=24).severities[LENT] == "note"
    for kept, severity in ((2965, "warning"), (2966, None)):
        repo.run("observe", "svc", stdin=line.replace(" 0 of", f" {kept} of"))
        assert Checked(repo).severities.get(LENT) == severity
        assert LENT not in Checked(repo).verdicts


def test_the_boot_log_checks_the_table(repo):
    repo.run("observe", "svc", stdin=repo.read(f"{ENV}/samples/boot.txt").replace("2966", "3100"))
    assert Checked(repo).errors == ["boot-confirms-lent-slots"]


@pytest.mark.parametrize("prefill", ["Auto", "0", "4k", ""])
def test_the_schema_refuses_another_word(repo, prefill):
    assert check(repo, prefill).errors == ["schema-violation"]


PLAN = (
    "strata: prefill plan: chunk 4096, ring 96 kept: file set 11.6 GiB %s the page cache 15.4 GiB -> about 0.0 GB read"
)
EXPERTS = "RAM budget %s GiB: 8800 of the %s GiB of experts the GPU cache does not hold, by profile rank"


@pytest.mark.parametrize(
    ("line", "readings"),
    [
        (
            "lend sizing: the prompt path borrows 2966 slots (ring 96 at chunk 4096), 7 keep their experts in RAM too",
            ["lent_in_ram = 7 slots"],
        ),
        (
            "the split stages lend 2966 slots to the prompt path: 7 keep their experts in RAM too",
            ["lent_slots = 2,966 slots", "lent_in_ram = 7 slots"],
        ),
        (
            "(28.4 GiB available, 12.0 GiB of it still to be taken by the RAM copy, 21.0 GiB of experts read from the files: the",
            ["experts_in_files = 21 GiB"],
        ),
        ("8800 of the 19.18 GiB of experts the GPU cache does not hold", ["experts_off_gpu = 19.18 GiB"]),
        (PLAN % "fits", ["chunk = 4,096", "plan_file_set = 11.60 GiB", "plan_verdict = fits"]),
        (
            "strata: prefill plan inputs: 33.0 GiB experts, 13.8 GiB in the GPU caches, 12.0 GiB RAM copy",
            ["experts_on_gpu = 13.80 GiB"],
        ),
    ],
)
def test_each_composed_boot_line_is_read(repo, line, readings):
    (repo.root / ENV / "ledger.observed.yaml").unlink()
    printed = repo.run("observe", "svc", stdin=line + "\n").out
    assert [reading for reading in readings if f"svc.observed.{reading}\n" not in printed] == []
    assert Checked(repo).errors == []


@pytest.mark.parametrize(
    ("line", "guard"),
    [
        (EXPERTS % ("12.00", "21.00"), "boot-confirms-experts-off-gpu"),
        (EXPERTS % ("6.97", "19.18"), "boot-confirms-budget"),
        (PLAN % "does not fit", "plan-fits"),
    ],
)
def test_a_boot_line_that_contradicts_the_ledger_fails(repo, line, guard):
    repo.run("observe", "svc", stdin=line + "\n")
    assert Checked(repo).errors == [guard]
