import pytest
from model_samples import CONFIG, METADATA

from pinledger.core.findings import InputError
from pinledger.formats.document import to_plain
from pinledger.lock.records import TOO_LONG, lock_text, model_record
from pinledger.models.lock_file import AbsentModel, ModelRecord, UnreadModel, read_lock
from pinledger.models.tensors import Tensor
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

TENSORS = [
    Tensor("token_embd.weight", "Q8_0", (32, 10), 340),
    *(Tensor(f"blk.{n}.ffn_up_exps.weight", "F16", (8, 8), 128) for n in range(4)),
]
RECORDS = {
    "./m.gguf": model_record("gguf", METADATA, TENSORS, 1000),
    "hf://org/gated": ModelRecord(unread="it is gated"),
    "hf://org/m:Q8_0#mmproj": ModelRecord(absent=True),
}
TEXT = lock_text(RECORDS)


def read(repo, text):
    repo.write({"models.lock.yaml": text if isinstance(text, bytes) else text.encode()})
    return read_lock(Workspace(WorkTree(str(repo.root))))


def config_after_locking(repo, config):
    return to_plain(read(repo, lock_text({"m": model_record("safetensors", config, TENSORS, 1)})).entries["m"].config)


def test_a_repository_may_have_no_lock(repo):
    assert read_lock(Workspace(WorkTree(str(repo.root)))) is None


def test_figures_are_located_in_the_lock(repo):
    model, unread, absent = read(repo, TEXT).entries.values()
    total, experts = model.weights("all"), model.weights("experts", lambda group: "_exps." in group.pattern)
    assert (total.value.low, total.span.text, total.note) == (852, "852", f"models.lock.yaml:{total.span.line}")
    assert (experts.value.low, experts.span.text) == (512, "blk.{0-3}.ffn_up_exps.weight F16 8x8 128")
    assert (model.download("d").span.text, model.metadata("block_count").span.text) == ("1000", "4")
    assert isinstance(unread, UnreadModel) and unread.reason == "it is gated" and isinstance(absent, AbsentModel)


@pytest.mark.parametrize(
    "saved", [TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig"), TEXT.encode("utf-16")]
)
def test_what_is_read_is_written_back_the_same(repo, saved):
    assert lock_text(read(repo, saved).records) == TEXT


def test_a_config_keeps_its_values_and_their_types(repo):
    text = {
        "layer_types": (["sliding"] * 5 + ["full"]) * 10 + ["sliding"] * 2,
        "heads": [0, 0, 8, 0, 8, 8, 0, 0, 1],
        "rope": None,
    }
    config = CONFIG | {
        "text_config": text,
        "odd": ["1e5", "yes", "null", "010", 1e-05, 1e7, True, "a: b", "模型"],
        "blocks": [{"a": [1] * 9}],
        "none": {},
    }
    assert config_after_locking(repo, config) == config
    assert "cycle: [sliding, sliding, sliding, sliding, sliding, full]\n" in repo.read("models.lock.yaml")


def test_a_config_loses_noise_secrets_and_paths(repo):
    noise = {
        "_name_or_path": "x",
        "eos_token_id": 2,
        "rms_norm_eps": 1e-5,
        "tower": "/home/me/clip",
        "hub_token": "abc",
        "note": "hf_" + "a" * 30,
    }
    scheme = {"quant_method": "fp8", "ignore": [f"model.layers.{n}.mlp.gate" for n in range(90)]}
    assert config_after_locking(repo, CONFIG | noise | {"quantization_config": scheme}) == CONFIG | {
        "quantization_config": scheme | {"ignore": TOO_LONG}
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must hold just"),
        (TEXT.replace("version: 1", "version: 2"), "has version 2"),
        (TEXT.replace("  ./m", "<<<<<<< HEAD\n=======\n>>>>>>> other\n  ./m"), "unfinished merge"),
        (TEXT.replace("{0-3}", "{0-2}"), "add up to 724"),
        (TEXT.replace("{0-3}", "{0-999999}.{0-999999}"), "not a tensor's name"),
        (TEXT.replace("852", "lots"), "Expected `int"),
        (TEXT[: TEXT.index("    tensors")], "add up to 0"),
        (TEXT.replace("    format: gguf\n", ""), "lacks its format"),
        (TEXT.replace("count: 4", "count: {cycle: [1], length: 999999999}"), "a cycle needs"),
        (TEXT + "  ./m.gguf: {absent: true}\n", "given twice"),
    ],
)
def test_a_damaged_lock_is_a_clear_error(repo, text, said):
    with pytest.raises(InputError) as error:
        read(repo, text)
    (finding,) = error.value.findings
    assert said in finding.message and finding.span.path == "models.lock.yaml" and "pinledger" in finding.remedy
