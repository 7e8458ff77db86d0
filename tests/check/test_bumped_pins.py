"""A bot's pull request changes only an image, and nobody runs `update` on it."""

import shutil
from pathlib import Path

import pytest

from pinledger.engines.images import is_bump

RELEASED = Path(__file__).parent.parent / "released/0.1/repo"
COMPOSE = "envs/deepseek/compose.yaml"
DIGEST = "@sha256:" + "ab" * 32


@pytest.fixture(params=["today's pins", "pins of 0.1", "short pins"])
def deepseek(repo, request):
    if request.param == "pins of 0.1":
        for folder in ("envs/deepseek", "schemas", "rules"):
            shutil.copytree(RELEASED / folder, repo.root / folder)
    else:
        repo.copy_env("deepseek")
    if request.param == "short pins":
        repo.edit("envs/deepseek/ledger.yaml", "version: 1\n", "version: 1\npins: short\n").run("update")
    repo.commit()
    return repo


def said(repo, *arguments):
    return {(f["rule"], f["severity"]): f["message"] for f in repo.json("check", *arguments)["findings"]}


@pytest.mark.parametrize("tag", ["v0.29.0", "v0.28.0" + DIGEST])
def test_a_bump_passes_without_new_pins_and_its_guards_are_owed(deepseek, pytester, monkeypatch, tag):
    deepseek.edit(COMPOSE, "v0.28.0", tag)
    assert deepseek.run("check").code == deepseek.run("check", "--base", "HEAD").code == 0
    assert deepseek.ledger()["guards"]["pool-meets-minimum"]["verdict"] == "owed"
    assert deepseek.run("check", "--settled").code == 1
    monkeypatch.chdir(deepseek.root)
    assert pytester.runpytest_inprocess("--ledger", str(deepseek.root)).ret == 0


def test_update_records_the_bump_and_a_revert_passes_too(repo):
    repo.copy_env("deepseek").edit(COMPOSE, "v0.28.0", "v0.29.0")
    assert ("pins-outdated", "note") in said(repo)
    assert "ledger.pins.yaml" in repo.run("update").out
    assert "v0.29.0" in repo.read("envs/deepseek/ledger.pins.yaml")
    assert repo.edit(COMPOSE, "v0.29.0", "v0.28.0").run("check").code == 0


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (COMPOSE, "vllm/vllm-openai", "other/vllm-openai"),
        (COMPOSE, "262144", "131072"),
        (COMPOSE, "DeepSeek-V3.2", "DeepSeek-V3.1"),
        ("envs/deepseek/ledger.yaml", "over_commit_limit: 2", "over_commit_limit: 3"),
    ],
)
def test_a_bump_hides_no_other_change(deepseek, path, old, new):
    assert deepseek.edit(COMPOSE, "v0.28.0", "v0.29.0").edit(path, old, new).run("check").code == 3


SERVER = "services:\n  llm:\n    image: vllm/vllm-openai:${TAG}\n    env_file: .env\n    command: m --swap-space 4\n"
LEDGER = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\n"
POOL = "INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 99,000 tokens\n"


@pytest.mark.parametrize(("guard", "code"), [("{that: %s, settle: after-boot}", 0), ("%s", 1)])
def test_only_a_guard_that_may_wait_for_the_boot_lets_a_bump_through(repo, guard, code):
    ledger = LEDGER + "guards:\n  pool: " + guard % "llm.observed.kv_pool > 1"
    repo.write({"compose.yaml": SERVER, ".env": "TAG=v0.13.0\n", "ledger.yaml": ledger})
    repo.run("observe", "llm", stdin=POOL)
    assert repo.run("update").code == 0
    assert repo.edit(".env", "v0.13.0", "v0.14.0").run("check").code == code


@pytest.mark.parametrize(("files", "code"), [({}, 0), ({"ledger.yaml": LEDGER}, 3)])
def test_a_moved_default_is_said_and_outdates_the_pins_that_hold_it(repo, files, code):
    repo.write({"compose.yaml": SERVER.replace(" --swap-space 4", ""), ".env": "TAG=v0.19.0\n", **files}).run("update")
    repo.commit()
    repo.edit(".env", "v0.19.0", "v0.20.0")
    assert "gpu_memory_utilization from 0.9 to 0.92" in said(repo, "--base", "HEAD")["default-moved", "warning"]
    assert repo.run("check", "--base", "HEAD").code == code
    assert "gpu_memory_utilization from 0.9 to 0.92" in repo.run("diff", "HEAD", "--format", "markdown").out


def test_a_dropped_flag_is_said_behind_one_that_neither_release_has(repo):
    server = SERVER.replace(" --swap-space 4", " --use-v2-block-manager --swap-space 4")
    repo.write({"compose.yaml": server, ".env": "TAG=v0.17.0\n"}).commit()
    assert ("flag-not-in-version", "warning") in said(repo.edit(".env", "v0.17.0", "v0.99.0"), "--base", "HEAD")


@pytest.mark.parametrize(("tag", "severity"), [("v0.18.0", "error"), ("v0.99.0", "warning")])
def test_a_dropped_flag_is_said(repo, tag, severity):
    repo.write({"compose.yaml": SERVER, ".env": "TAG=v0.17.0\n"}).commit()
    found = said(repo.edit(".env", "v0.17.0", tag), "--base", "HEAD")
    assert "--swap-space" in found["flag-not-in-version", severity]
    assert (("bump-unchecked", "note") in found) == (tag == "v0.99.0")
    assert "has no --swap-space" in repo.run("diff", "HEAD").out


def test_an_old_mistake_does_not_stop_a_bump_by_naming_the_release(repo):
    repo.write({"compose.yaml": SERVER, ".env": "TAG=v0.18.0\n"}).commit()
    assert repo.edit(".env", "v0.18.0", "v0.19.0").run("check", "--base", "HEAD").code == 0


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("ollama/ollama:0.12.0", "docker.io/ollama/ollama:0.13.0", True),
        ("a/b:server-cuda" + DIGEST, "a/b:server-cuda@sha256:" + "cd" * 32, True),
        ("a/b:server-cuda-b7000", "a/b:server-vulkan-b7001", False),
        ("ollama/ollama:0.12.0", "ollama/ollama:0.12.0-rocm", False),
        ("a/b:89-1.7", "a/b:89-1.8", True),
        ("a/b:89-1.7", "a/b:86-1.7", False),
        ("a/b:1.7", "a/b:turing-1.7", False),
        ("a/b:v0.5.1-rocm700-mi30x", "a/b:v0.5.2-rocm700-mi35x", False),
        ("a/b:server-cuda12-b7000", "a/b:server-cuda13-b7000", False),
        ("a/b:latest", "a/b:latest" + DIGEST, True),
        ("a/b:latest" + DIGEST, "a/b:latest", False),
        ("ollama/ollama:0.12.0", "ollama/ollama:latest", False),
        ("localhost:5000/b:1", "localhost:5001/b:1", False),
    ],
)
def test_what_counts_as_a_bump(old, new, expected):
    assert is_bump(old, new) == expected


def test_a_bots_branches_merge_one_after_another_with_no_other_commit(repo):
    repo.copy_env("deepseek").commit()
    for old, new in (("v0.28.0", "v0.28.0" + DIGEST), ("v0.28.0" + DIGEST, "v0.29.0")):
        repo.git("checkout", "-q", "-B", "bump")
        repo.edit(COMPOSE, old, new).commit("Update the image")
        assert repo.run("diff", "main...", "--format", "markdown").out.startswith("## pinledger: no new fault")
        assert repo.run("check", "--base", "main...").code == 0
        repo.git("checkout", "-q", "main")
        repo.git("merge", "-q", "bump")
        assert repo.run("check").code == 0
    assert repo.git("diff", "--name-only", "HEAD~2") == COMPOSE


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("engine:1.4.0", "engine:1.5.0", 0),
        ("IMAGE_TAG=v2.0", "IMAGE_TAG=v2.1", 0),
        ("org/engine:1.4.0", "other/engine:1.5.0", 3),
        ("MODEL_TAG=v1.0", "MODEL_TAG=v1.1", 3),
        ("1.4.0\nSEQS=4", "1.5.0\nSEQS=8", 3),
    ],
)
def test_an_image_in_a_launchers_env_file_is_bumped_like_any_other(repo, old, new, code):
    ledger = """
        version: 1
        sources: {svc: service.env}
        guards:
          pool: {that: svc.observed.kv_pool > 1, settle: after-boot}
          named: svc.IMAGE != "none"
    """
    settings = "IMAGE=org/engine:1.4.0\nSEQS=4\nUI_IMAGE_TAG=v2.0\nMODEL_TAG=v1.0\n"
    repo.write({"service.env": settings, "ledger.yaml": ledger}).run("observe", "svc", stdin=POOL)
    assert repo.run("update").code == 0
    assert repo.edit("service.env", old, new).run("check").code == code
    assert repo.ledger()["guards"]["pool"]["verdict"] == "owed"
