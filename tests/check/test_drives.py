"""Paths on two Windows drives, which have no common folder and no relative path."""

import ntpath
import os
from types import SimpleNamespace

import pytest

from pinledger.check import root
from pinledger.core.findings import InputError
from pinledger.output import style
from pinledger.repo.git_tree import GitTree
from pinledger.repo.tree import WorkTree


@pytest.fixture
def windows(monkeypatch):
    """Gives the modules Windows' paths, on disks that hold only the repository D:\\repo."""
    disk = {"isdir": lambda path: "." not in path, "lexists": r"D:\repo\.git".__eq__, "exists": lambda _: False}
    system = SimpleNamespace(path=SimpleNamespace(**vars(ntpath) | disk), sep="\\", name="nt")
    for module in (root, style):
        monkeypatch.setattr(module, "os", system)


@pytest.mark.parametrize(
    ("places", "here", "expected"),
    [
        ([r"D:\repo\envs"], r"C:\Users", r"D:\repo"),
        ([r"D:\loose\compose.yaml"], r"C:\Users", r"D:\loose"),
        ([r"D:\loose\a"], r"D:\loose", r"D:\loose"),
        ([r"D:\repo\a", r"C:\other", r"d:\repo\b"], r"C:\other", r"D:\repo"),
        ([r"\\nas\share\a\compose.yaml"], r"C:\Users", r"\\nas\share\a"),
    ],
)
def test_the_root_is_on_the_drive_of_the_first_path(windows, places, here, expected):
    assert root.locate(places, here) == expected


def test_a_path_on_another_drive_is_refused(windows):
    with pytest.raises(InputError, match="on another drive") as raised:
        root.path_in(SimpleNamespace(root=r"D:\repo"), r"C:\other\compose.yaml")
    assert raised.value.findings[0].rule == "usage"


@pytest.mark.parametrize(("here", "shown"), [(r"C:\Users", "D:/repo/a/b.env"), (r"D:\repo\c", "../a/b.env")])
def test_a_path_is_shown_whole_from_another_drive(windows, here, shown):
    assert style.Style.within(r"D:\repo", here).path("a/b.env") == shown


def test_a_committed_link_to_another_drive_is_outside(repo, monkeypatch):
    os.symlink("/elsewhere/s.env", repo.root / "s.env")
    repo.commit()
    monkeypatch.setattr(WorkTree, "path_of", lambda _, path: ntpath.relpath(f"C:{path}", r"D:\repo"))
    with GitTree(str(repo.root), "HEAD") as tree, pytest.raises(OSError, match="outside the repository"):
        tree.read("s.env")


@pytest.mark.parametrize("command", [["check"], ["set", "SLOTS=6"], ["explain", "SLOTS"]])
def test_a_ledger_is_reached_from_another_drive(repo, monkeypatch, command):
    ledger = "version: 1\nsources:\n  svc: {file: s.env}\nguards:\n  few: svc.SLOTS <= 8\n"
    repo.write({"ledger.yaml": ledger, "s.env": "SLOTS=4\n"}).run("update")
    repo.commit()
    monkeypatch.setattr(root, "_drive", lambda path: "d:" if path.startswith(str(repo.root)) else "c:")
    assert repo.run(*command, "--ledger", repo.root, cwd="..").code == 0
    assert "another drive" in repo.run("check", repo.root, ".", cwd="..").out
