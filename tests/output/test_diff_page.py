import pytest

SERVICE = "  {}:\n    image: vllm/vllm-openai:{}\n    command: m --max-model-len 8192 --max-num-seqs 2\n"
LEDGER = """
    version: 1
    sources: {llm: {file: compose.yaml, server: llm}}
    guards:
      wide: llm.slots <= 100
      tight: llm.slots <= 4
      pool: {that: llm.window <= llm.observed.kv_pool, settle: after-boot}
"""
POOL = "INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 99,000 tokens\n"
FORMATS = ["text", "markdown", "html"]


def compose(*names, tag="v0.19.0"):
    return "services:\n" + "".join(SERVICE.format(name, tag) for name in names)


@pytest.fixture
def guarded(repo):
    repo.write({"compose.yaml": compose("llm"), "ledger.yaml": LEDGER}).run("observe", "llm", stdin=POOL)
    repo.run("update")
    repo.commit()
    return repo


@pytest.mark.parametrize(
    ("path", "old", "new", "verdict", "first"),
    [
        ("compose.yaml", "seqs 2", "seqs 5", "Blocked: it brings 1 error", "error tight at compose.yaml:4"),
        ("ledger.yaml", "<= 4", "<= 5", "Needs a look: it makes 1 change to the checks", "guard changed: tight"),
        ("compose.yaml", "v0.19.0", "v0.20.0", "Needs a look: it brings 1 warning", "warning default-moved"),
        ("compose.yaml", "seqs 2", "seqs 3", "Needs new pins", "tight in ledger.yaml has less room"),
        ("compose.yaml", "v0.19.0", "v0.19.1", "No new fault: 1 guard can only be", "the release notes of vllm/"),
        ("ledger.yaml", "guards:", "guards: [", "Incomplete", "error syntax"),
    ],
)
def test_the_page_opens_with_its_verdict_and_one_thing_to_look_at(guarded, path, old, new, verdict, first):
    guarded.edit(path, old, new)
    lines = [line for line in guarded.run("diff", "HEAD").out.splitlines() if line.startswith((verdict, "Look at"))]
    assert lines[0].startswith(verdict) and lines[1].startswith(f"Look at: {first}")
    word = verdict.partition(":")[0].lower()
    assert guarded.run("diff", "HEAD", "--format", "markdown").out.startswith(f"## pinledger: {word}\n")
    assert f"<h1>pinledger: {word}</h1>" in guarded.run("diff", "HEAD", "--format", "html").out


def test_an_error_from_before_is_not_hidden_by_the_verdict(repo):
    repo.write({"compose.yaml": compose("llm") + "  bad:\n    image: vllm/vllm-openai:v0.19.0\n    command: m --x\n"})
    repo.commit()
    page = repo.edit("compose.yaml", "seqs 2", "seqs 3").run("diff", "HEAD").out
    assert page.startswith("No new fault: it leaves 1 error from before.")


def test_an_error_outside_any_deployment_decides_the_verdict_too(guarded):
    guarded.write({"lost/ledger.pins.yaml": "version: 1\n", "ledger.yml": LEDGER})
    assert guarded.run("diff", "HEAD").out.startswith("Blocked: it brings 1 error")
    assert "ledger-not-read" in [finding["rule"] for finding in guarded.json("diff", "HEAD")["raised"]]


@pytest.mark.parametrize("form", FORMATS)
def test_terms_are_explained_once_and_a_rollback_approves_nothing(guarded, form):
    page = guarded.edit("compose.yaml", "seqs 2", "seqs 5").run("diff", "HEAD", "--format", form).out
    assert page.count("Slack is the room") == page.count("A guard is owed when") == 1
    assert "owed" not in page[page.index("Look at") : page.index("A guard is owed when")]
    assert "That undoes the change" in page and "would hold" not in page


def thirty(layout):
    names = [f"s{number}" for number in range(30)]
    if layout == "one file":
        return {"compose.yaml": compose(*names)}
    if layout == "a ledger each":
        files = {"compose.yaml": compose("llm"), "ledger.yaml": LEDGER}
        return {f"{name}/{file}": text for name in names for file, text in files.items()}
    sources = "".join(f"  {name}: {{file: compose.yaml, server: {name}}}\n" for name in names)
    ledger = f"version: 1\nsources:\n{sources}"
    return {"compose.yaml": compose(*names, tag="${TAG}"), ".env": "TAG=v0.19.0\n", "ledger.yaml": ledger}


@pytest.mark.parametrize("layout", ["one file", "a ledger each", "one ledger and one variable"])
def test_one_bump_over_thirty_servers_is_one_row(repo, layout):
    files = thirty(layout)
    repo.write(files).commit()
    page = (
        repo.write({name: text.replace("v0.19.0", "v0.20.0") for name, text in files.items()}).run("diff", "HEAD").out
    )
    (row,) = [line for line in page.splitlines() if "v0.20.0" in line]
    assert "vllm/vllm-openai from v0.19.0 to v0.20.0 on 30 servers" in row
    assert page.count("default-moved") == 2  # as the thing to look at, and in its list
    assert len(page.splitlines()) < 20
    moved = [move for one in repo.json("diff", "HEAD")["deployments"] for move in one["knobs"]]
    assert sum(move["name"].endswith("image") for move in moved) == 30


def test_a_knob_that_moves_with_the_bump_keeps_its_own_section(repo):
    repo.write({"compose.yaml": compose("a", "b", tag="v0.21.0")}).commit()
    repo.write({"compose.yaml": compose("a", "b", tag="v0.31.0").replace("seqs 2", "seqs 3", 1)})
    page = repo.run("diff", "HEAD").out
    assert "\na in compose.yaml\n" in page and "\nb in compose.yaml\n" not in page
    assert "max_num_seqs  2 -> 3" in page
