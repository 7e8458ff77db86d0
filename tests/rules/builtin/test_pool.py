"""The log lines here are composed."""

import pytest
from check_samples import DENSE, deployment, fixes, found, sglang, vllm

ABOVE = ["error window-above-pool"]
SGLANG_LINE = (
    "max_total_num_tokens={}, chunked_prefill_size=8192, max_prefill_tokens=16384, max_running_requests=48, "
    "context_len=32768"
)
QUANTIZED = DENSE | {"quantization_config": {"kv_cache_scheme": {"num_bits": 8}}}
TOO_LARGE = (
    "ValueError: To serve at least one request with the model's max seq len (32768), (4.00 GiB KV cache is needed, "
    "which is larger than the available KV cache memory (2.10 GiB)."
)


def observed(repo, server, log):
    repo.write(deployment(server, facts={})).run("observe", "llm", stdin=log + "\n")
    return found(repo, {})


@pytest.mark.parametrize(
    ("server", "log", "expected"),
    [
        (vllm("--max-model-len 32768"), "Maximum concurrency for 32,768 tokens per request: 0.99x", ABOVE),
        (vllm("--max-model-len 32768"), "Maximum concurrency for 32,768 tokens per request: 1.00x", []),
        (vllm("--max-model-len 32768"), TOO_LARGE, ABOVE),
        (vllm(), "ValueError: No available memory for the cache blocks.", ["error boot-failed"]),
        (sglang("--context-length 32768"), SGLANG_LINE.format(20000), ["warning window-above-pool"]),
        (sglang("--context-length 32768"), SGLANG_LINE.format(40000), []),
        (sglang("--context-length 32768"), SGLANG_LINE.format(32768), []),
    ],
)
def test_observed_boots(repo, server, log, expected):
    assert observed(repo, server, log) == expected


@pytest.mark.parametrize(
    ("log", "line"), [(TOO_LARGE, '"32768"'), ("ValueError: No available memory for the cache blocks.", '"llm": {')]
)
def test_a_failed_boot_points_at_the_window_only_if_it_blames_the_window(repo, log, line):
    observed(repo, vllm("--max-model-len 32768"), log)
    (finding,) = repo.findings()
    assert repo.read("compose.yaml").splitlines()[finding["line"] - 1].strip() == line


def test_a_stale_reading_is_not_held_against_the_new_window(repo):
    assert observed(repo, vllm("--max-model-len 32768"), TOO_LARGE) == ABOVE
    assert repo.edit("compose.yaml", "32768", "16384").findings() == []


@pytest.mark.parametrize(
    ("flags", "model", "expected"),
    [
        ("--kv-cache-memory-bytes 4G", DENSE, []),
        ("--kv-cache-memory-bytes 4g", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 2G --kv-cache-dtype fp8", DENSE, []),
        ("--kv-cache-memory-bytes 2G -tp 2", DENSE, []),
        ("--kv-cache-memory-bytes 256M -tp 16", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 1G", DENSE | {"sliding_window": 4096}, []),
        ("--kv-cache-memory-bytes 1G", DENSE | {"model_type": "qwen3_next"}, []),
        (f"--kv-cache-memory-bytes {2**32 - 1}", DENSE, ABOVE),
        (f"--kv-cache-memory-bytes {2**31 - 1} --kv-cache-dtype fp8", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 2G -pp 2", DENSE, []),
        ("--kv-cache-memory-bytes 1G", DENSE | {"num_hidden_layers": None}, []),
        (f"--kv-cache-memory-bytes {2**31 - 1} -pp 2", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 1280M -pp 3", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 512M -tp 16", DENSE, []),
        ("--kv-cache-memory-bytes 256M -tp 16 -dcp 2", DENSE, []),
        ("--kv-cache-memory-bytes 1G --num-gpu-blocks-override 4096", DENSE, []),
        ("--kv-cache-memory-bytes 1G", DENSE | {"num_key_value_heads": None}, ABOVE),
        ("--kv-cache-memory-bytes 1G", DENSE | {"hidden_size": None}, []),
        ("--kv-cache-memory-bytes 1G", QUANTIZED, ABOVE),
        ("--kv-cache-memory-bytes 1G --kv-cache-dtype fp8", QUANTIZED, ABOVE),
        ("--kv-cache-memory-bytes 1G --kv-cache-dtype fp8_inc", DENSE, ABOVE),
        ("--kv-cache-memory-bytes 0", DENSE, []),
    ],
)
def test_a_fixed_cache_holds_one_request(repo, flags, model, expected):
    assert found(repo, deployment(vllm(flags), model)) == expected


def test_sglang_caps_its_pool(repo):
    assert found(repo, deployment(sglang("--max-total-tokens 16384"))) == []
    files = deployment(sglang("--context-length 32768 --max-total-tokens 16384"))
    assert fixes(repo, files) == {"context_length": "16384", "max_total_tokens": "32768"}


def test_a_short_pool_suggests_the_window_that_it_holds(repo):
    observed(repo, vllm("--max-model-len 32768"), "Maximum concurrency for 32,768 tokens per request: 0.60x")
    (finding,) = repo.findings()
    assert "lower the window to about 19456," in finding["remedy"]


@pytest.mark.parametrize(("room", "expected"), [("1.00", ["error boot-failed"]), ("0.99", ABOVE), ("0.00", ABOVE)])
def test_a_failed_boot_is_reported_unless_its_pool_explains_it(repo, room, expected):
    log = f"Maximum concurrency for 32,768 tokens per request: {room}x\nValueError: No available memory for the cache blocks."
    assert observed(repo, vllm("--max-model-len 32768"), log) == expected


@pytest.mark.parametrize(("dtype", "gib"), [("float16", 4), ("bfloat16", 4), ("fp8_e4m3", 2), ("fp8_e5m2", 2)])
def test_each_cache_type_has_its_size(repo, dtype, gib):
    for size, expected in ((gib * 2**30, []), (gib * 2**30 - 1, ABOVE)):
        assert (
            found(repo, deployment(vllm(f"--kv-cache-memory-bytes {size} --kv-cache-dtype {dtype}"), DENSE)) == expected
        )


def test_metrics_with_room_for_a_request_do_not_hide_a_failed_boot(repo):
    observed(repo, vllm("--max-model-len 32768"), "ValueError: No available memory for the cache blocks.")
    assert repo.run("observe", "llm", stdin='vllm:cache_config_info{kv_cache_max_concurrency="1.0"} 1.0\n').code == 0
    assert found(repo, {}) == ["error boot-failed"]
