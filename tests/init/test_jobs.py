import json

import pytest
import yaml

from pinledger.init.origin import url_in

SERVER = {"run.sh": "vllm serve m --max-model-len 8192\n"}
WORKFLOW = ".github/workflows/pinledger.yml"


@pytest.mark.parametrize(
    ("record", "url"),
    [
        ({"url": "https://me:pw@example.com/p.git", "vcs_info": {}}, "git+https://example.com/p.git@abc"),
        ({"url": "https://token@example.com/p.git", "vcs_info": {}}, "git+https://example.com/p.git@abc"),
        ({"url": "ssh://git@example.com:22/p.git", "vcs_info": {}}, "git+ssh://git@example.com:22/p.git@abc"),
        ({"url": "https://example.com/p.whl?token=pw"}, "https://example.com/p.whl"),
        ({"url": "https://example.com/p.zip", "subdirectory": "x"}, "https://example.com/p.zip#subdirectory=x"),
        ({"url": 'https://example.com/"$p'}, "https://example.com/%22%24p"),
        ({"url": "file:///nowhere/pinledger.whl"}, ""),
        ({"url": "file:///nowhere", "vcs_info": {}}, ""),
        (None, ""),
    ],
)
def test_the_url_has_no_credentials_and_is_no_local_path(record, url):
    if record and "vcs_info" in record:
        record = {**record, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert url_in(json.dumps(record) if record else "") == url


def test_a_local_clone_gives_its_remote_once_the_commit_is_there(repo):
    commit, record = repo.commit(), json.dumps({"url": repo.root.as_uri(), "dir_info": {}})
    repo.git("remote", "add", "origin", "git@example.com:team/pinledger.git")
    assert url_in(record) == ""
    repo.git("update-ref", "refs/remotes/origin/main", commit)
    assert url_in(record) == f"git+ssh://git@example.com/team/pinledger.git@{commit}"
    repo.git("remote", "set-url", "origin", str(repo.root))
    assert url_in(record) == ""


def test_the_url_can_be_stated(repo):
    said = repo.write(SERVER).run("init", "--install-from", "git+https://me:pw@example.com/p@v1").out
    assert yaml.safe_load(repo.read(WORKFLOW))["env"]["PINLEDGER_URL"] == "git+https://example.com/p@v1"
    assert "URL" not in said


@pytest.mark.parametrize("text", ["pinledger", "/opt/pinledger", "file:///opt/p", "git+file:///opt/p", "https://[", ""])
def test_a_name_or_a_path_is_refused(repo, text):
    assert repo.write(SERVER).run("init", "--install-from", text).code == 2
    assert not (repo.root / "ledger.yaml").exists()


@pytest.mark.parametrize(
    ("remote", "path"),
    [
        ("git@gitlab.example.com:a/b.git", ".gitlab-ci.yml"),
        ("https://codeberg.org/a/b", ".forgejo/workflows/pinledger.yml"),
        ("https://example.com/a/gitlab", WORKFLOW),
    ],
)
def test_without_a_forges_files_the_remote_decides(repo, remote, path):
    repo.write(SERVER).commit()
    repo.git("remote", "add", "origin", remote)
    assert path in repo.json("init")["written"]


@pytest.mark.parametrize("files", [{}, {".gitmodules": ""}])
def test_submodules_are_checked_out_if_there_are_any(repo, files):
    repo.write(SERVER | files).run("init")
    checkout = yaml.safe_load(repo.read(WORKFLOW))["jobs"]["pinledger"]["steps"][0]["with"]
    assert checkout.get("submodules") == ("recursive" if files else None)
