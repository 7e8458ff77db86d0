"""Files and surroundings that are broken: each is named, and hides nothing else."""

import errno
import os
import subprocess
import sys

import pytest

SERVICE = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m --max-model-len 4096\n"
LEDGER = "version: 1\nsources:\n  s: {file: %s}\nguards:\n  g: s.a <= 4\n"
CONFLICT = "<<<<<<< ours\n# a\n=======\n# b\n>>>>>>> theirs\n"
GOOD = {"good/ledger.yaml": LEDGER % "a.env", "good/a.env": "a=1\n"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes, links and any bytes in a name")


def deny(monkeypatch, function, name):
    """Permissions do not bind root, so the refusal is simulated."""
    real = getattr(os, function)

    def denying(path, *arguments, **options):
        if str(path).rstrip("/").endswith(name) or f"/{name}/" in str(path):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, function, denying)


def link_outside(path, _):
    (outside := path.parent.parent.parent / "outside").write_text("a=1\n")
    path.symlink_to(outside)


# fmt: off
BREAKAGES = {
    "binary": (lambda path, _: path.write_bytes(b"\x7fELF\0\1\2"), "binary"),
    "pointer": (lambda path, _: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
    "too large": (lambda path, _: path.write_text("#" * (8 * 2**20 + 1)), "larger than 8 MiB"),
    "link loop": (lambda path, _: path.symlink_to(path.name), "loop"),
    "link outside": (link_outside, "outside the repository"),
    "pipe": (lambda path, _: os.mkfifo(path), "not a file"),
    "unreadable": (lambda path, patch: (path.touch(), deny(patch, "open", f"bad/{path.name}")), "permission denied"),
    "conflict": (lambda path, _: path.write_text(SERVICE + CONFLICT), "unfinished merge"),
}
# fmt: on


@pytest.mark.parametrize("breakage", BREAKAGES)
@pytest.mark.parametrize("name", ["a.env", "ledger.yaml", "compose.yaml"])
def test_broken_file_is_named_and_hides_no_other_ledger(repo, monkeypatch, name, breakage):
    repo.write(GOOD | ({"bad/ledger.yaml": LEDGER % "a.env"} if name == "a.env" else {"bad/other": ""}))
    make, cause = BREAKAGES[breakage]
    make(repo.root / "bad" / name, monkeypatch)
    report = repo.json("check")
    (finding,) = [f for f in report["findings"] if not f["rule"].startswith("pins-")]
    assert cause in finding["message"]
    assert f"bad/{name}" in finding["path"] + finding["message"]
    assert finding["severity"] == ("warning" if name == "compose.yaml" and breakage != "conflict" else "error")
    assert report["ledgers"][-1]["guards"]["g"]["verdict"] == "holds"


def test_data_that_cannot_be_read_is_no_fault(repo):
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    repo.write({"compose.yaml": SERVICE, "llama-tokenizer.json": pointer, "words.yaml": pointer, "a.conf": b"\0\1"})
    (repo.root / "gone.sh").symlink_to("nowhere")
    assert repo.json("check")["findings"] == []


def test_committed_ledger_in_a_folder_that_cannot_be_listed(repo, monkeypatch):
    repo.write({**GOOD, "closed/ledger.yaml": LEDGER % "a.env"}).commit()
    for function in ("scandir", "open"):
        deny(monkeypatch, function, "closed")
    assert [(f["rule"], f["path"]) for f in repo.findings()] == [("file-unreadable", "closed/ledger.yaml")]


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({"compose.yaml": SERVICE + "    # {{ x }}\n" + CONFLICT}, "merge-conflict"),
        ({"compose.yaml": "services: {a: {image: $I}}\n", ".env": "I=ollama/ollama\n" + CONFLICT}, "merge-conflict"),
        ({"serve.sh": "echo 'a\ndocker run vllm/vllm-openai m\n"}, "syntax"),
        ({"a.service": "[Service\nExecStart=/bin/llama-server -c 4\n"}, "systemd-unit-refused"),
        ({"a.service": "[service]\nExecStart=/bin/llama-server -c 4\n"}, "systemd-setting-ignored"),
        ({"a.service": "[Unit]\nExecStart=/bin/llama-server -c 4\n"}, "systemd-setting-ignored"),
        ({"ollama.service.d/a.conf": "Environment=OLLAMA_NUM_PARALLEL=4\n"}, "systemd-setting-ignored"),
        ({"a.yaml": "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    image: ollama/ollama\n"}, "syntax"),
        ({"models.ini": "[a]\nctx-size = 4096\n" + CONFLICT}, "merge-conflict"),
        ({"serve.sh": "A=${${B}\nvllm serve m\n"}, "syntax"),
        ({"compose.yaml": "include: [b.yaml]\n" + SERVICE, "b.yaml": "include: [compose.yaml]\n"}, "compose-refused"),
        ({"ledger.yaml": LEDGER % "../a.env"}, "file-unreadable"),
        ({"ledger.yaml": LEDGER % '"a\\0.env"'}, "file-unreadable"),
    ],
)
def test_one_cause_is_one_error(repo, files, rule):
    assert repo.write(files).rules() == [rule]


def test_modprobe_file_with_lone_carriage_returns_names_the_cause(repo):
    repo.write({"ledger.yaml": LEDGER % "ttm.conf", "ttm.conf": b"# ttm\roptions ttm pages_limit=1\r"})
    assert ["carriage return" in finding["message"] for finding in repo.findings()] == [True]


def test_backslashes_in_a_compose_command_are_one_error(repo):
    command = ">\n      m \\\n      --max-model-len 4096 \\\n      --max-num-seqs 4 \\\n      --enforce-eager"
    repo.write({"compose.yaml": SERVICE.replace("m --max-model-len 4096", command)})
    assert repo.rules() == ["compose-stray-argument"]


@pytest.mark.parametrize("name", ["ledger.yaml", "ledger.pins.yaml", "ledger.observed.yaml"])
def test_newer_format_version_is_refused(repo, name):
    repo.copy_env("deepseek").edit(f"envs/deepseek/{name}", "version: ", "version: 9")
    assert repo.run("check").code == 1
    assert [f["path"] for f in repo.findings()][:1] == [f"envs/deepseek/{name}"]


def command(repo, line, *arguments):
    """`line` is run by the shell, with `"$@"` as pinledger."""
    argv = ["sh", "-c", line, "sh", sys.executable, "-m", "pinledger", *arguments]
    return subprocess.run(argv, cwd=repo.root, capture_output=True, timeout=60)


@pytest.mark.parametrize("form", ["text", "json"])
def test_odd_names_in_the_c_locale(repo, form):
    folders = ["a b", "a\nb", os.fsdecode(b"a\xff"), "\u6a21\u578b"]
    repo.write({f"{folder}/compose.yaml": SERVICE.replace("4096", "many") for folder in folders})
    usual = command(repo, 'LC_ALL=C.UTF-8 "$@"', "check", "--format", form)
    plain = command(repo, 'LC_ALL=C "$@"', "check", "--format", form)
    assert (plain.returncode, plain.stderr, plain.stdout) == (1, b"", usual.stdout)
    assert plain.stdout.decode().count("value-refused") == len(folders)


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ('("$@"; echo "exit $?" >&2) | head -0', 0, b"exit 1\n"),
        ('"$@" >&-', 1, b""),
        ('"$@" 2>&-', 1, b""),
        ('"$@" >/dev/full', 2, b"pinledger: cannot write the output: No space left on device\n"),
        ('mkdir a; cd a; rmdir ../a; "$@"', 2, b"pinledger: the working folder no longer exists\n"),
    ],
)
def test_broken_surroundings(repo, line, code, said):
    done = command(repo.write({"compose.yaml": SERVICE.replace("4096", "many")}), line, "check")
    assert (done.returncode, done.stderr) == (code, said)
