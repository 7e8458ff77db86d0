import pytest

LEDGER = """
version: 1
sources:
  registry: registry.yaml
  servers: {file: "models/**/*.yml", server: "*"}
links:
  utilization:
    each: {entry: "registry.entries[*]"}
    partner: {llm: "servers[*]"}
    by: entry.compose == llm.file
    where: entry.util > 0
    that: entry.util == llm.gpu_fraction
"""
REGISTRY = """
entries:
  small: {compose: models/a/small.yml, util: 0.50}
  large: {compose: ./models/b/deep/large.yml, util: 0.9}
  other: {compose: models/none.yml, util: null}
"""


def server(fraction):
    return (
        f"services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m --gpu-memory-utilization {fraction}\n"
    )


@pytest.fixture
def fleet(repo):
    servers = {"models/a/small.yml": server("0.5"), "models/b/deep/large.yml": server("${UTIL:-0.9}")}
    return repo.write({"ledger.yaml": LEDGER, "registry.yaml": REGISTRY, **servers})


def test_one_link_gives_a_guard_for_each_pair(fleet):
    assert {id: g["verdict"] for id, g in fleet.ledger()["guards"].items()} == {
        "utilization/small": "holds",
        "utilization/large": "holds",
    }


MODELS = """
models:
  - {name: a, tier: gold, limits: {seqs: 4}, cards: [1, 2]}
  - {name: b, legacy: true, skip: false, limits: {seqs: 8}, cards: [3]}
  - {name: c, tier: [gold, spot], skip: true, limits: {seqs: 2}, cards: [4, 5]}
"""


def linked(repo, link, more=""):
    ledger = f"version: 1\nsources: {{r: r.yaml}}\nlinks:\n  l: {link}\n{more}"
    return repo.write({"r.yaml": MODELS, "ledger.yaml": ledger})


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("m.legacy", "b"),
        ('m.name == "a" or m.legacy', "ab"),
        ("not m.skip", "ab"),
        ('m.name != "b" and not m.legacy', "ac"),
        ('m.tier == "gold"', "ac"),
    ],
)
def test_a_key_that_an_entry_lacks_settles_only_its_own_part_of_where(repo, where, kept):
    linked(repo, f"{{each: {{m: 'r.models[*]'}}, where: '{where}', that: m.limits.seqs > 0}}")
    assert list(repo.ledger()["guards"]) == [f"l/{name}" for name in kept]
    assert repo.rules() == []


@pytest.mark.parametrize(
    ("where", "severity", "remedy"),
    [
        ('m.name == "a" or m.legacyy', "error", "did you mean legacy?"),
        ('m.name == "a" or m.colour == "red"', "error", "correct the key, or take it out of `where:`"),
        ('not (m.name == "b" and not m.limits.depth > 1)', "error", "correct the key, or take it out of `where:`"),
        ("not m.legacyy", "warning", "did you mean legacy?"),
    ],
)
def test_a_key_of_where_that_no_entry_has_is_an_error_if_it_can_leave_one_out(repo, where, severity, remedy):
    linked(repo, f"{{each: {{m: 'r.models[*]'}}, where: '{where}', that: m.limits.seqs > 0}}")
    assert [(f["severity"], f["remedy"]) for f in repo.findings()] == [(severity, remedy)]


def test_entries_below_the_star_go_by_their_items_name(repo):
    linked(repo, """{each: {x: 'r.models[*].limits'}, where: 'x.key != "c"', that: x.seqs < 5}""")
    assert {id: guard["verdict"] for id, guard in repo.ledger()["guards"].items()} == {"l/a": "holds", "l/b": "fails"}


def test_a_link_can_add_up_a_list_of_its_entry(repo):
    assert linked(repo, "{each: {m: 'r.models[*]'}, that: 'sum(m.cards[*]) <= 3'}").rules() == ["l/c"]


def test_a_path_without_its_star_says_so(repo):
    (finding,) = linked(repo, "{each: {m: r.models}, that: m.limits.seqs > 0}").findings()
    assert "`[*]`" in finding["remedy"]


def test_a_waiver_of_a_whole_link_is_pointed_to_the_guard_that_fails(repo):
    linked(repo, "{each: {m: 'r.models[*]'}, that: m.limits.seqs < 5}", "waivers: [{rule: l, reason: r, up_to: 9}]")
    assert {f["rule"]: f["remedy"] for f in repo.findings()}["waiver-unused"] == "did you mean l/b?"


@pytest.mark.parametrize(
    "use",
    [
        "guards: {g: 'sum(r.rows[0].n[*]) > 0'}",
        "links: {l: {each: {m: 'r.rows[0].n[*]'}, that: m > 0}}",
        "links: {l: {each: {m: 'r.rows[*]'}, that: 'sum(m.n[*]) > 0'}}",
    ],
)
def test_too_many_items_are_over_a_limit_and_not_an_unknown_name(repo, use):
    rows = f'{{"rows": [{{"n": {[1] * 10_001}}}]}}'
    repo.write({"r.json": rows, "ledger.yaml": f"version: 1\nsources: {{r: r.json}}\n{use}\n"})
    assert repo.rules() == ["input-over-limit"]


def test_a_drift_points_at_its_entry(fleet):
    fleet.edit("models/b/deep/large.yml", "0.9", "0.85")
    (finding,) = fleet.findings()
    assert (finding["guard"], finding["path"], finding["line"]) == ("utilization/large", "registry.yaml", 3)


def test_an_entry_with_no_partner_is_reported(fleet):
    fleet.edit("registry.yaml", "a/small", "a/smal")
    (finding,) = fleet.findings()
    assert (finding["line"], finding["details"]) == (2, ["did you mean models/a/small.yml?"])


def test_an_entry_without_its_key_is_reported(fleet):
    fleet.edit("registry.yaml", "compose: models/a/small.yml, ", "")
    assert fleet.rules() == ["utilization/small"]


def test_an_unknown_partner_value_is_never_green(fleet):
    fleet.edit("models/a/small.yml", "0.5", "${FROM_LAUNCHER}")
    assert fleet.ledger()["guards"]["utilization/small"]["verdict"] == "unproven"


def test_where_may_look_at_the_partner(fleet):
    fleet.edit("ledger.yaml", "entry.util > 0", "entry.util > 0 and llm.gpu_fraction > 0.6")
    assert list(fleet.ledger()["guards"]) == ["utilization/large"]


def test_files_can_be_joined_by_folder(repo):
    ledger = """
    version: 1
    sources: {envs: "*/.env", clients: "*/client.json"}
    links:
      fits:
        each: {env: "envs[*]"}
        partner: {client: "clients[*]"}
        by: env.folder == client.folder
        that: client.context <= env.WINDOW
    """
    files = {
        "a/.env": "WINDOW=8",
        "a/client.json": '{"context": 8}',
        "b/.env": "WINDOW=8",
        "b/client.json": '{"context": 9}',
    }
    assert repo.write({"ledger.yaml": ledger, **files}).rules() == ["fits/b/.env"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("entry.util > 0", "entry.utl > 0", "checks nothing"),
        ("that: entry.util", "that: entry.utl", "has no key utl"),
        ("llm.file", "llm.fil", "no partner has a value"),
        ("entry.compose == llm.file", "entry.compose", "must equate"),
        ("    by: entry.compose == llm.file\n", "", "go together"),
        ("registry.entries", "registry.entrys", "has no key entrys"),
        ("models/**", "modles/**", "no file matches"),
    ],
)
def test_a_slip_in_the_link_is_an_error(fleet, old, new, said):
    fleet.edit("ledger.yaml", old, new)
    assert fleet.run("check").code == 1
    assert all(said in finding["message"] for finding in fleet.findings())
