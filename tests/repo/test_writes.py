import os
import signal
import subprocess
import sys

import pytest

from pinledger.core.findings import InputError
from pinledger.repo.tree import WorkTree
from pinledger.repo.writes import write_all

LEDGER = {
    "s.env": "A_MIB=1\nB_MIB=1\n",
    "ledger.yaml": "version: 1\nsources: {s: s.env}\nguards: {fits: s.A_MIB + s.B_MIB <= 1 GiB}\n",
}
# Runs `set`, and sends itself a signal in the first call of one function of `os`.
INTERRUPTED_SET = """
import os, signal, sys
from pinledger.commands.main import main

name, number = sys.argv[1], int(sys.argv[2])
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
real = getattr(os, name)
setattr(os, name, lambda *arguments: (os.kill(os.getpid(), number), real(*arguments)))
sys.exit(main(["set", "A_MIB=2"]))
"""


def names(repo):
    return sorted(path.name for path in repo.root.iterdir())


def test_a_file_that_changed_since_it_was_read_is_kept(repo):
    tree = WorkTree(repo.write({"a": "old", "b": "old"}).root)
    tree.read("b")
    repo.write({"b": "theirs"})
    with pytest.raises(InputError, match="cannot write b: another program changed it"):
        write_all(tree, {"a": b"ours", "b": b"ours"})
    assert (repo.read("a"), repo.read("b"), names(repo)) == ("old", "theirs", ["a", "b"])


def test_a_file_that_appeared_meanwhile_is_kept(repo):
    tree = WorkTree(repo.root)
    repo.write({"a": "theirs"})
    while (repo.root / "a").stat().st_ctime_ns <= tree._opened_at:  # the file system's clock moves in ticks
        repo.write({"a": "theirs"})
    with pytest.raises(InputError, match="another program changed it"):
        write_all(tree, {"a": b"ours"})
    assert write_all(tree, {"a": b"theirs"}) == ["a"]


def test_two_sets_at_once_keep_both_edits_or_refuse_one(repo):
    repo.write(LEDGER)
    settings = ["A_MIB=2", "B_MIB=3"]
    commands = [[sys.executable, "-m", "pinledger", "set", setting] for setting in settings]
    runs = [subprocess.Popen(command, cwd=repo.root, stdout=subprocess.DEVNULL) for command in commands]
    succeeded = [run.wait() == 0 for run in runs]
    assert any(succeeded)
    assert [setting in repo.read("s.env") for setting in settings] == succeeded
    assert repo.run("check").code == 0


def test_a_read_only_file_is_refused_even_as_root(repo):
    (repo.write(LEDGER).root / "s.env").chmod(0o444)
    result = repo.run("set", "A_MIB=2")
    assert "cannot write s.env: it is read-only" in result.out
    assert (repo.read("s.env"), names(repo)) == (LEDGER["s.env"], ["ledger.yaml", "s.env"])


def test_a_failure_half_way_names_the_files_that_changed(repo, monkeypatch):
    real = os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: real(old, new if new.endswith("s.env") else "/no/such/file"))
    assert "s.env was changed already" in repo.write(LEDGER).run("set", "A_MIB=2").out


@pytest.mark.parametrize("number", [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP", "SIGINT")])
@pytest.mark.parametrize(
    ("during", "said", "added"),
    [
        ("fsync", "and changed no file", []),
        ("replace", "after changing 's.env', 'ledger.pins.yaml'", ["ledger.pins.yaml"]),
    ],
)
def test_a_signal_leaves_all_or_nothing_and_says_which(repo, number, during, said, added):
    command = [sys.executable, "-c", INTERRUPTED_SET, during, str(int(number))]
    done = subprocess.run(command, cwd=repo.write(LEDGER).root, capture_output=True, text=True)
    assert done.returncode in (-number, 128 + number)
    assert done.stderr == f"pinledger: interrupted {said}\n"
    assert names(repo) == sorted([*LEDGER, *added])
    assert ("A_MIB=2" in repo.read("s.env")) == bool(added)
