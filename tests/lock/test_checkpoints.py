import json
import struct

import pytest
from model_samples import CONFIG, LAYER_BYTES, checkpoint, safetensors, write_files

from pinledger.lock.checkpoints import read_checkpoint
from pinledger.lock.errors import ModelError
from pinledger.lock.files import LocalFile

JUST_CONFIG = {"config.json": json.dumps(CONFIG).encode()}
OTHER = safetensors({"layers.0.w": (64, 64)})


def read(folder, files):
    write_files(folder, files)
    return read_checkpoint(files, lambda name: LocalFile(str(folder / name)))


def index(*shards):
    return {"model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(shards))}).encode()}


def header(content):
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    return {"model.safetensors": struct.pack("<Q", len(text)) + text + bytes(64)}


@pytest.mark.parametrize(
    "copy", ["consolidated.safetensors", "original/model.safetensors", "pytorch_model.bin", "adapter_model.safetensors"]
)
def test_a_second_copy_is_not_counted(tmp_path, copy):
    record = read(tmp_path, checkpoint() | {copy: OTHER})
    assert (record.weight_bytes, record.download_bytes) == (LAYER_BYTES, len(safetensors()))
    assert (record.config, record.tensors) == (CONFIG, ["model.layers.{0-3}.mlp.up_proj.weight BF16 512x256 262144"])


def test_an_index_decides_which_files_count(tmp_path):
    files = (
        JUST_CONFIG | index("a.safetensors", "b.safetensors") | {"a.safetensors": safetensors(), "b.safetensors": OTHER}
    )
    assert read(tmp_path, files | {"old.safetensors": safetensors({"x": (9,)})}).weight_bytes == LAYER_BYTES + 8192


def test_mistral_s_own_layout_is_read_when_it_is_the_only_one(tmp_path):
    record = read(tmp_path, {"params.json": b'{"dim": 64}', "consolidated.safetensors": OTHER})
    assert (record.config, record.weight_bytes) == ({"dim": 64}, 8192)


def test_pickled_weights_give_only_their_size(tmp_path):
    record = read(tmp_path, JUST_CONFIG | {"pytorch_model.bin": bytes(5000), "training_args.bin": bytes(70)})
    assert (record.format, record.weight_bytes, record.tensors) == ("pytorch", 5000, [])


def test_modelopt_s_own_file_gives_the_quantization(tmp_path):
    record = read(
        tmp_path, checkpoint() | {"hf_quant_config.json": b'{"quantization": {"kv_cache_quant_algo": "FP8"}}'}
    )
    assert record.config["quantization_config"] == {"quant_method": "modelopt", "kv_cache_quant_algo": "FP8"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_have_a_byte_order_mark(tmp_path, encoding):
    assert read(tmp_path, checkpoint() | {"config.json": json.dumps(CONFIG).encode(encoding)}).config == CONFIG


ROW = {"dtype": "U8", "shape": [8], "data_offsets": [0, 8]}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "no safetensors or PyTorch weights"),
        (index("a.safetensors", "../b.safetensors") | {"a.safetensors": OTHER}, "1 of the 2 files"),
        ({"model-00001-of-00002.safetensors": OTHER}, "numbered weight files are missing"),
        ({"model.safetensors": OTHER[:30]}, "truncated within its header"),
        ({"model.safetensors": OTHER[:-1]}, "truncated: its header describes"),
        ({"model.safetensors": b"\xff" * 64}, "claims more than 100 MB"),
        (header(b"[" * 100_000), "not that of a safetensors file"),
        (header(b'{"\xff": 1}'), "not that of a safetensors file"),
        (header({}), "no tensors"),
        (header({"a": ROW | {"shape": [-1]}}), "not that of a safetensors file"),
        (header({"a": ROW, "b": ROW}), "overlap"),
        (checkpoint() | {"config.json": b'{"hidden_size": 4'}, "not a JSON object"),
        (checkpoint(**{f"size{n}": n for n in range(9000)}), "too large to record"),
        (checkpoint(odd={"cycle": 1, "length": 2}), "cannot be recorded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_checkpoint_is_a_clear_error(tmp_path, files, said):
    with pytest.raises(ModelError, match=said):
        read(tmp_path, JUST_CONFIG | files)
