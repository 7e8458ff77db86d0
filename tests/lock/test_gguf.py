import random
import struct

import pytest
from model_samples import GGUF_BYTES, GGUF_TENSORS, METADATA, gguf, write_files

from pinledger.lock.errors import ModelError
from pinledger.lock.files import LocalFile, RemoteFile
from pinledger.lock.gguf import read_gguf
from pinledger.lock.gguf_choice import choose_gguf
from pinledger.models.keys import HubKey

VOCABULARY = {"tokenizer.ggml.tokens": [f"token{n}" for n in range(20_000)], "tokenizer.ggml.scores": [0.0] * 20_000}


def read(folder, files):
    write_files(folder, files)
    return read_gguf(next(iter(files)), lambda name: LocalFile(str(folder / name)))


def test_the_architecture_s_metadata_and_the_tensors_are_kept(tmp_path):
    shape = {"llama.rope.scaling.factor": 1.8, "llama.attention.head_count_kv": [0, 2, 0, 2]}
    data = gguf(METADATA | shape | VOCABULARY | {"general.name": "mine", "quantize.imatrix.file": "/home/me/x"})
    record = read(tmp_path, {"m.gguf": data})
    assert record.config == METADATA | shape | {"tokenizer.ggml.token_count": 20_000}
    assert record.tensors == ["blk.{0-3}.attn_q.weight Q4_K 256x256 36864", "token_embd.weight Q8_0 256x1000 272000"]
    assert (record.weight_bytes, record.download_bytes) == (GGUF_BYTES, len(data))


def test_a_fork_s_tensor_type_is_sized_by_its_place(tmp_path):
    record = read(tmp_path, {"m.gguf": gguf(tensors={"a": ((256, 8), "fork"), "b": ((256, 16), "fork")})})
    assert record.tensors == ["a TYPE_144 256x8 1088", "b TYPE_144 256x16 2176"]


def test_every_part_of_a_split_model_counts(tmp_path):
    first, second = (
        gguf(METADATA | {"split.count": 2, "split.no": 0}, {}),
        gguf({"split.count": 2, "split.no": 1}, GGUF_TENSORS),
    )
    with pytest.raises(ModelError, match=r"m-00002-of-00002\.gguf is missing"):
        read(tmp_path, {"m-00001-of-00002.gguf": first})
    with pytest.raises(ModelError, match="not named as the first"):
        read(tmp_path, {"m-00002-of-00002.gguf": second})
    assert read(tmp_path, {"m-00001-of-00002.gguf": first}).weight_bytes == GGUF_BYTES


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_remote_file_reads_like_a_local_one(tmp_path, host, honours_ranges):
    host.pages["/m.gguf"] = data = gguf(METADATA | VOCABULARY, {"a": ((4096, 1024), "F32")})
    host.honours_ranges = honours_ranges
    assert read_gguf("m.gguf", lambda name: RemoteFile(f"{host.url}/{name}", name)) == read(tmp_path, {"m.gguf": data})
    assert host.sent < 2**20 or not honours_ranges


def claiming(entry):
    return b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + struct.pack("<Q", 1) + b"k" + entry


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "truncated within its header"),
        (gguf()[:200], "truncated within its header"),
        (gguf()[:-1000], "truncated: its header describes"),
        (b"<html>Not found</html>", "not a GGUF file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer"),
        (b"GGUF" + struct.pack(">IQQ", 3, 1, 1), "little-endian"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 1), "claims"),
        (claiming(struct.pack("<IQ", 8, 2**62)), "claims more than"),
        (claiming(struct.pack("<IIQ", 9, 8, 2**40)), "claims more than"),
        (claiming(struct.pack("<IIQ", 9, 9, 1)), "unknown type 9"),
        (gguf(METADATA | {"general.alignment": 0}), "alignment"),
        (gguf(tensors={}), "no tensors"),
        (gguf({"general.name": "x"}), "no architecture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_header_is_a_clear_error(tmp_path, data, said):
    with pytest.raises(ModelError, match=said):
        read(tmp_path, {"m.gguf": data})


def test_no_damage_to_a_header_is_a_crash(tmp_path):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        data = bytearray(gguf(tensors={"a.0": ((32,), "F32"), "a.1": ((32,), "F32")}))
        data[chance.randrange(len(data) - 256)] = chance.randrange(256)
        try:
            assert read(tmp_path, {"m.gguf": data}).weight_bytes <= 256
        except ModelError:
            refused += 1
    assert refused > 50


FILES = [
    *("m-BF16.gguf", "m-F16.gguf", "m-Q8_0.gguf", "m-UD-Q4_K_XL.gguf", "m-imatrix-Q2_K.gguf", "mtp-m-Q8_0.gguf"),
    *("Q4_K_M/m-Q4_K_M-00002-of-00002.gguf", "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf"),
    *("mmproj-F16.gguf", "mmproj-F32.gguf", "mmproj-Q8_0.gguf", "other/mmproj-Q4_0.gguf"),
]


@pytest.mark.parametrize(
    ("selector", "file"),
    [
        (":latest", "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf"),
        (":f16", "m-F16.gguf"),
        (":Q4_K_XL", "m-UD-Q4_K_XL.gguf"),
        (":Q4_K_M#mmproj", "mmproj-Q8_0.gguf"),
        ("/m-BF16.gguf#mmproj", "mmproj-F16.gguf"),
        (":Q8_0#draft", "mtp-m-Q8_0.gguf"),
        (":Q8_0#eagle3", None),
    ],
)
def test_a_file_is_picked_as_llama_cpp_picks_it(selector, file):
    assert choose_gguf(HubKey.parse(f"hf://org/m{selector}"), FILES) == file


def test_a_quantization_that_is_not_there_lists_those_that_are():
    with pytest.raises(ModelError, match="no Q2_K file") as error:
        choose_gguf(HubKey("org/m", quant="Q2_K"), FILES)
    assert "m-Q8_0.gguf" in error.value.remedy and "mmproj" not in error.value.remedy
