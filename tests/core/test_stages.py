from pinledger.core.stages import finish, in_step


def task(name, stages, log):
    for stage in range(stages):
        log.append(f"{name}{stage}")
        yield
    return name


def test_tasks_take_each_stage_together_and_answer_in_their_own_order():
    log = []
    assert in_step([task("a", 3, log), task("b", 0, log), task("c", 2, log)]) == ["a", "b", "c"]
    assert log == ["a0", "c0", "a1", "c1", "a2"]


def test_one_task_runs_to_its_end():
    log = []
    assert (finish(task("a", 2, log)), log) == ("a", ["a0", "a1"])
