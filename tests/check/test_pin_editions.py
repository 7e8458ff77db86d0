"""A pin file is held to every line of its own edition, and to no line of a later one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pinledger.api import RuleParameters
from pinledger.ledger.pins import EDITION
from pinledger.rules.modules import checkpoint_slots

RELEASED = Path(__file__).parent.parent / "released/0.1/repo/every-key"
PINS = "site.ledger.pins.yaml"


@pytest.fixture
def first_edition(repo):
    shutil.copytree(RELEASED, repo.root, dirs_exist_ok=True)
    return repo


@pytest.fixture
def newest_edition(first_edition):
    (first_edition.root / PINS).unlink()
    assert first_edition.run("update").code == 0
    return first_edition


def weakenings(repo):
    return [one["what"] for deployment in repo.json("diff", "HEAD")["deployments"] for one in deployment["weakenings"]]


def test_the_newest_edition_only_adds_lines(newest_edition):
    assert set((RELEASED / PINS).read_text().splitlines()) < set(newest_edition.read(PINS).splitlines())


def test_an_old_file_is_still_held_to_its_own_lines_and_is_rewritten_in_the_newest_edition(first_edition):
    assert first_edition.run("check").code == 0
    assert first_edition.edit("site.ledger.yaml", "guards:", "guards:\n  more: 1 < 2").run("check").code == 3
    first_edition.commit()
    first_edition.run("update")
    assert f"edition: {EDITION}\n" in first_edition.read(PINS) and "scenarios.day: chat\n" in first_edition.read(PINS)
    assert weakenings(first_edition) == []


def test_dropping_or_changing_any_line_outdates_a_new_file(newest_edition):
    lines = newest_edition.read(PINS).splitlines(keepends=True)
    for index in range(2, len(lines)):
        name = lines[index].partition(": ")[0]
        for damaged in ("", f"{name}: 0\n"):
            newest_edition.write({PINS: "".join([*lines[:index], damaged, *lines[index + 1 :]])})
            assert newest_edition.run("check").code == 3, lines[index]


@pytest.mark.parametrize("section", ["knobs", "ledger", "digests"])
def test_an_added_line_outdates_a_new_file(newest_edition, section):
    assert newest_edition.edit(PINS, f"\n{section}:\n", f"\n{section}:\n  more: 1\n").run("check").code == 3


@pytest.mark.parametrize("cut", ["edition", "line", "file"])
def test_diff_names_a_pin_file_that_was_cut_by_hand(newest_edition, cut):
    newest_edition.commit()
    if cut == "edition":
        assert newest_edition.write({PINS: (RELEASED / PINS).read_text()}).run("check").code == 0
    elif cut == "line":
        newest_edition.edit(PINS, "  scenarios.day: chat\n", "")
    else:
        (newest_edition.root / PINS).unlink()
    assert weakenings(newest_edition) == ["pins cut back"]


def test_a_later_edition_is_left_alone(newest_edition):
    later = newest_edition.edit(PINS, f"edition: {EDITION}", f"edition: {EDITION + 1}").read(PINS)
    result = newest_edition.run("update")
    assert (result.code, "upgrade pinledger" in result.out, newest_edition.read(PINS)) == (1, True, later)


@pytest.mark.parametrize(("is_marked", "code"), [(True, 0), (False, 3)])
def test_what_a_shipped_module_marks_as_new_leaves_an_old_file_current(repo, monkeypatch, is_marked, code):
    def build(ledger, given):
        ledger = ledger.since(2) if is_marked else ledger
        ledger.guard("new", ledger.value("double", ledger.formula("svc.OLD + svc.NEW")) < 9)

    monkeypatch.setattr(checkpoint_slots, "build", build)
    monkeypatch.setattr(checkpoint_slots, "Parameters", RuleParameters)
    pins = "version: 1\nknobs: {svc.OLD: 1}\nguards: {g: 'holds, 1 spare'}\nconditions: {g: svc.OLD <= 2}\n"
    ledger = "version: 1\nsources: {svc: a.env}\nguards: {g: svc.OLD <= 2}\nrules: [checkpoint_slots]\n"
    repo.write({"a.env": "OLD=1\nNEW=2\n", "ledger.yaml": ledger, "ledger.pins.yaml": pins})
    assert repo.run("check").code == code
    assert repo.edit("a.env", "NEW=2", "NEW=20").run("check").code == 1


def test_the_pytest_plugin_passes_an_old_file(first_edition):
    command = [sys.executable, "-m", "pytest", "-p", "pinledger.pytest_plugin", "-p", "pytest_regressions.plugin"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([*command, "--ledger"], cwd=first_edition.root, env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
