import pytest

COMPOSE = """
services:
  llm:
    image: vllm/vllm-openai:v0.22.0
    command: org/m --gpu-memory-utilization ${SHARE:-0.8} --max-num-seqs 4
"""
LEDGER = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\n"
UP = "docker compose up -d"
WARNING = ["compose-default-overridden"]


@pytest.mark.parametrize(
    ("script", "line"),
    [
        (f"export SHARE=0.9\n{UP}", 1),
        (f"SHARE=$(pick)\nexport MODE SHARE\n{UP}", 2),
        ('env MODE="a b" \\\n  SHARE="$X" \\\n  docker-compose -f "$HERE/compose.yaml" up', 2),
        (f'export SHARE="${{SHARE:-0.9}}"; {UP}', 1),
        (f'export SHARE="${{SHARE:-0.8}}"\n{UP}', None),
        (f"SHARE=0.9\n{UP}", None),
        (f"# export SHARE=0.9\nexport SHARE_TOO=1\n{UP}", None),
        (f"export SHARE=0.9\necho now run {UP}", None),
        ("export SHARE=0.9\ndocker compose -f compose.db.yaml up", None),
    ],
)
def test_a_default_that_a_launcher_overrides_is_kept_listed_and_warned_of(repo, script, line):
    guards = "guards: {room: llm.gpu_fraction == 0.8}"
    repo.write({"compose.yaml": COMPOSE, "start.sh": script, "ledger.yaml": LEDGER + guards})
    listed = repo.run("scan", "--detail").out.partition("\nunresolved\n")[2]
    assert f"start.sh:{line} exports it" in listed if line else not listed
    assert repo.rules() == (WARNING if line else [])


def test_only_what_rests_on_the_default_is_warned_of(repo):
    guards = "guards: {few: llm.slots <= 4}"
    repo.write({"compose.yaml": COMPOSE, "start.sh": f"export SHARE=0.9\n{UP}", "ledger.yaml": LEDGER + guards})
    assert repo.rules() == []
    assert repo.run("observe", "llm", stdin="GPU KV cache size: 131,072 tokens").code == 0
    assert repo.rules() == WARNING


@pytest.mark.parametrize(
    ("script", "sources"),
    [
        ("docker compose --env-file .env.a.example up", "server: llm, env_files: [.env.a.example]}"),
        ('F="${F:-.env.a}"\ndocker compose --env-file "$F" up', "server: llm, env_files: [.env.a.example]}"),
        ("docker compose --env-file .env.a --env-file .env.b up", "apply: env_files: [.env.a.example, .env.b]\n"),
        (f"docker run --env-file .env.b other\n{UP}", "server: llm}"),
    ],
)
def test_init_connects_the_env_file_that_a_launcher_passes(repo, script, sources):
    repo.write({"compose.yaml": COMPOSE, "start.sh": script, ".env.a.example": "SHARE=0.7", ".env.b": "SHARE=0.6"})
    assert repo.run("init").code == 0
    assert sources in repo.read("ledger.yaml")


@pytest.mark.parametrize(
    ("command", "guard", "expected"),
    [
        ("--max-num-seqs 4 --gpu-memory-utilization ${SHARE:-0.8}", "llm.slots <= 4", []),
        ("--gpu-memory-utilization ${SHARE:-0.8}", "other.LONG == other.LONG", []),
        ("--max-num-seqs ${SHARE:-8} --max-model-len ${SHARE:-8}", "llm.slots <= llm.window", WARNING),
    ],
)
def test_a_default_is_warned_of_once_and_only_for_a_knob_that_is_typed_there(repo, command, guard, expected):
    ledger = LEDGER.replace("{llm:", "{other: other.env, llm:") + f"guards: {{g: {guard}}}"
    repo.write({"compose.yaml": f"{COMPOSE.partition('org/m')[0]}org/m {command}", "start.sh": f"export SHARE=1\n{UP}"})
    assert repo.write({"ledger.yaml": ledger, "other.env": f"LONG={'x' * 200}"}).rules() == expected


def test_an_observation_rests_on_a_default_with_no_guard(repo):
    repo.write({"compose.yaml": COMPOSE, "start.sh": f"export SHARE=0.9\n{UP}", "ledger.yaml": LEDGER})
    assert repo.run("observe", "llm", stdin="GPU KV cache size: 131,072 tokens").code == 0
    assert repo.rules() == WARNING
