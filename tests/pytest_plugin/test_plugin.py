import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

ENV, PINS = "envs/archon/service.env", "envs/archon/ledger.pins.yaml"
FLAGS = ["--update", "--force-regen", "--regen-all"]


def suite(repo, *arguments, **variables):
    plugins = [
        "-p",
        "pinledger.pytest_plugin",
        "-p",
        "pytest_regressions.plugin",
        "-p",
        "xdist.plugin",
        "-p",
        "no:cacheprovider",
    ]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    command = [sys.executable, "-m", "pytest", *plugins, *arguments]
    return subprocess.run(command, cwd=repo.root, env=environment, capture_output=True, text=True)


@pytest.fixture
def archon(repo):
    return repo.copy_env("archon").write({"test_own.py": "def test_own(): assert 1 + 1 == 2\n"})


def test_it_is_inert_until_enabled(archon):
    assert "1 passed in" in suite(archon).stdout
    assert "unrecognized arguments: --update" in suite(archon, "--update").stderr


def test_each_guard_and_pin_file_is_a_test_with_the_same_diagnostics(archon):
    archon.edit(ENV, "=49152", "=50176")
    assert suite(archon, "--ledger", "-n", "2", "--junitxml=out.xml").returncode == 1
    cases = {case.get("name"): case for case in ElementTree.parse(archon.root / "out.xml").iter("testcase")}
    assert set(cases) == {"inputs", "pins", *archon.ledger()["guards"]}
    assert [name for name, case in cases.items() if case.find("failure") is not None] == ["ttm-covers-pins"]
    assert cases["ttm-covers-pins"].find("failure").text in archon.run("check").out
    assert "owed" in cases["pool-meets-order"].find("skipped").get("message")


@pytest.mark.parametrize("selection", [["-k", "ttm-covers"], ["envs/archon/ledger.yaml::ttm-covers-pins"]])
def test_one_guard_can_be_selected(archon, selection):
    output = suite(archon, "--ledger", "-v", *selection).stdout
    assert "envs/archon/ledger.yaml::ttm-covers-pins PASSED" in output
    assert " 1 passed" in output


def test_a_guard_that_is_not_there_cannot_be_selected(archon):
    assert suite(archon, "--ledger", "envs/archon/ledger.yaml::gone").returncode != 0


def test_settled_fails_what_is_owed(archon):
    assert "3 failed" in suite(archon, "--ledger", "--settled").stdout


def test_moved_pins_fail_and_are_not_written_unasked(archon):
    before = archon.edit(ENV, "=162000", "=170000").read(PINS)
    result = suite(archon, "--ledger")
    assert (result.returncode, archon.read(PINS)) == (1, before)
    assert f"FILES DIFFER:\n{archon.root / PINS}\n" in result.stdout
    assert "\n-  svc.TTM_MIN_MIB: 162,000 MiB\n+  svc.TTM_MIN_MIB: 170,000 MiB\n" in result.stdout


def test_the_diff_of_a_pin_file_shows_no_secret_that_was_typed_into_it(archon):
    archon.edit(PINS, "knobs:\n", "knobs:\n  svc.HF_TOKEN: opensesame\n")
    output = suite(archon, "--ledger").stdout
    assert "-  svc.HF_TOKEN: ***" in output and "opensesame" not in output


def test_a_pin_file_saved_on_windows_matches(archon):
    (archon.root / PINS).write_bytes(archon.read(PINS).replace("\n", "\r\n").encode("utf-8-sig"))
    assert suite(archon, "--ledger").returncode == 0


@pytest.mark.parametrize("more", [[], ["-n", "2"]])
def test_the_run_ends_with_the_ledger(archon, more):
    ending = suite(archon, "--ledger", *more).stdout.partition("= ledger =")[2]
    assert "\nenvs/archon/ledger.yaml: 9 guards (6 hold, 3 owed)\n" in ending
    assert "\n  total     pinned is 161,848 MiB of 162,000 MiB (svc.TTM_MIN_MIB)\n" in ending
    assert "\n  tightest  ttm-covers-pins holds, 152 MiB spare (0.1% of its limit)\n" in ending
    assert "\n  owed      pool-meets-order, boot-confirms-queue-cap, boot-confirms-checkpoint-slots\n" in ending


def test_the_ledger_shows_what_fails_and_what_is_waived_in_the_selected_deployments(archon):
    archon.copy_env("primary-node").edit(ENV, "=49152", "=50176")
    both, one = (suite(archon, "--ledger", *more).stdout.partition("= ledger =")[2] for more in ([], ["-k", "archon"]))
    assert "tightest  ttm-covers-pins fails, 1,896 MiB short (1.2% of its limit)" in one
    assert "waived    reserve-covers-outside-rtx5090, 1,123 MiB short: the reserve is known to be low" in both
    assert "primary-node" not in one


@pytest.mark.parametrize("flag", FLAGS)
def test_a_regeneration_flag_accepts_new_pins(archon, flag):
    archon.edit(ENV, "=162000", "=170000")
    done = suite(archon, "--ledger", flag)
    assert (done.returncode, "3 owed): no errors\n" in done.stdout) == (0, True)
    assert archon.run("check").code == 0


@pytest.mark.parametrize("flag", FLAGS)
def test_nothing_is_written_while_anything_blocks_or_in_ci(archon, flag):
    before = archon.edit(ENV, "=162000", "=170000").read(PINS)
    archon.write({"new/ledger.yaml": "version: 1\nguards: {g: 1 < 2}\n"})
    assert suite(archon, "--ledger", flag, CI="true").returncode == 1
    archon.write({"other/ledger.yaml": "version: 1\nguards: {g: 1 > 2}\n"})
    assert suite(archon, "--ledger", flag, "-k", "pins").returncode == 1
    assert (archon.read(PINS), [path.parent.name for path in archon.root.rglob("*.pins.yaml")]) == (before, ["archon"])


def test_faults_outside_any_guard_fail_too(repo):
    assert "nothing-to-check" in suite(repo, "--ledger").stdout
    repo.write({"ledger.pins.yaml": "version: 1\n", "a/ledger.yaml": "version: 1\ngaurds: {}\n"})
    repo.write(
        {"compose.yaml": "services:\n  llm: {image: 'vllm/vllm-openai:v0.19.0', command: m --disable-log-requests}\n"}
    )
    output = suite(repo, "--ledger").stdout
    assert all(
        f"FAILED {id}" in output for id in ("ledger.pins.yaml::pins", "a/ledger.yaml::inputs", "compose.yaml::servers")
    )


def test_a_warning_does_not_print_a_secret_on_its_line(repo):
    module = 'def build(ledger, given):\n    ledger.guard("few", ledger.formula("llm.slots < 4"), severity="warning")\n'
    ledger = "version: 1\nsources: {llm: run.sh}\nrules: [few]\n"
    script = "vllm serve m --max-num-seqs 8 --api-key opensesame\n"
    repo.write({"run.sh": script, "rules/few.py": module, "ledger.yaml": ledger}).run("update")
    output = suite(repo, "--ledger").stdout
    assert "warning[few]" in output and "--api-key ***" in output and "opensesame" not in output


def test_a_misspelt_test_id_is_not_passed_over(archon):
    done = suite(archon, "--ledger", *(f"envs/archon/ledger.yaml::{name}" for name in ("ttm-covers-pins", "ttm-cover")))
    assert (done.returncode, "not found: envs/archon/ledger.yaml::ttm-cover" in done.stderr) == (4, True)


@pytest.mark.parametrize("more", [[], ["-k", "ttm"], ["-n", "2"]])
def test_a_named_folder_that_is_ignored_fails_whatever_is_selected(archon, more):
    archon.write({".pinledgerignore": "old/", "old/serve.sh": "vllm serve m"})
    done = suite(archon, "--ledger", "envs/archon", "old", *more)
    assert done.returncode != 0 and "old was not checked" in done.stdout + done.stderr
