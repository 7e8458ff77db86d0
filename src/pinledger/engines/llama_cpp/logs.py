"""llama-server's start-up lines."""

from pinledger.logs.line_class import LineClass, boot_errors
from pinledger.logs.log_format import LogFormat

_WINDOW = {"window": "tokens"}
_POOL = {"kv_pool": "tokens"}
_CONTEXT = r"\b(?:llama_context|llama_new_context_with_model|llama_init_from_model|create_memory):"

# Fitting to the card tries contexts before the real one, so the last applies.
LIBRARY_LINES = [
    LineClass("slots", r"\bn_slots = (?P<slots>[0-9]+), n_ctx_slot = (?P<window>[0-9]+)", _WINDOW, choose="last"),
    LineClass("slots", r"initializing slots.{0,80}?\bn_slots(?: = |=|\":)(?P<slots>[0-9]+)", choose="last"),
    LineClass("slot", r"new slot.{0,100}?\bn_ctx(?:_slot)?(?: = |=|\":)(?P<window>[0-9]+)", _WINDOW, choose="last"),
    LineClass("pool", rf"{_CONTEXT} +n_ctx += (?P<kv_pool>[0-9]+)", _POOL, choose="last"),
    LineClass("sequence", rf"{_CONTEXT} +n_ctx(?:_per)?_seq += (?P<window>[0-9]+)", _WINDOW, choose="last"),
    LineClass("sequences", rf"{_CONTEXT} +n_seq_max += (?P<slots>[0-9]+)", choose="last"),
    # A sliding-window model prints its full cache first. Cells are counted for each stream.
    LineClass("cells", r"(?:llama_kv_cache\w*|\binit): kv_size = (?P<kv_pool>[0-9]+)", _POOL, choose="first"),
    LineClass(
        "cells",
        r"llama_kv_cache\w*: size = [^(]{1,30}\( *(?P<kv_pool>[0-9]+) cells, +[0-9]+ layers"
        r"(?:, +[0-9]+(?:/ ?1)? seqs)?\)",
        _POOL,
        choose="first",
    ),
    LineClass("format", r" MiB.{0,60}, K \((?P<cache_format>\w+)\):", {"cache_format": "text"}, choose="first"),
    LineClass("capped", r"the slot context \((?P<knob_window>[0-9]+)\) exceeds the training context of the model"),
    LineClass("draft", r"loading draft model", stage="aside"),
    LineClass("draft", r"creating MTP draft context", stage="aside"),
    *boot_errors(
        "failure",
        r"V cache quantization requires flash_attn",
        r"quantized V cache (?:requires|was requested).{0,80}",
        r"[KV] cache type \w+ with block size [0-9]+ does not divide.{0,80}",
        r"does not support different K \(\w+\) and V \(\w+\) cache types",
        r"failed to initialize the context(?!.*is normal during).{0,120}",
        r"error loading model: .{1,120}",
        r"failed to create context with model",
        r"exiting due to (?:model loading|HTTP server) error",
    ),
]
_LOADING = LineClass("model", r"\bload_model: loading model '([^']{0,400})", stage="start")
_SPAWN = LineClass("spawn", r"spawning server instance with name=(.{1,200}?) on port ([0-9]{1,5})", stage="start")
_LINES = [
    *LIBRARY_LINES,
    _SPAWN,
    *boot_errors(
        "refusal",
        r"error: (?:invalid|unknown) argument: \S{1,80}",
        r"error while handling (?:argument|environment variable) .{1,160}",
    ),
    LineClass(
        "build",
        r"\bbuild(?:: | = |=|_info: b| )(?P<version>[0-9]{1,6})(?: \(|-| commit=\")[0-9a-f]{7}",
        {"version": "text"},
        stage="start",
    ),
    _LOADING,
    LineClass(
        "props",
        r'"n_ctx": ?(?P<window>[0-9]+)\}, ?"total_slots": ?(?P<slots>[0-9]+)',
        _WINDOW,
        report="api",
    ),
]

LOGS = LogFormat(
    _LINES,
    restated=("window", "slots"),
    may_lower_window=True,
    request=r"log_server_r\w*: +(?:request|response):",
    loading=_LOADING,
    spawn=_SPAWN,
    pool_remedy="observe a boot log that holds llama.cpp's `n_ctx` line, which recent builds print only with `-lv 4`",
)
