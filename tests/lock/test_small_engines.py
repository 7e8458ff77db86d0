import pytest
from model_samples import LAYER_BYTES, checkpoint, write_cached

TEI = "docker run -v ./hub:/data ghcr.io/huggingface/text-embeddings-inference:1.9 --model-id org/m"


@pytest.mark.parametrize(
    ("command", "is_mounted"),
    [(TEI, True), ("MODEL_ID=org/m text-embeddings-router", False), ("mlx_lm.server --model org/m", False)],
)
def test_model_is_locked(repo, cache, command, is_mounted):
    write_cached(repo.root / "hub" if is_mounted else cache, "org/m", checkpoint())
    assert repo.write({"serve.sh": command}).run("lock").code == 0
    assert repo.json("scan")["servers"][0]["memory"]["weights"] == LAYER_BYTES
