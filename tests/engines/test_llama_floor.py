"""llama.cpp's floor. tests/real/test_llama_floors.py asks the real llama-server about every architecture."""

import pytest
from gguf_shapes import IMAGE, deploy, memory_in_mib, metadata_of, write_lock

MIB = 2**20
KEY = "./models/m.gguf"
# Twelve layers of 10 MiB, each with 100 MiB of experts, between embeddings and an output of 50 MiB.
ROWS = [
    f"token_embd.weight F32 scalar {50 * MIB}",
    f"output.weight F32 scalar {50 * MIB}",
    f"blk.{{0-11}}.attn_q.weight F32 scalar {10 * MIB}",
    f"blk.{{0-11}}.ffn_up_exps.weight F32 scalar {100 * MIB}",
]


def memory(repo, flags, architecture="llama", changes=None, rows=ROWS, **service):
    write_lock(repo, {KEY: (metadata_of(architecture, changes), rows)})
    deploy(repo, flags, **service)
    return memory_in_mib(repo)


@pytest.mark.parametrize(
    ("architecture", "flags", "logged"),
    [
        ("llama", "-c 16384 -np 2 -fa off -ctk f32 -ctv bf16", 144.0),
        ("qwen3", "-c 0 -np 7 -b 256 -fa off -ctk q5_0 -ctv bf16", 197.53),
        ("deci", "-c 4096 -np 7 --swa-full -fa auto -ctk f32 -ctv q5_0", 43.07),
        ("gemma3", "-c 0 -np 7 -ub 4096 -fa auto -ctk q5_0 -ctv bf16", 162.26),
        ("gemma3n", "-c 15907 -np 1 --kv-unified -ub 100 -fa auto -ctk iq4_nl -ctv f16", 50.61),
        ("gemma4", "-c 4096 -np 2 --no-kv-unified -ub 100 -fa auto -ctk bf16 -ctv q5_0", 12.09),
        ("gpt-oss", "-c 39178 -np 1 -ub 4096 -fa on -ctk f16 -ctv bf16", 247.5),
        ("llama4", "-c 0 -np 3 --kv-unified -ub 4096 --override-kv llama4.context_length=int:10000 -fa on -ctk bf16 -ctv f32", 90.0),
        ("smallthinker", "-c 0 -np 3 -b 256 --override-kv smallthinker.context_length=int:10000 -fa auto -ctk f32 -ctv q5_0", 73.83),
        ("mimo2", "-c 4096 --no-kv-unified -ub 4096 -fa on -ctk f32 -ctv q5_0", 44.53),
        ("deepseek2", "-c 7438 -np 7 --no-kv-unified -ub 4096 -fa auto -ctk q4_0 -ctv q4_0", 9.23),
        ("glm4moe", "-c 9344 --kv-unified -b 4096 -ub 2048 -fa auto -ctk q8_0 -ctv bf16", 77.9),
        ("qwen35", "-c 16384 -np 2 --no-kv-unified -fa off -ctk f16 -ctv f16", 52.71),
        ("qwen35moe", "-c 16384 -np 7 -b 4096 -ub 2048 --swa-full --override-kv qwen35moe.context_length=int:10000 -fa auto -ctk q8_0 -ctv iq4_nl", 30.71),
        ("granitehybrid", "-c 16384 -np 1 --kv-unified -b 256 --swa-full -fa on -ctk q4_0 -ctv f16", 22.59),
        ("nemotron_h", "-c 16384 -np 3 --kv-unified -b 4096 -ub 2048 --swa-full -fa off -ctk iq4_nl -ctv f16", 23.64),
        ("lfm2", "-c 16384 --kv-unified -ub 4096 -fa off -ctk f32 -ctv f32", 20.06),
        ("falcon-h1", "-c 4096 -np 3 --no-kv-unified -b 4096 -ub 2048 --swa-full -fa on -ctk q5_0 -ctv bf16", 27.56),
        ("kimi-linear", "-c 4096 -np 1 -b 4096 -ub 2048 -fa off -ctk f16 -ctv f16", 7.14),
        ("mamba2", "-c 4096 -np 2 -ub 4096 -fa auto -ctk f32 -ctv iq4_nl", 6.28),
        ("rwkv7", "-c 4096 -np 2 --kv-unified -ub 4096 --swa-full -fa on -ctk q8_0 -ctv q8_0", 1.55),
        ("bert", "-c 4096 --no-kv-unified -fa auto -ctk q8_0 -ctv q4_1", 0),
    ],
)  # fmt: skip
def test_the_cache_is_what_b9222_logged(repo, architecture, flags, logged):
    assert memory(repo, flags, architecture)["cache"] == pytest.approx(logged, abs=0.015)


@pytest.mark.parametrize(
    ("flags", "weights", "cache"),
    [
        ("-ngl 99", 1370, 48),
        ("", 1370, 48),
        ("-ngl 0", 0, 0),
        ("-ngl 1", 50, 0),
        ("-ngl 4", 380, 12),
        ("-ngl 99 --no-kv-offload", 1370, 0),
        ("-ngl 99 --device none", 0, 0),
        ("-ngl 99 -sm none -mg -1", 0, 0),
        ("--cpu-moe", 170, 48),
        ("-ngl 99 --n-cpu-moe 5", 870, 48),
        ("-ngl 99 -ncmoe 2 -ncmoe 5", 870, 48),
        ("-ngl 4 -ncmoe 10", 280, 12),
        (r"-ngl 99 -ot blk\.[0-3]\.=CUDA0,exps=CPU", 570, 48),
        (r"-ngl 99 -ot exps=CPU -ot blk\.[0-3]\.=CUDA0", 170, 48),
        ("-ngl 99 -ot exps=CUDA_Host", 170, 48),
        ("-ngl 99 -ot blk.[[:digit:]]=CPU", None, None),
        ("-ngl 99 -ot (exps=CPU", None, None),
        ("-ngl 99 --rpc other:50052", None, None),
        ("-ngl ${LAYERS:?}", None, None),
    ],
)
def test_what_must_be_on_the_card(repo, flags, weights, cache):
    found = memory(repo, f"-c 8192 {flags}")
    assert (found["gpu_weights"], found["gpu_cache"]) == (weights, cache)
    assert (found["weights"], found["cache"]) == (1420, 48)


@pytest.mark.parametrize(
    ("tag", "flags", "weights"),
    [
        ("server-b9222", "-ngl 99", 0),
        ("server", "-ngl 99", 0),
        ("server-cuda", "-ngl 4", 380),
        ("server-cuda-b5000", "", 0),
        ("server-cuda-b6300", "", None),
        ("server-cuda-b6800", "", 1370),
        ("server-cuda-b6800", "-ngl 4", 440),
        ("server-cuda-b6800", "-ngl 12", 1320),
        ("server-cuda-b7500", "-ngl 4", 330),
    ],
)
def test_the_build_decides_which_layers_are_offloaded(repo, tag, flags, weights):
    assert memory(repo, f"-c 8192 {flags}", image=f"{IMAGE.partition(':')[0]}:{tag}")["gpu_weights"] == weights


@pytest.mark.parametrize(
    ("flags", "cache", "least"),
    [("", None, 24), ("--fit-ctx 8192", None, 48), ("--fit off", 144, 144), ("-c 0", 144, 144)],
)
def test_fit_may_lower_only_a_context_that_is_not_set(repo, flags, cache, least):
    found = memory(repo, f"-ngl 99 {flags}")
    assert (found["cache"], found["gpu_cache"]) == (cache, least)


def test_tied_embeddings_are_loaded_again_as_the_output(repo):
    assert memory(repo, "-c 8192", rows=[ROWS[0], ROWS[2]])["gpu_weights"] == 170
    assert memory(repo, "-c 8192", "bert", rows=[ROWS[0], ROWS[2]])["gpu_weights"] == 120


def test_a_next_token_layer_counts_only_when_it_drafts(repo):
    plain, drafting = (memory(repo, f"-c 8192 -np 1 {more}", "qwen35moe") for more in ("", "--spec-type draft-mtp"))
    assert (plain["gpu_weights"], drafting["gpu_weights"]) == (1260, 1370)
    assert drafting["cache"] > plain["cache"]


@pytest.mark.parametrize(
    ("architecture", "changes", "flags"),
    [
        ("novel", {}, ""),
        ("llama", {"attention.head_count_kv": [2, 2]}, ""),
        ("llama", {"attention.head_count": "four"}, ""),
        ("llama", {"attention.head_count": 0}, ""),
        ("qwen35", {"ssm.inner_size": None}, ""),
        ("llama", {}, "-ctk turbo3"),
    ],
)
def test_only_the_weights_count_where_the_cache_is_not_known(repo, architecture, changes, flags):
    found = memory(repo, f"-c 8192 {flags}", architecture, changes)
    assert (found["gpu_weights"], found["gpu_cache"], found["cache"]) == (1370, None, None)


@pytest.mark.parametrize(
    ("flags", "weights", "cache"),
    [("", 1520, 96), ("-ngld 0", 1400, 48), ("--no-mmproj-offload", 1490, 96), ("--device CUDA1", 1370, 48)],
)
def test_a_draft_and_a_projector_add_to_the_model(repo, flags, weights, cache):
    projector = ({"general.architecture": "clip"}, [f"v.blk.{{0-2}}.attn_q.weight F32 scalar {10 * MIB}"])
    llama = metadata_of("llama")
    write_lock(repo, {KEY: (llama, ROWS), "./models/d.gguf": (llama, [ROWS[2]]), "./models/p.gguf": projector})
    deploy(repo, f"-c 8192 -ngl 99 -md /models/d.gguf --mmproj /models/p.gguf {flags}")
    assert memory_in_mib(repo) == {"weights": 1570, "cache": 96, "gpu_weights": weights, "gpu_cache": cache}


def verdicts(repo, flags, gib, count=1, **service):
    write_lock(repo, {KEY: (metadata_of("llama"), ROWS)})
    deploy(repo, flags, card={"memory": f"{gib} GiB", "count": count}, **service)
    found = repo.json("check")["findings"]
    return [f"{each['severity']} {each['rule']}" for each in found if each["rule"].endswith(("-fit", "-cpu"))]


@pytest.mark.parametrize(
    ("flags", "service", "expected"),
    [
        ("-ngl 99", {}, ["error cannot-fit"]),
        ("--fit off", {}, ["error cannot-fit"]),
        ("-ncmoe 1", {}, ["error cannot-fit"]),
        ("", {}, ["warning spills-to-cpu"]),
        ("-ngl auto", {}, ["warning spills-to-cpu"]),
        ("-ngl 4", {}, []),
        ("-ngl 99 -ncmoe 6", {}, ["warning unlikely-to-fit"]),
        ("-ngl 99 --cpu-moe", {}, []),
        ("-ngl 99 --offload-experts-somehow", {}, ["warning cannot-fit"]),
        ("-ngl 99", {"image": IMAGE.replace("cuda", "vulkan")}, ["warning spills-to-cpu"]),
        ("-ngl 99", {"image": IMAGE.replace("-cuda", "")}, []),
        ("-ngl 99", {"environment": {"GGML_CUDA_ENABLE_UNIFIED_MEMORY": "1"}}, []),
    ],
)
def test_a_shortfall_is_an_error_only_where_the_start_must_fail(repo, flags, service, expected):
    assert verdicts(repo, f"-c 8192 {flags}", 1, **service) == expected


@pytest.mark.parametrize(
    ("flags", "count", "fails"),
    [("", 2, False), ("-ts 1,1", 2, False), ("-ts 9,1", 2, True), ("-ts 9,1,9", 2, False), ("-ts 9,1 -sm row", 2, False), ("-ts 1,0", 2, True), ("-sm none", 2, True), ("--device CUDA1", 2, True)],
)  # fmt: skip
def test_the_split_decides_which_cards_help(repo, flags, count, fails):
    assert verdicts(repo, f"-c 8192 -ngl 99 {flags}", 1, count) == ["error cannot-fit"] * fails
