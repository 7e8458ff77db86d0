import json
import re
import subprocess

import pytest

from pinledger.core.quoting import shell_command

AWKWARD = ["two words", "it's", 'a"b', "[x]", "$HOME", "*", "-x", "a=b", "a:b", "`id`", "a + b", "é!", "a\\b"]


def words_from(text, repo):
    """Return the arguments that bash makes of printed text."""
    done = subprocess.run(["bash", "-c", f"printf '%s\\0' {text}"], cwd=repo.root, capture_output=True, check=True)
    return done.stdout.decode().split("\0")[:-1]


def test_bash_reads_each_word_back(repo):
    words = [*AWKWARD, "", "line\nend", "\x1b'\\"]
    assert words_from(shell_command(*words), repo) == words


@pytest.mark.parametrize("form", ["text", "github"])
@pytest.mark.parametrize("name", [name for name in AWKWARD if "\\" not in name])
def test_a_printed_fix_mends_its_finding(repo, name, form):
    guard = f"s.serve[name={json.dumps(name, ensure_ascii=False)}].slots == 4"
    repo.write(
        {
            "s.json": json.dumps({"serve": [{"name": name, "slots": 3}, {"name": "other", "slots": 1}]}),
            "ledger.yaml": json.dumps(
                {"version": 1, "sources": {"s": "s.json"}, "guards": {"g": guard, "h": "s.serve[1].slots == 1"}}
            ),
        }
    )
    fix = re.search(r"fix: (.*?)(?:%0A|$)", repo.run("check", "--format", form).out, re.MULTILINE)[1]
    assert repo.run("set", *words_from(fix, repo)).code == 0
    assert repo.run("check").code == 0


@pytest.mark.parametrize("folder", AWKWARD)
def test_a_printed_rollback_puts_the_knob_back(repo, folder):
    path = f"{folder}/compose.yaml"
    before = "services:\n  llm:\n    image: vllm/vllm-openai:v0.10.0\n    command: --model m --max-num-seqs 4\n"
    repo.write({path: before}).commit()
    repo.edit(path, "seqs 4", "seqs 8")
    command = re.search(r"pinledger (set .*)", repo.run("diff", "HEAD").out)[1]
    assert repo.run(*words_from(command, repo)).code == 0
    assert repo.read(path) == before
