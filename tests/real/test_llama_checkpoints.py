"""Has llama-server save context checkpoints of a tiny sliding-window model, and compares their size with ours."""

import json
import os
import re
import socket
import subprocess
import threading
import urllib.request

import pytest
from llama_oracle import installed_build

pytestmark = pytest.mark.real

LAYERS, WIDTH, HEADS, HEAD_SIZE, SLIDING_WINDOW = 6, 64, 2, 128, 512
CONFIG = {
    "model_type": "gemma3_text",
    "max_position_embeddings": 32768,
    "layer_types": ["sliding_attention"] * (LAYERS - 1) + ["full_attention"],
    "sliding_window": SLIDING_WINDOW,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "head_dim": HEAD_SIZE,
}
LEDGER = "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm, model: config.json}\n"
IS_SERVING = re.compile(rb"server is listening|listening on http|all slots are idle")
CHECKPOINT = re.compile(rb"created context checkpoint .*size = +([0-9.]+) MiB")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    import gguf
    import numpy

    path = tmp_path_factory.mktemp("model") / "sliding.gguf"
    tokens = [b"<unk>", b"<s>", b"</s>", *(b"<0x%02X>" % byte for byte in range(256))]
    writer = gguf.GGUFWriter(path, "gemma3")
    writer.add_context_length(CONFIG["max_position_embeddings"])
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_key_length(HEAD_SIZE)
    writer.add_value_length(HEAD_SIZE)
    writer.add_sliding_window(SLIDING_WINDOW)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256])
    layer = {
        **dict.fromkeys(("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"), (WIDTH,)),
        **dict.fromkeys(("attn_q_norm", "attn_k_norm"), (HEAD_SIZE,)),
        **dict.fromkeys(("attn_q", "attn_k", "attn_v"), (HEADS * HEAD_SIZE, WIDTH)),
        "attn_output": (WIDTH, HEADS * HEAD_SIZE),
        **dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), (WIDTH, WIDTH)),
    }
    shapes = {"token_embd": (len(tokens), WIDTH), "output_norm": (WIDTH,)}
    shapes |= {f"blk.{index}.{name}": shape for index in range(LAYERS) for name, shape in layer.items()}
    random = numpy.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.02, shape).astype("float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def checkpoint_sizes(words, home):
    """In MiB, after a prompt that fills the sliding cache."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = ["llama-server", *words, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "-lv", "4"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        watchdog = threading.Timer(120, server.kill)
        watchdog.start()
        try:
            assert any(IS_SERVING.search(line) for line in server.stdout)
            # It is made to answer with a letter, since a random byte may be no valid UTF-8.
            body = json.dumps({"prompt": [9] * 3200, "n_predict": 1, "logit_bias": [[100, 100]]}).encode()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"http://127.0.0.1:{port}/completion", body, timeout=100).close()
            server.terminate()
            return [float(size) for size in CHECKPOINT.findall(server.stdout.read())]
        finally:
            watchdog.cancel()
            server.kill()


@pytest.mark.parametrize("flags", ["-c 4096", "-c 8192 -np 2", "-c 4096 -np 1 -ub 100 -ctk q8_0"])
def test_the_largest_checkpoint_has_the_stated_size(repo, model, flags):
    words = ["-m", str(model), *flags.split()]
    service = {"image": f"ghcr.io/ggml-org/llama.cpp:server-b{installed_build()}", "command": words}
    compose = json.dumps({"services": {"llm": service}})
    repo.write({"ledger.yaml": LEDGER, "compose.yaml": compose, "config.json": json.dumps(CONFIG)})
    stated = repo.ledger()["values"]["llm.checkpoint_size"]["high"] / 2**20
    # Each cell also saves a few bytes of its position.
    assert max(checkpoint_sizes(words, repo.root.parent)) == pytest.approx(stated, rel=0.01)
