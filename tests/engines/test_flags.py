from importlib import import_module

import pytest

from pinledger.engines.flags import history_of
from pinledger.engines.registry import ROWS


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.module)
def test_what_an_engine_declares_is_in_its_table(row):
    engine = import_module(f"pinledger.engines.{row.module}").ENGINE
    flags = [flag for flags in engine.history.rows.values() for flag in flags]
    assert set(engine.knobs) <= {flag.knob for flag in flags}
    assert {*engine.roles.values(), *row.signature} <= set(engine.history.at(None))


def test_a_version_between_two_that_were_read_has_the_flags_of_both():
    history = history_of("vllm")
    assert [("--swap-space" in history.at(v)) for v in ((0, 17, 0), (0, 17, 1), (0, 18, 0))] == [True, True, False]
    assert [history.covers(v) for v in ((0, 5, 0), (0, 35, 3), (0, 36, 0))] == [False, True, False]
