"""Compares llama.cpp's floor with what the real llama-server allocates, for small models and seeded random flags.

LLAMA_FLOOR_ROUNDS sets how many command lines each architecture is tried with.
"""

import os
import random
import shutil
from pathlib import Path

import pytest
from gguf_shapes import IMAGE, deploy, memory_in_mib, metadata_of
from llama_oracle import allocated, installed_build, write_stand_in

from pinledger.models.gguf_architectures import ARCHITECTURES

pytestmark = pytest.mark.real

ROUNDS = int(os.environ.get("LLAMA_FLOOR_ROUNDS", "2"))
CACHE_TYPES = ("f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1")
LEARNED_POSITIONS = ("bert", "gpt2", "jina-bert-v3", "mpt", "nomic-bert", "nomic-bert-moe", "starcoder")
VARIANTS = [
    ("deepseek2", {"attention.key_length_mla": None, "attention.value_length_mla": None, "attention.head_count_kv": 4, "attention.key_length": 96, "attention.value_length": 64}),
    ("exaone4", {"block_count": 30}),
    ("gemma2", {"attention.sliding_window": None}),
    ("gemma3", {"attention.sliding_window": None}),
    ("gemma3", {"attention.sliding_window_pattern": 4}),
    ("gemma4", {"attention.shared_kv_layers": None}),
    ("lfm2", {"attention.sliding_window": None}),
    ("llama", {"attention.head_count_kv": None}),
    ("llama4", {"attention.sliding_window": None}),
    ("llama4", {"attention.sliding_window": 0}),
    ("olmo2", {"attention.sliding_window": None}),
    ("qwen35", {"full_attention_interval": 3}),
    ("smallthinker", {"attention.sliding_window": None}),
]  # fmt: skip


def random_flags(dice, architecture):
    """Only what llama-server accepts: quantized values need flash attention, and a latent cache has one type."""
    flags = [f"-c {dice.choice([dice.randrange(2000, 40000), 4096, 16384, 0])}"]
    key = (
        "attention.sliding_window"
        if architecture in LEARNED_POSITIONS
        else dice.choice(["attention.sliding_window", "context_length"])
    )
    for options in (
        ["", "-np 1", "-np 2", "-np 3", "-np 7"],
        ["", "", "--kv-unified", "--no-kv-unified"],
        ["", "", "-ub 100", "-b 256", "-b 4096 -ub 2048", "-ub 4096"],
        ["", "", "", "--swa-full"],
        ["", "", f"--override-kv {architecture}.{key}=int:{dice.choice([500, 10000])}"],
    ):
        flags.append(dice.choice(options))
    flash = "off" if architecture == "grok" else dice.choice(["on", "auto", "off"])
    keys = dice.choice(CACHE_TYPES[:3] if flash == "off" and ARCHITECTURES[architecture].may_be_latent else CACHE_TYPES)
    values = dice.choice(CACHE_TYPES[:3] if flash == "off" else CACHE_TYPES)
    values = keys if ARCHITECTURES[architecture].may_be_latent else values
    return " ".join([*flags, f"-fa {flash} -ctk {keys} -ctv {values}"])


def write_model(repo, metadata, name="m", without=()):
    (repo.root / "models").mkdir(exist_ok=True)
    write_stand_in(repo.root / "models" / f"{name}.gguf", metadata, without)


def compare(repo, flags, contexts=1, env=None):
    """Return our figures and llama-server's buffers, in MiB. --fit would load the model several times."""
    flags += " --fit off"
    deploy(repo, flags, IMAGE.replace("9222", installed_build()))
    assert repo.run("lock").code == 0
    words = f"-m /models/m.gguf {flags}".replace("/models/", f"{repo.root}/models/").split()
    return memory_in_mib(repo), allocated(words, contexts, env)


def near(sizes, kinds, device=""):
    """Within 0.1%, or the two decimals that each buffer is logged with."""
    size = sum(size for (at, kind), size in sizes.items() if kind in kinds and at.startswith(device))
    return pytest.approx(size, rel=0.001, abs=0.015)


@pytest.mark.parametrize(("architecture", "changes"), [(name, {}) for name in ARCHITECTURES] + VARIANTS)
def test_the_cache_is_what_llama_server_allocates(repo, architecture, changes):
    write_model(repo, metadata_of(architecture, changes))
    dice = random.Random(f"{architecture} {changes}")
    for flags in (random_flags(dice, architecture) for _ in range(ROUNDS)):
        ours, real = compare(repo, flags)
        assert ours["cache"] == near(real, ("KV", "RS")), flags


@pytest.mark.parametrize(
    ("architecture", "flags"),
    [
        ("qwen35moe", "-c 8192 -np 1 --spec-type draft-mtp --spec-draft-n-max 2"),
        ("qwen35moe", "-c 9000 -np 2 --spec-type draft-mtp -ctk q8_0 -ctv q8_0"),
        ("qwen35moe", "-c 8192 --spec-type draft-mtp --spec-draft-n-max 3 -ctkd q4_0 -ctvd q4_0"),
        ("llama", "-c 9000 -np 3 -md /models/draft.gguf -ctk q8_0"),
        ("llama", "-c 8192 -md /models/draft.gguf -ctkd q8_0 -ctvd q4_0"),
    ],
)
def test_a_draft_has_a_cache_of_its_own(repo, architecture, flags):
    write_model(repo, metadata_of(architecture))
    write_model(repo, metadata_of("gemma3"), "draft")
    ours, real = compare(repo, flags, contexts=2)
    assert ours["cache"] == near(real, ("KV", "RS"))


@pytest.fixture
def software_gpus():
    """Mesa's lavapipe stands in for two cards. llama.cpp takes it for a GPU only when it is named."""
    prefix = Path(os.environ.get("LAVAPIPE_PREFIX") or Path(shutil.which("llama-server")).resolve().parent.parent)
    if (driver := next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"), None)) is None:
        pytest.skip("conda-forge's mesa-lavapipe is not installed beside llama-server")
    return {"VK_ICD_FILENAMES": str(driver), "GGML_VK_VISIBLE_DEVICES": "0,0"}


@pytest.mark.parametrize(
    ("architecture", "flags"),
    [
        ("llama", ""),
        ("llama", "-ngl 1"),
        ("llama", "-ngl 12 -ts 3,1"),
        ("llama", "-ngl all --no-kv-offload"),
        ("llama", "-ngl 99 --device none"),
        ("llama", r"-ngl 3 -ot blk\.[01]\.ffn=Vulkan1,ffn_up=CPU"),
        ("gemma3", "-ngl 8 -sm none -mg 1"),
        ("gemma3", "-ngl 99 -ot token_embd=CPU"),
        ("gemma4", "-ngl 6"),
        ("qwen35", "-ngl 7 -np 2"),
        ("qwen3moe", "--cpu-moe"),
        ("qwen3moe", "-ngl 10 --n-cpu-moe 5"),
        ("gpt-oss", r"-ngl 99 -ot \.([4-9]|1[0-9])\.ffn_(up|down)_exps=CPU -ncmoe 2"),
        ("glm4moe", "-ngl 5"),
        ("bert", "-ngl 99"),
    ],
)
def test_what_is_on_the_cards(repo, software_gpus, architecture, flags):
    write_model(
        repo, metadata_of(architecture, {"vocab_size": 4096}), without=["^output.weight"] * ("gemma" in architecture)
    )
    ours, real = compare(repo, f"-c 8192 {flags}", env=software_gpus)
    assert ours["gpu_cache"] == near(real, ("KV", "RS"), ("Vulkan0", "Vulkan1"))
    on_cards = real["Vulkan0", "model"] + real["Vulkan1", "model"]
    assert 0.97 * on_cards <= ours["gpu_weights"] <= on_cards + 0.01


@pytest.mark.parametrize(("architecture", "split"), [("gemma3", "3,1"), ("qwen35", "0.3,0.7")])
def test_an_uneven_split_fails_just_where_its_fullest_card_is_too_small(repo, software_gpus, architecture, split):
    write_model(repo, metadata_of(architecture))
    flags = f"-c 8192 -ngl 99 -ts {split}"
    _, real = compare(repo, flags, env=software_gpus)
    fullest = max(sum(size for (at, _), size in real.items() if at == card) for card in ("Vulkan0", "Vulkan1"))
    for share, fails in ((0.98, True), (1.001, False)):
        deploy(repo, flags, card={"memory": f"{round(fullest * share * 1024)} KiB", "count": 2})
        assert ("cannot-fit" in repo.rules()) == fails
