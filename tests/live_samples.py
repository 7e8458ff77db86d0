"""Stand-ins for what `verify` asks: programs on a PATH that holds no real ones, and HTTP servers on loopback.

The answers are composed, in the shapes that each program's source or documentation gives.
"""

import contextlib
import json
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_GIT = shutil.which("git")
_PROGRAM = """\
import json, sys, time
call = " ".join(sys.argv[1:])
with open(sys.argv[0] + ".calls", "a") as calls:
    print(call, file=calls)
for words, answer in json.load(open(sys.argv[0] + ".answers")).items():
    if words in call:
        time.sleep(60) if answer is None else print(answer if isinstance(answer, str) else json.dumps(answer))
        break
else:
    sys.exit("it has no answer to that")
"""
CARDS = "index, name, memory.total [MiB], memory.used [MiB], memory.free [MiB]\n"


class Machine:
    """A host that has only the programs, files and servers that a test gives it."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    def program(self, name, answers):
        """The first answer whose key is in the arguments is printed. None never comes, and any other call fails."""
        path = self.folder / "bin" / name
        path.write_text(f"#!{sys.executable} -IS\n{_PROGRAM}")
        path.chmod(0o755)
        path.with_name(f"{name}.answers").write_text(json.dumps(answers))

    def calls(self, name):
        path = self.folder / "bin" / f"{name}.calls"
        return path.read_text().splitlines() if path.exists() else []

    def file(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def docker(self, *containers, log="", image=None, name="docker"):
        ids = "\n".join(one["Id"] for one in containers)
        answers = {"context inspect": "unix:///stand-in.sock", "ps --all": ids, "container inspect": containers}
        self.program(name, answers | {"image inspect": [image or {}], "logs": log})

    def closed_port(self):
        """A port that is held, and refuses connections."""
        held = self._stack.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]

    def serve(self, answers, key=None):
        """Start a server. An answer is JSON, text, or a function of the handler. It notes each request in `seen`."""

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.seen.append((self.path, self.headers["Authorization"]))
                answer = answers.get(self.path)
                if callable(answer):
                    with contextlib.suppress(OSError):
                        answer(self)
                    return
                is_refused = key and self.headers["Authorization"] != f"Bearer {key}"
                self.send_response(401 if is_refused else 404 if answer is None else 200)
                self.end_headers()
                self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

            def log_message(self, *_):
                pass

        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.port, server.url = [], server.server_port, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return server


@contextlib.contextmanager
def stand_in_machine(folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "git").symlink_to(_GIT)
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setenv("PATH", str(folder / "bin"))
        patch.setattr("pinledger.live.host.ROOT", folder)
        for variable in ("DOCKER_HOST", "CONTAINER_HOST", "PINLEDGER_API_KEY"):
            patch.delenv(variable, raising=False)
        yield Machine(folder, stack)


def vllm(model="org/model", window=32768, names=None, version="0.22.0", share="0.92", pool=131072):
    labels = f'cache_dtype="auto",engine="0",gpu_memory_utilization="{share}",kv_cache_size_tokens="{pool}"'
    cards = [{"id": name, "owned_by": "vllm", "root": model, "max_model_len": window} for name in names or [model]]
    metrics = f"# TYPE vllm:cache_config_info gauge\nvllm:cache_config_info{{{labels}}} 1.0\n"
    return {"/v1/models": {"data": cards}, "/version": {"version": version}, "/metrics": metrics}


def compose(port, command="org/model --max-model-len 32768", image="vllm/vllm-openai:v0.22.0", more=""):
    return f"services:\n  llm:\n    image: {image}\n    command: {command}\n    ports: ['{port}:8000']\n{more}"


def container(port, command="org/model --max-model-len 32768", image="vllm/vllm-openai:v0.22.0", **changes):
    """A container as `docker container inspect` describes it."""
    fields = {"service": "llm", "project": "repo", "file": "/srv/repo/compose.yaml", "status": "running"} | changes
    labels = {key: fields[key] for key in ("service", "project")} | {"project.config_files": fields["file"]}
    name = fields.get("name", f"{fields['project']}-{fields['service']}-1")
    return {
        "Id": f"id-{name}",
        "Name": f"/{name}",
        "Image": "sha256:1",
        "State": {"Status": fields["status"], "Pid": fields.get("pid", 0), "StartedAt": "2026-01-01T00:00:00Z"},
        "HostConfig": {"Memory": fields.get("memory", 0)},
        "Config": {
            "Image": image,
            "Entrypoint": fields.get("entrypoint", ["vllm", "serve"]),
            "Cmd": command.split() if isinstance(command, str) else command,
            "Env": fields.get("env", []),
            "Labels": {f"com.docker.compose.{key}": value for key, value in labels.items() if fields["service"]},
        },
        "NetworkSettings": {"Ports": {"8000/tcp": [{"HostIp": "0.0.0.0", "HostPort": str(port)}], "9/tcp": None}},
    }


def verified(repo, *arguments):
    """The exit code, and the messages of the errors and warnings."""
    result = repo.run("verify", *arguments, "--format", "json")
    return result.code, [one["message"] for one in json.loads(result.out)["findings"] if one["severity"] != "note"]
