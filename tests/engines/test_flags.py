import pytest

from pinledger.engines import vllm
from pinledger.engines.registry import ENGINES


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
def test_what_an_engine_declares_is_in_its_table(engine):
    flags = [flag for flags in engine.grammar.history.rows.values() for flag in flags]
    assert set(engine.grammar.knobs) <= {flag.knob for flag in flags}
    assert {*engine.grammar.roles.values(), *engine.signs.signature} <= set(engine.grammar.history.at(None))


def test_a_version_between_two_that_were_read_has_the_flags_of_both():
    history = vllm.ENGINE.grammar.history
    assert [("--swap-space" in history.at(v)) for v in ((0, 17, 0), (0, 17, 1), (0, 18, 0))] == [True, True, False]
    assert [history.covers(v) for v in ((0, 5, 0), (0, 35, 3), (0, 36, 0))] == [False, True, False]
