import pytest


@pytest.fixture
def ignored_but_committed(repo):
    repo.write({".gitignore": "l/\n", "l/ledger.yaml": "version: 1\nguards: {fits: 2 <= 1}\n"}).commit()
    repo.git("add", "-f", "l")
    return repo


@pytest.mark.parametrize("command", ["check", "scan", "update", "init"])
def test_a_missing_git_blocks(ignored_but_committed, monkeypatch, command):
    monkeypatch.setenv("PATH", "/nonexistent")
    result = ignored_but_committed.run(command)
    assert result.code in (1, 2)
    assert "error[git-unavailable]" in result.out
    assert "install git" in result.out


@pytest.mark.parametrize("damaged", [".git/index", ".git/HEAD"])
def test_a_damaged_repository_blocks(ignored_but_committed, damaged):
    assert ignored_but_committed.write({damaged: "damaged"}).rules() == ["git-unavailable"]


def test_another_owner_s_repository_blocks(ignored_but_committed, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "safe.directory" in ignored_but_committed.run("check").out
