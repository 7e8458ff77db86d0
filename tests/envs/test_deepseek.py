import pytest

FOLDER = "envs/deepseek"
POOL_LINE = "GPU KV cache size: 2,195,189 tokens, "
WRONG_LINES = {
    "the concurrency line": "Maximum concurrency for 262,144 tokens per request: 9.81x",
    "the format line": "Using DeepSeek's fp8_ds_mla KV cache format.",
    "blocks x block size": "# GPU blocks: 2870, # CPU blocks: 512",
    "utilization x memory": "can use total_gpu_memory (140.40GiB) x gpu_memory_utilization (0.90) = 126.36GiB",
}
WRONG_NAMES = {
    "pool_from_concurrency": "the concurrency line",
    "resolved_format": "the format line",
    "num_gpu_blocks": "blocks x block size",
    "utilization": "utilization x memory",
    "interpolated_pool": "interpolation",
}


@pytest.fixture
def deepseek(repo):
    return repo.copy_env("deepseek")


def verdicts(repo):
    return {id: guard["verdict"] for id, guard in repo.ledger()["guards"].items()}


def observe_edited(repo, sample, old, new):
    text = repo.read(f"{FOLDER}/samples/{sample}")
    assert old in text
    return repo.run("observe", "llm", stdin=text.replace(old, new))


def test_it_holds_as_committed(deepseek):
    assert deepseek.run("check", "--settled").code == 0
    assert list(verdicts(deepseek).values()) == ["holds"] * 5
    values = deepseek.ledger()["values"]
    assert values["kv_pool"]["low"] == 2_195_189
    assert values["over_commit"]["low"] == pytest.approx(16 * 262_144 / 2_195_189)


def test_the_committed_observations_are_those_of_the_samples(deepseek):
    committed = deepseek.read(f"{FOLDER}/ledger.observed.yaml")
    for sample in ("boot.txt", "metrics.txt"):
        assert deepseek.run("observe", "llm", f"{FOLDER}/samples/{sample}").code == 0
    assert deepseek.read(f"{FOLDER}/ledger.observed.yaml") == committed


@pytest.mark.parametrize(
    ("sample", "old", "new", "failing"),
    [
        ("boot.txt", "2,195,189", "1,900,000", ["over-commit-within-limit", "pool-meets-minimum"]),
        ("boot.txt", "2,195,189", "2,050,000", ["over-commit-within-limit"]),
        ("boot.txt", "8.37x", "0.82x", ["one-request-fits"]),
        ("boot.txt", "Using fp8_ds_mla", "Using standard fp8", ["cache-format-resolves"]),
        ("metrics.txt", "} 0.0", "} 17.0", ["preemptions-within-limit"]),
    ],
)
def test_each_guard_can_fail(deepseek, sample, old, new, failing):
    observe_edited(deepseek, sample, old, new)
    assert sorted(id for id, verdict in verdicts(deepseek).items() if verdict != "holds") == failing
    assert deepseek.run("check").code == 1


def test_another_window_is_owed_and_never_interpolated(deepseek):
    deepseek.edit(f"{FOLDER}/compose.yaml", "262144", "131072")
    assert set(verdicts(deepseek).values()) == {"owed"}
    assert deepseek.ledger()["values"]["kv_pool"]["low"] is None


def test_without_leave_to_be_owed_it_is_unproven(deepseek):
    deepseek.edit(f"{FOLDER}/ledger.yaml", "source: llm\n", "source: llm\n      settle: before-merge\n")
    deepseek.edit(f"{FOLDER}/compose.yaml", "=0.90", "=0.92")
    assert set(verdicts(deepseek).values()) == {"unproven"}
    assert deepseek.run("check").code == 1


def test_the_schema_refuses_a_missing_flag(deepseek):
    deepseek.edit(f"{FOLDER}/compose.yaml", "      - --gpu-memory-utilization=0.90\n", "")
    (finding,) = deepseek.findings()
    assert "gpu_memory_utilization" in finding["message"]


@pytest.mark.parametrize("name", WRONG_LINES)
def test_observe_refuses_each_wrong_line_by_name(deepseek, name):
    (deepseek.root / FOLDER / "ledger.observed.yaml").unlink()
    (finding,) = deepseek.json("observe", "llm", stdin=WRONG_LINES[name])["findings"]
    assert finding["details"][0].startswith(f"{name} is not a source of the KV pool")
    assert verdicts(deepseek)["pool-meets-minimum"] == "owed"


def test_a_boot_without_the_pool_line_replaces_one_that_had_it(deepseek):
    observe_edited(deepseek, "boot.txt", POOL_LINE, "")
    assert verdicts(deepseek)["pool-meets-minimum"] == "owed"
    assert "refused as sources: the concurrency line" in deepseek.run("check").out


@pytest.mark.parametrize("name", WRONG_NAMES)
def test_each_wrong_source_is_refused_as_a_reading(deepseek, name):
    deepseek.edit(f"{FOLDER}/ledger.yaml", "rules:", f"values:\n  pool: llm.observed.{name}\nrules:")
    (finding,) = deepseek.findings()
    assert f"{WRONG_NAMES[name]} is not a source of the KV pool" in finding["message"]


@pytest.mark.parametrize("name", WRONG_NAMES)
def test_each_wrong_source_is_refused_as_a_parameter(deepseek, name):
    deepseek.edit(f"{FOLDER}/ledger.yaml", "source: llm\n", f"source: llm\n      {name}: 16\n")
    (finding,) = deepseek.findings()
    assert f"{WRONG_NAMES[name]} is not a source of the KV pool" in finding["message"]


def test_no_parameter_takes_a_number_for_the_pool(deepseek):
    deepseek.edit(f"{FOLDER}/ledger.yaml", "source: llm\n", "source: llm\n      pool: 3000000\n")
    (finding,) = deepseek.findings()
    assert "cannot be stated" in finding["message"]


def test_the_observation_file_takes_no_number(deepseek):
    deepseek.edit(f"{FOLDER}/ledger.observed.yaml", "    boot:\n", "    boot:\n      kv_pool: 3000000\n")
    assert deepseek.rules() == ["ledger-invalid"]
    assert "holds" not in verdicts(deepseek).values()
