import pytest
from gguf_shapes import deploy, memory_in_mib, metadata_of, write_lock

MIB = 2**20
ROWS = [f"token_embd.weight F32 scalar {50 * MIB}", f"blk.{{0-11}}.attn_q.weight F32 scalar {10 * MIB}"]


def serve(repo, variables, version="0.24.0", card=None, script="ollama pull small"):
    environment = {f"OLLAMA_{name}": value for name, _, value in (each.partition("=") for each in variables.split())}
    deploy(repo, "", f"ollama/ollama:{version}", card, command=["serve"], environment=environment)
    repo.write({"setup.sh": f"#!/bin/sh\n{script}\n"})


def memory(repo, variables, version="0.24.0", architecture="llama", changes=None):
    write_lock(repo, {"ollama://small:latest": (metadata_of(architecture, changes), ROWS)})
    serve(repo, variables, version)
    return memory_in_mib(repo)


# A llama of these shapes caches 6 MiB for each 1,024 tokens, and was trained for 24,576.
@pytest.mark.parametrize(
    ("variables", "version", "cache"),
    [
        ("", "0.5.7", 12),
        ("", "0.12.0", 24),
        ("CONTEXT_LENGTH=8192", "0.24.0", 48),
        ("CONTEXT_LENGTH=131072", "0.24.0", 144),
        ("CONTEXT_LENGTH=8192 NUM_PARALLEL=4", "0.24.0", 192),
        ("CONTEXT_LENGTH=8192", "0.9.0", 48),
        ("CONTEXT_LENGTH=8192 KV_CACHE_TYPE=q8_0", "0.24.0", 48),
        ("CONTEXT_LENGTH=8192 KV_CACHE_TYPE=Q8_0 FLASH_ATTENTION=1", "0.24.0", 25.5),
        ("CONTEXT_LENGTH=8192 KV_CACHE_TYPE=q4_0", "0.30.0", 13.5),
    ],
)
def test_the_cache_is_the_context_for_each_request(repo, variables, version, cache):
    assert memory(repo, variables, version) == {"weights": 170, "cache": cache, "gpu_weights": 170, "gpu_cache": cache}


def test_a_default_context_that_depends_on_the_cards_counts_at_its_least(repo):
    found = memory(repo, "")
    assert (found["cache"], found["gpu_cache"]) == (None, 24)


@pytest.mark.parametrize(("architecture", "changes"), [("qwen3vl", {}), ("llama", {"pooling_type": 3})])
def test_some_models_serve_one_request_at_a_time(repo, architecture, changes):
    assert memory(repo, "CONTEXT_LENGTH=8192 NUM_PARALLEL=4", "0.24.0", architecture, changes)["cache"] == 48


def test_ollamas_own_name_for_an_architecture_is_known(repo):
    assert memory(repo, "CONTEXT_LENGTH=8192", architecture="gptoss")["cache"] == 24 + 2.25


@pytest.mark.parametrize(
    ("parameters", "weights", "cache"),
    [({"/ollama.num_ctx": 2048}, 170, 12), ({"/ollama.num_gpu": 0}, 0, 0), ({"/ollama.num_gpu": 5}, None, None)],
)
def test_a_models_own_parameters_win(repo, parameters, weights, cache):
    found = memory(repo, "CONTEXT_LENGTH=8192", changes=parameters)
    assert (found["gpu_weights"], found["gpu_cache"]) == (weights, cache)


def test_models_take_turns_so_the_largest_counts(repo):
    llama = metadata_of("llama")
    write_lock(repo, {"ollama://small:latest": (llama, ROWS[1:]), "ollama://large:latest": (llama, ROWS)})
    serve(repo, "CONTEXT_LENGTH=8192", script="ollama pull large\nollama pull small")
    assert memory_in_mib(repo)["gpu_weights"] == 170


@pytest.mark.parametrize(
    ("variables", "gib", "spills"),
    [("", 16, False), ("", 24, False), ("", 48, True), ("CONTEXT_LENGTH=32768", 48, False), ("CONTEXT_LENGTH=65536", 24, True)],
)  # fmt: skip
def test_it_spills_and_its_default_context_grows_with_the_card(repo, variables, gib, spills):
    wide = {"context_length": 262144, "attention.head_count_kv": 128}  # 12 GiB for 32,768 tokens
    write_lock(repo, {"ollama://small:latest": (metadata_of("llama", wide), ROWS)})
    serve(repo, variables, card={"memory": f"{gib} GiB"})
    found = [each for each in repo.json("check")["findings"] if each["rule"].endswith(("-fit", "-cpu"))]
    assert [each["rule"] for each in found] == ["spills-to-cpu"] * spills


@pytest.mark.parametrize(
    "command", ["ollama create long -f ./Modelfile", "ollama create long", "docker exec llm ollama create --file=/models/Modelfile long"]
)  # fmt: skip
@pytest.mark.parametrize(
    "modelfile",
    [
        "FROM small\nPARAMETER num_ctx 16384\n",
        '\ufeff# FROM other\r\nfrom small:latest\r\n\r\nparameter num_ctx 1\r\nPARAMETER  num_ctx "16384" \r\n',
        'FROM small\nPARAMETER num_ctx 16384\nSYSTEM """Say "this":\nPARAMETER num_ctx 5\n"""\n',
    ],
)
def test_a_modelfile_sets_the_context_of_its_base(repo, command, modelfile):
    write_lock(repo, {"ollama://small:latest": (metadata_of("llama"), ROWS)})
    serve(repo, "CONTEXT_LENGTH=8192", script=f"ollama pull small\n{command}\nollama run long")
    repo.write({"models/Modelfile" if "docker" in command else "Modelfile": modelfile})
    assert memory_in_mib(repo)["gpu_cache"] == 96
    assert "model-unlocked" not in repo.rules()
