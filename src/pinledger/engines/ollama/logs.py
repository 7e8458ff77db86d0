"""Ollama's own lines. Each model that it loads is a boot, in which its runner prints llama.cpp's lines too."""

from pinledger.engines.llama_cpp.logs import LIBRARY_LINES
from pinledger.logs.arguments import ArgumentList
from pinledger.logs.line_class import LineClass, boot_errors
from pinledger.logs.log_format import LogFormat

_SERVER_LINES = [
    LineClass("arguments", r"server config\"? env=\"map\[(?=(?P<arguments>.*))", stage="start"),
    LineClass("version", r"Listening on \S+ \(version (?P<version>[\w.+-]+)\)", {"version": "text"}, stage="start"),
]
_LINES = [
    *LIBRARY_LINES,
    LineClass(
        "load",
        r"Operation:commit .{0,200}?\bParallel:(?P<slots>[0-9]+) .{0,100}?\bKvSize:(?P<kv_pool>[0-9]+)",
        {"kv_pool": "tokens"},
        choose="last",
        stage="setup",
    ),
    *_SERVER_LINES,
    LineClass(
        "loaded", r'"size_vram": ?[0-9]+, ?"context_length": ?(?P<window>[0-9]+)', {"window": "tokens"}, report="api"
    ),
    # A runner without a model only looks for GPUs.
    LineClass(
        "runner",
        r"msg=\"starting (?:llama[ -]server|runner)\" cmd=(?!.{0,400}? runner (?:--ollama-engine )?--port )",
        stage="start",
    ),
    *boot_errors(
        "failure",
        r"error loading llama server.{0,160}",
        # Without the size, the same words announce that another model is evicted and the load is tried again.
        r"model requires more system memory \([^\"]{1,80}",
        r"model is too large for system memory",
        r"(?:Load|NewLlamaServer) failed\" model=.{0,300}",
        r"failed to create server\" model=.{0,300}",
    ),
]

LOGS = LogFormat(
    _LINES,
    ArgumentList(("context_length", "num_parallel", "kv_cache_type", "gpu_overhead"), variable_prefix="OLLAMA_"),
    restated=(),  # a Modelfile or a request overrides the server's settings
    lasting=_SERVER_LINES,
    pool_remedy="load a model, and then observe Ollama's log",
)
