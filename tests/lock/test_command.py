"""`pinledger lock`, and what the other commands make of its file."""

import json
import shutil
import subprocess
import sys

import pytest
from model_samples import COMMIT, GGUF_BYTES, LAYER_BYTES, METADATA, checkpoint, gguf, write_cached, write_files

LOCK = "models.lock.yaml"


def vllm(command="org/a --max-model-len 4096"):
    return f"services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: {command}\n    ipc: host\n"


def llama(flags="-c 4096", source="./models"):
    return f"services:\n  llm:\n    image: ghcr.io/ggml-org/llama.cpp:server-b9222\n    command: -m /models/m.gguf -np 1 {flags}\n    volumes: ['{source}:/models']\n"


def statuses(repo, *arguments):
    return {model["model"]: model["status"] for model in repo.json("lock", *arguments)["models"]}


@pytest.fixture
def locked(repo, cache):
    for name, length in ("a", 8192), ("b", 2048):
        write_cached(cache, f"org/{name}", checkpoint(max_position_embeddings=length))
    assert repo.write({"compose.yaml": vllm()}).run("lock").code == 0
    return repo


def test_it_says_what_it_did_and_writes_the_same_file_again(locked):
    before = locked.read(LOCK)
    result = locked.run("lock")
    assert (
        result.out == f"unchanged  hf://org/a  1 MiB, at {COMMIT[:9]}\n1 model (1 unchanged); the lock is up to date\n"
    )
    assert locked.read(LOCK) == before
    (model,) = locked.json("lock")["models"]
    assert (model["weight_bytes"], model["revision"], model["servers"]) == (
        LAYER_BYTES,
        COMMIT,
        [{"path": "compose.yaml", "name": "llm"}],
    )


def test_checks_use_the_lock_with_no_ledger_and_no_model(locked, cache):
    shutil.rmtree(cache)
    assert locked.rules() == []
    (finding,) = locked.edit("compose.yaml", "4096", "16384").findings()
    assert finding["rule"] == "window-above-model" and LOCK in json.dumps(finding)
    assert "ranks-do-not-divide" in locked.edit("compose.yaml", "16384", "4096 -tp 3").rules()


def test_a_gguf_s_metadata_serves_the_same_checks(repo):
    assert repo.write({"compose.yaml": llama(), "models/m.gguf": gguf()}).run("lock").code == 0
    (repo.root / "models/m.gguf").unlink()
    assert repo.rules() == []
    assert repo.edit("compose.yaml", "4096", "16384").rules() == ["window-above-model"]


def test_a_gguf_s_layers_give_the_size_of_a_checkpoint(repo):
    sizes = {
        "block_count": 64,
        "full_attention_interval": 4,
        "ssm.conv_kernel": 4,
        "ssm.state_size": 128,
        "ssm.group_count": 16,
        "ssm.time_step_rank": 48,
    }
    metadata = {"general.architecture": "qwen35"} | {f"qwen35.{key}": value for key, value in sizes.items()}
    ledger = "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\n"
    repo.write(
        {"compose.yaml": llama("-c 4096 --ctx-checkpoints 1"), "models/m.gguf": gguf(metadata), "ledger.yaml": ledger}
    ).run("lock")
    assert "149.6" in repo.run("explain", "llm.host_memory").out  # llama-server b9222 prints 149.62 MiB a sequence


def test_a_ledger_s_own_config_wins(locked):
    ledger = "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm, model: config.json}\n"
    assert locked.write({"ledger.yaml": ledger, "config.json": '{"max_position_embeddings": 1024}'}).rules() == [
        "window-above-model"
    ]


def test_a_model_that_was_never_tried_blocks(locked):
    (finding,) = locked.edit("compose.yaml", "org/a", "org/b").findings()
    assert (finding["rule"], finding["severity"]) == ("model-unlocked", "error") and "pinledger lock" in finding[
        "remedy"
    ]
    assert statuses(locked) == {"hf://org/b": "added", "hf://org/a": "removed"}
    assert locked.rules() == ["window-above-model"]


def test_models_that_could_not_be_read_are_recorded_and_said_once(locked):
    locked.write({f"{name}/compose.yaml": vllm(f"org/{name}") for name in "xyz"})
    result = locked.run("lock")
    assert result.code == 1 and result.out.count("error[model-unread]") == 3
    report = locked.json("check")
    assert [(f["severity"], f["message"][:22]) for f in report["findings"]] == [("note", "3 models are unchecked")]


def test_a_model_that_the_repository_does_not_name_is_a_note(locked):
    locked.write(
        {"a/compose.yaml": vllm("${MODEL} --port 80"), "b/compose.yaml": "services: {llm: {image: ollama/ollama}}"}
    )
    result = locked.run("lock")
    assert result.code == 0 and "MODEL has no value" in result.out and "names or pulls a model" in result.out
    assert "model-unread" in locked.run("check").out and locked.rules() == []


def test_naming_the_lock_checks_every_server(locked):
    assert locked.edit("compose.yaml", "4096", "16384").rules(LOCK) == ["window-above-model"]


def test_piped_manifests_are_locked_beside_the_repository(locked):
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: [{name: b, image: vllm/vllm-openai, args: [org/b]}]}}"
    assert "model-unlocked" in locked.run("check", "-", stdin=pod).out
    assert locked.run("lock", ".", "-", stdin=pod).code == 0
    assert "model-unlocked" not in locked.run("check", ".", "-", stdin=pod).out


def test_a_failure_loses_nothing(locked, cache):
    before = locked.read(LOCK)
    shutil.rmtree(cache)
    assert locked.run("lock").code == 1 and statuses(locked) == {"hf://org/a": "kept"}
    assert locked.write({"compose.yaml": vllm("[org/a")}).run("lock").code == 1
    assert locked.read(LOCK) == before


def test_a_path_keeps_the_entries_of_other_paths(locked):
    locked.write({"b/compose.yaml": vllm("org/b")})
    assert statuses(locked, "b") == {"hf://org/b": "added"}
    assert locked.run("lock", cwd="b").code == 0 and not (locked.root / "b" / LOCK).exists()
    assert locked.rules() == []


def test_a_damaged_lock_is_one_error_and_is_not_overwritten(locked):
    damaged = (
        locked.write({"b/compose.yaml": vllm("org/b --dtype nonsense")})
        .edit(LOCK, "format: safetensors", "format: [")
        .read(LOCK)
    )
    assert locked.rules() == ["syntax", "value-refused"]
    assert locked.run("lock").code == 1 and locked.read(LOCK) == damaged


def test_the_user_says_once_where_a_path_comes_from(repo, cache):
    write_cached(cache, "org/m-GGUF", {"m.gguf": gguf()})
    assert (
        "--from /models/m.gguf=hf://OWNER/REPO/FILE.gguf"
        in repo.write({"compose.yaml": llama(source="/srv/gguf")}).run("lock").out
    )
    assert repo.run("lock", "--from", "/models/m.gguf=org/m-GGUF").code == 0
    write_cached(cache, "org/m-GGUF", {"m.gguf": gguf(METADATA | {"llama.context_length": 1024})})
    assert list(statuses(repo).values()) == ["changed"] and repo.rules() == ["window-above-model"]
    assert "from: hf://org/m-GGUF/m.gguf" in repo.read(LOCK) and "/srv" not in repo.read(LOCK)


def test_a_copy_on_this_machine_is_read_and_its_path_is_not_recorded(repo, tmp_path):
    folder = write_files(tmp_path / "nas", {"m.gguf": gguf()})
    (model,) = repo.write({"compose.yaml": llama(source="/srv/gguf")}).json("lock", "--from", f"/models={folder}")[
        "models"
    ]
    assert model["weight_bytes"] == GGUF_BYTES and str(tmp_path) not in repo.read(LOCK)
    assert repo.run("lock").code == 0 and list(statuses(repo).values()) == ["kept"]


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("/models/m.gguf=org/m", "2 different places"),
        ("/other=org/m", "no server loads"),
        ("org/m", "not PATH=SOURCE"),
        ("./a/models=/no/such", "neither a path"),
    ],
)
def test_a_wrong_or_ambiguous_origin_is_refused(repo, statement, said):
    result = repo.write({"a/compose.yaml": llama(), "b/compose.yaml": llama()}).run("lock", "--from", statement)
    assert result.code == 2 and said in result.out and not (repo.root / LOCK).exists()


def test_an_ignored_env_file_does_not_change_a_path_s_key(repo, tmp_path):
    folder = write_files(tmp_path / "mine", {"m.gguf": gguf()})
    repo.write(
        {"compose.yaml": llama("-c 16384", "${MODELS:-./models}"), ".gitignore": ".env\n", ".env": f"MODELS={folder}\n"}
    )
    assert statuses(repo) == {"./models/m.gguf": "added"} and repo.rules() == ["window-above-model"]
    (repo.root / ".env").unlink()
    assert repo.rules() == ["window-above-model"]


def test_each_revision_is_checked_with_its_own_lock(locked, cache):
    first = locked.commit()
    write_cached(cache, "org/a", checkpoint(max_position_embeddings=2048))
    locked.run("lock")
    assert locked.rules("--base", "HEAD") == ["window-above-model"]
    assert "window-above-model" in locked.run("diff", "HEAD").out
    second = locked.commit("Lock again")
    locked.write({"README.md": "words"}).commit()
    replayed = locked.run("replay", f"{first}~0..HEAD").out
    assert "window-above-model" in replayed and second[:7] in replayed


def test_set_is_held_to_the_lock(locked):
    assert "window-above-model" in locked.run("set", "max_model_len=16384").out and "4096" in locked.read(
        "compose.yaml"
    )
    assert "model-unlocked" in locked.run("set", "model=org/b").out and "org/a" in locked.read("compose.yaml")


def test_check_never_loads_the_hub_s_library(locked):
    script = "import sys; from pinledger.commands.main import main; main(['check']); sys.exit('huggingface_hub' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=locked.root, capture_output=True).returncode == 0


def test_a_repository_without_servers_gets_no_lock(repo):
    assert repo.write({"README.md": "words"}).run("lock").code == 2 and not (repo.root / LOCK).exists()
