from pathlib import Path

import pytest

LOGS = Path(__file__).parent / "archon_logs"
OWED = ["boot-confirms-checkpoint-slots", "boot-confirms-queue-cap", "pool-meets-order"]


@pytest.fixture
def archon(repo):
    return repo.copy_env("archon")


def verdicts(repo):
    guards = repo.ledger()["guards"]
    return [guards[id]["verdict"] for id in OWED]


def test_the_committed_pool_is_owed_and_a_settled_check_refuses_it(archon):
    assert verdicts(archon) == ["owed"] * 3
    assert archon.run("check").code == 0
    assert archon.run("check", "--settled").code == 1
    assert archon.rules("--settled") == OWED


def test_a_boot_log_settles_the_owed_guards(archon):
    assert archon.run("observe", "svc", LOGS / "full.txt").code == 0
    values = archon.ledger()["values"]
    readings = [values[f"svc.observed.{name}"]["low"] for name in ("kv_pool", "checkpoint_slots", "queue_cap")]
    assert readings == [800_000, 40, 32]
    assert verdicts(archon) == ["holds"] * 3
    assert archon.run("update").code == 0
    assert archon.run("check", "--settled").code == 0


def test_a_short_pool_fails_with_the_remedy(archon):
    assert (
        "pool-meets-order: fails, 50,000 tokens short (before: owed)"
        in archon.run("observe", "svc", LOGS / "short.txt").out
    )
    (finding,) = archon.findings()
    assert finding["guard"] == "pool-meets-order"
    assert "raise HOST_POOL_MIB by 1,024" in finding["remedy"]
    assert archon.run("update").code == 1


def test_other_counts_fail(archon):
    log = (LOGS / "full.txt").read_text().replace("auto: 40", "auto: 32").replace("cap 32", "cap 16")
    archon.run("observe", "svc", stdin=log)
    assert verdicts(archon) == ["fails", "fails", "holds"]


def test_the_remedy_makes_the_pool_owed_again_and_leaves_the_queue_settled(archon):
    archon.run("observe", "svc", LOGS / "short.txt")
    archon.edit("envs/archon/service.env", "=49152", "=49200")
    assert verdicts(archon) == ["owed", "holds", "owed"]
    assert "HOST_POOL_MIB was 49152 and is now 49200" in archon.run("check").out


@pytest.mark.parametrize(
    ("old", "new"), [("(4 sequences", "(2 sequences"), ("sessions at 200000", "sessions at 131072")]
)
def test_the_log_of_other_settings_is_refused(archon, old, new):
    refused = archon.run("observe", "svc", stdin=(LOGS / "full.txt").read_text().replace(old, new))
    assert (refused.code, "log-contradicts-source" in refused.out) == (1, True)
    assert verdicts(archon) == ["owed"] * 3
