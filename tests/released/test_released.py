"""What each release wrote and printed must keep working. Add a folder for a release, and never regenerate one.

A folder holds a repository as that release left it, and `output.json`: each command line, with its exit code and JSON.
Later releases may add keys and reword text for people, so those are not compared.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from pinledger.core.source import File
from pinledger.ledger.pins import parse_pins

RELEASES = sorted(folder for folder in Path(__file__).parent.iterdir() if (folder / "output.json").exists())
RUNS = [(folder, *run) for folder in RELEASES for run in json.loads((folder / "output.json").read_text()).items()]
FOR_PEOPLE = {"message", "details", "remedy", "how", "text", "what", "why", "summary"}
OF_THE_MOMENT = {"commit"}


def assert_kept(then, now, where="$"):
    if isinstance(then, dict):
        for key in then.keys() - FOR_PEOPLE - OF_THE_MOMENT:
            assert key in now, f"{where}.{key} is gone"
            assert_kept(then[key], now[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, (old, new) in enumerate(zip(then, now, strict=True)):
            assert_kept(old, new, f"{where}[{index}]")
    else:
        assert now == then, where


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "no-cache"))


def released(repo, folder):
    shutil.copytree(folder / "repo", repo.root, dirs_exist_ok=True)
    repo.commit("Release")
    return repo


@pytest.mark.parametrize(
    ("folder", "line", "expected"), RUNS, ids=[f"{folder.name} {line}" for folder, line, _ in RUNS]
)
def test_a_released_command_gives_the_same_answer(repo, folder, line, expected):
    released(repo, folder)
    for earlier in line.split(" && ")[:-1]:
        repo.run(*shlex.split(earlier))
    result = repo.run(*shlex.split(line.split(" && ")[-1]), "--format", "json")
    assert result.code == expected["code"]
    now = json.loads(result.out)
    if "findings" in now:  # a later rule may add a note
        then = {finding["rule"] for finding in expected["json"].get("findings", ())}
        now["findings"] = [each for each in now["findings"] if each["rule"] in then or each["severity"] != "note"]
    assert_kept(expected["json"], now)


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_released_pins_are_current_and_open_whole(repo, folder):
    assert released(repo, folder).run("check").code == 0
    for path in repo.root.rglob("*.pins.yaml"):
        pinned = sum(map(len, parse_pins(File(path.name, path.read_text())).values()))
        assert pinned == sum(line.startswith("  ") for line in path.read_text().splitlines()) > 0


@pytest.mark.real
def test_the_released_pins_of_a_rendered_chart_are_current(repo):
    assert released(repo, Path(__file__).parent / "0.2-chart").run("check").code == 0
    assert repo.edit("prod.yaml", "16384", "32768").run("check").code == 3


def test_the_comparison_notices_a_lost_key_and_a_changed_value():
    assert_kept({"a": [1], "message": "old"}, {"a": [1], "b": 2, "message": "new"})
    for now in ({}, {"a": [2]}, {"a": []}):
        with pytest.raises(AssertionError):
            assert_kept({"a": [1]}, now)
