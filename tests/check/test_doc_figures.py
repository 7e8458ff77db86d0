import pytest

LEDGER = """
    version: 1
    sources: {svc: service.env}
    facts:
      cache: 14.5 .. 14.6 GiB
      kind: auto
    values:
      pinned: 2 * svc.POOL_MIB
      demand: 4 * svc.WINDOW
      spare: 1 GiB - pinned
    guards:
      fits: pinned <= 200 GiB
"""


@pytest.fixture
def repo(repo):
    repo.write({"app/ledger.yaml": LEDGER, "app/service.env": "POOL_MIB=81948\nWINDOW=131072\nSLOTS=4\n"})
    assert repo.run("update").code == 0
    return repo


def found(repo, *paths):
    return [(f["rule"], f["path"], f["line"]) for f in repo.json("check", *paths)["findings"]]


@pytest.mark.parametrize(
    ("stale", "fresh", "name"),
    [
        ("2 ranks pin 161,848 MiB", "2 ranks pin 163,896 MiB", "pinned"),
        ("161848", "163896", "pinned"),
        ("**161_848MiB**", "**163_896MiB**", "pinned"),
        ("`161 848` MiB", "`163 896` MiB", "pinned"),
        ("(~158.1 GiB)", "(~160.1 GiB)", "pinned"),
        ("169.70 GB", "171.86 GB", "pinned"),
        ("158Gi", "160Gi", "pinned"),
        ("400k tokens", "524k tokens", "demand"),
        ("64K", "128K", "svc.WINDOW"),
        ("2 sequences", "4 sequences", "svc.SLOTS"),
        ("leaves 2 GiB", "leaves -159 GiB", "spare"),
        ("raised from 1 to 2 slots", "raised from 1 to 4 slots", "svc.SLOTS"),
        ("from 8,192 to 65,536", "from 8,192 to 131,072", "svc.WINDOW"),
        ("14.1 to 14.2 GiB", "14.5 to 14.6 GiB", "cache"),
        ("14.1-14.2 GiB", "14.5-14.6 GiB", "cache"),
        ("14.1 GiB", "14.5 .. 14.6 GiB", "cache"),
    ],
)
def test_a_stale_figure_is_rewritten_in_its_own_style(repo, stale, fresh, name):
    page = "\ufeff# 161,848 is unmarked\r\n\r\n{} <!-- pinledger: " + name + " -->, and 5 more.\r\n"
    repo.write({"README.md": page.format(stale).encode()})
    assert found(repo) == [("pins-prose", "README.md", 3)]
    assert repo.run("check").code == 3
    assert repo.run("update").code == 0
    assert repo.read("README.md") == page.format(fresh)
    assert repo.run("check").code == 0


def test_comments_of_any_file_are_checked_and_code_is_not(repo):
    script = "run 1 # {} [pinledger: demand] of {} MiB [pinledger: pinned]\necho '1 [pinledger: demand]'\n"
    repo.write({"app/tools/start.sh": script.format(1, 2)}).run("update")
    assert repo.read("app/tools/start.sh") == script.format(524288, 163896)


def test_a_page_may_show_the_marker_itself(repo):
    repo.write({"README.md": "`1 [pinledger: x]`, [pinledger: docs](a.md)\n````\n```\n# 1 [pinledger: x]\n````\n"})
    assert found(repo) == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 MiB [pinledger: pined]", "did you mean pinned?"),
        ("1 MiB [pinledger:]", "no value named"),
        ("1 MiB [pinledger: svc]", "no value named"),
        ("1 MiB in all [pinledger: pinned]", "no figure"),
        ("v1.2.3 [pinledger: pinned]", "no figure"),
        ("160 gigs [pinledger: pinned]", "cannot be given in `gigs`"),
        ("1 MiB [pinledger: demand]", "cannot be given in `MiB`"),
        ("1 [pinledger: kind]", "not a figure"),
        ("1 [pinledger: pinned in nowhere]", "no ledger at nowhere"),
    ],
)
def test_a_marker_that_cannot_be_checked_blocks(repo, line, said):
    result = repo.write({"README.md": line}).run("check")
    assert (result.code, "error[prose-marker]" in result.out) == (1, True)
    assert said in result.out
    assert repo.run("update").code == 1


def test_the_nearest_ledger_is_meant_and_any_other_has_to_be_named(repo):
    repo.write({"b/ledger.yaml": LEDGER, "b/service.env": "POOL_MIB=1\nWINDOW=1\n"}).run("update")
    repo.write({"b/README.md": "2 [pinledger: pinned], 163896 [pinledger: pinned in ../app]"})
    assert found(repo) == []
    assert "2 ledgers have pinned" in repo.write({"README.md": "2 [pinledger: pinned]"}).run("check").out


def test_a_ledger_brings_its_prose_from_anywhere_and_leaves_that_of_others(repo):
    repo.write({"b/ledger.yaml": LEDGER, "b/service.env": "POOL_MIB=1\nWINDOW=1\n"}).run("update")
    repo.write({"README.md": "1 [pinledger: pinned in app]\n1 [pinledger: pinned in b]\n"})
    assert found(repo, "b/ledger.yaml") == [("pins-prose", "README.md", 2)]
    assert found(repo, "README.md") == [("pins-prose", "README.md", 1), ("pins-prose", "README.md", 2)]


def test_a_failure_is_never_written_into_prose(repo):
    repo.write({"README.md": "163896 [pinledger: pinned]"}).edit("app/service.env", "81948", "999999")
    assert [rule for rule, *_ in found(repo)] == ["fits"]
    assert repo.run("update").code == 1
    assert repo.read("README.md") == "163896 [pinledger: pinned]"


@pytest.mark.parametrize(("command", "figure"), [(["update"], "163896"), (["set", "POOL_MIB=50"], "100")])
def test_a_page_with_a_link_to_it_is_written_once(repo, command, figure):
    repo.write({"README.md": "1 [pinledger: pinned]"})
    (repo.root / "INDEX.md").symlink_to("README.md")
    assert repo.run(*command).code == 0
    assert repo.read("README.md") == f"{figure} [pinledger: pinned]"
    assert (repo.root / "INDEX.md").is_symlink()


@pytest.mark.parametrize(("said", "name"), [("on node 1 160 GiB", "pinned"), ("0.5 million", "demand")])
def test_a_figure_that_would_be_rewritten_into_nonsense_is_refused(repo, said, name):
    page = f"{said} <!-- pinledger: {name} -->\n"
    assert found(repo.write({"README.md": page})) == [("prose-marker", "README.md", 1)]
    assert (repo.run("update").code, repo.read("README.md")) == (1, page)
