import pytest
from engine_samples import raised, server, value
from floor_samples import GIB, LLAMA_8B, lock, tensor


@pytest.mark.parametrize(
    "program", ["mlx_lm.server", "mlx_lm server", "python3 -m mlx_lm.server", ".venv/bin/python -m mlx_lm server", "uv run mlx_lm.server", "uvx --from mlx-lm mlx_lm.server"]
)  # fmt: skip
def test_is_found_in_a_script(repo, program):
    (found,) = repo.write({"serve.sh": f"{program} --model org/m"}).json("scan")["servers"]
    assert (found["engine"], found["knobs"]["model"]["value"]) == ("mlx", "org/m")


@pytest.mark.parametrize("command", ["mlx_lm.generate --model m", "mlx_lm chat", "mlx_lm.server --help"])
def test_its_other_programs_are_no_servers(command):
    assert server(command) is None


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--max-tok=9 --flag-of-a-fork 1", []),
        ("--max-kv-size 4096", ["warning flag-unknown"]),
        ("--max-tokens 8k", ["error value-refused"]),
        ("--prompt-cache-bytes 4GiB", ["error value-refused"]),
        ("--chat-template-args {enable_thinking:false}", ["error value-refused"]),
        ("org/m", ["error argument-stray"]),
    ],
)
def test_refuses_what_argparse_does(flags, expected):
    assert raised(server(f"mlx_lm.server {flags}")) == expected


def test_knobs():
    mlx = server("mlx_lm.server --prompt-cache-bytes 1.5gb --decode-concurrency 4")
    assert [value(mlx, name) for name in ("prompt_cache_bytes", "slots", "max_tokens")] == [1_500_000_000, 4, 512]
    assert value(server("mlx_lm.server --draft-model org/d"), "slots") == 1


def test_model_and_draft_count_and_the_model_gives_the_window(repo):
    draft = (LLAMA_8B, [tensor("model.layers.0.mlp.up_proj.weight", 2)])
    repo.write({"serve.sh": "mlx_lm.server --model org/m --draft-model org/d"} | lock(d=draft))
    (found,) = repo.json("scan")["servers"]
    assert found["memory"] == {"weights": 17 * GIB, "cache": None}
    assert found["knobs"]["window"]["value"] == LLAMA_8B["max_position_embeddings"]
    ledger = "version: 1\nsources: {llm: serve.sh}\nhost: {gpus: {mac: {memory: 16 GiB, runs: [llm]}}}"
    assert [(each["severity"], each["rule"]) for each in repo.write({"ledger.yaml": ledger}).findings()] == [("warning", "cannot-fit")]  # fmt: skip


@pytest.mark.parametrize(("path", "expected"), [("/v1", []), ("", []), ("/api", ["client-address"])])
def test_client_is_linked(repo, path, expected):
    entry = f"{{model_name: a, litellm_params: {{model: openai/org/m, api_base: 'http://localhost:8080{path}'}}}}"
    repo.write({"serve.sh": "mlx_lm.server --model org/m", "litellm.yaml": f"model_list:\n  - {entry}"})
    assert repo.rules() == expected
