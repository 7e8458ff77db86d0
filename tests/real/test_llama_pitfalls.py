"""Shows on the real llama-server that what `check` warns of does happen."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from refusals.llama_cpp_oracle import is_ready, write_model

pytestmark = pytest.mark.real


@contextmanager
def serving(folder, model, flags):
    """Yield a function that posts to the server. Its log goes to the file `log`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def post(path, **body):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", path, json.dumps(body))
        answer = json.load(connection.getresponse())
        connection.close()
        return answer

    command = ["llama-server", "-m", write_model(folder, model), "--host", "127.0.0.1", "--port", str(port), "-t", "1"]
    with (folder / "log").open("w") as log, subprocess.Popen([*command, *flags.split()], stdout=log, stderr=log) as run:
        try:
            while not is_ready(port):
                assert run.poll() is None
                time.sleep(0.05)
            yield post
        finally:
            run.terminate()


@pytest.mark.parametrize(
    ("model", "flags", "fails"),
    [
        ("encoder", "--pooling mean", True),
        ("encoder", "--pooling mean -ub 128", False),
        ("encoder", "--pooling mean -ub 128 -b 32", True),
        ("dense", "--pooling mean", True),
        ("dense", "--pooling last", False),
    ],
)
def test_an_embedding_input_must_fit_one_batch(tmp_path, model, flags, fails):
    with serving(tmp_path, model, f"--embeddings -c 1024 -ub 32 {flags}") as post:
        assert ("too large" in str(post("/embedding", content=[5] * 64))) == fails


@pytest.mark.parametrize(
    ("model", "flags", "saves"),
    [
        ("dense", "", True),
        ("dense", "-np 2 -kvu", True),
        ("dense", "-np 2", False),
        ("dense", "-np 1 -kvu", False),
        ("dense", "--no-cache-idle-slots", False),
        ("encoder", "", False),
    ],
)
def test_an_embedding_server_saves_idle_slots_to_its_prompt_cache(tmp_path, model, flags, saves):
    with serving(tmp_path, model, f"--embeddings --pooling last -c 1024 -v {flags}") as post:
        for token in range(5, 9):
            post("/embedding", content=[token] * 64)
    sizes = re.findall(r"saving prompt .* total state size = ([0-9.]+) MiB", (tmp_path / "log").read_text("latin-1"))
    assert any(float(size) > 0.01 for size in sizes) == saves


@pytest.mark.parametrize(("flag", "is_lost"), [("--jinja", True), ("--no-jinja", False)])
def test_a_templates_name_becomes_the_whole_prompt(tmp_path, flag, is_lost):
    with serving(tmp_path, "dense", f"-c 1024 {flag} --chat-template llama3") as post:
        answer = post("/apply-template", messages=[{"role": "user", "content": "Hello"}])
    assert (answer["prompt"] == "llama3") == is_lost
