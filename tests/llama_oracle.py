"""Asks the real llama.cpp which tensors a model needs, and what llama-server allocates for it."""

import ctypes
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

from model_samples import gguf

_BUFFER = re.compile(r"(\S+) +(model|KV|RS) buffer size = +([0-9.]+) MiB")
_ALLOCATED = re.compile(r"sched_reserve: reserving|graph_reserve|compute buffer size")


class _ModelParameters(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_byte * 256),)


class _GgufParameters(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


class _Tensor(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("buffer", ctypes.c_void_p), ("shape", ctypes.c_int64 * 4))


def installed_build():
    """conda-forge's llama-server does not print its build, but its package's record has it."""
    prefix = Path(shutil.which("llama-server")).resolve().parent.parent
    for record in prefix.glob("conda-meta/llama.cpp-*.json"):
        return json.loads(record.read_text())["version"]
    printed = subprocess.run(["llama-server", "--version"], capture_output=True, text=True)
    return re.search(r"version: (\d+)", printed.stdout + printed.stderr)[1]


@cache
def _library():
    folder = Path(shutil.which("llama-server")).resolve().parent
    library = ctypes.CDLL(str(next(path for at in (folder, folder.parent / "lib") for path in at.glob("libllama.*"))))
    library.gguf_init_from_file.restype = library.llama_model_init_from_user.restype = ctypes.c_void_p
    library.llama_model_default_params.restype = _ModelParameters
    library.ggml_get_name.restype = ctypes.c_char_p
    library.llama_backend_init()
    return library


def write_stand_in(path, metadata, without=()):
    """Write a model of zeros with every tensor that llama.cpp's own loader creates for this metadata.

    `without` has patterns for optional tensors to leave out.
    """
    library, tensors, kind = _library(), {}, metadata["general.architecture"]
    without = [*without, "time_mix_first"] if kind == "rwkv6qwen2" else without

    @ctypes.CFUNCTYPE(None, ctypes.POINTER(_Tensor), ctypes.c_void_p)
    def note(tensor, _):
        name, shape = library.ggml_get_name(tensor).decode(), tuple(tensor.contents.shape)
        if not re.search("|".join((r"\.(input_)?scale$", *without)), name):
            tensors[name] = (shape, "F32")

    # The loader cannot make up the next-token layers that it skips, so they are made as ordinary ones.
    skipped = {} if kind.startswith("qwen35") else {f"{kind}.nextn_predict_layers": 0}
    if skipped and metadata.get(f"{kind}.nextn_predict_layers"):
        last, names = metadata[f"{kind}.block_count"] - 1, ["nextn.eh_proj", "nextn.enorm", "nextn.hnorm"]
        names += ["layer_output_norm"] if kind in ("bailingmoe2", "mimo2") else []
        tensors |= {f"blk.{last}.{name}.weight": ((256,), "F32") for name in names}
    path.write_bytes(gguf(metadata | skipped, {}))
    header = ctypes.c_void_p(library.gguf_init_from_file(bytes(path), _GgufParameters(no_alloc=True)))
    model = library.llama_model_init_from_user(header, note, None, library.llama_model_default_params())
    assert model, f"llama.cpp refuses the metadata of {path.name}"
    library.llama_model_free(ctypes.c_void_p(model))
    path.write_bytes(gguf(metadata, tensors))


def allocated(arguments, contexts=1, env=None):
    """Return the MiB of each kind of buffer on each device, such as `("CPU", "KV")`, once the caches exist."""
    command = ["llama-server", "-v", "--host", "127.0.0.1", "--port", "0", "--no-warmup", "--threads", "1", *arguments]
    env = {"PATH": os.environ["PATH"], **(env or {})}
    sizes, log, is_building = Counter(), [], False
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", env=env) as run:
        try:
            for line in run.stdout:
                log.append(line)
                is_building = is_building or "constructing llama_context" in line
                if found := _BUFFER.search(line):
                    sizes[found[1], found[2]] += float(found[3])
                elif is_building and _ALLOCATED.search(line):
                    contexts, is_building = contexts - 1, False
                    if not contexts:
                        return sizes
        finally:
            run.kill()
    raise AssertionError(f"llama-server stopped early with {arguments}:\n{''.join(log[-12:])}")
