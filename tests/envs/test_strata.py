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
    assert Checked(repo).verdicts[GUARD] == "unproven"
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


@pytest.mark.parametrize(("prefill", "budget", "reason"), [(8192, 18, "was 12 and is now 18"), (3072, 12, "no row")])
def test_what_was_not_measured_is_unproven(repo, prefill, budget, reason):
    checked = check(repo, prefill, budget)
    assert (checked.verdicts[GUARD], checked.errors) == ("unproven", [GUARD])
    assert reason in checked.findings[GUARD]["message"]


def test_mem_available_would_pass_6144_and_is_refused(repo):
    assert Checked(repo).values["false_room_at_6144"] == "0.08 .. 0.68 GiB"
    checked = Checked(repo.edit(f"{ENV}/ledger.yaml", "observed.page_cache", "observed.mem_available"))
    assert checked.errors == ["ledger-invalid"]
    assert "MemAvailable" in checked.findings["ledger-invalid"]["message"]


def test_lent_slots_warn_until_the_budget_and_the_log_keep_them_in_ram(repo):
    line = repo.read(f"{ENV}/samples/boot.txt")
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
