import shutil

import pytest

SERVER = """
    services:
      llm:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-num-batched-tokens 512 --max-num-seqs {}
"""
COMMANDS = [
    ("check",),
    ("update",),
    ("scan",),
    ("check", "--base", "HEAD~"),
    ("diff", "HEAD~"),
    ("replay", "HEAD~..HEAD"),
]


@pytest.fixture
def bumped(repo):
    """A repository whose last commit moves its submodule from a sound server to a broken one."""
    inner = type(repo)(repo.root / "sub")
    repo.write({"compose.yaml": SERVER.format(4), ".gitmodules": '[submodule "sub"]\npath = sub\nurl = ./sub\n'})
    for slots in (4, 600):
        inner.write({"compose.yaml": SERVER.format(slots)}).commit()
        repo.commit()
    return repo


def empty(repo):
    shutil.rmtree(repo.root / "sub")
    (repo.root / "sub").mkdir()


@pytest.mark.parametrize("command", [("check",), *COMMANDS[3:]])
def test_a_submodule_is_read_at_the_commit_that_is_recorded(bumped, command):
    out = bumped.run(*command).out
    assert "sub/compose.yaml" in out
    assert "batch-too-small" in out
    assert "already so" not in out


@pytest.mark.parametrize("command", COMMANDS)
def test_one_that_is_not_checked_out_blocks_unless_it_is_ignored(bumped, command):
    empty(bumped)
    result = bumped.run(*command)
    assert (result.code, "error[submodule-unchecked]" in result.out) == (1, True)
    assert bumped.write({".pinledgerignore": "sub/\n"}).run(*command).code == 0


@pytest.mark.parametrize("command", COMMANDS[3:])
def test_one_that_lacks_the_compared_commit_blocks(bumped, command):
    empty(bumped)
    type(bumped)(bumped.root / "sub").write({"compose.yaml": SERVER.format(8)}).commit()
    result = bumped.run(*command)
    assert (result.code, "is not in this clone" in result.out) == (1, True)


def test_one_outside_the_paths_is_no_concern(bumped):
    empty(bumped)
    assert bumped.run("check", "compose.yaml").code == 0
