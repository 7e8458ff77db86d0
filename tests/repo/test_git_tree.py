import errno
import os
import sys

import pytest

from pinledger.check.batches import in_batches
from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.repo.git_tree import GitTree
from pinledger.repo.tree import WorkTree

LINKS = {
    "to-file": "a/one.env",
    "to-folder": "a",
    "a/up": "../to-folder/./one.env",
    "broken": "nowhere",
    "loop": "loop",
    "outside": "../elsewhere",
    "absolute": "/elsewhere",
}


def outcome(tree, path):
    try:
        return tree.is_file(path), tree.read(path)
    except OSError as error:
        return tree.is_file(path), error.errno


def test_a_commit_reads_as_its_checkout_does(repo):
    repo.write(
        {
            "a/one.env": b"\xef\xbb\xbfA=1\r\n",
            "a/empty": b"",
            "a/\u65e5\u672c \t\n.env": "B=2",
            "a/.pinledgerignore": "*.skip\n!kept.skip",
            "a/x.skip": "",
            "a/kept.skip": "",
            ".pinledgerignore": "old/",
            "old/deep/compose.yaml": "C=3",
            "node_modules/compose.yaml": "",
            "venv/pyvenv.cfg": "",
            "large": b"x" * (limits.FILE_BYTES + 1),
        }
    )
    for name, target in LINKS.items():
        os.symlink(target, repo.root / name)
    repo.commit()
    work_tree = WorkTree(str(repo.root))
    with GitTree(str(repo.root), "HEAD") as tree:
        assert tree.files() == work_tree.files()
        assert "a/kept.skip" in tree.files() and "a/x.skip" not in tree.files()
        for path in [*tree.files(), "a", "missing", "to-folder/one.env", "old/deep/compose.yaml", "../elsewhere"]:
            assert outcome(tree, path) == outcome(work_tree, path), path
        assert outcome(tree, "large") == (True, errno.EFBIG)


def test_only_ignored_files_come_from_the_work_tree(repo):
    repo.write({".gitignore": ".env\nlocal/", "a.env": "old"}).commit()
    repo.write({"a.env": "new", "b.env": "new", "app/.env": "secret", "app/x": "", "local/c.env": "local"})
    with GitTree(str(repo.root), "main") as tree:
        assert [tree.read(path) for path in ("a.env", "app/.env", "local/c.env")] == [b"old", b"secret", b"local"]
        assert outcome(tree, "b.env") == (False, errno.ENOENT)
        assert tree.files() == [".gitignore", "a.env"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # by pytest-xdist
def test_forked_workers_each_read_their_own_answers(repo, monkeypatch):
    monkeypatch.setattr("pinledger.check.batches._can_fork_safely", lambda: sys.platform == "linux")
    paths = [f"{number:03}/file" for number in range(400)]
    repo.write({path: path for path in paths}).commit()
    with GitTree(str(repo.root), "HEAD") as tree:
        assert tree.read(paths[0]) == b"000/file"
        batches = in_batches(paths, lambda batch: [tree.read(path).decode() for path in batch])
        assert [text for batch in batches for text in batch] == paths
        assert tree.read(paths[1]) == b"001/file"


def test_three_dots_name_the_fork_point(repo):
    fork = repo.commit()
    repo.commit("On main")
    repo.git("checkout", "-q", "-b", "topic", fork)
    repo.commit("On the topic")
    assert GitTree(str(repo.root), "main...").commit == fork


@pytest.mark.parametrize(
    ("ref", "said"),
    [
        ("nope", "nope names no commit"),
        ("HEAD^{tree}", "names no commit"),
        ("^HEAD", "names no commit"),
        ("HEAD..HEAD", "names no commit"),
        ("--all", "git would take it for an option"),
        ("", "is not a revision"),
    ],
)
def test_a_bad_ref_is_refused(repo, ref, said):
    repo.commit()
    with pytest.raises(InputError, match=said):
        GitTree(str(repo.root), ref)


def test_a_folder_without_git_is_refused(repo):
    with pytest.raises(InputError, match="not in a git repository"):
        GitTree(str(repo.root), "HEAD")


def test_a_shallow_clone_says_how_to_deepen_it(repo):
    repo.commit()
    repo.commit()
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), "../shallow")
    with pytest.raises(InputError, match="shallow") as refusal:
        GitTree(str(repo.root.parent / "shallow"), "HEAD~1")
    assert "fetch-depth: 0" in refusal.value.findings[0].remedy


def test_a_partial_clone_is_refused_and_nothing_is_fetched(repo):
    repo.write({"a.env": "old"}).commit()
    repo.write({"a.env": "new"}).commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.root.as_uri(), "../partial")
    root = str(repo.root.parent / "partial")
    with GitTree(root, "HEAD") as tree:
        assert tree.read("a.env") == b"new"
    for _ in range(2):
        with pytest.raises(InputError, match="partial"):
            GitTree(root, "HEAD~1")
