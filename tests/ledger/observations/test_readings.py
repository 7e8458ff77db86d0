import json

import pytest

GIB = 2**30
CARDS = "index, name, memory.total [MiB]\n0, NVIDIA H200, 1024 MiB\n1, NVIDIA GeForce RTX 5090, 2048 MiB\n"
MODULE = """
    from pinledger.api import LineClass, depending_on

    LINES = [%s]

    def build(ledger, given):
        %s
"""


def deploy(repo, formula, lines="", body="pass", cards=()):
    ledger = {
        "version": 1,
        "sources": {"svc": "a.env"},
        "host": {"gpus": {name: {"memory": "1 GiB"} for name in cards}},
        "values": {"it": formula},
        "guards": {"g": "1 < 2"},
        "rules": ["own"],
    }
    files = {"a.env": "BUDGET=12\nCHUNK=4096\nPORT=80\n", "rules/own.py": MODULE % (lines, body)}
    return repo.write({"ledger.yaml": json.dumps(ledger), **files})


def value(repo):
    found = repo.ledger()["values"]["it"]
    return found["low"], found["high"]


def test_a_module_declares_a_line_class(repo):
    lines = r"""LineClass("lend", r"lent (?P<lent>[0-9,.]+) (?P<lent_unit>\w+)", units={"lent": "GiB"})"""
    deploy(repo, "svc.observed.lent", lines).run("observe", "svc", stdin="[0] lent 3 GiB\n[1] lent 2,048 MiB\n")
    assert value(repo) == (2 * GIB, 2 * GIB)


@pytest.mark.parametrize(
    "lines", ['LineClass("a", "(")', 'LineClass("a", "(?P<a>1)", units={"a": "GiBs"})', 'LineClass("a")', '"a"']
)
def test_a_bad_line_class_is_its_modules_fault(repo, lines):
    assert deploy(repo, "1", lines).rules() == ["rule-crashed"]
    assert repo.run("observe", "svc", stdin="file 1\n").code == 2


def test_an_unknown_reading_gets_a_suggestion(repo):
    (finding,) = deploy(repo, "svc.observed.kv_pol").findings()
    assert (finding["rule"], finding["remedy"]) == ("unknown-name", "did you mean kv_pool?")


def test_units_are_checked_before_anything_is_observed(repo):
    assert deploy(repo, "svc.observed.kv_pool + 1 GiB").rules() == ["formula-invalid"]


def test_samples_of_the_page_cache_give_a_range(repo):
    deploy(repo, "svc.observed.page_cache").run("observe", "svc", stdin="file 7\nfile 9\nfile 5\nfile 6\n")
    assert value(repo) == (5, 9)


def test_a_report_of_another_kind_replaces_nothing(repo):
    deploy(repo, "svc.observed.page_cache").run("observe", "svc", stdin="file 7\n")
    assert "stays 7 B, as observed in the memory.stat report" in repo.run("observe", "svc", stdin="Cached: 1 kB\n").out
    assert value(repo) == (7, 7)


def test_the_hosts_page_cache_does_not_stand_in_for_a_services_stale_one(repo):
    deploy(repo, "svc.observed.page_cache").run("observe", "svc", stdin="file 7\n")
    repo.edit("a.env", "=12", "=18").run("observe", "svc", stdin="Cached: 1 kB\n")
    assert value(repo) == (None, None)
    repo.edit("a.env", "=18", "=20").run("observe", "svc", stdin="file 5\n")
    assert value(repo) == (5, 5)


@pytest.mark.parametrize(
    ("lines", "body", "survives"),
    [
        ("", "pass", ["PORT"]),
        ('LineClass("page_cache", depends_on=["BUDGET"])', "pass", ["CHUNK", "PORT"]),
        ('LineClass("page_cache", depends_on=["ANOTHER_SITES"])', "pass", ["PORT"]),
        ("", 'depending_on(ledger, "svc.observed.page_cache", "svc.BUDGET")', ["CHUNK", "PORT"]),
    ],
)
def test_a_module_narrows_what_a_reading_depends_on(repo, lines, body, survives):
    fresh = []
    for key in ("BUDGET", "CHUNK", "PORT"):
        deploy(repo, "svc.observed.page_cache", lines, body).run("observe", "svc", stdin="file 7\n")
        fresh += [key] if value(repo.edit("a.env", f"{key}=", f"{key}=1")) == (7, 7) else []
    assert fresh == survives


@pytest.mark.parametrize("key", ["PINNED_PER_HOST", "HOST_POOL_MIB", "TRANSPORT", "MAX_NUM_BATCHED_TOKENS"])
def test_a_key_that_only_looks_harmless_matters(repo, key):
    deploy(repo, "svc.observed.page_cache").edit("a.env", "PORT", key).run("observe", "svc", stdin="file 7\n")
    assert value(repo.edit("a.env", "=80", "=81")) == (None, None)


def test_a_reading_cannot_be_tied_to_another_sources_knob(repo):
    (finding,) = deploy(repo, "1", body='depending_on(ledger, "host.observed.page_cache", "svc.BUDGET")').findings()
    assert "not a knob of host" in finding["message"]


def test_a_hardware_total_depends_on_nothing(repo):
    deploy(repo, "svc.observed.ram").run("observe", "svc", stdin="MemTotal: 1048576 kB\n")
    assert value(repo.edit("a.env", "=12", "=18")) == (GIB, GIB)


def test_observing_does_not_make_an_unused_keys_trap_count(repo):
    deploy(repo, "svc.observed.page_cache").edit("a.env", "PORT=80", "NOTE='a' # b")
    repo.run("observe", "svc", stdin="file 7\n")
    assert (value(repo), repo.findings()) == ((7, 7), [])


@pytest.mark.parametrize(
    ("cards", "name", "size"),
    [(["card0", "card1"], "card1", 2 * GIB), (["rtx5090"], "rtx5090", 2 * GIB), (["left", "right"], "left", None)],
)
def test_a_card_goes_by_the_ledgers_name_where_that_is_clear(repo, cards, name, size):
    deploy(repo, f"host.observed.gpus.{name}.total", cards=cards).run("observe", "host", stdin=CARDS)
    assert value(repo) == (size, size)


def test_every_card_can_be_summed(repo):
    deploy(repo, "sum(host.observed.gpus[*].total)").run("observe", "host", stdin=CARDS)
    assert value(repo) == (3 * GIB, 3 * GIB)


def test_free_memory_is_never_total_less_used(repo):
    deploy(repo, "host.observed.gpus[0].free")
    repo.run("observe", "host", stdin="memory.total [MiB], memory.used [MiB]\n9 MiB, 1 MiB\n")
    assert value(repo) == (None, None)


def test_csv_without_its_header_is_refused(repo):
    refused = deploy(repo, "1").run("observe", "host", stdin="NVIDIA H200, 143771 MiB\n")
    assert (refused.code, "without its header" in refused.out) == (1, True)
