import os

import pytest
from forge_stand_in import FORGES, TOKEN, forge_stand_in


@pytest.fixture(params=FORGES)
def forge(request, repo, monkeypatch):
    repo.write({"run.sh": "vllm serve m --max-model-len 8192\n"}).commit()
    for name in [name for name in os.environ if name.startswith(("CI_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    with forge_stand_in(request.param) as forge:

        def review(token=TOKEN):
            for name, value in (forge.variables | {"PINLEDGER_TOKEN": token}).items():
                monkeypatch.setenv(name, value)
            return repo.run("diff", "HEAD", "--format", "markdown", "--comment")

        forge.review = review
        yield forge


def test_one_comment_is_kept_up_to_date(repo, forge):
    assert "nothing moved" in forge.review().err
    assert forge.comments == []
    for old, new in (("8192", "4096"), ("4096", "2048"), ("2048", "8192")):
        repo.edit("run.sh", old, new)
        page = forge.review().out
        (comment,) = forge.comments
        assert comment["body"] == f"<!-- pinledger review -->\n{page}"
    assert "2,048" not in comment["body"]


def test_it_finds_its_own_comment_among_many_and_edits_no_other(repo, forge):
    for _ in range(150):
        forge.say("<!-- pinledger review -->\nquoted", {"id": 77, "login": "someone"})
    repo.edit("run.sh", "8192", "4096")
    forge.review()
    repo.edit("run.sh", "4096", "2048")
    forge.review()
    assert len(forge.comments) == 151
    assert [comment["id"] for comment in forge.comments if "2,048" in comment["body"]] == [151]


@pytest.mark.parametrize(("token", "said"), [("", "is not set"), (TOKEN, "answered 403"), (f"{TOKEN}\nx", "malformed")])
def test_the_page_is_printed_even_if_it_cannot_be_posted(repo, forge, token, said):
    forge.may_write = False
    repo.edit("run.sh", "8192", "4096")
    result = forge.review(token)
    assert (result.code, forge.comments) == (0, [])
    assert "4,096" in result.out
    assert said in result.err
    assert TOKEN not in result.out + result.err


def test_without_the_flag_nothing_is_sent(repo, forge):
    forge.review("")
    os.environ["PINLEDGER_TOKEN"] = TOKEN
    repo.edit("run.sh", "8192", "4096").run("diff", "HEAD")
    assert forge.requests == []
