"""Puts command lines to a real engine and to `pinledger check`.

An engine is one module that defines `ORACLE`, and one entry in `oracles.py`.
"""

import contextlib
import io
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from pinledger.commands.main import main

SAMPLES = Path(__file__).with_name("answers")


class Line(NamedTuple):
    """A command line, and the name of the model that it serves."""

    model: str
    words: tuple[str, ...]


class Oracle(NamedTuple):
    """How to ask one engine."""

    name: str
    variable: str
    """The environment variable that names the program: the engine's binary, or a Python that has it installed."""
    draw: Callable[[Random], Line]
    ask: Callable[[str, list[Line]], Iterator[str | None]]
    """Given the program and some lines, yields for each why it is refused, or None."""
    files: Callable[[Line], dict[str, str]]
    """Returns a repository that deploys the line, by file name."""
    unseen: tuple[str, ...] = ()
    """Parts of our messages about what fails later in start-up than the oracle runs. It cannot judge those lines."""


def one_service(image, command, config):
    """Return a repository that runs `command` in `image`, with a ledger that names the model's config."""
    service = {"image": image, "command": [word.replace("$", "$$") for word in command], "ipc": "host", "gpus": "all"}
    return {
        "compose.yaml": json.dumps({"services": {"llm": service}}, indent=1),
        "config.json": json.dumps(config),
        "ledger.yaml": "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm, model: config.json}\n",
    }


def ask_script(python, script, models, lines, *options):
    """Yield the answers of a script that reads `[model folder, word, ...]` and prints a refusal or null, as JSON lines."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, config in models.items():
            Path(scratch, name).mkdir()
            Path(scratch, name, "config.json").write_text(json.dumps(config))
        questions = Path(scratch, "questions")
        questions.write_text("".join(json.dumps([f"{scratch}/{model}", *words]) + "\n" for model, words in lines))
        with (
            questions.open() as stdin,
            subprocess.Popen(
                [python, "-I", script, *options], stdin=stdin, stdout=subprocess.PIPE, text=True
            ) as process,
        ):
            for answer in map(json.loads, process.stdout):
                yield answer and answer.replace(f"{scratch}/", "")


def our_errors(oracle, line):
    """Return the messages of the errors that `check` finds in a deployment of `line`."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in oracle.files(line).items():
            Path(name).write_text(text)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            main(["check", "--format", "json"])
    findings = json.loads(out.getvalue())["findings"]
    return [found["message"] for found in findings if found["severity"] == "error" and "pins" not in found["rule"]]


def read_answers(file):
    """Return the answers in a file of JSON lines, by `Line`."""
    rows = map(json.loads, file.read_text().splitlines()) if file.exists() else ()
    return {Line(model, tuple(words)): refusal for model, words, refusal in rows}


def as_row(line, refusal):
    return json.dumps([*line, refusal]) + "\n"
