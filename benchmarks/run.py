"""Times `pinledger check` beside conftest, in turn, on the same fleets. Run it with `nox -s bench -- [SIZE...]`."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from fleet import generate, plant_failure

SIZES = (1, 100, 1_000, 10_000)
ROUNDS = {1: 31, 100: 15, 1_000: 15}
FEWEST_ROUNDS = 3


def timed(command: list[str], folder: Path, planted: Path | None) -> float:
    """Wall seconds. A run that misses the planted failure, or finds another, stops the benchmark."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    is_right = done.stdout.count("ttm-covers-pins") == 1 and planted.name in done.stdout if planted else True
    if done.returncode != bool(planted) or not is_right:
        sys.exit(f"{command[0]} did not report exactly the planted failure:\n{done.stdout[-2000:]}{done.stderr}")
    return seconds


def peak_mib(command: list[str], folder: Path) -> float:
    """The most resident memory that the command and its workers hold together, sampled from /proc."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    waiting = threading.Thread(target=process.wait)
    waiting.start()
    peak = 0
    while waiting.is_alive():
        try:
            workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            peak = max(
                peak, sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (process.pid, *workers))
            )
        except OSError:
            pass  # it ended between two reads
        time.sleep(0.01)
    return peak * os.sysconf("SC_PAGE_SIZE") / 2**20


def in_turn(commands: list[list[str]], folder: Path, planted: Path | None, rounds: int) -> list[float]:
    """The median of each, after one round that warms the page cache."""
    samples = [[timed(command, folder, planted) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


def main() -> None:
    print(f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Deployments | pinledger | conftest | Ratio | pinledger's peak memory |\n|---|---|---|---|---|")
    for size in [int(argument) for argument in sys.argv[1:]] or SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            folders = generate(root, size)
            subprocess.run(["pinledger", "update"], cwd=root, check=True, stdout=subprocess.DEVNULL)
            planted = folders[size // 2]
            plant_failure(planted)
            files = [str((folder / name).relative_to(root)) for folder in folders for name in (".env", "compose.yaml")]
            commands = [["pinledger", "check"], ["conftest", "test", "--no-color", *files]]
            ours, theirs = in_turn(commands, root, planted, ROUNDS.get(size, FEWEST_ROUNDS))
            memory = peak_mib(commands[0], root)
            print(f"| {size:,} | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f} | {memory:.0f} MiB |", flush=True)
    ours, theirs = in_turn([["pinledger", "--help"], ["conftest", "--help"]], Path.cwd(), None, ROUNDS[1])
    print(f"| `--help` | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f} | |")


if __name__ == "__main__":
    main()
