"""Text from a git-ignored file reaches no written file and no page, unless a check uses it as a knob."""

import hashlib

import pytest

OBSERVED = "ledger.observed.yaml"
LOG = (
    "non-default args: {'served_model_name': ['HUSH-name'], 'max_model_len': 8192, ...}\nGPU KV cache size: 900 tokens"
)
FILES = {
    ".gitignore": ".env\nlocal.*\n",
    ".env": "WEBHOOK=HUSH-hook-of-some-length\nNAME=HUSH-name\nDIR=/HUSH\nWINDOW=8192 # HUSH\nPIN=4821\n",
    "local.env": "POOL=5\nHUSH_NAME=HUSH-value-of-some-length\n",
    "compose.yaml": """
        services:
          llm:
            image: vllm/vllm-openai:v0.22.0
            env_file: .env
            build: {context: ., args: {PIN: "${PIN}"}}
            command: org/m --served-model-name ${NAME} --download-dir ${DIR} --max-model-len ${WINDOW}
    """,
    "ledger.yaml": """
        version: 1
        sources:
          llm: {file: compose.yaml, server: llm}
          svc: local.env
        guards:
          pool: {that: llm.observed.kv_pool > svc.POOL, settle: after-boot}
    """,
}


@pytest.fixture
def site(repo):
    repo.write(FILES).commit()
    return repo


def verdict(repo):
    return repo.ledger()["guards"]["pool"]["verdict"]


@pytest.mark.parametrize("ignored_by", [".gitignore", ".git/info/exclude", "no repository"])
def test_no_written_file_holds_it(repo, ignored_by):
    repo.write(FILES)
    if ignored_by != "no repository":
        repo.git("init", "-q")
        (repo.root / ".git/info").mkdir(exist_ok=True)
        (repo.root / ".gitignore").rename(repo.root / ignored_by)
    assert [repo.run("observe", "llm", stdin=LOG).code, repo.run("observe", "svc", stdin="file 7").code] == [0, 0]
    assert repo.run("update").code == 0
    written = repo.read(OBSERVED) + repo.read("ledger.pins.yaml")
    assert [text for text in ("HUSH", "WEBHOOK", "PIN") if text in written] == []
    assert "max_model_len: '8192'" in written
    assert verdict(repo) == "holds"


def test_init_writes_none_of_it(site):
    (site.root / "ledger.yaml").unlink()
    site.run("init")
    written = site.git("ls-files", "--others", "--modified", "--exclude-standard").split()
    assert written
    assert [path for path in written if (site.root / path).exists() and "HUSH" in site.read(path)] == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("HUSH-hook", "HUSH-other", "the settings from .env have changed"),
        ("PIN=4821", "PIN=4821\nMORE=HUSH", "the settings from .env have changed"),
        ("DIR=/HUSH", "DIR=/HUSH2", "download_dir has changed"),
        ("=8192", "=4096", "max_model_len was 8192 and is now 4096"),
    ],
)
def test_a_change_still_makes_the_reading_stale(site, old, new, said):
    site.run("observe", "llm", stdin=LOG)
    page = site.edit(".env", old, new).run("check", "--format", "markdown").out.replace("\\", "")
    assert (verdict(site), said in page, "HUSH" in page) == ("owed", True, False)


def test_a_guessable_value_is_not_recorded_at_all(site):
    recorded = set()
    for pin in ("4821", "7733"):
        result = site.write({"local.env": f"POOL=5\nPIN={pin}\n"}).run("observe", "svc", stdin=LOG)
        assert "a change to local.env may go unnoticed" in result.out
        recorded.add(site.read(OBSERVED))
    assert len(recorded) == 1


def test_a_clone_without_the_file_keeps_the_reading(site):
    compose = "services: {llm: {image: 'vllm/vllm-openai:v0.22.0', command: org/m, env_file: [%s]}}\n"
    site.write({"compose.yaml": compose % "{path: .env, required: false}"})
    site.run("observe", "llm", stdin="GPU KV cache size: 900 tokens")
    assert verdict(site.write({"compose.yaml": compose % ""})) == "owed"
    (site.root / ".env").unlink()
    assert verdict(site.write({"compose.yaml": compose % "{path: .env, required: false}"})) == "holds"


def test_a_committed_variable_that_no_engine_reads_is_a_digest(site):
    site.edit("compose.yaml", "env_file: .env", "environment: {ODD_NAME: HUSH}").run("observe", "llm", stdin=LOG)
    assert "HUSH" not in site.read(OBSERVED)
    assert hashlib.sha256(b"HUSH").hexdigest()[:4] not in site.read(OBSERVED).partition("ODD_NAME")[2][:16]
    assert "env.ODD_NAME has changed" in site.edit("compose.yaml", ": HUSH", ": HUSH2").run("check").out


def with_faults(repo):
    repo.write({"local.yaml": "url: HUSH\n", "s.json": '{"properties": {"url": {"type": "integer"}}}'})
    repo.edit("ledger.yaml", "local.env", "local.env\n  more: {file: local.yaml, schema: s.json}")
    repo.edit("ledger.yaml", "guards:", "guards:\n  short: llm.window < 100")
    repo.edit(".env", "PIN=", "EXTRA=--HUSH --max-num-seqs HUSH\nPIN=")
    return repo.edit("compose.yaml", "org/m", "org/m --tokenizer=a/${NAME} ${EXTRA}")


@pytest.mark.parametrize("name", ["markdown", "html", "sarif", "junit", "github", "json"])
def test_no_page_quotes_it(site, name, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    (tmp_path / "summary").touch()
    page = with_faults(site).run("check", "--format", name)
    assert (page.code, "HUSH" in page.out + (tmp_path / "summary").read_text()) == (1, False)
    assert all(
        text in page.out
        for text in ("value-refused", "schema-violation", "Git ignores .env", "(8,192) is not below 100")
    )
    assert "HUSH" in site.run("check").out


@pytest.mark.parametrize("name", ["text", "json", "markdown", "html"])
def test_no_diff_quotes_it(site, name):
    page = with_faults(site).run("diff", "main", "--format", name).out
    assert ("HUSH" in page, "tokenizer" in page, "value-refused" in page) == (False, True, True)


KEY = "POOL=5\n%s=%s-----BEGIN RSA PRIVATE KEY-----\n%sQ2HUSHold==\n-----END RSA PRIVATE KEY-----%s\n"


@pytest.mark.parametrize("name", ["KEY", "TLS"])
@pytest.mark.parametrize("quote", ['"', "'", ""])
@pytest.mark.parametrize("dialect", ["env", "env:kustomize", "env:raw", "env:compose"])
def test_the_body_of_a_committed_key_is_never_printed(repo, name, quote, dialect):
    body = "".join(f"MIIEvHUSHold{line:02}{'A' * 50}\n" for line in range(50))
    ledger = f"version: 1\nsources: {{svc: {{file: a.env, as: '{dialect}'}}}}\nguards: {{fits: svc.POOL < 9}}\n"
    repo.write({"a.env": KEY % (name, quote, body, quote), "ledger.yaml": ledger}).commit()
    repo.edit("a.env", "old", "new").run("observe", "svc", stdin="file 7\n")
    commands = [("diff", "main", "--format", "markdown"), ("check",), ("read", "a.env", "--as", dialect)]
    assert [command for command in commands if "HUSH" in repo.run(*command).out] == []
    assert not (repo.root / OBSERVED).exists() or "HUSH" not in repo.read(OBSERVED)


def test_a_comment_that_mentions_a_key_hides_no_variable(repo):
    repo.write({"a.env": "# starts with -----BEGIN PRIVATE KEY-----\nPOOL='5'\n"})
    assert "POOL" in repo.run("read", "a.env", "--as", "env:compose").out


def test_init_passes_over_a_file_that_only_this_clone_ignores(repo):
    repo.write({"serve.sh": "vllm serve org/m\n"}).commit()
    repo.write({"prod.env": "HUSH_LIMIT=5\n", ".git/info/exclude": "prod.env\n"})
    written = repo.json("init")["written"]
    assert "ledger.yaml" in written
    assert [path for path in written if "HUSH" in repo.read(path) or "prod.env" in repo.read(path)] == []


@pytest.mark.parametrize("name", ["svc.zz", "svc.HUS_NAME", "svc"])
def test_no_remedy_offers_its_keys(site, name):
    page = site.edit("ledger.yaml", "svc.POOL", name).run("check", "--format", "markdown")
    assert (page.code, "HUSH" in page.out) == (1, False)


PRIVATE_IMAGE = {
    ".gitignore": ".env\n",
    ".env": "REGISTRY=HUSH.example\nMODELS=/srv/HUSH\n",
    "compose.yaml": """
        services:
          llm:
            image: ${REGISTRY:-docker.io}/vllm/vllm-openai:v0.22.0
            command: /model --max-model-len 8192
            volumes: ["${MODELS:-/srv/m}:/model"]
    """,
    "ledger.yaml": "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\n",
}


def test_an_image_and_a_model_are_pinned_as_a_clone_has_them(repo):
    repo.write(PRIVATE_IMAGE).commit()
    assert [repo.run("observe", "llm", stdin=LOG.splitlines()[1]).code, repo.run("update").code] == [0, 0]
    assert "HUSH" not in repo.read(OBSERVED) + repo.read("ledger.pins.yaml")
    assert "llm.image: docker.io/vllm/vllm-openai:v0.22.0" in repo.read("ledger.pins.yaml")
    (repo.root / ".env").unlink()
    assert repo.run("check").code == 0


def test_an_older_pin_file_that_holds_such_an_image_stays_current(repo):
    repo.write(PRIVATE_IMAGE).run("update")
    pins = repo.read("ledger.pins.yaml").partition("\nledger:")[0].replace("edition: 2\n", "")
    lines = [line for line in pins.splitlines() if not line.startswith(("  llm.model:", "  llm.volumes"))]
    repo.write({"ledger.pins.yaml": "\n".join(lines).replace("docker.io", "HUSH.example")})
    assert repo.run("check").code == 0


def test_the_lock_names_no_model_of_its_that_no_check_can_use(repo):
    repo.write(PRIVATE_IMAGE).edit("compose.yaml", "${MODELS:-/srv/m}", "${MODELS}")
    assert "cannot read /model" in repo.run("lock").out
    assert "HUSH" not in repo.read("models.lock.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "MYSQL_ROOT_PW=HUSH1",
        "SALT=HUSH1",
        "NOTIFY=https://hooks.slack.com/services/T0/B0/HUSH1",
        "WEIGHTS=https://files.example/m.gguf?X-Amz-Signature=HUSH1",
        "WEIGHTS='https://files.example/m.gguf?sp=r&sig=HUSH1'",
    ],
)
def test_a_committed_secret_is_masked_in_a_diff(repo, line):
    ledger = "version: 1\nsources: {svc: a.env}\nguards: {fits: svc.POOL < 9}\n"
    repo.write({"a.env": f"POOL=5\n{line}\n", "ledger.yaml": ledger}).commit()
    page = repo.edit("a.env", "HUSH1", "HUSH2").edit("a.env", "POOL=5", "POOL=6").run("diff", "main").out
    assert ("POOL" in page, "HUSH" in page) == (True, False)
