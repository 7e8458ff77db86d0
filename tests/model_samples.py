"""Models with real headers and sparse weights, and a loopback server that stands in for the Hub or a registry."""

import json
import re
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import prod

COMMIT = "c0ffee" + "0" * 34
GGML_TYPES = {"F32": (0, 1, 4), "F16": (1, 1, 2), "Q8_0": (8, 32, 34), "Q4_K": (12, 256, 144), "fork": (144, 256, 136)}
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 256,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "num_hidden_layers": 4,
    "max_position_embeddings": 8192,
    "torch_dtype": "bfloat16",
}
METADATA = {
    "general.architecture": "llama",
    "llama.block_count": 4,
    "llama.context_length": 8192,
    "llama.embedding_length": 256,
    "llama.attention.head_count": 8,
    "llama.attention.head_count_kv": 2,
}
GGUF_TENSORS = {"token_embd.weight": ((256, 1000), "Q8_0")} | {
    f"blk.{n}.attn_q.weight": ((256, 256), "Q4_K") for n in range(4)
}
GGUF_BYTES = 272_000 + 4 * 36_864
LAYER_TENSORS = {f"model.layers.{n}.mlp.up_proj.weight": (512, 256) for n in range(4)}
LAYER_BYTES = 4 * 512 * 256 * 2


def _value(value):
    if isinstance(value, list):
        items = [_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    kind, layout = {bool: (7, "<?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(layout, value)


def gguf(metadata=METADATA, tensors=GGUF_TENSORS):
    head, offset = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), 0
    for key, value in metadata.items():
        kind, data = _value(value)
        head += _value(key)[1] + struct.pack("<I", kind) + data
    for name, (shape, kind) in tensors.items():
        number, block, size = GGML_TYPES[kind]
        head += _value(name)[1] + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, number, offset)
        offset += -(-prod(shape) // block * size // 32) * 32
    return head + bytes(-len(head) % 32 + offset)


def safetensors(shapes=LAYER_TENSORS):
    header, offset = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [offset, offset := offset + 2 * prod(shape)]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(offset)


def checkpoint(**config):
    return {"config.json": json.dumps(CONFIG | config).encode(), "model.safetensors": safetensors()}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_cached(cache, repo, files, revision="main", commit=COMMIT):
    top = cache / f"models--{repo.replace('/', '--')}"
    write_files(
        top,
        {f"refs/{revision}": commit.encode()} | {f"snapshots/{commit}/{name}": data for name, data in files.items()},
    )


class MockHost:
    """Answers each path in `pages` with its bytes, or with its HTTP status and headers."""

    def __init__(self):
        self.pages, self.requests, self.sent, self.honours_ranges, self.url = {}, [], 0, True, ""

    def add_repo(self, repo, files, revision="main", commit=COMMIT):
        info = json.dumps({"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}).encode()
        self.pages[f"/api/models/{repo}" + ("" if revision == "main" else f"/revision/{revision}")] = info
        self.pages |= {f"/{repo}/resolve/{commit}/{name}": data for name, data in files.items()}


@contextmanager
def mock_host():
    host = MockHost()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.requests.append((self.path, dict(self.headers)))
            page = host.pages.get(self.path.partition("?")[0], (404, {}))
            (status, headers), body = ((200, {}), page) if isinstance(page, bytes) else (page, b"")
            wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if status == 200 and wanted and host.honours_ranges:
                first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
                status, headers, body = (
                    206,
                    {"Content-Range": f"bytes {first}-{last}/{len(body)}"},
                    body[first : last + 1],
                )
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            host.sent += len(body)
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up once it has the header
        host.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield host
        finally:
            server.shutdown()
            thread.join()
