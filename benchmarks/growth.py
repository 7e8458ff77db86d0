"""Measure how the cost of a command grows with its input: `python benchmarks/growth.py`.

Each case runs at two sizes, ten times apart. Start-up is measured at size 2 and taken off, so a ratio near 10 is
linear growth and one near 100 is quadratic.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def chain(folder: Path, size: int, limit: str) -> None:
    """Write a ledger in which each value adds a knob to the one before, under one guard."""
    (folder / "s.env").write_text("".join(f"K{n}_MIB={n + 1}\n" for n in range(size)))
    values = "".join(f"  v{n}: v{n - 1} + s.K{n}_MIB\n" for n in range(1, size))
    head = f"version: 1\nsources: {{s: s.env}}\nguards: {{g: v{size - 1} <= {limit}}}\n"
    (folder / "ledger.yaml").write_text(f"{head}values:\n  v0: s.K0_MIB\n{values}")


def failing_chain(folder: Path, size: int) -> list[str]:
    chain(folder, size, f"{size * (size + 1) // 2 - 1} MiB")
    return ["check"]


def explained_chain(folder: Path, size: int) -> list[str]:
    chain(folder, size, "9000 GiB")
    return ["explain", "K0_MIB"]


def servers_in_one_file(folder: Path, size: int) -> list[str]:
    service = "  s{0}:\n    image: vllm/vllm-openai:v0.10.0\n    command: --model m{0} --max-model-len 4096\n"
    (folder / "compose.yaml").write_text("services:\n" + "".join(map(service.format, range(size))))
    return ["set", "s0.max_model_len=8192"]


Case = Callable[[Path, int], list[str]]
CASES: list[tuple[Case, int]] = [(failing_chain, 200), (explained_chain, 200), (servers_in_one_file, 100)]


def cpu_seconds(case: Case, size: int) -> float:
    """Return the processor time of one run of the case's command."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pinledger", *case(Path(folder), size)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:
        sys.exit(f"{case.__name__} could not run:\n{done.stdout}{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    for case, size in CASES:
        start, small, large = (cpu_seconds(case, n) for n in (2, size, 10 * size))
        ratio = (large - start) / (small - start)
        print(f"{case.__name__}: {small:.2f} s at {size:,}, {large:.2f} s at {10 * size:,}, ratio {ratio:.1f}")
