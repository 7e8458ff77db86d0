import pytest


@pytest.fixture
def archon(repo):
    return repo.copy_env("archon")


def leaves(term):
    return [leaf for child in term["children"] for leaf in leaves(child)] if term["children"] else [term]


def test_a_guards_tree_goes_down_to_each_inputs_line(archon):
    found = {leaf["name"]: leaf for leaf in leaves(archon.json("explain", "ttm-covers-pins")["tree"])}
    pool = found["svc.HOST_POOL_MIB"]
    assert archon.read(pool["path"]).splitlines()[pool["line"] - 1] == "HOST_POOL_MIB=49152"
    assert {found[name]["kind"] for name in ("ranks", "ple", "arena")} == {"fact"}


def test_a_knob_says_what_it_moves_and_how_far_it_can_go(archon):
    answer = archon.json("explain", "HOST_POOL_MIB")
    assert answer["moves"]["pinned"] == "161,848 MiB" and "queue_cap" not in answer["moves"]
    assert answer["reach"]["up"] == {"text": "49,228 MiB", "guard": "ttm-covers-pins"}
    assert answer["reach"]["down"]["guard"] == "forecast-meets-order"


@pytest.mark.parametrize(("pool", "ending"), [(49152, ".|]"), (49228, "E|]"), (49229, "|E]")])
def test_the_bar_shows_spare_room_or_overrun_however_small_within_80_columns(archon, pool, ending):
    archon.edit("envs/archon/service.env", "=49152", f"={pool}")
    lines = archon.run("explain", "ttm-covers-pins").out.splitlines()
    (bar,) = [line for line in lines if line.startswith("  [")]
    assert bar.endswith(ending) and set("ABCDE") <= set(bar)
    assert bar.index("|") == lines[lines.index(bar) + 1].index("^")
    assert max(map(len, lines)) <= 80


def test_a_rule_explains_itself(repo):
    assert repo.json("explain", "merge-conflict")["rule"]["severity"] == "error"


def test_a_server_is_explained_without_a_ledger(repo):
    repo.write(
        {
            "compose.yaml": "services:\n  llm: {image: 'ghcr.io/ggml-org/llama.cpp:server', command: -m m -c 8192 -np 2}\n"
        }
    )
    assert repo.json("explain", "llm.window")["tree"]["low"] == 4096


def test_an_unknown_or_ambiguous_name_is_a_usage_error(archon):
    result = archon.run("explain", "pined")
    assert (result.code, "did you mean pinned?" in result.out) == (2, True)
    archon.write({"other/ledger.yaml": "version: 1\nvalues: {pinned: 1}\nguards: {g: pinned > 0}\n"})
    assert archon.run("explain", "pinned").code == 2
    assert archon.json("explain", "pinned", "--ledger", "other")["tree"]["low"] == 1


def test_a_key_is_found_in_a_source_whose_name_no_formula_could_use(repo):
    repo.write({"a.env": "N=5\n", "ledger.yaml": "version: 1\nsources: {my-svc: a.env}\nguards: {g: 2 > 1}\n"})
    assert repo.json("explain", "N")["tree"]["text"] == "5"
