"""Times `diff` on a fleet in which one deployment changed, with and without its path: `python benchmarks/reach.py`."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fleet import generate

SIZE = 600
ROUNDS = 9
EDITS = {".env": ("RANKS=2", "RANKS=1"), "compose.yaml": ("${MAX_SEQS:-2}", "8")}
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "commit.gpgsign=false"]


def timed(root: Path, *paths: str) -> tuple[float, float]:
    """Return the wall and the processor seconds of one `diff`. One that misses the change stops the benchmark."""
    command = [sys.executable, "-m", "pinledger", "diff", "HEAD", *paths, "--format", "json"]
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if len(json.loads(done.stdout)["deployments"]) != 1:
        sys.exit(f"diff did not report exactly the deployment that changed:\n{done.stdout[-2000:]}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(rounds: int) -> None:
    print(f"| Changed, in 1 of {SIZE} | Time | `diff` | `diff PATH` | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        folder = generate(root, SIZE)[SIZE // 2]
        for command in ([*GIT, "init"], [sys.executable, "-m", "pinledger", "update"], [*GIT, "add", "."]):
            subprocess.run(command, cwd=root, check=True, capture_output=True)
        subprocess.run([*GIT, "commit", "-m", "Fleet"], cwd=root, check=True, capture_output=True)
        for name, edit in EDITS.items():
            text = (folder / name).read_text()
            (folder / name).write_text(text.replace(*edit))
            samples = [(timed(root), timed(root, str(folder))) for _ in range(rounds + 1)][1:]
            (folder / name).write_text(text)
            for clock, title in enumerate(("wall", "processor")):
                whole, named = (statistics.median(pair[side][clock] for pair in samples) for side in (0, 1))
                print(f"| `{name}` | {title} | {whole:.2f} s | {named:.2f} s | {whole / named:.2f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
