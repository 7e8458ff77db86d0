"""Starts the real Ollama on loopback, with a store of its own, and has it load small models."""

import contextlib
import http.client
import json
import re
import shutil
import socket
import subprocess
import time

from gguf_shapes import metadata_of
from llama_oracle import write_stand_in

OLLAMA = shutil.which("ollama")
_TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
_VOCABULARY = {"model": "llama", "tokens": _TOKENS, "scores": [0.0] * len(_TOKENS), "token_type": [2, 3, 3, *[6] * 256]}
_BUFFER = re.compile(r"(?:KV|RS) buffer size = +([0-9.]+) MiB")
_OWN_CACHE = re.compile(r'msg="kv cache" device=\S+ size="([0-9.]+) ([KMG])iB"')


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def request(port, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read()


@contextlib.contextmanager
def serving(command, env, port, path, log):
    """Run a server until the block ends, which begins once `path` answers."""
    with log.open("wb") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, log.read_text(errors="replace")
                with contextlib.suppress(OSError):
                    if request(port, path)[0] == 200:
                        break
                time.sleep(0.1)
            yield server
        finally:
            server.terminate()


def write_model(path, architecture, changes=None, without=()):
    """Ollama needs a vocabulary, which llama.cpp's loader does not."""
    vocabulary = {f"/tokenizer.ggml.{key}": value for key, value in _VOCABULARY.items()}
    write_stand_in(
        path, metadata_of(architecture, vocabulary | {"vocab_size": len(_TOKENS)} | (changes or {})), without
    )


class Ollama:
    def __init__(self, folder, port, env):
        self.folder, self.port, self.env, self.log = folder, port, env, folder / "ollama.log"

    def create(self, name, model, parameters=""):
        (self.folder / "Modelfile").write_text(f"FROM {model}\n{parameters}\n")
        command = [OLLAMA, "create", name, "-f", self.folder / "Modelfile"]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def load(self, name, **options):
        status, body = request(self.port, "/api/generate", {"model": name, "options": options})
        assert status == 200, (body, self.log.read_text(errors="replace")[-3000:])

    def cache_in_mib(self):
        """What llama.cpp's runner allocated, or else Ollama's own. With the former, Ollama's line is an estimate."""
        log = self.log.read_text(errors="replace")
        if buffers := _BUFFER.findall(log):
            return sum(map(float, buffers))
        size, unit = _OWN_CACHE.findall(log)[-1]
        return float(size) * {"K": 1 / 1024, "M": 1, "G": 1024}[unit]


@contextlib.contextmanager
def ollama(folder, variables, port=None):
    port = port or free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", **variables}
    folder.mkdir(exist_ok=True)
    running = Ollama(folder, port, env)
    with serving([OLLAMA, "serve"], env, port, "/api/version", running.log):
        yield running
