import pytest
from engine_samples import UNKNOWN, VLLM, raised, said, server, value

GIB = 2**30


def at(version):
    return f"vllm/vllm-openai:v{version}"


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("--max-model-len=8192", "window", 8192),
        ("--max_model_len 32_768", "window", 32768),
        ("--max-model-len 32k", "window", 32000),
        ("--max-model-len 32K", "window", 32768),
        ("--max-model-len 25.6k", "window", 25600),
        ("--max-model-len '8192\r'", "window", 8192),
        ("--max-model-len AUTO", "window", UNKNOWN),
        ("--max-model-len -1", "window", UNKNOWN),
        ("--max-model-len=$LEN", "window", UNKNOWN),
        ("--gpu-mem 0.85", "gpu_fraction", 0.85),
        ("--kv-cache-memory=8G", "kv_cache_memory_bytes", 8 * GIB),
        ("--cpu-offload-gb 1.5", "cpu_offload_gb", 3 * GIB // 2),
        ("-tp=2 -pp 3 -dp 4", "ranks", 24),
        ("-tp 2 -dp 4 -dpl 1", "ranks", 2),
        ("-tp 2 -dp 4 -n2", "ranks", 4),
        ("--no-enable-prefix-caching", "enable_prefix_caching", False),
        ("-O3", "optimization_level", "3"),
        ("--served-model-name a b --port 1", "served_model_name", "a b"),
        ("--hf-overrides.a.b_c 1k --hf-overrides.a.d=x", "hf_overrides", '{"a": {"b_c": 1000, "d": "x"}}'),
        ("-cc.splitting_ops+ a,b -cc.splitting_ops+ c", "compilation_config", '{"splitting_ops": ["a", "b", "c"]}'),
        (
            """--kv-transfer-config '{"kv_buffer_size": 80m, "kv_ip": "1k"}'""",
            "kv_transfer_config",
            '{"kv_buffer_size": 80000000, "kv_ip": "1k"}',
        ),
        ("--max-num-seqs 4 --max-num-seqs 4", "slots", 4),
    ],
)
def test_reads_the_value_that_vllm_would_use(words, name, expected):
    found = server(f"org/m {words}", VLLM)
    assert (value(found, name), raised(found)) == (expected, [])


@pytest.mark.parametrize(
    ("words", "finding", "saying"),
    [
        ("'--max-model-len 8192'", "error argument-malformed", "one argument"),
        ("--served-model-name a '-tp 2'", "error argument-malformed", "one argument"),
        ("' --max-model-len' 8192", "error argument-malformed", "starts with white space"),
        ("'--enforce-eager\r'", "error argument-malformed", "carriage return"),
        ("--max-model-len --port 1", "error argument-malformed", "has no value"),
        ("--enforce-eager=False", "error argument-malformed", "write --no-enforce-eager"),
        ("--enforce-eager true", "error argument-malformed", "write --enforce-eager alone"),
        ("''", "error argument-stray", "empty"),
        ("\\ --port 1", "error argument-stray", "backslash"),
        ("# was 2", "error argument-stray", "comment"),
        ("\u2014port 1", "error argument-stray", "not a hyphen"),
        ("--max-model-len 1.5K", "error value-refused", "write 1536"),
        ("--kv-cache-memory-bytes 8Gi", "error value-refused", "write 8589934592"),
        ("--max-num-seqs 1k", "error value-refused", "no suffix"),
        ("--max-num-seqs '4 # was 2'", "error value-refused", "comment"),
        ("--max-num-seqs '$SEQS'", "error value-refused", "nothing expands"),
        ("--max-num-seqs ''", "error value-refused", "empty"),
        ("--gpu-memory-utilization 90", "error value-refused", "write 0.9"),
        ("--gpu-memory-utilization 0", "error value-refused", "above 0"),
        ("--gpu-memory-utilization nan", "error value-refused", "number"),
        ("-tp 0", "error value-refused", "at least 1"),
        ("--dtype bf16", "error value-refused", "did you mean bfloat16?"),
        ("--speculative-config {method: ngram}", "error value-refused", "lost their quotes"),
        ("""--hf-overrides '{"a": True}'""", "error value-refused", "not JSON"),
        ("--kv-cache-memory-bytes 8", "warning value-misread", "write 8589934592"),
        ("--max-num-seqs 4 --max_num_seqs 8", "warning setting-ignored", "twice"),
        ("-cc.mode 3 -cc {}", "warning setting-ignored", "dropped"),
        ("--max-model-length 1", "error flag-unknown", "did you mean --max-model-len?"),
        ("--context-length 1", "error flag-unknown", "did you mean --max-model-len?"),
        ("--max 1", "error flag-unknown", "ambiguous"),
        ("--swap-space 4", "error flag-not-in-version", "removed by 0.18.0"),
        ("--enable-extensible-kv-cache", "error flag-not-in-version", "added by 0.34.0"),
    ],
)
def test_reports_each_mistake_once(words, finding, saying):
    found = server(f"org/m {words}", VLLM)
    assert raised(found) == [finding]
    assert saying in said(found)


@pytest.mark.parametrize(
    ("version", "words", "name", "expected"),
    [
        ("0.19.1", "", "gpu_fraction", 0.9),
        ("0.20.0", "", "gpu_fraction", 0.92),
        ("0.34.0", "", "gpu_fraction", 1),
        ("0.34.0", "--kv-cache-memory-bytes 8G", "gpu_fraction", 0.92),
        ("0.34.0", "--disable-extensible-kv-cache", "gpu_fraction", 0.92),
        ("0.34.0", "--kv-transfer-config {}", "gpu_fraction", UNKNOWN),
        ("0.17.1", "", "swap_space", 4 * GIB),
        ("0.6.6", "", "slots", 256),
        ("0.22.0", "", "slots", UNKNOWN),
        ("0.7.3", "--enable-chunked-prefill=False", "enable_chunked_prefill", False),
        ("0.11.0", "--no-enable-chunked-prefill", "enable_chunked_prefill", True),
        ("0.11.1", "--no-enable-chunked-prefill", "enable_chunked_prefill", False),
    ],
)
def test_follows_the_version(version, words, name, expected):
    found = server(f"--model m {words}", at(version))
    assert value(found, name) == expected
    assert all(finding.severity == "note" for finding in found.findings)


@pytest.mark.parametrize(
    ("command", "version", "findings"),
    [
        ("org/m", "0.9.2", ["error argument-stray"]),
        ("org/m", "0.11.0", ["warning setting-ignored"]),
        ("org/m", "0.11.1", []),
        ("--model m other", "0.22.0", ["error argument-stray"]),
        ("--model m --enforce-eager false", "0.11.0", ["warning argument-malformed"]),
        ("--served-model-name a org/m", "0.22.0", ["warning argument-malformed"]),
        ("--model m --max-model-len 32k", "0.7.3", ["error value-refused"]),
    ],
)
def test_the_entry_point_decides_how_the_model_is_given(command, version, findings):
    assert raised(server(command, at(version))) == findings


def test_old_vllm_serve_refuses_the_model_flag():
    found = server("vllm serve --model m", at("0.10.2"), after_entrypoint=False)
    assert raised(found) == ["error argument-malformed"]


@pytest.mark.parametrize("words", ["m $EXTRA value", "$ARGS", "$@", "m --$NAME 4", "m --served-model-name a $MORE"])
def test_an_unresolved_word_leaves_the_defaults_open(words):
    found = server(f"{words} -tp 2", VLLM)
    assert [value(found, name) for name in ("gpu_fraction", "tensor_parallel_size")] == [UNKNOWN, 2]
    assert (raised(found), len(found.unresolved)) == ([], 1)


def test_an_unresolved_model_or_value_does_not():
    found = server("$MODEL --max-num-seqs $SEQS", VLLM)
    assert [value(found, name) for name in ("model", "slots", "gpu_fraction")] == [UNKNOWN, UNKNOWN, 0.92]


def test_a_knob_points_at_its_characters_and_can_be_turned():
    knobs = server("m --gpu-memory-utilization=0.85", VLLM).knobs
    knob = knobs["gpu_memory_utilization"]
    assert (knob.typed.editable.text, float(knob.format.grain), knob.format.maximum) == ("0.85", 0.01, 1)
    assert (knobs["block_size"].origin, knobs["block_size"].span.text) == ("engine-default", VLLM)


def test_the_rest_of_a_secret_is_not_quoted():
    found = server("m --hf-token abc hunter2", VLLM)
    assert raised(found) == ["error argument-stray"]
    assert "hunter2" not in said(found)


def test_too_many_arguments_are_refused():
    found = server("m " + "-tp 2 " * 5000, VLLM)
    assert (raised(found), value(found, "ranks")) == (["error input-over-limit"], UNKNOWN)


def test_a_flag_on_one_branch_of_a_script_leaves_only_its_own_knob_unknown(repo):
    repo.write(
        {"run.sh": 'A=()\nif [ -e /x ]; then A=(--max-num-seqs 2); fi\nvllm serve m --max-num-seqs 4 "${A[@]}"\n'}
    )
    (found,) = repo.json("scan")["servers"]
    assert [found["knobs"][name]["value"] for name in ("slots", "ranks")] == [None, 1]


def test_a_message_about_a_secrets_flag_is_not_masked(repo):
    repo.write({"run.sh": "vllm serve m --api-key --port 80\n"})
    assert [finding["message"] for finding in repo.findings()] == ["`--api-key` has no value"]


def test_a_mistake_that_the_files_reader_reports_is_not_reported_again(repo):
    repo.write({"compose.yaml": f"services:\n  a:\n    image: {VLLM}\n    command: >\n      m \\\n      --port=80\n"})
    assert len(repo.findings()) == 1


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"run.sh": "vllm serve m -tp 1 -tp 2"}, "warning"),
        ({"run.sh": 'start() { vllm serve m -tp 1 "$@"; }\nstart -tp 2'}, "note"),
        (
            {
                "lib.sh": 'start() { vllm serve m -tp 1 "$@"; }',
                "run.sh": ". ./lib.sh\nstart -tp 2  # vllm\nollama serve",
            },
            "note",
        ),
    ],
)
def test_a_flag_that_a_caller_overrides_is_only_noted(repo, files, severity):
    findings = repo.write(files).json("check")["findings"]
    assert [found["severity"] for found in findings if found["rule"] == "setting-ignored"] == [severity]


@pytest.mark.parametrize(
    ("image", "severity"),
    [("vllm/vllm-openai:v0.10.2", "error"), ("example.org/vendor/vllm-openai:v0.10.2-vendor-3", "warning")],
)
def test_a_vendors_build_may_take_the_model_as_a_flag(repo, image, severity):
    service = f"services:\n  llm:\n    image: {image}\n    entrypoint: vllm serve --model org/m\n"
    found = repo.write({"compose.yaml": service}).findings()
    assert [(one["rule"], one["severity"]) for one in found] == [("argument-malformed", severity)]
