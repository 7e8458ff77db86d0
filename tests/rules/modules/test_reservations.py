import json
import random
from pathlib import Path

import pytest
from module_checks import Checked, slack

MIB = 2**20
SCHEMA = (Path(__file__).parents[3] / "schemas/serves.toml.json").read_bytes()
ROLE = {"id": "gpu", "vram_mib": 32768, "reserve_mib": 2048}


def serve(name, size=None, residency=None, **more):
    keys = {"name": name, "container": name, "runtime": "docker", "port": 1, "model": name, "up": "start"}
    keys |= {"gpu_role": "gpu", "vram_mib": size} if size else {}
    return {key: value for key, value in (keys | {"residency": residency} | more).items() if value is not None}


def exclusive(name, **more):
    mode = {"gpu_roles": ["a", "b"], "operating_mode": "dual-gpu-exclusive", "tensor_parallel_size": 2}
    return serve(name, 90000, "on-demand", gpu_role=None, **(mode | more))


def toml(roles, serves):
    tables = [("gpu_roles", role) for role in roles] + [("serve", entry) for entry in serves]
    return "".join(f"[[{name}]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in t.items()) for name, t in tables)


def node(repo, serves, roles=(ROLE,), schema=True, files=None, **given):
    repo.write({"schemas/serves.toml.json": SCHEMA})
    source = {"file": "serves*.toml"} | ({"schema": "serves.toml.json"} if schema else {})
    given = {"cards": "m[*].gpu_roles[*]", "serves": "m[*].serve[*]", "running": []} | given
    use = {"use": "reservations", "with": {key: value for key, value in given.items() if value is not None}}
    sources = {"m": source} | ({"c": {"file": "compose.yaml", "server": "*"}} if "servers" in given else {})
    ledger = {"version": 1, "sources": sources, "rules": [use]}
    repo.write({"ledger.yaml": json.dumps(ledger, indent=1), "serves.toml": toml(roles, serves), **(files or {})})
    return Checked(repo)


def play(repo, serves, running, step, roles=(ROLE,)):
    """The scenario is made to fail, so that it prints everything that the step did."""
    scenario = {"running": running, "steps": [step | {"transitions": ["never"]}]}
    node(repo, serves, roles, scenarios={"s": scenario})
    return " ".join(repo.run("check").out.split())


FAST, STT = serve("fast", 20480, "on-demand"), serve("stt", 4096, "resident")
L = [FAST, STT, serve("embed", 8192, "resident"), serve("plain")]
E = [FAST, STT, serve("exp", 16384, "evictable", router_tier="t")]
SMALL = [FAST, serve("stt", 16384, "resident"), serve("exp", 4096, "evictable")]
TWO = [FAST, serve("a", 6144, "evictable"), serve("b", 24576, "evictable")]
TIED = [FAST, serve("z", 10000, "evictable"), serve("y", 10000, "evictable")]
EVICT = {"up": "fast", "evict": True}
TIERED = [FAST, *(serve(name, 12000, "evictable", router_tier=name) for name in "xy")]
CARDS = [{"id": card, "vram_mib": 97887} for card in "ab"]
X = [exclusive("big"), exclusive("other"), serve("chat", 5000, "resident", gpu_role="a"), serve("plain")]
X.append(serve("proxy", gpu_inference=False))


@pytest.mark.parametrize(
    ("serves", "running", "step", "outcome"),
    [
        (L, ["fast", "stt"], {"up": "embed"}, "up embed: denied (2,048 MiB short on gpu)"),
        (L, ["fast", "stt"], {"up": ["embed", "plain"]}, "up embed + plain: denied (2,048 MiB short on gpu)"),
        (L, ["stt"], {"up": "embed"}, "26,624 MiB free on gpu = 1. up embed: admitted = start embed"),
        (L, ["fast", "stt", "embed"], {"up": "fast"}, "-2,048 MiB free on gpu = 1. up fast: admitted"),
        (L, ["fast", "stt", "embed"], {"up": "plain"}, "up plain: admitted = start plain"),
        (L, ["fast"], {"up": ["stt", "embed"]}, "10,240 MiB free on gpu = 1. up stt + embed: denied (2,048 MiB"),
        (L, ["fast", "embed"], {"up": "stt"}, "2,048 MiB free on gpu = 1. up stt: denied"),
        (L, ["fast"], {"up": "stt"}, "up stt: admitted"),
        (L, ["fast", "stt"], {"up": "embed", "evict": True}, "embed is not on-demand, so it may not evict"),
        ([*L, serve("huge", 999999, gpu_role="other")], [], {"up": "huge"}, "up huge: admitted"),
        ([*L, serve("rest", 10240)], ["fast"], {"up": "rest"}, "up rest: admitted"),
        (E, ["exp", "stt"], {"up": "fast"}, "denied (10,240 MiB short on gpu) = `evict: true` would stop exp"),
        (E, ["exp", "stt"], EVICT, "admitted (evicting exp) = quiesce t, drain t, stop exp, start fast ="),
        ([*E[:2], serve("exp", 16384, "Evictable")], ["exp"], EVICT, "(evicting exp) = stop exp, start fast ="),
        (E, ["exp"], EVICT | {"failing": "quiesce"}, "aborted (t did not quiesce) = quiesce t, readmit t 1 ledger"),
        (E, ["exp"], EVICT | {"failing": "drain"}, "aborted (t did not drain) = quiesce t, drain t, readmit t 1"),
        (SMALL, ["exp", "stt"], EVICT, "denied (10,240 MiB short on gpu, with 4,096 MiB evictable)"),
        (TWO, ["a", "b"], EVICT, "admitted (evicting b) = stop b, start fast"),
        (TWO, [], EVICT, "with eviction: admitted = start fast"),
        (TIED, ["y", "z"], EVICT, "(evicting y) ="),
        ([FAST, serve("job", 20000, "on_demand")], ["job"], EVICT, "with 0 MiB evictable"),
        ([FAST, serve("job", 20000)], ["job"], EVICT, "with 0 MiB evictable"),
        (E, [], {"readmit": "exp"}, "denied (exp is not running)"),
        ([*L, serve("rest", 10241)], ["fast"], {"up": "rest"}, "up rest: denied (1 MiB short on gpu)"),
        ([*E[:2], serve("exp", 6144, "evictable"), serve("r", 10240)], ["exp", "r"], EVICT, "(evicting exp) ="),
        ([FAST, serve("a", 12288, "evictable"), serve("b", 10240, "evictable")], ["a", "b"], EVICT, "(evicting a) ="),
        (TWO, ["a"], EVICT, "with eviction: admitted = start fast"),
        ([*TWO, serve("r", 6144)], ["a", "r"], EVICT, "(evicting a) ="),
        (E, ["exp"], EVICT | {"up": ["fast", "exp"]}, "denied (6,144 MiB short on gpu, with 0 MiB evictable)"),
        (E, ["exp", "stt"], EVICT | {"up": ["fast", "stt"]}, "admitted (evicting exp)"),
        ([*E, serve("plain")], ["exp"], EVICT | {"up": ["fast", "plain"]}, "admitted (evicting exp)"),
        (TIERED, ["x", "y"], EVICT | {"failing": "quiesce"}, "= quiesce x, readmit x 1 ledger"),
        (TIERED, ["x", "y"], EVICT | {"failing": "drain"}, "= quiesce x, quiesce y, drain x, readmit x, readmit y 1"),
    ],
)
def test_admission_and_eviction(repo, serves, running, step, outcome):
    assert outcome in play(repo, serves, running, step)


@pytest.mark.parametrize(
    ("running", "step", "outcome"),
    [
        ([], {"up": "big"}, "denied (big is exclusive, and starts only by `enter`)"),
        ([], {"enter": ["big", "chat"]}, "denied (`enter` takes one exclusive serve, alone)"),
        (["chat", "proxy"], {"enter": "big"}, "big, proxy running; 7,887 MiB free on a; 7,887 MiB free on b"),
        (["big"], {"up": "plain"}, "denied (big owns the cards)"),
        (["big"], {"enter": "other"}, "denied (big owns the cards)"),
        (["big"], {"up": "proxy"}, "up proxy: admitted"),
        (["big"], {"up": ["proxy", "plain"]}, "denied (big owns the cards)"),
        ([], {"enter": "chat"}, "denied (`enter` takes one exclusive serve, alone)"),
        (["big"], {"enter": "big"}, "enter big: admitted 1 ledger"),
        (["big", "other"], {"up": "proxy"}, "denied (big and other both own the cards)"),
    ],
)
def test_exclusive_serves(repo, running, step, outcome):
    assert outcome in play(repo, X, running, step, CARDS)


def test_an_exclusive_serve_is_charged_in_full_on_each_card_and_runs_alone(repo):
    alone = node(repo, X, CARDS, running=["big"])
    assert (alone.values["committed.a"], alone.values["committed.b"], alone.errors) == ("90,000 MiB", "90,000 MiB", [])
    assert node(repo, X, CARDS, running=["big", "chat"]).errors == ["runs-alone-big"]


@pytest.mark.parametrize("schema", [True, False])
@pytest.mark.parametrize(
    ("roles", "serves"),
    [
        *(([ROLE | {"vram_mib": size}], L) for size in (0, True, "big")),
        *(([ROLE | {"reserve_mib": size}], L) for size in (-1, 32769)),
        ([{"id": "gpu"}], L),
        ([ROLE | {"id": " "}], L),
        ([{"vram_mib": 1}], L),
        ([ROLE, ROLE], L),
        *(([ROLE], [STT | {"vram_mib": size}]) for size in (0, -1, True, "big", [1], [])),
        ([ROLE], [STT | {"router_tier": " "}]),
        ([ROLE], [STT | {"router_tier": ["a", "b"]}]),
        ([ROLE], [STT | {"groups": ["a", " "]}]),
        ([ROLE], [STT, serve("x", gpu_roles=[])]),
        ([ROLE, *({"id": f"c{index}", "vram_mib": 1} for index in range(64))], L),
        ([ROLE], [STT | {"residency": "resdent"}]),
        ([ROLE], [STT | {"gpu_roles": ["gpu", "b"]}]),
        ([ROLE], [STT, STT | {"container": "other"}]),
        (CARDS, [exclusive("big", gpu_roles=["a", "a"])]),
        ([], L),
        ([ROLE], [serve("plain")]),
    ],
)
def test_a_bad_manifest_is_refused(repo, roles, serves, schema):
    errors = set(node(repo, serves, roles, schema).errors)
    assert errors
    assert errors <= {"schema-violation", "ledger-invalid", "unknown-name"}


@pytest.mark.parametrize(
    ("roles", "serves"),
    [
        ([ROLE | {"colour": "red"}], L),
        ([ROLE], [STT | {"vram_mib": 1.5}]),
        ([ROLE], [STT | {"vram_mib": "4096"}]),
        ([ROLE], [STT | {"groups": ["all"]}]),
        ([ROLE], [STT | {"runtime": "native"}]),
        (CARDS, [exclusive("big", tensor_parallel_size=1)]),
    ],
)
def test_the_schema_has_the_rest_of_the_format(repo, roles, serves):
    assert node(repo, serves, roles).errors == ["schema-violation"]


@pytest.mark.parametrize(
    ("half", "line"),
    [
        ({"gpu_role": "gpu"}, 'gpu_role = "gpu"'),
        ({"vram_mib": 5}, "vram_mib = 5"),
        ({"vram_mib": 999999, "gpu_role": "gpv"}, 'gpu_role = "gpv"'),
    ],
)
def test_half_a_reservation_is_not_counted_and_draws_a_warning(repo, half, line):
    checked = node(repo, [STT, serve("half", None, "resident", **half)], running=None)
    assert (checked.values["committed.gpu"], checked.errors) == ("4,096 MiB", [])
    assert checked.findings["counted-half"]["severity"] == "warning"
    assert (checked.line(repo, "counted-half")[1], "reservation.half" in checked.values) == (line, False)


def compose(fraction):
    return {"compose.yaml": f"services: {{x: {{image: vllm/vllm-openai:v0.11.0, command: m {fraction}}}}}"}


@pytest.mark.parametrize(("size", "fraction"), [(24000, "0.8"), (30000, "1.0"), (20000, "0.6667")])
def test_a_fraction_of_the_budget(repo, size, fraction):
    roles, files = [ROLE | {"vram_mib": 32048}], compose(f"--gpu-memory-utilization {fraction}")
    for whole, verdict in (("budget", "holds"), ("capacity", "fails")):
        checked = node(repo, [serve("x", size)], roles, files=files, servers="c[*]", fraction_of=whole)
        assert checked.verdicts["fraction-matches-x-on-gpu"] == verdict


def test_a_fraction_that_is_left_out_is_the_engines_default(repo):
    checked = node(repo, [serve("x", 4096)], files=compose(""), servers="c[*]")
    assert checked.verdicts["fraction-matches-x-on-gpu"] == "fails"


def test_a_serve_whose_server_is_not_found_is_unproven_until_it_is_named(repo):
    given = {"files": compose("--gpu-memory-utilization 0.125"), "servers": "c"}
    assert node(repo, [STT], **given).verdicts["fraction-matches-stt-on-gpu"] == "unproven"
    assert (
        node(repo, [STT], **given, stated={"stt": {"server": "x"}}).verdicts["fraction-matches-stt-on-gpu"] == "holds"
    )


@pytest.mark.parametrize(("size", "reserve"), [(30721, 2048), (1, 32768)])
def test_a_serve_above_the_whole_budget_can_never_start(repo, size, reserve):
    checked = node(repo, [serve("x", size)], [ROLE | {"reserve_mib": reserve}])
    assert checked.errors == ["can-start-x-on-gpu"]
    assert checked.line(repo, "can-start-x-on-gpu")[0] == "serves.toml"


def test_alternatives_count_the_first_and_must_hold_with_the_largest(repo):
    serves = [STT, serve("main", 20000, "resident"), *(serve(n, 13000, "resident", groups=["pair"]) for n in "ab")]
    assert node(repo, serves, running=None).errors == ["within-budget-gpu"]
    checked = node(repo, serves, running=None, alternatives=[["main", "pair"]])
    assert checked.errors == []
    assert (checked.values["committed.gpu"], checked.values["most_committed.gpu"]) == ("24,096 MiB", "30,096 MiB")
    serves[-1]["vram_mib"] += 625
    assert node(repo, serves, running=None, alternatives=[["main", "pair"]]).errors == [
        "alternatives-within-budget-gpu"
    ]


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"vram_mib": 4097}, "vram_mib = 4097"),
        ({"residency": "evictable"}, 'residency = "evictable"'),
        ({"router_tier": "t"}, 'router_tier = "t"'),
        ({"gpu_role": "b"}, 'gpu_role = "b"'),
        ({"operating_mode": "exclusive"}, 'operating_mode = "exclusive"'),
        ({"vram_mib": None}, "[[serve]]"),
    ],
)
def test_a_mirror_must_agree_with_its_owner(repo, change, line):
    mirror = {key: value for key, value in (STT | {"up": None} | change).items() if value is not None}
    checked = node(repo, [STT], schema=False, files={"serves.a.toml": toml([], [mirror])}, running=None)
    assert checked.errors == ["mirror-agrees-stt-in-serves.a.toml"]
    assert checked.line(repo, checked.errors[0]) == ("serves.a.toml", line)
    assert checked.values["committed.gpu"] == "4,096 MiB"


def test_a_mirror_under_another_container_is_a_second_serve(repo):
    checked = node(repo, [STT], files={"serves.a.toml": toml([], [STT | {"container": "Stt"}])})
    assert "two serves are named stt" in checked.findings["ledger-invalid"]["message"]


def test_a_card_must_agree_across_the_set(repo):
    checked = node(repo, [STT], files={"serves.a.toml": toml([ROLE | {"reserve_mib": 1}], [])})
    assert checked.errors == ["card-agrees-gpu-in-serves.a.toml"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"expect": "denied"}, "must be denied, and is admitted (evicting exp)"),
        ({"evicts": []}, "must evict nothing, and evicts exp"),
        ({"transitions": ["quiesce", "drain", "stop stt", "start"]}, "must go through"),
        ({}, "not restored: fast is still running, exp is stopped, t is still quiesced"),
    ],
)
def test_each_expectation_of_a_scenario_can_fail(repo, step, message):
    checked = node(repo, E, scenarios={"s": {"running": ["exp"], "steps": [EVICT | step], "restores": True}})
    assert message in checked.findings["scenario-s"]["message"]


@pytest.mark.parametrize(
    "given",
    [
        {"running": ["nobody"]},
        {"stated": {"nobody": {}}},
        {"observed": {"nocard": {"gpu": "host.observed.gpus[0]"}}},
        {"observed": {"gpu": {"gpu": "5 MiB"}}},
        {"serve_keys": {"residency": "residence"}},
        {"alternatives": [["fast", "stt"], ["stt", "embed"]]},
        {"scenarios": {"s": {"steps": [{"up": "fast", "down": "stt"}]}}},
        {"scenarios": {"s": {"steps": [{"down": "fast", "evict": True}]}}},
        {"scenarios": {"s": {"steps": [{"up": "fast", "evicts": "nobody"}]}}},
        {"scenarios": {"s": {"steps": [{"up": "fast"}] * 101}}},
        {"scenarios": {f"s{index}": {"steps": [{"up": "fast"}]} for index in range(101)}},
    ],
)
def test_bad_parameters_are_refused_in_the_ledger(repo, given):
    checked = node(repo, L, **given)
    assert checked.errors == ["ledger-invalid"]
    assert checked.findings["ledger-invalid"]["path"] == "ledger.yaml"


def test_a_manifest_of_another_shape(repo):
    ledger = """
        version: 1
        sources: {m: models.yaml}
        host: {gpus: {left: {memory: 24 GiB, reserve: 1 GiB}, right: {memory: 12 GiB}}}
        rules:
          - use: reservations
            with:
              serves: m.models
              serve_keys: {size: gpu.gb, cards: gpu.on, residency: keep}
              unit: GiB
    """
    models = """
        models:
          chat: {gpu: {gb: 10, on: [left, right]}, keep: resident}
          draw: {gpu: {gb: 14, on: left}, keep: on-demand}
    """
    checked = Checked(repo.write({"ledger.yaml": ledger, "models.yaml": models}))
    assert checked.errors == []
    assert [checked.values[name] for name in ("free.right", "short.draw.left")] == ["2,048 MiB", "1,024 MiB"]
    assert "has no unit" in Checked(repo.edit("ledger.yaml", "unit: GiB", "")).findings["ledger-invalid"]["message"]


def test_servers_that_host_gpus_runs(repo):
    ledger = """
        version: 1
        sources: {a: {file: compose.yaml, server: a}, b: {file: compose.yaml, server: b}}
        host: {gpus: {card: {memory: 20000 MiB, reserve: 1000 MiB, runs: [a, b]}}}
        rules:
          - use: reservations
            with: {stated: {}}
    """
    services = """
        services:
          a: {image: "vllm/vllm-openai:v0.11.0", command: m --gpu-memory-utilization 0.5}
          b: {image: "ghcr.io/ggml-org/llama.cpp:server", command: -m m.gguf}
    """
    repo.write({"ledger.yaml": ledger, "compose.yaml": services})
    assert Checked(repo).verdicts["within-budget-card"] == "unproven"
    checked = Checked(repo.edit("ledger.yaml", "stated: {}", "stated: {b: {size: 9400 MiB}}"))
    assert checked.values["free.card"] == "-400 MiB"
    assert checked.fixes("within-budget-card") == {"gpu_memory_utilization": "0.48"}
    assert checked.errors == ["within-budget-card"]
    assert Checked(repo.edit("ledger.yaml", "9400 MiB", "1 MiB, exclusive: true")).errors == ["runs-alone-b"]


@pytest.mark.parametrize("seed", range(5))
def test_moving_any_input_moves_the_slack(repo, seed):
    draw = random.Random(seed).randint
    role = {"id": "gpu", "vram_mib": draw(20000, 90000), "reserve_mib": draw(0, 4000)}
    serves = [serve(f"s{index}", draw(1, 9000), "resident") for index in range(draw(1, 4))]

    def room():
        node(repo, serves, [role], running=None)
        return slack(repo, "ledger.yaml", "within-budget-gpu")

    before = room()
    for table, key, sign in [(role, "vram_mib", 1), (role, "reserve_mib", -1), *((s, "vram_mib", -1) for s in serves)]:
        table[key] += (step := draw(1, 500))
        assert room() == (before := before + sign * step * MIB)


def test_with_no_key_for_cards_a_serve_is_on_every_card(repo):
    checked = node(repo, [serve("x", 1000, gpu_role=None)], CARDS, running=["x"], serve_keys={"cards": []})
    assert (checked.values["committed.a"], checked.values["committed.b"]) == ("1,000 MiB", "1,000 MiB")


def test_a_node_may_have_1000_entries_and_64_cards(repo):
    serves, cards = (
        [STT, *({"name": f"s{index}"} for index in range(999))],
        [ROLE | {"id": f"c{index}"} for index in range(63)],
    )
    assert node(repo, serves, [ROLE, *cards], schema=False).errors == []
    checked = node(repo, [*serves, FAST], schema=False)
    assert "more than 1,000 entries" in checked.findings["ledger-invalid"]["message"]


def test_an_exclusive_serve_that_is_too_large_may_not_enter(repo):
    serves = [exclusive("big") | {"vram_mib": 97888}]
    assert "denied (1 MiB short on a)" in play(repo, serves, [], {"enter": "big"}, CARDS)


def test_a_serve_that_uses_no_gpu_may_run_beside_an_exclusive_one(repo):
    assert node(repo, X, CARDS, running=["big", "proxy"]).errors == []


@pytest.mark.parametrize(("mode", "errors"), [("exclusive", 1), (True, 1), ("split", 0), (False, 0)])
def test_each_word_for_exclusive(repo, mode, errors):
    serves = [STT, serve("x", 1, operating_mode=mode, gpu_inference=True), serve("y", 1, gpu_inference=True)]
    assert node(repo, serves, schema=False, running=["x", "y"]).errors == ["runs-alone-x"] * errors


def test_a_budget_may_be_filled_exactly(repo):
    serves = [STT, serve("main", 1, "resident"), serve("large", 26624, "resident"), serve("whole", 30720)]
    checked = node(repo, serves, [ROLE], running=None, alternatives=[["main", "large"]])
    assert (checked.errors, checked.values["most_committed.gpu"]) == ([], "30,720 MiB")


def test_an_alternative_is_checked_on_a_card_that_only_it_uses(repo):
    serves = [serve("base", 50000, "resident", gpu_role="b")]
    serves += [serve("first", 1, "resident", gpu_role="a"), serve("second", 50000, "resident", gpu_role="b")]
    checked = node(repo, serves, CARDS, running=None, alternatives=[["first", "second"]])
    assert checked.errors == ["alternatives-within-budget-b"]


def test_a_serve_is_counted_on_those_of_its_cards_that_are_declared(repo):
    checked = node(repo, [serve("x", 1000, gpu_role=None, gpu_roles=["gpu", "gone"])], schema=False, running=["x"])
    assert checked.values["committed.gpu"] == "1,000 MiB"
    assert "not counted on gone" in checked.findings["counted-x"]["message"]


@pytest.mark.parametrize("key", ["reserve_mib", "reserve"])
def test_a_reserve_may_be_zero_and_then_needs_no_unit(repo, key):
    assert (
        node(repo, [STT], [{"id": "gpu", "vram_mib": 32768, key: 0}], schema=False).values["budget.gpu"] == "32,768 MiB"
    )


def test_what_the_ledger_states_overrides_the_manifest(repo):
    stated = {"stt": {"residency": "evictable", "tier": "speech"}, "exp": {"size": "1000 MiB"}}
    step = EVICT | {
        "up": ["fast", "job"],
        "transitions": ["quiesce speech", "quiesce t", *["drain"] * 2, *["stop"] * 2, *["start"] * 2],
    }
    serves = [*E, serve("job", 10240, "on-demand")]
    checked = node(repo, serves, stated=stated, running=["stt", "exp"], scenarios={"s": {"steps": [step]}})
    assert (checked.errors, checked.values["evictable.gpu"]) == ([], "5,096 MiB")
    assert node(repo, E, stated={"stt": {"exclusive": True}}, running=["stt", "exp"]).errors == ["runs-alone-stt"]


def test_a_scenario_pins_what_each_step_lacks_and_leaves(repo):
    steps = [EVICT, {"up": "fast"}, {"down": "stt"}]
    values = node(repo, E, scenarios={"s": {"running": ["exp", "stt"], "steps": steps}}).values
    assert {name: text for name, text in values.items() if name.startswith("scenario.")} == {
        "scenario.s[1].short.gpu": "10,240 MiB",
        "scenario.s[1].free.gpu": "6,144 MiB",
        "scenario.s[3].free.gpu": "10,240 MiB",
    }


@pytest.mark.parametrize("size", ["1 .. 2 GiB", "1 GiB / (0 .. 1)"])
def test_a_scenario_over_a_ranged_or_unknown_size_is_unproven(repo, size):
    checked = node(repo, E, stated={"fast": {"size": size}}, scenarios={"s": {"steps": [{"up": "fast"}]}})
    assert checked.verdicts["scenario-s"] == "unproven"
    assert not [name for name in checked.values if name.startswith("scenario.")]


@pytest.mark.parametrize(("fraction", "verdict"), [("0.1251", "holds"), ("0.1249", "holds"), ("0.1252", "fails")])
def test_a_fraction_may_be_off_in_its_fourth_place(repo, fraction, verdict):
    files = compose(f"--gpu-memory-utilization {fraction}")
    checked = node(repo, [serve("x", 4096), STT], files=files, servers="c[*]", no_fraction="stt")
    assert {id: v for id, v in checked.verdicts.items() if "fraction" in id} == {"fraction-matches-x-on-gpu": verdict}


def test_too_many_steps_for_the_reservations_are_refused(repo):
    serves = [serve(f"s{index}", 1 if index else None) for index in range(100)]
    scenarios = {name: {"steps": [{"up": "s1"}] * 100} for name in "ab"}
    assert node(repo, serves, scenarios=scenarios).errors == []
    checked = node(repo, serves, scenarios=scenarios | {"c": {"steps": [{"up": "s1"}]}})
    assert "come to over 20,000" in checked.findings["ledger-invalid"]["message"]


def test_a_stated_size_replaces_a_servers_fraction(repo):
    ledger = """
        version: 1
        sources: {x: {file: compose.yaml, server: x}}
        host: {gpus: {card: {memory: 20000 MiB, runs: [x]}}}
        rules:
          - use: reservations
            with: {stated: {x: {size: 12000 MiB}}}
    """
    repo.write({"ledger.yaml": ledger, **compose("--gpu-memory-utilization 0.5")})
    assert Checked(repo).values["committed.card"] == "12,000 MiB"


@pytest.mark.parametrize(("name", "container"), [("x", "other"), ("other", "x")])
def test_a_serves_server_goes_by_its_name_or_by_its_container(repo, name, container):
    files = compose("--gpu-memory-utilization 0.125")
    checked = node(repo, [serve(name, 4096, container=container)], files=files, servers="c[*]")
    assert checked.verdicts[f"fraction-matches-{name}-on-gpu"] == "holds"


def test_a_card_that_is_observed_in_no_known_state_confirms_only_its_capacity(repo):
    checked = node(repo, [STT], observed={"gpu": {"gpu": "host.observed.gpus[0]"}})
    assert {id: v for id, v in checked.verdicts.items() if v != "holds"} == {"capacity-matches-gpu": "owed"}


@pytest.mark.parametrize(("size", "evicts"), [("14336 MiB", []), ("14336 MiB + 1 B", ["exp"])])
def test_one_byte_too_many_evicts(repo, size, evicts):
    scenario = {"running": ["exp"], "steps": [EVICT | {"evicts": evicts}]}
    assert node(repo, E, stated={"fast": {"size": size}}, scenarios={"s": scenario}).verdicts["scenario-s"] == "holds"


def test_a_serve_that_has_stopped_frees_nothing_more(repo):
    scenario = {"running": ["exp", "r"], "steps": [{"down": "exp"}, EVICT | {"expect": "denied"}]}
    assert node(repo, [*E, serve("r", 12000)], scenarios={"s": scenario}).verdicts["scenario-s"] == "holds"


def test_a_step_pins_only_its_own_cards_and_only_a_start_can_be_short(repo):
    serves = [serve(card * 2, 1000, gpu_role=card) for card in "ab"]
    values = node(repo, serves, CARDS, scenarios={"s": {"steps": [{"down": "bb"}, {"up": "aa"}]}}).values
    assert {name for name in values if name.startswith("scenario.")} == {
        "scenario.s[2].short.a",
        "scenario.s[2].free.a",
    }


@pytest.mark.parametrize(("groups", "committed"), [([], 8192), ("speech", 12288), (["speech", "speech"], 12288)])
def test_groups_may_be_empty_one_word_or_repeated(repo, groups, committed):
    checked = node(
        repo, [STT | {"groups": groups}, serve("tts", 8192, groups=["speech"])], schema=False, running="speech"
    )
    assert checked.numbers["committed.gpu"] == committed * MIB


def test_a_key_that_the_ledger_names_may_be_missing_from_some_entries(repo):
    assert node(repo, L, serve_keys={"residency": "residency"}).errors == []


def test_a_card_with_no_name_is_refused(repo):
    assert "has no name" in node(repo, L, [{"vram_mib": 1}], schema=False).findings["ledger-invalid"]["message"]


def test_a_ledger_with_no_cards_is_refused(repo):
    node(repo, L, [], schema=False, files={"serves.a.toml": "gpu_roles = []\n"}, cards='m["serves.a.toml"].gpu_roles')
    assert Checked(repo).findings["ledger-invalid"]["message"] == "there are no cards"


def test_files_of_one_name_in_two_folders_stay_apart(repo):
    node(repo, [STT], files={"b/serves.toml": toml([ROLE], [])})
    verdicts = Checked(repo.edit("ledger.yaml", "serves*.toml", "**/serves.toml")).verdicts
    assert verdicts["card-agrees-gpu-in-b/serves.toml"] == "holds"


def test_a_second_mirror_in_one_file_is_numbered(repo):
    node(repo, [STT] * 3)
    for old, new in (("serves*.toml", "serves.toml"), ("m[*]", "m")):
        repo.edit("ledger.yaml", old, new)
    mirrors = [id for id in Checked(repo).verdicts if id.startswith("mirror")]
    assert mirrors == ["mirror-agrees-stt-in-serves.toml-2", "mirror-agrees-stt-in-serves.toml-3"]


def test_several_servers_on_a_card_with_a_count_are_refused(repo):
    compose = "services:\n" + "".join(f"  {name}: {{image: vllm/vllm-openai:v0.22.0, command: m}}\n" for name in "ab")
    ledger = """
        version: 1
        sources: {a: {file: compose.yaml, server: a}, b: {file: compose.yaml, server: b}}
        host: {gpus: {cards: {product: L4, count: 2, runs: [a, b]}}}
        rules: [reservations]
    """
    findings = repo.write({"compose.yaml": compose, "ledger.yaml": ledger}).findings()
    assert [finding["remedy"] for finding in findings] == ["declare each card by itself"]
