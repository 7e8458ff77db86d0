COMPOSE = """
    services:
      llm:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-model-len ${WINDOW:-8192}
"""
LEDGER = """
    version: 1
    sources:
      llm: {file: app/compose.yaml, server: llm}
      client: clients/limits.json
    guards:
      client-fits: client.context <= llm.window
"""


def story(repo, span):
    return [
        (turn["subject"], [f["rule"] for f in turn["appeared"]], [f["rule"] for f in turn["went"]])
        for turn in repo.json("replay", span)["commits"]
    ]


def history(repo):
    repo.write({"README.md": "A"}).commit("Start")
    repo.write({"app/compose.yaml": COMPOSE, "clients/limits.json": '{"context": 8192}'}).commit("Deploy")
    repo.write({"app/.env": "WINDOW=4096"}).commit("Shrink")
    repo.write({"README.md": "B", "web/pod.yaml": "kind: Pod"}).commit("Unrelated")
    repo.edit("app/.env", "WINDOW=4096", "# less\nWINDOW=2048").commit("Shrink more")
    repo.edit("clients/limits.json", "8192", "2048").commit("Mend")
    return repo.write({"ledger.yaml": LEDGER})


def test_a_ledger_of_today_judges_past_commits(repo):
    assert story(history(repo), "HEAD") == [("Shrink", ["client-fits"], []), ("Mend", [], ["client-fits"])]
    data = repo.json("replay", "HEAD")
    assert (data["in_range"], data["checked"], data["at_end"]) == (6, 5, [])
    assert "applies from" in data["findings"][0]["message"]
    assert repo.run("replay", "HEAD").code == 0


def test_what_was_wrong_before_the_range_did_not_appear_in_it(repo):
    data = history(repo).json("replay", "HEAD~3..HEAD~1")
    assert [len(data[key]) for key in ("at_start", "commits", "at_end")] == [1, 0, 1]


def test_a_ledger_of_the_past_has_no_say(repo):
    history(repo).edit("ledger.yaml", "<=", ">").commit("Add a ledger")
    (repo.root / "ledger.yaml").unlink()
    assert story(repo, "HEAD") == []


def test_a_finding_outlives_a_rename_and_comes_in_with_its_merge(repo):
    repo.write({"app/compose.yaml": COMPOSE}).commit("Deploy")
    repo.git("checkout", "-q", "-b", "topic")
    repo.edit("app/compose.yaml", "--model m", "--model m --gpu-memory-utilization 90").commit("Break")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    repo.git("mv", "app", "moved")
    repo.commit("Move")
    assert story(repo, "main") == [("Merge", ["value-refused"], [])]


def test_a_range_with_nothing_in_it_does_not_pass(repo):
    history(repo)
    assert repo.run("replay", "HEAD..HEAD~1").code == 2
    result = repo.run("replay", "HEAD~5")
    assert (result.code, "applies to no commit" in result.out) == (2, True)


def test_a_shallow_clone_says_where_it_starts(repo):
    history(repo).git("clone", "-q", "--depth=2", repo.root.as_uri(), "../shallow")
    assert "this clone is shallow" in repo.run("replay", "HEAD", cwd="../shallow").out
    assert repo.run("replay", "HEAD~4..", cwd="../shallow").code == 2
