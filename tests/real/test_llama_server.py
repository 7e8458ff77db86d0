"""Boots llama-server on a tiny random model, and holds its log against what `scan` and `check` said beforehand."""

import json
import os
import re
import shlex
import socket
import subprocess
import threading

import pytest

pytestmark = pytest.mark.real

TRAINED_WINDOW = 16_384
WIDTH, HEADS, FEED_FORWARD = 128, 2, 64
IS_SERVING = re.compile(rb"server is listening|listening on http|all slots are idle")
LEDGER = "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\n"

# Flags, variables, and then the slots and the window of each.
BOOTS = [
    ("-c 8192", {}, 4, 8192),
    ("-c 8192 -np 1", {}, 1, 8192),
    ("-c 8192 -np 2", {}, 2, 4096),
    ("-c 8192 -np 2 -kvu", {}, 2, 8192),
    ("-c 8192 -np -1", {}, 4, 8192),
    ("-c 8192 --no-kv-unified", {}, 4, 8192),
    ("-c 10000 -np 3", {}, 3, 3584),
    ("-c 1000 -np 1", {}, 1, 1024),
    ("-c 512 -np 8", {}, 8, 256),
    ("-c 32k -np 1", {}, 1, 256),
    ("--ctx_size 4096 --parallel 2 --parallel 4", {}, 4, 1024),
    ("-c 4096 -np 2 -ctk q8_0 -ctv q8_0 -fa on", {}, 2, 2048),
    ("-c 4096 -np 2 -ctk q8_0 -fa off", {}, 2, 2048),
    ("-c 4096 -np 2 -lv 4", {}, 2, 2048),
    ("", {"LLAMA_ARG_CTX_SIZE": "6144", "LLAMA_ARG_N_PARALLEL": "3"}, 3, 2048),
    ("-c 2048", {"LLAMA_ARG_CTX_SIZE": "6144", "LLAMA_ARG_N_PARALLEL": "2"}, 2, 1024),
    ("-c 4096 -np 2", {"LLAMA_ARG_KV_UNIFIED": "1"}, 2, 4096),
    ("-c 4096 -np 2", {"LLAMA_ARG_KV_UNIFIED": "false"}, 2, 2048),
    ("-c 4096", {"LLAMA_ARG_PARALLEL": "2"}, 4, 4096),
]
# Flags, variables, the rule that foresees the refusal, and words of the server's own.
REFUSALS = [
    ("--ctx-size=8192", {}, "argument-malformed", "invalid argument"),
    ("-c many", {}, "value-refused", "error while handling argument"),
    ("-c 4096 -ctk q8", {}, "value-refused", "error while handling argument"),
    ("-c 4096 -ctv q8_0 -fa off", {}, "flags-conflict", "V cache"),
    ("-c 4096 -np 300", {}, "flags-conflict", "n_seq_max must be"),
    ("", {"LLAMA_ARG_CTX_SIZE": "big"}, "value-refused", "environment variable"),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    import gguf
    import numpy

    path = tmp_path_factory.mktemp("model") / "tiny.gguf"
    tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(TRAINED_WINDOW)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types(kinds)
    shapes = {
        "token_embd": (len(tokens), WIDTH),
        **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (WIDTH,)),
        **{f"blk.0.attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")},
        **dict.fromkeys(("blk.0.ffn_gate", "blk.0.ffn_up"), (FEED_FORWARD, WIDTH)),
        "blk.0.ffn_down": (WIDTH, FEED_FORWARD),
    }
    random = numpy.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.02, shape).astype("float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def deploy(repo, model, flags, variables):
    """Writes the deployment, and gives the words that it would start the server with."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = ["-m", str(model), "--host", "127.0.0.1", "--port", str(port), "-t", "1", *shlex.split(flags)]
    service = {"image": "ghcr.io/ggml-org/llama.cpp:server", "command": words, "environment": variables}
    repo.write({"ledger.yaml": LEDGER, "compose.yaml": json.dumps({"services": {"llm": service}})})
    return words


def boot(repo, words, variables):
    """The log up to the point at which it serves or exits, and whether it serves."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(repo.root.parent), **variables}
    with subprocess.Popen(
        ["llama-server", *words], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as server:
        watchdog = threading.Timer(60, server.kill)
        watchdog.start()
        log = b""
        try:
            for line in server.stdout:
                log += line
                if IS_SERVING.search(line):
                    return log, True
        finally:
            watchdog.cancel()
            server.kill()
    return log, False


def errors(repo):
    return {finding["rule"] for finding in repo.findings() if finding["severity"] == "error"}


@pytest.mark.parametrize(("flags", "variables", "slots", "window"), BOOTS)
def test_it_boots_with_the_stated_slots_and_window(repo, model, flags, variables, slots, window):
    words = deploy(repo, model, flags, variables)
    (stated,) = repo.json("scan")["servers"]
    assert (stated["knobs"]["slots"]["value"], stated["knobs"]["window"]["value"]) == (slots, window)
    assert errors(repo) <= {"value-misread", "variable-unread"}

    log, is_serving = boot(repo, words, variables)
    assert is_serving, log.decode()
    observed = repo.json("observe", "llm", stdin=log)
    assert observed["findings"] == []
    assert observed["readings"]["llm.observed.slots"] == str(slots)
    assert observed["readings"]["llm.observed.window"] == f"{window:,} tokens"


@pytest.mark.parametrize(("flags", "variables", "rule", "said"), REFUSALS)
def test_it_refuses_what_was_stated(repo, model, flags, variables, rule, said):
    words = deploy(repo, model, flags, variables)
    assert rule in {finding["rule"] for finding in repo.findings()}

    # Some builds crash once they have refused a context, now and then before their log is flushed.
    for _ in range(10):
        log, is_serving = boot(repo, words, variables)
        assert not is_serving
        if said.encode() in log and log.endswith(b"\n"):
            break
    assert said in repo.json("observe", "llm", stdin=log)["readings"]["llm.observed.boot_error"]


def test_a_window_above_the_models_is_capped(repo, model):
    log, _ = boot(repo, deploy(repo, model, f"-c {2 * TRAINED_WINDOW} -np 1", {}), {})
    assert repo.json("observe", "llm", stdin=log)["readings"]["llm.observed.window"] == f"{TRAINED_WINDOW:,} tokens"


def test_the_pool_is_in_a_verbose_log(repo, model):
    log, _ = boot(repo, deploy(repo, model, "-c 4096 -np 2 -ctk q8_0 -lv 4", {}), {})
    readings = repo.json("observe", "llm", stdin=log)["readings"]
    assert (readings["llm.observed.kv_pool"], readings["llm.observed.cache_format"]) == ("4,096 tokens", "q8_0")


def test_the_log_of_other_flags_is_refused(repo, model):
    log, _ = boot(repo, deploy(repo, model, "-c 8192 -np 2", {}), {})
    deploy(repo, model, "-c 8192 -np 4", {})
    refused = repo.run("observe", "llm", stdin=log)
    assert (refused.code, "log-contradicts-source" in refused.out) == (1, True)
