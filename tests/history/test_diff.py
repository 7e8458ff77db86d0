import shlex
import shutil

import pytest

from pinledger.check.options import Options
from pinledger.history.comparison import compare
from pinledger.repo.git_tree import GitTree
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

ENV = "envs/archon/service.env"
LEDGER = "envs/archon/ledger.yaml"
COMPOSE = """
    services:
      llm:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-model-len ${WINDOW:-4096} --api-key hunter2
      other:
        image: ghcr.io/ggml-org/llama.cpp:server
        command: -m m.gguf -c 8192 -np 2
"""


def only(repo, *paths):
    (deployment,) = repo.json("diff", "HEAD", *paths)["deployments"]
    return deployment


def moves(listed):
    return {move["name"]: (move["before"], move["after"]) for move in listed}


def weakenings(deployment):
    return [(one["what"], one["name"]) for one in deployment["weakenings"]]


@pytest.fixture
def archon(repo):
    repo.copy_env("archon").commit()
    return repo


@pytest.fixture
def bumped(repo):
    """From two slots to four, with the pins of the new state on both sides."""
    new = repo.copy_env("archon").read(ENV)
    repo.edit(ENV, "MAX_SEQS=4", "MAX_SEQS=2").edit(ENV, "49152", "44928").edit(ENV, "162000", "150000").commit()
    return repo.write({ENV: new})


def test_the_archon_change(bumped):
    diff = only(bumped)
    assert moves(diff["knobs"]) == {
        "svc.MAX_SEQS": ("2", "4"),
        "svc.HOST_POOL_MIB": ("44,928 MiB", "49,152 MiB"),
        "svc.TTM_MIN_MIB": ("150,000 MiB", "162,000 MiB"),
    }
    assert moves(diff["values"])["pinned"] == ("151,160 MiB", "161,848 MiB")
    slack = {guard["id"]: (guard["before"]["text"], guard["after"]["text"]) for guard in diff["guards"]}
    assert slack["ttm-covers-pins"] == ("fails, 1,160 MiB short", "holds, 152 MiB spare")
    assert [partner["name"] for partner in diff["partners"]] == ["svc.MAX_MODEL_LEN", "svc.TTM_TARGET_GIB"]
    assert "svc.observed.kv_pool >= 700,000 tokens" in [owed["needs"] for owed in diff["owed"]]
    assert diff["weakenings"] == diff["raised"] == []
    rollback = diff["rollback"]
    assert rollback["command"].startswith("pinledger set MAX_SEQS=2 HOST_POOL_MIB=44928 TTM_MIN_MIB=150000")
    assert not rollback["holds"]
    assert "ttm-covers-pins" in [finding["rule"] for finding in rollback["findings"]]
    assert bumped.run(*shlex.split(rollback["command"])[1:]).code == 1


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_page_is_in_the_reviewers_order(bumped, form):
    result = bumped.edit(LEDGER, "ram: 246", "ram: 256").run("diff", "HEAD", "--format", form)
    titles = ["fact changed", "Knobs", "Values", "Slack", "Partners", "Owed after boot", "Rollback", "will refuse"]
    places = [result.out.index(title, result.out.index("checks themselves changed")) for title in titles]
    assert (result.code, places) == (0, sorted(places))


def test_budgets_are_given_for_both_sides(bumped):
    root = str(bumped.root)
    with GitTree(root, "HEAD") as base:
        (diff,) = compare(Workspace(WorkTree(root)), base, "HEAD", [""], Options(budgets=True)).deployments
    (guard,) = [guard for guard in diff.guards if guard.id == "ttm-covers-pins"]
    assert [side.budget.total.text for side in (guard.before, guard.after)] == ["151,160 MiB", "161,848 MiB"]


def test_a_comment_is_no_change(archon):
    assert archon.edit(ENV, "# archon:", "#\n# archon:").run("diff", "HEAD").out.startswith("nothing moved")


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (LEDGER, "  forecast-meets-order:", "  renamed:", ("guard removed", "forecast-meets-order")),
        (LEDGER, "forecast_pool >= ordered_pool", "forecast_pool >= 1", ("guard changed", "forecast-meets-order")),
        (LEDGER, "ranks: 2", "ranks: 1", ("fact changed", "ranks")),
        (LEDGER, ", schema: archon.env.json", "", ("source changed", "svc")),
        ("schemas/archon.env.json", "false", "true", ("schema changed", "schemas/archon.env.json")),
        (LEDGER, "guards:", "waivers: [{rule: x, reason: y}]\nguards:", ("waiver added", "x")),
    ],
)
def test_a_change_to_the_checks_is_listed(archon, path, old, new, expected):
    assert weakenings(only(archon.edit(path, old, new))) == [expected]


def test_a_changed_parameter_is_listed_after_the_formula_that_it_changes(archon):
    listed = weakenings(only(archon.edit(LEDGER, "arena: arena, ", "")))
    assert listed == [("formula changed", "pinned"), ("parameter changed", "pinned_memory.per_host")]


def test_a_changed_rule_module_shows_through_the_committed_pins(archon):
    diff = only(archon.edit("rules/radiance.py", "QUEUE_PER_SLOT = 8", "QUEUE_PER_SLOT = 9"))
    assert weakenings(diff) == [("rule module changed", "rules/radiance.py"), ("formula changed", "queue_cap")]
    assert moves(diff["weakenings"])["queue_cap"] == ("8 * svc.MAX_SEQS", "9 * svc.MAX_SEQS")
    assert diff["values"] == []


def test_a_moved_folder_is_one_deployment(archon):
    (archon.root / "envs/archon").rename(archon.root / "envs/moved")
    archon.edit("envs/moved/service.env", "49152", "49000")
    for paths in ([], ["envs/moved"], ["envs/archon"]):
        diff = only(archon, *paths)
        assert (diff["status"], diff["was"]["path"], diff["weakenings"]) == ("renamed", LEDGER, [])
        assert list(moves(diff["knobs"])) == ["svc.HOST_POOL_MIB"]


def test_a_retired_deployment_and_a_new_one(archon):
    shutil.rmtree(archon.root / "envs/archon")
    found = archon.write({"compose.yaml": COMPOSE}).json("diff", "HEAD")["deployments"]
    assert [(one["server"], one["status"]) for one in found] == [("llm", "new"), ("other", "new"), (None, "deleted")]
    assert weakenings(found[2]) == [("ledger removed", LEDGER)]


def test_taking_a_ledger_out_of_sight_is_a_weakening(archon):
    assert weakenings(only(archon.write({".pinledgerignore": "envs/"}))) == [("now ignored", LEDGER)]
    (archon.root / LEDGER).unlink()
    assert ("guard removed", "ttm-covers-pins") in weakenings(only(archon))


def test_a_ledger_that_cannot_be_read_is_an_error_and_not_a_deletion(archon):
    result = archon.edit(LEDGER, "facts:", "facts: [").run("diff", "HEAD")
    assert (result.code, "error[syntax]" in result.out, "removed" in result.out) == (1, True, False)


def test_an_observation_goes_stale(repo):
    ledger = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\nguards:\n"
    repo.write(
        {
            "compose.yaml": COMPOSE,
            "ledger.yaml": ledger + "  pool: {that: llm.observed.kv_pool > 1, settle: after-boot}",
        }
    )
    repo.run("observe", "llm", stdin="INFO 01-01 00:00:00 [kv_cache_utils.py:1] GPU KV cache size: 99,000 tokens\n")
    repo.commit()
    diff = only(repo.edit("compose.yaml", "4096", "8192"))
    assert [(stale["name"], stale["was"][:6]) for stale in diff["stale"]] == [("llm.observed.kv_pool", "99,000")]
    assert [owed["guard"] for owed in diff["owed"]] == ["pool"]


def test_without_a_ledger_the_rollback_restores_the_file(repo):
    before = repo.write({"my app/compose.yaml": COMPOSE}).read("my app/compose.yaml")
    repo.commit()
    diff = only(repo.edit("my app/compose.yaml", "-np 2", "-np 4"))
    assert moves(diff["values"])["window"] == ("4,096", "2,048")
    assert "ctx_size" in [partner["name"] for partner in diff["partners"]]
    assert diff["rollback"]["holds"]
    assert repo.run(*shlex.split(diff["rollback"]["command"])[1:]).code == 0
    assert repo.read("my app/compose.yaml") == before


def test_an_image_bump_shows_the_default_that_it_changes(repo):
    repo.write({"compose.yaml": COMPOSE.replace("v0.10.0", "${TAG:-v0.10.0}")}).commit()
    diff = only(repo.edit("compose.yaml", "v0.10.0", "v0.21.0"))
    assert moves(diff["knobs"])["gpu_memory_utilization"] == ("0.9 (default)", "0.92 (default)")
    assert (diff["rollback"]["command"], diff["rollback"]["by_hand"]) == (
        "pinledger set compose.yaml:llm.TAG=v0.10.0",
        [],
    )


def test_an_added_flag_is_left_to_be_rolled_back_by_hand(repo):
    repo.write({"compose.yaml": COMPOSE}).commit()
    diff = only(repo.edit("compose.yaml", "--model m", "--model m --gpu-memory-utilization 90"))
    assert [finding["rule"] for finding in diff["raised"]] == ["value-refused"]
    assert diff["rollback"]["command"] is None
    assert list(moves(diff["rollback"]["by_hand"])) == ["gpu_memory_utilization"]


def test_a_waiver_in_a_comment_is_listed(repo):
    repo.write({"compose.yaml": COMPOSE.replace("--model m", "--model m --gpu-memory-utilization 90")}).commit()
    diff = only(repo.edit("compose.yaml", "  llm:", "  # pinledger: waive value-refused because a fork\n  llm:"))
    assert (weakenings(diff), diff["mended"]) == ([("waiver added", "value-refused")], [])


def test_an_ignored_env_file_moves_nothing(repo):
    repo.write({"compose.yaml": COMPOSE, ".gitignore": ".env", ".env": "WINDOW=2048"}).commit()
    assert repo.json("diff", "HEAD")["deployments"] == []


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_secrets_stay_out(repo, form):
    repo.write({"compose.yaml": COMPOSE}).commit()
    result = repo.edit("compose.yaml", "4096} --api-key hunter2", "8192} --api-key hunter3").run(
        "diff", "HEAD", "--format", form
    )
    assert "8,192" in result.out and "hunter" not in result.out


def test_markup_in_a_value_stays_text(repo):
    repo.write({"compose.yaml": COMPOSE}).commit()
    page = (
        repo.edit("compose.yaml", "--model m", "--model '<b>|[x](y)'").run("diff", "HEAD", "--format", "markdown").out
    )
    assert r"| m | &lt;b&gt;\|\[x\](y) |" in page


@pytest.mark.parametrize("command", [["diff", "nope"], ["check", "--base", "nope"], ["replay", "nope..HEAD"]])
def test_a_revision_that_is_not_there_cannot_run(archon, command):
    result = archon.run(*command)
    assert (result.code, "names no commit" in result.out) == (2, True)


def test_a_kernel_parameter_is_a_knob_too(repo):
    before = 'GRUB_CMDLINE_LINUX="ttm.pages_limit=25165824"\n'
    repo.write({"grub": before}).commit()
    diff = only(repo.edit("grub", "25165824", "26214400"))
    assert list(moves(diff["knobs"])) == ["ttm.pages_limit"]
    assert repo.run(*shlex.split(diff["rollback"]["command"])[1:]).code == 0
    assert repo.read("grub") == before


def test_a_shared_knob_is_listed_for_each_server_that_it_moves(repo):
    before = "[*]\nctx-size = 4096\n[a]\n[b]\n[own]\nctx-size = 1024\n"
    sources = "".join(f"  {name}: {{file: models.ini, server: {name}}}\n" for name in ("a", "b", "own"))
    repo.write({"models.ini": before, "ledger.yaml": f"version: 1\nsources:\n{sources}"}).commit()
    diff = only(repo.edit("models.ini", "4096", "8192"))
    assert list(moves(diff["knobs"])) == ["a.ctx_size", "b.ctx_size"]
    assert diff["rollback"]["command"].count("=4096") == 1
    assert repo.run(*shlex.split(diff["rollback"]["command"])[1:]).code == 0
    assert repo.read("models.ini") == before


def test_only_the_revision_is_required(repo):
    assert repo.run("diff").err.endswith("the following arguments are required: REF\n")


def test_taking_a_server_off_its_card_is_a_change_to_the_checks(repo):
    ledger = "version: 1\nsources: {a: a.sh, b: b.sh}\nhost: {gpus: {card0: {memory: 24 GiB, runs: [b, a]}}}\n"
    script = "vllm serve m --gpu-memory-utilization 0.4\n"
    repo.write({"ledger.yaml": ledger, "a.sh": script, "b.sh": script}).commit()
    repo.edit("ledger.yaml", "[b, a]", "[a, b]")
    assert repo.json("diff", "main")["deployments"] == []
    repo.edit("ledger.yaml", "[a, b]", "[a]")
    assert "host changed: host.gpus.card0: runs: a, b -> runs: a" in repo.run("diff", "main").out


REFUSED = """
    services:
      llm:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-model-len 4096 --max-num-seqs 600 --max-num-batched-tokens 512
"""
NAMING = "version: 1\nsources: {chat: {file: compose.yaml, server: llm}}\nguards: {g: 1 < 2}\n"
NOT_NAMING = "version: 1\nguards: {g: 1 < 2}\n"


@pytest.mark.parametrize("ledgers", [(None, NAMING), (NAMING, None), (NOT_NAMING, NAMING), (NAMING, NOT_NAMING)])
@pytest.mark.parametrize(
    ("old", "new", "raised"), [("m ", "m ", set()), ("4096", "2048", set()), ("600", "700", {"batch-too-small"})]
)
def test_a_finding_is_neither_new_nor_mended_for_entering_or_leaving_a_ledger(repo, ledgers, old, new, raised):
    before, after = ({"ledger.yaml": text} if text else {} for text in ledgers)
    repo.write({"compose.yaml": REFUSED, **before}).commit()
    (repo.root / "ledger.yaml").unlink(missing_ok=True)
    deployments = repo.write({"compose.yaml": REFUSED.replace(old, new), **after}).json("diff", "HEAD")["deployments"]
    assert {finding["rule"] for one in deployments for finding in one["raised"]} == raised
    assert [finding for one in deployments for finding in one["mended"]] == []
