import random

import pytest

from pinledger.models.tensors import Tensor, TensorGroup, fold


def test_layers_and_experts_fold_into_one_row():
    names = [f"model.layers.{layer}.mlp.experts.{n}.w1.weight" for layer in (3, 4, 5, 9) for n in range(256)]
    (group,) = fold(Tensor(name, "BF16", (8, 4), 64) for name in names)
    assert str(group) == "model.layers.{3-5,9}.mlp.experts.{0-255}.w1.weight BF16 8x4 64"
    assert (group.count, group.total_size, group.layers) == (1024, 65536, [3, 4, 5, 9])


@pytest.mark.parametrize("seed", range(20))
def test_rows_give_back_exactly_the_tensors_in_any_order(seed):
    chance = random.Random(seed)
    names = {
        chance.choice(["blk.{}.q", "{}.e.{}.w", "out", "a.{}.b.{}.{}", "x.007.{}"]).format(
            *chance.choices(range(5), k=3)
        )
        for _ in range(150)
    }
    tensors = [Tensor(name, *chance.choice([("F32", (), 4), ("Q4_K", (256, 2), 288)])) for name in sorted(names)]
    rows = list(map(str, fold(tensors)))
    assert sorted(tensor for row in rows for tensor in TensorGroup.parse(row).tensors()) == tensors
    assert list(map(str, fold(chance.sample(tensors, len(tensors))))) == rows


def test_a_name_cannot_break_its_row():
    (group,) = fold([Tensor("a {0-9}\nb", "F32", (1,), 4)])
    assert TensorGroup.parse(str(group)).count == 1
