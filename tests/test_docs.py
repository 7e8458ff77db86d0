"""Reruns the examples in the manual. `pytest tests/test_docs.py --force-regen` rewrites their output.

Each `##` section starts from an empty folder, or from a copy of the deployment that `<!-- in envs/NAME -->` names.
A fenced block with `title="PATH"` is written there, and each `$ pinledger` or `$ git` line in a `console` block is run.
The line on coverage, with which `check` ends, is left out of a block that does not show one already.
"""

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest
from live_samples import CARDS, stand_in_machine

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md")), *sorted(PROJECT.glob("envs/*/README.md"))]
PART = re.compile(
    r"^## |^<!-- in envs/(?P<env>\S+) -->|^(?P<fence>```+)(?P<info>[^\n]*)\n(?P<body>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
COVERAGE = re.compile(r"^coverage: .*\n|^\nCoverage: .*\n", re.MULTILINE)


@contextlib.contextmanager
def documented_host():
    """The examples of `verify` see one idle RTX 3060, and none of this machine's programs."""
    with tempfile.TemporaryDirectory() as folder, stand_in_machine(Path(folder)) as machine:
        card = "0, NVIDIA GeForce RTX 3060, 12288 MiB, 1 MiB, 12040 MiB"
        machine.program("nvidia-smi", {"--query-gpu": CARDS + card, "--query-compute-apps": ""})
        yield


def run_line(repo, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "git":
        repo.git(*arguments)
        return ""
    if program == "cat":
        return repo.read(arguments[0])
    if program == "sed":
        _, old, new, _ = arguments[1].split("/")
        repo.edit(arguments[2], old, new)
        return ""
    assert program == "pinledger", f"a console block may run pinledger, git, cat and `sed -i s/OLD/NEW/`: {line}"
    with documented_host() if arguments[0] == "verify" else contextlib.nullcontext():
        result = repo.run(*arguments)
    return result.out + result.err


def rerun(repo, match):
    if match["env"]:
        repo.copy_env(match["env"])
    elif not match["fence"]:
        shutil.rmtree(repo.root)
        repo.root.mkdir()
    elif title := re.search(r'title="([^"]+)"', match["info"]):
        repo.write({title[1]: match["body"].encode()})
    elif match["info"] == "console":
        lines = [line for line in match["body"].splitlines() if line.startswith("$ ")]
        body = "".join(f"{line}\n{run_line(repo, line[2:])}" for line in lines)
        body = body if COVERAGE.search(match["body"]) else COVERAGE.sub("", body)
        return f"{match['fence']}console\n{body}{match['fence']}"
    return match.group()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_examples_print_what_the_page_shows(page, repo, file_regression, monkeypatch):
    for variable in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(variable, "2026-01-01T00:00:00Z")  # so that commit ids repeat
    text = PART.sub(lambda match: rerun(repo, match), page.read_text(encoding="utf-8"))
    assert "rule-crashed" not in text or "rule-crashed" in page.read_text(encoding="utf-8")
    file_regression.check(text, fullpath=page, extension=".md", encoding="utf-8", newline="\n")
