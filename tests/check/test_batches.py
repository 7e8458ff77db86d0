import gc
import os
import sys
import threading

import pytest

from pinledger.check.batches import in_batches
from pinledger.check.forks import map_in_forks
from pinledger.check.run import check
from pinledger.ledger.ledger import Ledger
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),  # by pytest-xdist
]


def test_nothing_is_forked_beside_another_thread(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("it forked"))
    done = []
    thread = threading.Thread(target=lambda: done.extend(in_batches([f"{n:03}/f" for n in range(400)], len)))
    thread.start()
    thread.join()
    assert sum(done) == 400


@pytest.mark.parametrize("count", [0, 1, 7, 3000])
def test_every_task_is_done_once_and_in_order(count):
    assert map_in_forks(lambda index: index * index, count, 3, lambda _: None) == [n * n for n in range(count)]


def test_what_a_dead_fork_took_is_done_again():
    here = os.getpid()
    taken, tell = os.pipe()

    def work(index):
        if os.getpid() != here:
            os.write(tell, b"x")
            os._exit(9)
        if not results_seen:
            results_seen.append(os.read(taken, 1))  # so that the fork surely takes a task
        return index

    results_seen = []
    assert map_in_forks(work, 50, 2, lambda _: None) == list(range(50))
    assert results_seen == [b"x"]


def test_a_fleet_gives_the_same_report_on_one_core_and_on_two(repo, monkeypatch):
    for index in range(120):
        compose = f"services:\n  llm: {{image: 'vllm/vllm-openai:v0.22.0', command: m --max-num-seqs {index}k}}\n"
        ledger = f"version: 1\nsources: {{svc: .env}}\nguards: {{small: svc.N < 100}}\n# {index}\n"
        repo.write({f"n{index}/compose.yaml": compose, f"n{index}/ledger.yaml": ledger, f"n{index}/.env": f"N={index}"})
    monkeypatch.setattr("pinledger.check.batches._can_fork_safely", lambda: True)
    reports = []
    for cores in ({0}, {0, 1}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: cores)
        reports.append((repo.run("check").out, repo.json("check")))
    assert reports[0] == reports[1]
    assert sum(finding["guard"] == "small" for finding in reports[1][1]["findings"]) == 20


@pytest.mark.parametrize(("folders", "files"), [(0, 0), (1, 1), (300, 5), (2, 500)])
def test_batches_hold_each_path_once_and_split_only_a_crowded_folder(folders, files):
    paths = [f"d{folder:03}/f{file:03}" for folder in range(folders) for file in range(files)]
    batches = in_batches(paths, list)
    assert [path for batch in batches for path in batch] == paths
    assert all(len(batch) <= 228 for batch in batches)
    assert all(batch[0].endswith("f000") for batch in batches) == (files < 96)


@pytest.mark.parametrize("name", ["archon", "deepseek"])
def test_a_checked_ledger_is_freed_without_the_collector(repo, name):
    """A cycle that held each ledger would cost a fleet a tenth of its time."""
    workspace = Workspace(WorkTree(str(repo.copy_env(name).root)))
    gc.collect()
    gc.disable()
    try:
        assert len(check(workspace).ledgers) == 1
        assert not [one for one in gc.get_objects() if type(one) is Ledger and one.workspace is workspace]
    finally:
        gc.enable()
