"""Fuzzes the parsers with atheris: `python tests/fuzz/run.py [TARGET...] --seconds N`. Exits with 1 on a find.

A find is an exception, or an input that takes over a second. Each is saved, and `--replay FILE` runs it again.
"""

import argparse
import os
import random
import re
import signal
import sys
import tempfile
import traceback
import zlib
from pathlib import Path

import atheris

SLOW_SECONDS = 1
LONGEST_INPUT = 8192
TOKEN = re.compile(rb"[\w.]+|\s+|.", re.DOTALL)
AWKWARD = [
    *rb"""0 -1 0.0 1e99 1e999 .nan .inf NaN 0x10 010 null true [] {} [[]] [1] {a:1} "" '' * ** .. / $ ${ $( $(( ` \ # % {{""".split(),
    *(b"", b"9" * 39, b"9" * 5000, b"\r", b"\n", b"\t", b"\xff", b'"\\ud800"', b'"\\0"', b"{a: b}", b"&a ", b"*a"),
    *(character.encode() for character in "\u00b2\u0663\u0130\u00a0\u2028\ufeff\U0001f600"),
]


class SlowInput(BaseException):
    """Not an Exception, so that nothing under test catches it."""


def mutator(seeds):
    """Changing whole words and lines keeps more inputs valid than changing bytes does, so they get further in."""
    words = sorted({word for seed in seeds for word in TOKEN.findall(seed)})

    def mutate(data, longest, seed):
        chance = random.Random(seed)
        way = chance.randrange(10)
        if way < 2 or not data:
            return atheris.Mutate(data, longest)
        parts = data.splitlines(keepends=True) if way < 5 else TOKEN.findall(data)
        at = chance.randrange(len(parts))
        if way == 2:
            parts[at] = chance.choice([b"", chance.choice(parts), parts[at] + chance.choice(parts)])
        elif way < 5:
            key = re.match(rb"[^:=\n]*[:=]? ?", parts[at])[0]
            parts[at] = key + chance.choice(AWKWARD) + b"\n"
        elif way == 5:
            parts[at] = b"".join(parts[at : at + chance.randint(1, 3)]) * chance.choice([2] * 20 + [40, 2000])
        else:
            parts[at] = chance.choice(AWKWARD if way < 8 else words)
        return b"".join(parts)[:longest]

    return mutate


def interrupt(*_):
    raise SlowInput(f"it takes over {SLOW_SECONDS} s")


def fuzz(name, target, seconds, folder):
    """Never returns: libFuzzer ends the process."""
    corpus = folder / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(target.seeds):
        (corpus / f"seed-{index}").write_bytes(seed)
        target.run(seed)  # so that imports are not timed

    def attempt(data):
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
            target.run(data)
        except (Exception, SlowInput) as error:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            frame = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, SlowInput) else -1]
            place = str(error).rpartition("(")[2] if frame.name == "run" else f"{frame.filename}:{frame.lineno}"
            find = folder / f"find-{name}-{zlib.crc32(place.encode()):08x}"
            if not find.exists():
                find.write_bytes(data)
                print(f"{find}: {ascii(error)[:200]} at {place}", flush=True)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    signal.signal(signal.SIGVTALRM, interrupt)
    flags = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-len_control=0", "-timeout=30"]
    with open(folder / f"{name}.log", "w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    flags += [f"-artifact_prefix={folder}/find-{name}-", "-print_final_stats=1", str(corpus)]
    atheris.Setup([sys.argv[0], *flags], attempt, custom_mutator=mutator(target.seeds))
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="all of them by default")
    parser.add_argument("--seconds", type=int, default=10, help="for each target")
    parser.add_argument("--folder", type=Path, help="keeps the corpus and the finds; a new one by default")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="runs one saved input through TARGET")
    given = parser.parse_args()
    # Left open, so that what the product imports on demand is instrumented too.
    atheris.instrument_imports(include=["pinledger"]).__enter__()
    from targets import TARGETS

    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"no target {', '.join(sorted(unknown))}; there are: {', '.join(TARGETS)}")
    names = given.targets or list(TARGETS)
    if given.replay:
        for name in names:
            TARGETS[name].run(given.replay.read_bytes())
        return 0
    folder = given.folder or Path(tempfile.mkdtemp(prefix="pinledger-fuzz-"))
    for name in names:
        TARGETS[name].run(TARGETS[name].seeds[0])  # instruments each module once, and not in every child
    failed = False
    for name in names:
        if not (child := os.fork()):
            fuzz(name, TARGETS[name], given.seconds, folder)
        failed |= os.waitpid(child, 0)[1] != 0
        runs = re.findall(r"executed_units: (\d+)", (folder / f"{name}.log").read_text(errors="replace"))
        print(f"{name}: {runs[-1]} runs" if runs else f"{name}: stopped; see {folder}/{name}.log", flush=True)
    finds = list(folder.glob("find-*"))
    print(f"{len(finds)} finds in {folder}")
    return int(failed or bool(finds))


if __name__ == "__main__":
    sys.exit(main())
