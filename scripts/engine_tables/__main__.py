"""Rewrites each engine's flags.txt and values.txt from its released source."""

import argparse
import re
from pathlib import Path

import llama_cpp
import llama_help
import ollama
import python_engines
import sglang_values
import vllm_values
import wheels
from rows import fold, fold_values

READERS = {
    "vllm": python_engines.vllm,
    "sglang": python_engines.sglang,
    "llama.cpp": llama_help.options,
    "ollama": ollama.options,
}
VALUE_READERS = {"llama.cpp": llama_help.values, "vllm": vllm_values.read, "sglang": sglang_values.read}
FOLDERS = Path(__file__).parents[2] / "src/pinledger/engines"

parser = argparse.ArgumentParser(prog="python scripts/engine_tables", description=__doc__)
parser.add_argument("sources", type=Path, help="SOURCES/ENGINE/RELEASE is an unpacked wheel or a checkout")
parser.add_argument("engine", choices=READERS)
parser.add_argument("new", nargs="*", metavar="release", help="a release to add to those in the table")
options = parser.parse_args()

folder = FOLDERS / options.engine.replace(".", "_")
listed = (folder / "flags.txt").read_text().splitlines()[1].split()
numbers = {release: [*map(int, re.findall(r"\d+", release))] for release in (*listed, *options.new)}
# llama.cpp's numbered builds come before its named releases.
releases = sorted(numbers, key=lambda release: (len(numbers[release]) > 1, numbers[release]))
roots = {release: options.sources / options.engine / release for release in releases}
for release, root in roots.items():
    if not root.exists() and options.engine in wheels.PACKAGES:
        wheels.unpack(options.engine, release, root)
    if not root.exists() and options.engine == "llama.cpp":
        llama_cpp.check_out(release, root)
    if not root.exists():
        parser.error(f"{root} is missing: check that release out there")

options_of = {release: list(READERS[options.engine](root)) for release, root in roots.items()}
(folder / "flags.txt").write_text(fold(options_of))
if read_values := VALUE_READERS.get(options.engine):
    (folder / "values.txt").write_text(
        fold_values({release: set(read_values(root)) for release, root in roots.items()})
    )
