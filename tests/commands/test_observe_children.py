"""Logs that hold several models' lines. All are composed."""

import pytest

PRESETS = "[small-1b]\nmodel = /m/s.gguf\n[large]\nmodel = /m/l.gguf\n"
SWAP = """
models:
  small-1b: {cmd: "llama-server --port ${PORT} -m /m/s.gguf"}
  large: {cmd: "llama-server --port ${PORT} -m /m/l.gguf"}
"""


def spawn(name, port):
    return f"srv          load: spawning server instance with name={name} on port {port}"


def pool(size, port=None):
    return (f"[{port:5}] " if port else "") + f"llama_context: n_ctx         = {size}"


def loading(file):
    return f"srv    load_model: loading model '/m/{file}.gguf'"


def healthy(name):
    return f"[INFO] <{name}> Health check passed on http://localhost:5800/health"


def observe(repo, file, lines, source="small"):
    ledger = f"version: 1\nsources:\n  small: {{file: {file}, server: small-1b}}\n"
    repo.write({file: PRESETS if file.endswith(".ini") else SWAP, "ledger.yaml": ledger})
    return repo.json("observe", source, stdin="\n".join(lines))


@pytest.mark.parametrize("prefix", ["", "router-1  | ", "Sep 15 15:05:27 box llama-server[14490]: "])
@pytest.mark.parametrize(
    "lines",
    [
        [spawn("small-1b", 44449), pool(4096, 44449), spawn("large", 44450), pool(8192, 44450)],
        [spawn("small-1b", 8081), spawn("large", 8082), pool(2048, 8082), pool(4096, 8081), pool(8192, 8082)],
        [spawn("small-1b", 44449), pool(4096, 44449), spawn("large", 44449), pool(8192, 44449)],
        [spawn("small-1b", 44449), pool(1024, 44449), spawn("small-1b", 44451), pool(4096, 44451)],
        [pool(4096, 44449)],
    ],
)
def test_only_the_named_child_of_a_router_is_read(repo, lines, prefix):
    found = observe(repo, "models.ini", [prefix + line for line in lines])
    assert found["readings"] == {"small.observed.kv_pool": "4,096 tokens"}


def test_an_earlier_boot_does_not_stand_for_a_child_that_was_only_spawned(repo):
    lines = [spawn("small-1b", 44449), pool(4096, 44449), spawn("small-1b", 44451)]
    assert observe(repo, "models.ini", lines)["readings"] == {}


@pytest.mark.parametrize(
    ("file", "lines"),
    [
        ("models.ini", [pool(4096, 44449), pool(8192, 44450)]),
        ("models.ini", [spawn("large", 44450), pool(8192, 44450)]),
        ("models.ini", [pool(4096, 44449), spawn("large", 44450), pool(8192, 44450)]),
        ("config.yaml", [pool(4096), healthy("small-1b"), pool(8192), healthy("large")]),
        ("config.yaml", [pool(8192), healthy("large")]),
        ("config.yaml", [loading("s"), pool(4096), loading("l"), pool(8192)]),
    ],
)
def test_a_log_that_does_not_tell_the_source_is_refused(repo, file, lines):
    assert [finding["rule"] for finding in observe(repo, file, lines)["findings"]] == ["nothing-observed"]
    assert not (repo.root / "ledger.observed.yaml").exists()


@pytest.mark.parametrize("source", ["small", "small-1b"])
def test_one_swapped_model_is_read_under_either_name(repo, source):
    lines = [loading("s"), pool(2048), healthy("small-1b"), loading("s"), pool(4096), healthy("small-1b")]
    assert observe(repo, "config.yaml", lines, source)["readings"] == {"small.observed.kv_pool": "4,096 tokens"}
