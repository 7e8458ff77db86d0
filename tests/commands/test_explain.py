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


STACK = {
    "compose.yaml": """
        services:
          chat-1:
            image: ghcr.io/ggml-org/llama.cpp:${TAG:-server}
            mem_limit: 32g
            command: -m m -c ${WINDOW} -np 1 --cache-ram 2048
    """,
    ".env": "WINDOW=8192\n",
}


def guarding(source, guard):
    return f"version: 1\nsources: {{s: {source}}}\nguards: {{large: {guard}}}\n"


@pytest.mark.parametrize(
    "ledger", [{}, {"ledger.yaml": guarding("{file: compose.yaml, server: chat-1}", "s.window > 9")}]
)
@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        *((name, "4096", "4,096") for name in ("WINDOW", "ctx_size", "--ctx-size", "-c", "chat-1.ctx_size")),
        ("slots", "2", "2"),
        ("compose.yaml:chat-1.ctx_size", "4096", "4,096"),
        ("mem_limit", "16g", "16 GiB"),
        ("TAG", "server-cuda", "server-cuda"),
    ],
)
def test_any_name_that_set_takes_is_explained(repo, ledger, name, value, text):
    assert repo.write(STACK | ledger).run("set", f"{name}={value}").code == 0
    assert f" = {text}  " in repo.run("explain", name).out.splitlines()[0]


def test_a_lone_servers_host_memory_is_explained(repo):
    assert repo.write(STACK).json("explain", "chat-1.host_memory")["tree"]["low"] == 2 * 2**30


def test_a_flag_is_explained_by_the_ledger_that_guards_its_variable(repo):
    repo.write({**STACK, "ledger.yaml": guarding(".env", "s.WINDOW >= 100")})
    assert repo.json("explain", "ctx_size")["reach"] == {"down": {"text": "100", "guard": "large"}}


def test_of_several_ledgers_that_read_a_knob_the_others_are_named(repo):
    ledgers = {"a.ledger.yaml": guarding("x.env", "s.B > 0"), "b.ledger.yaml": guarding("x.env", "s.A > 0")}
    answer = repo.write({"x.env": "A=1\nB=2\n", **ledgers}).json("explain", "A")
    assert list(answer["guards"]) == ["large"]
    assert [f["message"] for f in answer["findings"]] == [
        "this is what b.ledger.yaml says of it; for a.ledger.yaml, use --ledger"
    ]


def test_a_name_that_is_missing_because_a_source_is_gives_that_cause(repo):
    repo.write({"ledger.yaml": guarding("gone.env", "2 > 1")})
    assert "gone.env does not exist" in repo.run("explain", "POOL_MIB").out


@pytest.mark.parametrize("command", [["explain", "pinned"], ["check"], ["set", "MAX_SEQS=2"]])
def test_a_folder_with_no_ledger_is_refused(archon, command):
    result = archon.run(*command, "--ledger", "schemas")
    assert (result.code, "there is no ledger in schemas" in result.out) == (2, True)


def test_the_range_of_a_knob_under_a_long_chain_is_exact(repo):
    values = "".join(f"  v{n}: v{n - 1} + 1 MiB\n" for n in range(1, 400))
    ledger = f"version: 1\nsources: {{s: s.env}}\nguards: {{g: v399 <= 1 GiB}}\nvalues:\n  v0: s.K_MIB\n{values}"
    repo.write({"s.env": "K_MIB=1\n", "ledger.yaml": ledger})
    assert "to 625 MiB, then g blocks" in repo.run("explain", "K_MIB").out
    assert "explain it by its own name" in " ".join(repo.run("explain", "g").out.split())


def test_a_search_that_gives_up_is_not_shown_as_a_limit(repo):
    repo.write({"s.env": "K=1\n", "ledger.yaml": "version: 1\nsources: {s: s.env}\nguards: {g: s.K - s.K <= 0}\n"})
    assert "the search gave up" in repo.run("explain", "K").out
    data = repo.json("explain", "K")
    assert (data["reach"], data["reach_unknown"]) == ({}, ["up"])
