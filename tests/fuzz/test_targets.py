import pytest
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_target_takes_its_seeds_and_their_halves(name):
    target = TARGETS[name]
    assert target.seeds
    for seed in target.seeds:
        target.run(seed)
        target.run(seed[: len(seed) // 2])
