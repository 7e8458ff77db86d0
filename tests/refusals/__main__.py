"""Compares what real engines refuse with what `check` stops, on seeded random command lines.

It fails if `check` stops a line that the engine accepts, or less than 95% of those that it refuses.
"""

import argparse
import os
import shlex
import sys
from pathlib import Path
from random import Random

from refusals.harness import SAMPLES, as_row, our_errors, read_answers
from refusals.oracles import ORACLES

LEAST_STOPPED = 0.95


def answers_to(oracle, lines, cache):
    """Return the engine's answer to each line. Those that the cache lacks are asked, and added to it."""
    answers = read_answers(cache)
    if new := [line for line in lines if line not in answers]:
        cache.parent.mkdir(parents=True, exist_ok=True)
        with cache.open("a", buffering=1) as file:
            for line, refusal in zip(new, oracle.ask(os.environ[oracle.variable], new), strict=True):
                answers[line] = refusal
                file.write(as_row(line, refusal))
    return {line: answers[line] for line in lines}


def compare(oracle, options):
    """Print each disagreement and the totals, and return whether the engine's bar is met."""
    random = Random(options.seed)
    lines = list(dict.fromkeys(oracle.draw(random) for _ in range(options.count)))
    answers = answers_to(oracle, lines, options.cache / f"{oracle.name}.jsonl")
    agreed, missed, wrong, unjudged = [], 0, 0, 0
    for line, refusal in answers.items():
        errors = our_errors(oracle, line)
        if bool(errors) == bool(refusal):
            agreed.append(line)
            continue
        if errors and all(any(part in error for part in oracle.unseen) for error in errors):
            unjudged += 1
            continue
        missed, wrong = missed + bool(refusal), wrong + bool(errors)
        print("MISSED" if refusal else "FALSE ERROR", line.model, shlex.join(line.words))
        print("   ", refusal or errors[0])
    refused = sum(map(bool, answers.values()))
    accepted = len(lines) - refused - unjudged
    print(f"{oracle.name}: stopped {refused - missed} of {refused} refused and {wrong} of {accepted} accepted lines")
    print(f"{oracle.name}: stopped {unjudged} more for what fails after the oracle's last step")
    if options.keep:
        kept = (as_row(line, answers[line] and answers[line][:100]) for line in agreed[: options.keep])
        (SAMPLES / f"{oracle.name}.jsonl").write_text("".join(kept))
    return not wrong and refused - missed >= LEAST_STOPPED * refused


parser = argparse.ArgumentParser(prog="nox -s refusals --", description=__doc__)
parser.add_argument("engines", nargs="*", metavar="engine", help="by default, each whose variable is set")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--count", type=int, default=1000, help="how many lines to draw")
parser.add_argument("--cache", type=Path, default=Path(".nox/answers"), help="delete it after changing an engine")
parser.add_argument("--keep", type=int, metavar="N", help="keep N of the answers that agree as ordinary tests")
options = parser.parse_args()
ready = [name for name, oracle in ORACLES.items() if oracle.variable in os.environ]
if not ready or set(options.engines) - set(ready):
    parser.error("name each program: " + ", ".join(f"{name} in {each.variable}" for name, each in ORACLES.items()))
results = [compare(ORACLES[name], options) for name in options.engines or ready]
sys.exit(not all(results))
