import pytest

ENV = "envs/archon/service.env"
COMPOSE = """
    services:
      a:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --gpu-memory-utilization 90
      b:
        image: vllm/vllm-openai:v0.10.0
        command: --model n --gpu-memory-utilization 0.5
"""


@pytest.fixture
def old(repo):
    """Already failing twice."""
    repo.copy_env("archon").edit(ENV, "49152", "50176").write({"app/compose.yaml": COMPOSE}).commit()
    assert repo.rules() == ["ttm-covers-pins", "value-refused"]
    return repo


def new_rules(repo, *paths):
    return repo.rules("--base", "HEAD", *paths)


def test_old_findings_become_notes(old):
    result = old.run("check", "--base", "HEAD")
    assert (result.code, result.out.count("already so at HEAD")) == (0, 2)


@pytest.mark.parametrize(("pool", "expected"), [("50177", ["ttm-covers-pins"]), ("50175", [])])
def test_a_guard_counts_only_if_it_is_further_from_holding(old, pool, expected):
    assert new_rules(old.edit(ENV, "50176", pool)) == expected
    assert old.edit(ENV, pool, "50176").rules("--base", "HEAD", "--set", f"HOST_POOL_MIB={pool}") == expected


def test_findings_are_followed_across_lines_files_and_server_names(old):
    old.edit("app/compose.yaml", "services:\n  a:", "# moved\n\nservices:\n  renamed:")
    (old.root / "app").rename(old.root / "application")
    (old.root / "envs/archon").rename(old.root / "envs/moved")
    assert new_rules(old) == new_rules(old, "application") == new_rules(old, "envs/moved") == []


def test_the_same_mistake_in_another_server_is_new(old):
    old.edit("app/compose.yaml", "m --gpu-memory-utilization 90", "m").edit("app/compose.yaml", "0.5", "90")
    assert [finding["server"] for finding in old.findings("--base", "HEAD")] == ["b"]


def test_a_copy_of_a_bad_file_is_new(old):
    assert [f["path"] for f in old.write({"copy/compose.yaml": COMPOSE}).findings("--base", "HEAD")] == [
        "copy/compose.yaml"
    ]


def test_a_fact_that_breaks_a_guard_is_new(repo):
    repo.copy_env("archon").commit()
    assert new_rules(repo.edit("envs/archon/ledger.yaml", "arena: 2048", "arena: 4096")) == ["ttm-covers-pins"]


def test_stale_pins_and_an_empty_run_are_never_excused(repo):
    repo.commit()
    assert repo.run("check", "--base", "HEAD").code == 2
    repo.copy_env("archon").edit(ENV, "49152", "49000").commit()
    assert repo.run("check", "--base", "HEAD").code == 3


@pytest.mark.parametrize(("a", "b", "code"), [(20, 5, 0), (15, 5, 0), (20, 11, 1), (5, 11, 1), (21, 5, 1)])
def test_each_part_of_a_guard_counts_by_itself(repo, a, b, code):
    ledger = "version: 1\nsources: {svc: a.env}\nguards: {small: svc.A <= 10 and svc.B <= 10}\n"
    repo.write({"a.env": "A=20\nB=5\n", "ledger.yaml": ledger}).commit()
    assert repo.write({"a.env": f"A={a}\nB={b}\n"}).run("check", "--base", "HEAD").code == code


def test_a_ledger_that_was_already_invalid_still_blocks(repo):
    repo.write({"ledger.yaml": "version: 1\ngaurds: {g: 1 > 2}\n"}).commit()
    assert repo.run("check", "--base", "HEAD").code == 1


def test_the_last_base_counts(repo):
    repo.write({"run.sh": "vllm serve org/m --gpu-memory-utilization 90\n"}).commit()
    assert repo.run("check").code == 1
    assert repo.run("check", "--base", "nowhere", "--base", "main").code == 0
