"""Rewrites each engine's flags.txt from its released source.

Usage: python scripts/engine_tables SOURCES [ENGINE...], where SOURCES/ENGINE/RELEASE is an unpacked wheel or checkout.
"""

import re
import sys
from pathlib import Path

import native_engines
import python_engines
from rows import fold

READERS = {
    "vllm": python_engines.vllm,
    "sglang": python_engines.sglang,
    "llama.cpp": native_engines.llama_cpp,
    "ollama": native_engines.ollama,
}
FOLDERS = Path(__file__).parents[2] / "src/pinledger/engines"

if len(sys.argv) < 2:
    sys.exit(__doc__)
for engine in sys.argv[2:] or READERS:
    # llama.cpp's numbered builds come before its named releases.
    order = {root: [*map(int, re.findall(r"\d+", root.name))] for root in Path(sys.argv[1], engine).iterdir()}
    roots = sorted(order, key=lambda root: (len(order[root]), order[root]))
    table = FOLDERS / engine.replace(".", "_") / "flags.txt"
    table.write_text(fold({root.name: list(READERS[engine](root)) for root in roots}))
