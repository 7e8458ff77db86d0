import random

import pytest
from module_checks import Checked

LEDGER, UNIT = "envs/ds4/ledger.yaml", "envs/ds4/ds4.service"


@pytest.fixture
def repo(repo):
    return repo.copy_env("ds4")


def test_the_reported_figures(repo):
    assert repo.run("check", "--settled").code == 0
    values = Checked(repo).values
    figures = {"size.save.session": "1.30 GiB", "hits_to_tie": "3", "hits_to_win": "4", "win_lasts": "2.49 h"}
    assert {name: values[name] for name in figures} == figures


def test_density_loses_the_save_within_five_minutes(repo):
    checked = Checked(repo.edit(LEDGER, "policy: checkpoint-boost", "policy: density"))
    assert checked.errors == ["keeps-cold", "keeps-evict", "keeps-save", "keeps-shutdown"]
    assert "(evict, 1.30 GiB) is evicted at 4m41s" in checked.findings["keeps-save"]["message"]
    assert checked.line(repo, "keeps-save") == ("ds4.service", "--kv-disk-space-mb 4096 \\")
    assert "4m41s  write rival@112640" in repo.run("check").out

    enough = int(checked.fixes("keeps-save")["kv_disk_space_mb"])
    assert Checked(repo.edit(UNIT, "mb 4096", f"mb {enough - 1}")).verdicts["keeps-save"] == "fails"
    assert Checked(repo.edit(UNIT, f"mb {enough - 1}", f"mb {enough}")).verdicts["keeps-save"] == "holds"


def test_the_later_policy_keeps_it_too(repo):
    assert Checked(repo.edit(LEDGER, "policy: checkpoint-boost", "policy: superseded-discount")).errors == []


def test_a_smaller_budget_fails_with_the_least_that_holds(repo):
    assert Checked(repo.edit(UNIT, "mb 4096", "mb 2048")).fixes("keeps-save") == {"kv_disk_space_mb": "3390"}


def test_a_flag_that_is_left_out_has_the_servers_default(repo):
    checked = Checked(repo.edit(UNIT, "--kv-cache-continued-interval-tokens 10000", ""))
    assert checked.values["least_budget.save"] == "3,390 MiB"


def test_without_a_folder_nothing_is_stored(repo):
    assert "store-enabled" in Checked(repo.edit(UNIT, "--kv-disk-dir /var/lib/ds4/kv", "")).errors


def test_a_rate_that_is_a_range_is_unproven(repo):
    assert Checked(repo.edit(LEDGER, "value: 400,", "value: 300 .. 400,")).verdicts["keeps-save"] == "unproven"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("path", "before", "value", "span", "sign"),
    [
        (LEDGER, "value: ", "13.6", (14, 20), 1),
        (LEDGER, "value: ", "22", (30, 90), 1),
        (LEDGER, "value: ", "98304", (100000, 120000), 1),
        (LEDGER, "value: ", "160000", (110000, 150000), -1),
        (LEDGER, "value: ", "400", (180, 250), -1),
        (UNIT, "tokens ", "10000", (34000, 36000), -1),
    ],
)
def test_moving_any_input_moves_the_least_budget(repo, seed, path, before, value, span, sign):
    was = Checked(repo).numbers["least_budget.save"]
    repo.edit(path, before + value, f"{before}{random.Random(seed).randint(*span)}")
    assert sign * (Checked(repo).numbers["least_budget.save"] - was) > 0


@pytest.mark.parametrize(("window", "guards"), [(98_304, []), (98_303, ["window-holds-save", "window-holds-shutdown"])])
def test_a_save_must_be_within_the_window(repo, window, guards):
    checked = Checked(repo.edit(UNIT, "ctx 200000", f"ctx {window}"))
    assert checked.errors == guards
    assert checked.severities["window-holds-rivals-save"] == "warning"
    assert all(checked.fixes(guard) == {"ctx": "98304"} for guard in guards)


def test_a_save_below_the_minimum_is_never_written(repo):
    checked = Checked(repo.edit(LEDGER, "value: 98304 tokens", "value: 511 tokens"))
    assert {"long-enough-to-save-save", "long-enough-to-save-shutdown"} <= {*checked.errors}


def test_a_cold_save_above_its_limit_is_never_written(repo):
    checked = Checked(repo.edit(LEDGER, "session: {reason: evict", "session: {reason: cold"))
    assert checked.errors == ["short-enough-to-save-save"]


@pytest.mark.parametrize(("limit", "errors"), [(0, []), (511, ["flags-conflict"]), (512, [])])
def test_the_cold_limit_is_off_or_at_least_the_minimum(repo, limit, errors):
    assert Checked(repo.edit(UNIT, "cold-max-tokens 30000", f"cold-max-tokens {limit}")).errors == errors
