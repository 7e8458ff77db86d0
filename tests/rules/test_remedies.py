"""Following a finding's fix or remedy clears it, in the example that the manual gives for its rule."""

import difflib
import re
import shlex

import pytest
from test_docs import PART, PROJECT, rerun, run_line

ENTRY = re.compile(r"^## `([^`\n]+)`\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
EXAMPLES = {
    id: body
    for page in sorted((PROJECT / "docs/rules").glob("*.md"))
    for id, body in ENTRY.findall(page.read_text(encoding="utf-8"))
}
# A remedy that spells out the new text of the word at fault.
RESPELLING = r'(?:did you mean (\S+)\?|write ("?[\w.$()]+"?)(?:, with the quotes)?)$'
COMMAND = r"run `(pinledger [^`]+)`"

POOL_LINE = "GPU KV cache size: 131,072 tokens\n"
# What a user does on reading a remedy that is in words: (file, old text, new text), or a command.
# With no old text the file is written, and with no new text it is removed.
STEPS = [
    ("card-over-committed", ("ledger.yaml", "host:", "scenarios: {day: [chat], night: [coder]}\nhost:")),
    ("compose-refused", ("compose.yaml", " 4]", ' "4"]')),
    ("interpolation-invalid", ("compose.yaml", "${MODEL##*/}", "${MODEL:-m}")),
    ("compose-command-cut", ("compose.yaml", "top_k;top_p", "'top_k;top_p'")),
    ("compose-stray-argument", ("compose.yaml", "      # --enforce-eager\n", "")),
    ("compose-variable-unseen", ("llm.env", "MAX_SEQS=4", ""), (".env", None, "MAX_SEQS=4")),
    (
        "compose-variable-unseen",
        ("ledger.yaml", None, "version: 1\nsources: {llm: {file: compose.yaml, server: llm, env_files: llm.env}}"),
    ),
    ("compose-variable-unseen", ("up.sh", None, "docker compose --env-file llm.env up -d")),
    ("compose-default-overridden", ("start.sh", "export GPU_SHARE=0.9\n", "")),
    ("compose-value-altered", ("compose.yaml", '"DEBUG"', "DEBUG")),
    ("compose-merge", ("compose.override.yaml", "gpus:", "gpus: !override")),
    ("docker-size", ("compose.yaml", "16e9", "16g")),
    ("compose-unsettled", (".env", None, "MODEL=org/m")),
    ("compose-unsettled", ("compose.yaml", "${MODEL}", "${MODEL:-org/m}")),
    ("argument-malformed", ("compose.yaml", "len 8192", 'len", "8192')),
    ("argument-stray", ("compose.yaml", "vllm serve ", "")),
    ("argument-stray", ("compose.yaml", "command: vllm serve", "entrypoint: vllm serve\n    command:")),
    ("value-refused", ("compose.yaml", '{"method":"ngram"}', """'{"method":"ngram","num_speculative_tokens":3}'""")),
    ("value-misread", ("compose.yaml", "32k", "32768")),
    ("setting-ignored", ("compose.yaml", "--max-num-seqs 4 ", "")),
    ("flag-not-in-version", ("compose.yaml", " --swap-space 4", "")),
    ("flag-not-in-version", ("compose.yaml", "v0.22.0", "v0.17.0")),
    ("env-file-refused", ("llm.env", "8B", '8B"')),
    ("env-line-lost", ("llm.env", "export ", "")),
    ("env-comment-in-value", ("llm.env", " # was", "\n# was")),
    ("env-quotes-in-value", ("llm.env", '"', "")),
    ("env-value-altered", ("llm.env", "=blk", "='blk"), ("llm.env", "CPU", "CPU'")),
    ("env-not-expanded", ("llm.env", "$((MAX_SEQS*200000))", "800000")),
    ("env-outside-value", ("llm.env", None, "WINDOW=32768\nMAX_MODEL_LEN=${WINDOW}")),
    ("env-outside-value", ("llm.env", "${WINDOW}", "'${WINDOW}'")),
    ("env-duplicate-key", ("llm.env", "MAX_SEQS=2\n", "")),
    ("env-dialect-dependent", ("llm.env", " # was 2", "")),
    ("syntax", ("compose.yaml", '"8192"', '"8192"]')),
    ("duplicate-key", ("compose.yaml", "    shm_size: 1g\n", "")),
    ("file-unreadable", ("service.env", None, "SLOTS=4")),
    ("merge-conflict", ("serve.sh", None, "vllm serve org/model --max-num-seqs 8")),
    ("input-over-limit", ("serve.sh", "-{1..200}\n", "\n")),
    (
        "server-unread",
        ("compose.yaml", "  embed:", "  # pinledger: waive server-unread because it is a trial\n  embed:"),
    ),
    ("path-not-checked", (".pinledgerignore", None, None)),
    ("shm-too-small", ("compose.yaml", "    command", "    shm_size: 8g\n    command")),
    ("shm-too-small", ("compose.yaml", "    command", "    ipc: host\n    command")),
    ("memlock-too-low", ("compose.yaml", "    command", "    ulimits: {memlock: -1}\n    command")),
    ("k8s-request-limit", ("llm.yaml", "16G}", "16Gi}")),
    ("k8s-service-link", ("llm.yaml", "  containers:", "  enableServiceLinks: false\n  containers:")),
    ("k8s-service-link", ("llm.yaml", "{name: vllm}", "{name: chat}")),
    ("kustomize-build-fails", ("kustomization.yaml", "args/2", "args/0")),
    ("ledger-not-read", ("ledger.yml", None, None), ("ledger.yaml", None, "version: 1\nguards: {small: 1 < 2}")),
    ("nothing-to-check", ("ledger.yaml", "version: 1", "version: 1\nguards: {small: 1 < 2}")),
    ("formula-invalid", ("ledger.yaml", "4096", "4096 MiB")),
    ("formula-invalid", ("ledger.yaml", "cache <=", "cache * 1 MiB <=")),
    ("schema-violation", ("service.env", "=0", "=1")),
    (
        "schema-invalid",
        ("schemas/service.json", None, '{"type": "object"}'),
        ("schemas/service.yaml", "https://example.com/", ""),
    ),
    ("rule-crashed", ("rules/mine.py", "1 / 0", "1"), ("ledger.yaml", "rules:", "guards: {small: 1 < 2}\nrules:")),
    ("waiver-invalid", ("ledger.yaml", "little}", "little, up_to: 1 GiB}")),
    ("waiver-unused", ("ledger.yaml", None, "version: 1\nguards: {fits: 7 GiB <= 8 GiB}")),
    ("file-unwritable", ("ledger.pins.yaml", None, None)),
    ("observation-edited", "pinledger observe svc boot.log"),
    ("observation-orphaned", ("ledger.observed.yaml", "svc:", "llm:")),
    ("fails-on-last-reading", ("boot.log", "131,072", "2,097,152"), "pinledger observe svc boot.log"),
    ("log-contradicts-source", ("boot.log", "32,768 tokens per request: 4.00", "65,536 tokens per request: 2.00")),
    ("nothing-observed", ("boot.log", None, POOL_LINE)),
    ("no-pool-line", ("boot.log", None, POOL_LINE)),
    ("usage", ("nowhere/serve.sh", None, "vllm serve org/model")),
    (
        "revision-unreadable",
        ("a.sh", None, "vllm serve org/m"),
        "git add .",
        "git commit -m Add",
        "git branch origin/main",
    ),
    ("path-matched-by-name", "git init", "git add .", "git mv llm.env other.env"),
    ("last-boot-failed", ("boot.log", None, POOL_LINE)),
    ("knob-not-settable", ("compose.yaml", "--model m", "--model m --gpu-memory-utilization 0.9")),
    ("shell-broken-continuation", ("serve.sh", "  # --enforce-eager \\\n", "")),
    ("shell-crlf", ("compose.yaml", "\\r", "")),
    ("shell-arguments-lost", ("compose.yaml", "[--enforce-eager]", "[--, --enforce-eager]")),
    ("shell-expansion-fails", ("serve.sh", "$((32768 * SHARE))", "16384")),
    ("systemd-unit-refused", ("llm.service.d/window.conf", "[Service]", "[Service]\nExecStart=")),
    ("systemd-variable", ("llm.service", ":-4}", "}\nEnvironment=MAX_SEQS=4")),
    ("window-above-model", ("config.json", "}", ', "rope_scaling": {"rope_type": "linear", "factor": 4}}')),
    ("window-above-pool", ("compose.yaml", "29000", "23552")),
    ("boot-failed", ("compose.yaml", "0.3", "0.9")),
    ("boot-failed", ("boot.log", None, POOL_LINE), "pinledger observe llm boot.log"),
    ("batch-too-small", ("compose.yaml", "--no-enable", "--enable")),
    ("ranks-do-not-divide", ("compose.yaml", "-tp 3", "-tp 1 -pp 3")),
    ("flags-conflict", ("compose.yaml", "attn off", "attn on")),
    ("flags-conflict", ("compose.yaml", "type-v", "type-k")),
    ("check-skipped", ("compose.yaml", "    command", "    mem_limit: 64g\n    command")),
    ("ttm-below-pinned", ("grub", "quiet", "quiet ttm.pages_limit=25165824")),
]


class Example:
    """A rule's example, set up in a folder, with the command that reports the rule."""

    def __init__(self, repo, id):
        self.repo, self.id = repo, id
        for part in PART.finditer(EXAMPLES[id]):
            rerun(repo, part)
            if part["info"] == "console" and f"[{id}]" in part["body"]:
                before = part["body"].partition(f"[{id}]")[0]
                self.command = shlex.split(re.findall(r"^\$ pinledger (.*)", before, re.MULTILINE)[-1])
                break
        self.finding = next(finding for finding in self.findings() if finding["rule"] == id)

    def findings(self):
        return self.repo.json(*self.command)["findings"]

    def assert_cleared(self):
        """The rule is gone, and no error but one about pins has taken its place."""
        left = [f for f in self.findings() if f["rule"] == self.id or f["severity"] == "error"]
        assert [f["message"] for f in left if f["rule"] == self.id or not f["rule"].startswith("pins-")] == []


def examples_printing(pattern):
    return [id for id, body in EXAMPLES.items() if re.search(rf"^ += {pattern}", body, re.MULTILINE)]


@pytest.mark.parametrize("id", examples_printing("fix: "))
def test_each_fix_clears_its_finding_when_it_is_set(repo, id):
    example = Example(repo, id)
    repo.commit()
    assert example.finding["fixes"]
    for fix in example.finding["fixes"]:
        result = repo.run("set", f"{fix['knob']}={fix['value']}")
        assert result.code == 0, result.out
        example.assert_cleared()
        repo.git("checkout", ".")
        repo.git("clean", "-fd")


@pytest.mark.parametrize("id", examples_printing(f"remedy: {RESPELLING}"))
def test_the_spelling_that_a_remedy_gives_clears_its_finding(repo, id):
    example = Example(repo, id)
    finding = example.finding
    right = next(filter(None, re.match(RESPELLING, finding["remedy"]).groups()))

    def respelt(text):
        (wrong,) = difflib.get_close_matches(right, re.findall(r"\$?[\w.-]+", text) + re.findall(r"\w+", text), 1, 0)
        return text.replace(wrong, right, 1)

    if finding["path"] is None:
        example.command = shlex.split(respelt(shlex.join(example.command)))
    else:
        lines = repo.read(finding["path"]).split("\n")
        lines[finding["line"] - 1] = respelt(lines[finding["line"] - 1])
        repo.write({finding["path"]: "\n".join(lines).encode()})
    example.assert_cleared()


@pytest.mark.parametrize("id", examples_printing(f"remedy: .*{COMMAND}"))
def test_the_command_that_a_remedy_gives_clears_its_finding(repo, id):
    example = Example(repo.write({"other.sh": "vllm serve org/model"}), id)
    run_line(repo, re.search(COMMAND, example.finding["remedy"])[1])
    example.assert_cleared()


@pytest.mark.parametrize(("id", "steps"), [(id, steps) for id, *steps in STEPS], ids=[id for id, *_ in STEPS])
def test_following_a_remedy_in_words_clears_its_finding(repo, id, steps):
    example = Example(repo, id)
    for step in steps:
        match step:
            case str():
                run_line(repo, step)
            case (name, None, None):
                (repo.root / name).rename(repo.root.parent / "removed")
            case (name, None, text):
                repo.write({name: text})
            case (name, old, new):
                repo.edit(name, old, new)
    example.assert_cleared()


def test_a_later_range_clears_the_note_on_history_that_was_not_replayed(repo):
    example = Example(repo, "history-not-replayed")
    repo.edit("service.env", "4", "5").commit()
    example.command = ["replay", "main~1..main"]
    example.assert_cleared()


def test_an_engine_that_prints_no_pool_is_given_another_reading_to_guard(repo):
    ledger = "version: 1\nsources: {llm: serve.sh}\nguards: {room: llm.observed.kv_pool >= 65536}\n"
    repo.write({"serve.sh": "vllm serve org/m\n", "ledger.yaml": ledger})
    log = "Initializing an LLM engine (v0.6.3) with config: max_seq_len=32768\n"
    log += "# GPU blocks: 8192, # CPU blocks: 2048\nMaximum concurrency for 32768 tokens per request: 4.00x\n"
    assert [finding["severity"] for finding in repo.json("observe", "llm", stdin=log)["findings"]] == ["note"]
    assert "guard `observed.concurrency` instead" in repo.findings()[0]["remedy"]
    assert repo.edit("ledger.yaml", "kv_pool >= 65536", "concurrency >= 2").findings() == []


@pytest.mark.parametrize("folder", [".", "a b", "c"])
def test_the_command_to_observe_works_wherever_it_is_printed(repo, folder):
    ledger = "version: 1\nsources: {llm: serve.sh}\nguards: {room: llm.observed.kv_pool > 0}\n"
    for name in ("a b", "c"):
        repo.write({f"{name}/serve.sh": "vllm serve org/m\n", f"{name}/ledger.yaml": ledger})
    repo.commit()
    repo.write({f"{folder}/LOG": POOL_LINE})
    for finding in repo.json("check", repo.root, cwd=folder)["findings"]:
        assert repo.run(*shlex.split(re.search(COMMAND, finding["remedy"])[1])[1:], cwd=folder).code == 0
    assert repo.findings() == []


@pytest.mark.parametrize(
    "use",
    [
        "kv_pool, with: {source: $HOME}",
        "kv_pool, with: {source: llm + 1}",
        "checkpoint_store, with: {server: a b}",
        "client_window, with: {litellm: '%'}",
    ],
)
def test_a_parameter_that_is_no_name_is_an_error_of_the_ledger(repo, use):
    ledger = f"version: 1\nsources: {{llm: serve.sh}}\nrules: [{{use: {use}}}]\n"
    assert repo.write({"serve.sh": "vllm serve org/m\n", "ledger.yaml": ledger}).run("check").code == 1
