"""Every log here is composed."""

import re

import pytest

OBSERVED = "ledger.observed.yaml"
COMPOSE = """
    services:
      llm:
        image: vllm/vllm-openai:v0.22.0
        command: org/m --max-model-len 8192 --gpu-memory-utilization 0.85 --port 8000 --api-key first-secret
        environment: {HF_TOKEN: second-secret, NCCL_P2P_DISABLE: "1", VLLM_LOGGING_LEVEL: INFO}
      other:
        image: vllm/vllm-openai:v0.22.0
        command: org/n
"""
LEDGER = """
    version: 1
    sources:
      llm: {file: compose.yaml, server: llm}
      other: {file: compose.yaml, server: other}
    guards:
      pool: {that: llm.observed.kv_pool >= 16000, settle: after-boot}
"""
LOG = "GPU KV cache size: 16,384 tokens\nMaximum concurrency for 8,192 tokens per request: 2.00x\n"
ARGUMENTS = "non-default args: {'model': 'org/m', 'max_model_len': 8192, 'gpu_memory_utilization': 0.85}\n"
REFUSAL = "ValueError: To serve at least one request with the model's max seq len (8192), (3.0 GiB KV cache is needed\n"
METRICS = 'vllm:cache_config_info{kv_cache_size_tokens="20000"} 1.0\n'


@pytest.fixture
def site(repo):
    return repo.write({"compose.yaml": COMPOSE, "ledger.yaml": LEDGER})


def verdict(repo):
    return repo.ledger()["guards"]["pool"]["verdict"]


def test_it_says_what_it_recorded_and_what_that_settles(site):
    assert site.run("observe", "llm", stdin=LOG).out.splitlines() == [
        "recorded 2 lines in ledger.observed.yaml",
        "  llm.observed.kv_pool = 16,384 tokens",
        "  llm.observed.window = 8,192 tokens",
        "  llm.observed.concurrency = 2",
        "guards:",
        "  pool: holds, 384 tokens spare (before: owed)",
        "run `pinledger update` to bring the pins up to date",
    ]


def test_the_log_may_be_outside_the_repository(site, tmp_path):
    (tmp_path / "boot.log").write_text(LOG)
    assert site.run("observe", "llm", tmp_path / "boot.log").code == 0
    assert verdict(site) == "holds"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("len 8192", "len 4096", "max_model_len was 8192 and is now 4096"),
        ("0.22.0", "0.24.0", "image was vllm/vllm-openai:v0.22.0 and is now vllm/vllm-openai:v0.24.0"),
        ("--port", "--enforce-eager --port", "enforce_eager was not set and is now true"),
        (" --gpu-memory-utilization 0.85", "", "gpu_memory_utilization was 0.85 and is now not set"),
        ('DISABLE: "1"', 'DISABLE: "0"', "env.NCCL_P2P_DISABLE was 1 and is now 0"),
    ],
)
def test_a_stale_reading_names_the_knob_and_its_old_value(site, old, new, said):
    site.run("observe", "llm", stdin=LOG)
    recorded = site.read(OBSERVED)
    site.edit("compose.yaml", old, new)
    assert f"llm.observed.kv_pool is stale: {said}" in site.run("check").out
    site.run("update")
    assert (verdict(site), site.read(OBSERVED)) == ("owed", recorded)


@pytest.mark.parametrize(
    ("old", "new"),
    [("8000", "9000"), ("8192", "8K"), ("0.85", "0.850"), ("-secret", "-rotated"), ("INFO", "DEBUG"), ("org/n", "o/p")],
)
def test_what_does_not_matter_leaves_it_fresh(site, old, new):
    site.run("observe", "llm", stdin=LOG)
    assert verdict(site.edit("compose.yaml", old, new)) == "holds"


def test_no_secret_is_written_or_shown(site):
    site.edit("compose.yaml", 'NCCL_P2P_DISABLE: "1"', "MIRROR: 'https://me:third-secret@example.invalid'")
    log = "non-default args: {'api_key': ['first-secret', 'fourth-secret'], 'max_model_len': 8192, ...}"
    result = site.run("observe", "llm", stdin=log)
    assert "max_model_len" in site.read(OBSERVED)
    assert "secret" not in site.read(OBSERVED) + result.out


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (LOG.replace("8,192", "4,096"), "window is 4,096, and llm's is 8,192"),
        ("vLLM API server version 0.21.0\n" + LOG, "version is 0.21.0, and llm's is 0.22.0"),
        (ARGUMENTS.replace("0.85", "0.95") + LOG, "gpu_memory_utilization is 0.95, and llm's is 0.85"),
        (ARGUMENTS.replace("org/m", "org/x") + LOG, "model is org/x, and llm's is org/m"),
        (ARGUMENTS.replace("}", ", 'enforce_eager': True}") + LOG, "enforce_eager is True, and llm does not set it"),
        (LOG + "Desired GPU memory utilization is (0.9, 20 GiB)", "gpu_memory_utilization is 0.9"),
        ("Initializing a V1 LLM engine (v0.22.0) with config: tensor_parallel_size=2\n" + LOG, "size is 2"),
        ("max_total_num_tokens=20000, context_len=8192", "this is sglang's output"),
        ("memory.total [MiB]\n900 MiB\n", "this is a report of GPUs"),
        ("", "the input is empty"),
    ],
)
def test_another_deployments_log_is_refused(site, log, said):
    refused = site.run("observe", "llm", stdin=log)
    assert (refused.code, said in refused.out) == (1, True), refused.out
    assert not (site.root / OBSERVED).exists()


@pytest.mark.parametrize(
    "more",
    [
        ARGUMENTS.replace("}", ", 'port': 1, 'speculative_config': {'model': 'draft', 'max_model_len': 9}}"),
        ARGUMENTS.replace("}", ", 'compilation_config': Config(dtype='x', mode=<Mode.A: 3>)}"),
        "vLLM API server version 0.22.1.dev3+g1234567\n",
        "vLLM API server version 0.1.dev1+g1234567\n",
        "vLLM API server version 0.21.0\n" + LOG.replace("8,192", "4,096") + "vLLM API server version 0.22.0\n",
    ],
)
def test_what_does_not_contradict_the_source_is_taken(site, more):
    assert site.json("observe", "llm", stdin=more + LOG)["findings"] == []
    assert verdict(site) == "holds"


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--max-num-seqs 4", 1),
        ("--kv-cache-dtype fp8", 1),
        ("--kv-cache-dtype auto", 0),
        ("--enforce-eager", 1),
        ("--no-enforce-eager", 0),
        ("-tp 2", 1),
        ("-tp 1", 0),
        ("--cpu-offload-gb 0", 0),
        ('--speculative-config \'{"method":"ngram","num_speculative_tokens":2}\'', 1),
    ],
)
def test_a_log_whose_arguments_lack_a_flag_is_refused_unless_it_is_the_default(site, flags, code):
    result = site.edit("compose.yaml", "--port", f"{flags} --port").run("observe", "llm", stdin=ARGUMENTS + LOG)
    assert (result.code, "which the log's arguments lack" in result.out) == (code, bool(code))


@pytest.mark.parametrize(("share", "code"), [("0.92", 0), ("0.9", 1)])
def test_a_default_is_that_of_the_images_version(site, share, code):
    log = ARGUMENTS.replace(", 'gpu_memory_utilization': 0.85", "") + LOG
    assert site.edit("compose.yaml", "0.85", share).run("observe", "llm", stdin=log).code == code


def test_a_list_that_is_cut_short_lacks_nothing(site):
    assert site.run("observe", "llm", stdin="non-default args: {'model': 'org/m', \n" + LOG).code == 0


@pytest.mark.parametrize("failure", [REFUSAL, "EngineCore failed to start."])
def test_a_failed_last_boot_is_covered_by_nothing_earlier(site, failure):
    site.run("observe", "llm", stdin=LOG + METRICS)
    assert "last-boot-failed" in site.run("observe", "llm", stdin=LOG + failure).out
    assert verdict(site) == "unproven"
    assert verdict(site.edit("compose.yaml", "8192", "4096")) == "owed"


def test_the_smallest_of_two_fresh_reports_applies(site):
    site.run("observe", "llm", stdin=LOG)
    site.run("observe", "llm", stdin=METRICS)
    assert site.ledger()["values"]["llm.observed.kv_pool"]["low"] == 16384


def test_only_its_own_service_is_taken_from_a_compose_log(site):
    lines = [f"llm-1    | {line}" for line in LOG.splitlines()] + ["other-1  | GPU KV cache size: 16 tokens"]
    site.run("observe", "llm", stdin="\n".join(lines))
    assert verdict(site) == "holds"
    assert site.run("observe", "llm", stdin="\n".join(lines).replace("llm-1", "web-1")).code == 1


def test_comments_line_ends_and_other_sources_are_kept(site):
    for source in ("llm", "other"):
        site.run("observe", source, stdin=LOG)
    site.edit(OBSERVED, "  other:", "  # the spare\n  other:").edit(
        OBSERVED, "    boot:\n", "    boot:\n      # cold\n"
    )
    before = site.edit(OBSERVED, "\n", "\r\n").read(OBSERVED)
    site.run("observe", "llm", stdin=LOG.replace("16,384", "16,400"))
    after, wanted = site.read(OBSERVED), before.replace("16,384", "16,400", 1)
    assert re.sub(r"seal: \S+", "", after, count=1) == re.sub(r"seal: \S+", "", wanted, count=1)


@pytest.mark.parametrize("has_ledger", [True, False])
def test_at_takes_the_settings_of_the_deployed_commit(site, has_ledger):
    if not has_ledger:
        (site.root / "ledger.yaml").unlink()
    deployed = site.commit()
    site.write({"ledger.yaml": LEDGER}).edit("compose.yaml", "8192", "4096")
    assert site.run("observe", "llm", stdin=LOG).code == 1
    assert site.run("observe", "llm", "--at", "HEAD", stdin=LOG).code == 0
    assert deployed in site.read(OBSERVED)
    assert verdict(site) == "owed"
    assert verdict(site.edit("compose.yaml", "4096", "8192")) == "holds"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version: 3\nnew: 1\n", "upgrade pinledger"),
        ("version: 1\nsources: [1]\n", "sources must be a mapping"),
        ("version: 1\nsources: {llm: {boot: {lines: [a], at: b}}}\n", "lacks the key under"),
        ("version: 1\nsources: {a\n", "syntax"),
    ],
)
def test_a_bad_file_is_reported_and_never_overwritten(site, text, said):
    site.write({OBSERVED: text})
    for result in (site.run("check"), site.run("observe", "llm", stdin=LOG)):
        assert (result.code, said in result.out) == (1, True), result.out
    assert site.read(OBSERVED) == text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["lm"], "did you mean llm?"), (["llm", "no.log"], "cannot read no.log"), (["llm", "."], "directory")],
)
def test_wrong_usage_exits_2(site, arguments, said):
    result = site.run("observe", *arguments)
    assert (result.code, said in result.out) == (2, True)


def serving(repo, service):
    ledger = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\nguards: {pool: llm.observed.kv_pool > 9}\n"
    return repo.write({"compose.yaml": f"services: {{llm: {service}}}\n", "ledger.yaml": ledger})


def test_a_long_line_is_recorded_with_all_that_it_is_read_by(site):
    log = f"args: Namespace(max_model_len=8192, {'unused=None, ' * 60}gpu_memory_utilization=0.85)"
    site.write({"ledger.yaml": LEDGER.replace("kv_pool >= 16000", "window == 8192")}).run("observe", "llm", stdin=log)
    assert verdict(site) == "holds"


@pytest.mark.parametrize(
    ("listed", "code"),
    [
        ("ServerArgs(mem_fraction_static=0.68, dp_size=2, attention_backend='aiter')", 0),
        ("ServerArgs(mem_fraction_static=0.68, dp_size=2, attention_backend='fa3')", 1),
        ("{'mem_fraction_static': 0.8, 'dp_size': 1, 'enable_dp_attention': True}", 0),
        ("{'mem_fraction_static': 0.8, 'dp_size': 1, 'enable_dp_attention': False}", 1),
    ],
)
def test_sglangs_arguments_are_compared_unless_it_rewrites_them(repo, listed, code):
    command = "python3 -m sglang.launch_server --model-path m --mem-fraction-static 0.8 --dp-size 2"
    serving(repo, f"{{image: lmsysorg/sglang, command: {command}}}")
    assert repo.run("observe", "llm", stdin=f"server_args={listed}\nmax_total_num_tokens=900\n").code == code


@pytest.mark.parametrize(("slots", "code"), [([2], 0), ([4], 1), ([4, 2], 0), ([2, 4], 1)])
def test_ollamas_settings_hold_for_every_load_until_it_restarts(repo, slots, code):
    load = 'msg="starting llama-server" cmd="llama-server --model /m"\nllama_context: n_ctx = 4096\n'
    log = "".join(f'msg="server config" env="map[OLLAMA_NUM_PARALLEL:{count}]"\n{load * 2}' for count in slots)
    serving(repo, "{image: ollama/ollama, environment: [OLLAMA_NUM_PARALLEL=2]}")
    assert repo.run("observe", "llm", stdin=log).code == code


@pytest.mark.parametrize(
    ("listed", "code"),
    [
        ("model_path='/root/.cache/modelscope/hub/models/org/m-1___5', max_total_tokens=900", 0),
        ("model_path='/hf/hub/models--org--m-1.5/snapshots/abc', max_total_tokens=900", 0),
        ("model_path='/hf/hub/models--org--m-1.5-awq/snapshots/abc', max_total_tokens=900", 1),
        ("model_path='org/m-1.5', max_total_tokens=None", 1),
    ],
)
def test_sglang_may_list_its_copy_of_the_model_but_no_flag_as_unset(repo, listed, code):
    command = "python3 -m sglang.launch_server --model-path org/m-1.5 --max-total-tokens 900"
    serving(repo, f"{{image: lmsysorg/sglang, command: {command}}}")
    log = f"server_args=ServerArgs({listed})\nmax_total_num_tokens=900\n"
    assert repo.run("observe", "llm", stdin=log).code == code


@pytest.mark.parametrize(("printed", "code"), [("q8_0", 0), ("", 1)])
def test_ollamas_log_must_list_a_variable_that_is_set(repo, printed, code):
    serving(repo, "{image: ollama/ollama, environment: [OLLAMA_KV_CACHE_TYPE=q8_0]}")
    log = (
        f'msg="server config" env="map[OLLAMA_KV_CACHE_TYPE:{printed} OLLAMA_NOPRUNE:false]"\nllama_context: n_ctx = 64'
    )
    assert repo.run("observe", "llm", stdin=log).code == code


def test_the_remedy_for_a_window_that_vllm_picks_can_be_followed(site):
    site.edit("compose.yaml", "8192", "auto").edit("ledger.yaml", "observed.kv_pool >= 16000", "window >= 8000")
    assert "`observed.window` in its place" in site.run("check").out
    site.edit("ledger.yaml", "llm.window", "llm.observed.window").run("observe", "llm", stdin=LOG)
    assert verdict(site) == "holds"
