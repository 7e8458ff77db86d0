import pytest


def with_card(repo, card, guard="1 < 2"):
    return repo.write({"ledger.yaml": f"version: 1\nhost:\n  gpus:\n    gpu: {{{card}}}\nguards: {{g: {guard}}}\n"})


def test_a_product_gives_the_memory_and_is_pinned_with_its_count(repo):
    with_card(repo, "product: RTX 4090, count: 4", "host.gpus.gpu.memory * host.gpus.gpu.count == 98256 MiB")
    assert repo.run("update").code == 0
    pins = repo.read("ledger.pins.yaml")
    for line in ("memory: 24,564 MiB", "count: 4", "product: RTX 4090"):
        assert f"host.gpus.gpu.{line}\n" in pins
    assert "RTX 4090 24GB, as nvidia-smi reports it" in repo.run("explain", "host.gpus.gpu.memory").out


@pytest.mark.parametrize("product", ["RTX 4090", "A100", "a card of next year"])
def test_a_stated_memory_wins(repo, product):
    assert with_card(repo, f"product: {product}, memory: 48 GiB", "host.gpus.gpu.memory == 48 GiB").findings() == []


@pytest.mark.parametrize(
    ("card", "said", "remedy"),
    [
        ("product: A100", "A100 comes in several sizes", "write A100 40GB or A100 80GB"),
        ("product: RXT 4090", "not in the catalogue", "did you mean RTX 4090 24GB?"),
        ("product: RTX 4090 48GB", "not in the catalogue", "give its `memory:` too"),
        ("product: 2x RTX 3090", "not in the catalogue", "`product: RTX 3090` and `count: 2`"),
        ("count: 2", "no product and no memory", "add `product:`"),
        ("product: L4, count: 0", "not a number of cards", "whole number"),
        ("product: L4, count: 1.5", "not a number of cards", "whole number"),
    ],
)
def test_a_card_that_cannot_be_told_is_one_error_at_its_line(repo, card, said, remedy):
    (finding,) = with_card(repo, card, "host.gpus.gpu.memory > 1 GiB").findings()
    assert (finding["rule"], finding["line"]) == ("ledger-invalid", 4)
    assert said in finding["message"]
    assert remedy in finding["remedy"]
