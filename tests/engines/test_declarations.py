import pytest
from engine_samples import VLLM, server

from pinledger.engines.constraints import SOME_VERSIONS, Constraint, Versions
from pinledger.engines.engine import Unsupported
from pinledger.engines.registry import ENGINES


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.name)
def test_every_knob_that_an_engine_declares_is_in_its_table(engine):
    named = [engine.window.knob, *engine.ranks.sizes, engine.ranks.nodes, *engine.ranks.device_knobs]
    named += [*engine.weight_locks, *(name for constraint in engine.constraints() for name in constraint.knobs)]
    if not isinstance(engine.model, Unsupported):
        named += [*engine.model.source, engine.model.served_name, *engine.model.overrides]
    if not isinstance(engine.gpu_share, Unsupported):
        named += [engine.gpu_share.knob, engine.gpu_share.fixed_cache]
    assert set(named) - {"", *(row.knob for rows in engine.grammar.history.rows.values() for row in rows)} == set()


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("vllm serve org/m", "org/m"),
        ("sglang serve --model org/m", "org/m"),
        ("llama-server -m cached.gguf -hf org/m:Q4_0", "org/m:Q4_0"),
        ("ds4-server -m m.gguf", "m.gguf"),
        ("ollama serve", None),
    ],
)
def test_the_knob_that_names_the_model(command, model):
    assert getattr(server(command).model_knob(), "value", None) == model


@pytest.mark.parametrize(
    ("image", "keys", "severity"),
    [
        (VLLM, {"versions": SOME_VERSIONS}, "error"),
        (VLLM, {"effect": "harmful"}, "warning"),
        ("vllm/vllm-openai:latest", {}, "error"),
        ("vllm/vllm-openai:latest", {"versions": Versions(since=(0, 10))}, "warning"),
        ("vllm/vllm-openai:v9.0.0", {"versions": SOME_VERSIONS}, "note"),
    ],
)
def test_the_severity_of_a_constraint_follows_its_certainty(image, keys, severity):
    constraint = Constraint(knobs=(), requires=lambda s: False, message="", fix="", upstream="", **keys)
    assert constraint.severity(server("m", image)) == severity


def test_a_range_of_versions_leaves_out_its_end_and_takes_an_unknown_version_as_the_newest():
    versions = [(0, 9), (0, 10, 0), (0, 12, 0), None]
    assert [Versions((0, 10), (0, 12)).include(version) for version in versions] == [False, True, False, False]
    assert Versions(since=(0, 10)).include(None)
