"""A path in the wrong letter case gives one verdict, whether or not the disk tells cases apart."""

import os

import pytest

from pinledger.repo.tree import WorkTree
from pinledger.testing import check_ledger

COMPOSE = """
    services:
      llm:
        image: vllm/vllm-openai:v0.22.0
        command: [org/model, --max-num-seqs, many]
"""
POD = """
    apiVersion: v1
    kind: Pod
    metadata: {name: llm}
    spec:
      containers:
        - {name: server, image: "vllm/vllm-openai:v0.22.0", args: [org/model]}
"""
LEDGER = "version: 1\nsources:\n  svc: {file: %s}\nguards:\n  few: svc.SLOTS <= 8\n"


def ignore_case(monkeypatch, top):
    """Make the disk under `top` open a name in any case and list it in its own, as that of macOS does."""
    listdir = os.listdir

    def found(path):
        if isinstance(path, int | bytes) or not os.path.join(os.getcwd(), path).startswith(str(top)):
            return path
        reached = str(top)
        for name in os.path.join(os.getcwd(), path).removeprefix(reached).split(os.sep)[1:]:
            try:
                names = listdir(reached)
            except OSError:
                names = []
            reached = os.path.join(reached, next((one for one in names if one.lower() == name.lower()), name))
        return reached

    def folding(real):
        return lambda path=".", *more, **named: real(path if named.get("dir_fd") else found(path), *more, **named)

    for name in ("stat", "lstat", "open", "listdir", "scandir", "chdir", "readlink"):
        monkeypatch.setattr(os, name, folding(getattr(os, name)))


@pytest.fixture
def folding(repo, monkeypatch):
    ignore_case(monkeypatch, repo.root.parent)
    return repo


@pytest.fixture(params=["repo", "folding"])
def any_disk(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize(
    ("cwd", "arguments"),
    [
        (".", ["ENVS"]),
        (".", ["envs/A/Compose.YAML"]),
        (".", ["../REPO/envs/a", "envs/A"]),
        ("ENVS/A", []),
        ("../REPO", ["envs"]),
    ],
)
def test_the_command_line_reaches_the_same_files_in_any_case(folding, has_git, cwd, arguments):
    folding.write({"envs/a/compose.yaml": COMPOSE})
    if has_git:
        folding.commit()
    right = folding.run("check", *map(str.lower, arguments), cwd=cwd.lower())
    assert "--max-num-seqs" in right.out
    assert folding.run("check", *arguments, cwd=cwd) == right


def test_a_ledger_is_named_in_any_case(folding):
    folding.write({"a/ledger.yaml": LEDGER % "s.env", "a/s.env": "SLOTS=4\n"}).commit()
    assert folding.run("set", "--ledger", "A/Ledger.yaml", "SLOTS=6").code == 0
    assert folding.read("a/s.env") == "SLOTS=6\n"
    assert check_ledger(folding.root / "A/LEDGER.yaml").exit_code == 0


def test_a_disk_that_tells_cases_apart_suggests_the_path(repo):
    if repo.write({"envs/a/compose.yaml": COMPOSE}).root.joinpath("ENVS").exists():
        pytest.skip("this disk ignores case")
    result = repo.run("check", "Envs/A/compose.yaml")
    assert result.code == 2
    assert "did you mean envs/a/compose.yaml?" in result.out
    assert "did you mean" not in repo.run("check", "Envs/b").out


@pytest.mark.parametrize("arguments", [[], ["a"]])
@pytest.mark.parametrize(
    ("files", "rule", "meant"),
    [
        ({"a/ledger.yaml": LEDGER % "S.env"}, "file-unreadable", "a/s.env"),
        ({"a/ledger.yaml": LEDGER % "../A/s.env"}, "file-unreadable", "a/s.env"),
        ({"a/ledger.yaml": LEDGER % "'*.ENV'"}, "source-not-found", "a/s.env"),
        (
            {"a/ledger.yaml": LEDGER % "s.env, schema: S.json", "schemas/s.json": "{}"},
            "schema-invalid",
            "schemas/s.json",
        ),
        ({"a/compose.yaml": COMPOSE.replace("many]", "'4']\n        env_file: S.env")}, "file-unreadable", "a/s.env"),
        (
            {"a/compose.yaml": COMPOSE.replace("many", "'4'") + "    include: [B.yaml]", "a/b.yaml": "services: {}"},
            "file-unreadable",
            "a/b.yaml",
        ),
        ({"a/kustomization.yaml": "resources: [LLM.yaml]", "a/llm.yaml": POD}, "kustomize-build-fails", "a/llm.yaml"),
        (
            {
                "a/kustomization.yaml": "resources: [../B]",
                "b/kustomization.yaml": "resources: [p.yaml]",
                "b/p.yaml": POD,
            },
            "kustomize-build-fails",
            "b/kustomization.yaml",
        ),
        (
            {"a/kustomization.yaml": "resources: [p.yaml, C.yaml]", "a/p.yaml": POD, "a/c.yaml": "kind: ConfigMap"},
            "kustomize-build-fails",
            "a/c.yaml",
        ),
        (
            {
                "a/kustomization.yaml": "resources: [p.yaml]\npatches: [{path: X.yaml}]",
                "a/p.yaml": POD,
                "a/x.yaml": POD,
            },
            "file-unreadable",
            "a/x.yaml",
        ),
    ],
)
def test_a_path_in_a_file_is_read_as_on_linux(any_disk, arguments, files, rule, meant):
    any_disk.write({"a/s.env": "SLOTS=4\n"} | files).commit()
    (finding,) = any_disk.findings(*arguments)
    assert finding["rule"] == rule
    assert finding["remedy"].startswith(f"did you mean {meant}? Letter case counts")


def test_an_ignored_file_has_one_spelling_too(any_disk):
    tree = WorkTree(str(any_disk.write({".gitignore": "kept/", "kept/s.env": "A=1"}).root))
    tree.files()
    assert tree.read("kept/s.env") == b"A=1"
    assert not tree.is_file("kept/S.env")
    with pytest.raises(FileNotFoundError):
        tree.read("kept/S.env")


def test_a_rename_that_git_overlooked_is_read_as_a_clone_would_have_it(folding):
    folding.write({"A/ledger.yaml": LEDGER % "s.env", "A/S.env": "SLOTS=4\n"}).commit()
    (folding.root / "A/S.env").rename(folding.root / "A/s.env")
    (folding.root / "A").rename(folding.root / "a")
    (finding,) = folding.findings("a")
    assert finding["message"] == "A/s.env does not exist in that letter case"
    assert "git mv" in finding["remedy"]


def test_a_file_in_another_case_is_not_overwritten(folding):
    folding.write({"ledger.yaml": LEDGER % "s.env", "s.env": "SLOTS=4\n", "Ledger.Pins.yaml": "mine: 1\n"})
    result = folding.run("update")
    assert "another letter case" in result.out
    assert folding.read("Ledger.Pins.yaml") == "mine: 1\n"
