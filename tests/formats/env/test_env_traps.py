import pytest

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.env import DIALECTS, read_env, read_env_any


def file(text):
    return File.decode("a.env", text if isinstance(text, bytes) else text.encode())


def traps(env, *keys):
    return [f"{finding.severity} {finding.rule}" for finding in env.findings_for(keys)]


@pytest.mark.parametrize(
    ("text", "dialects", "expected"),
    [
        ("N=4 # was 2\n", "systemd raw kustomize", "error env-comment-in-value"),
        ("N=4\t# was 2\n", "compose systemd raw", "error env-comment-in-value"),
        ("N= # none\n", "compose systemd raw", "error env-comment-in-value"),
        ('N="4" # was 2\n', "systemd raw", "error env-comment-in-value"),
        ('N="4"\n', "raw kustomize", "warning env-quotes-in-value"),
        ("N=\u201c4\u201d\n", "compose raw bash systemd kustomize", "warning env-quotes-in-value"),
        ("export N=4\n", "systemd kustomize", "error env-line-lost"),
        ("export N=4\n", "raw", "error env-file-refused"),
        ("N = 4\n", "bash kustomize", "error env-line-lost"),
        ("N=--seqs 4\n", "bash", "error env-line-lost"),
        ('N={"a":1}\n', "bash", "error env-value-altered"),
        ("N=blk\\.1\n", "bash systemd", "warning env-value-altered"),
        ('N="a\\nb"\n', "compose", "warning env-value-altered"),
        ("N=a\\\nb\n", "compose raw systemd", "warning env-value-altered"),
        ("# old \\\nN=4\n", "systemd", "warning env-line-lost"),
        ('A="x\nN=4\n', "systemd", "error env-line-lost"),
        ('A="x\nN=4\n', "compose bash", "error env-file-refused"),
        ("N=4\r\n", "bash", "error env-value-altered"),
        ("\ufeffN=4\n", "bash systemd", "error env-line-lost"),
        ("N=4\n".encode("utf-16"), "compose raw systemd kustomize", "error env-file-refused"),
        ("# shape\rN=4\r", "compose raw bash kustomize", "error env-line-lost"),
        ("N: 4\n", "compose", "warning env-dialect-dependent"),
        ("N: 4\n", "systemd", "warning env-line-lost"),
        ("N\n", "compose raw kustomize", "warning env-outside-value"),
        ("N", "compose", "error env-line-lost"),
        ("A=1\nN=$A\n", "raw systemd kustomize", "warning env-not-expanded"),
        ("N=${A}\n", "compose bash", "warning env-outside-value"),
        ("N=$((4*2))\n", "compose raw systemd", "warning env-not-expanded"),
        ("N=~/x\n", "compose raw systemd", "warning env-not-expanded"),
        ("N=pa$$w\n", "compose", "warning env-value-altered"),
        ("N=2\nN=4\n", "compose raw bash systemd", "warning env-duplicate-key"),
        ("N=2\nN=4\n", "kustomize", "error env-duplicate-key"),
    ],
)
def test_a_trap_is_reported_on_its_key(text, dialects, expected):
    for dialect in dialects.split():
        assert traps(read_env(file(text), dialect), "N") == [expected], dialect


@pytest.mark.parametrize(
    ("text", "dialects"),
    [
        ("# shape\n\nN=4\n", " ".join(DIALECTS)),
        ("N=org/model#main\n", " ".join(DIALECTS)),
        ("N=4 # was 2\n", "compose bash"),
        ("N='a # b $C'\n", "compose bash systemd"),
        ("\ufeff# shape\r\nN=4\r\n", "compose raw systemd kustomize"),
        ("N=${A:-4}\n", "compose bash"),
    ],
)
def test_a_sound_line_draws_nothing(text, dialects):
    for dialect in dialects.split():
        assert read_env(file(text), dialect).findings == [], dialect


def test_a_trap_on_a_key_that_is_not_used_is_left_out():
    env = read_env(file("A=1 # why\nB=2\n"), "systemd")
    assert (traps(env, "A"), traps(env, "B")) == (["error env-comment-in-value"], [])


@pytest.mark.parametrize("dialect", ["compose", "bash", "systemd"])
@pytest.mark.parametrize("text", ["A=1\nN=49152\n", 'A=1\nN="49152"\n', "A=é\nN='49152'\n", "\ufeff#\nN=49152 \n"])
def test_a_value_points_at_its_characters(dialect, text):
    value = read_env(file(text), dialect).values["N"]
    assert (value.editable.text, value.span.line, value.origin) == ("49152", 2, "env-file")


def test_compose_prefers_the_callers_value_and_says_so():
    source = file("A=4\nN=${A}\n")
    env = read_env(source, "compose", {"A": Text.placed("9", source.start)})
    assert (env.values["N"].value, traps(env, "N")) == ("9", ["note env-outside-value"])


def test_with_no_dialect_only_the_keys_that_differ_are_unresolved():
    env = read_env_any(file("A=1\nN=4 # was 2\n"))
    assert (env.values["A"].value, traps(env, "A")) == ("1", [])
    assert env.values["N"].unknown
    [finding] = env.findings_for(["N"])
    assert list(finding.details) == ["env:compose, env:bash: '4'", "env:raw, env:systemd, env:kustomize: '4 # was 2'"]


def test_with_no_dialect_a_refusal_is_a_warning_and_a_lost_key_is_unresolved():
    env = read_env_any(file("A=1\nexport N=4\n"))
    assert (env.values["A"].unknown, traps(env, "A")) == ("", ["warning env-file-refused"])
    assert env.values["N"].unknown


def test_with_no_dialect_a_duplicate_has_its_last_value():
    env = read_env_any(file("N=2\nN=4\n"))
    assert (env.values["N"].value, traps(env, "N")) == ("4", ["warning env-duplicate-key"])


def test_no_finding_quotes_a_secret():
    source = file('HF_TOKEN="ab$hunter2" # mine\n')
    findings = [*read_env_any(source).findings, *read_env(source, "compose").findings]
    assert findings
    assert "hunter2" not in str([(finding.message, finding.details) for finding in findings])


@pytest.mark.parametrize(
    "text",
    [
        "A=xx\n" + "A=$A$A\n" * 60,
        "A=" + "${U:-" * 500 + "}" * 500,
        "A=" + "$$" * 100_000,
        'A="' + "\\n" * 100_000 + '"',
        "A='x'\n" * 30_000,
    ],
    ids=["doubling", "nesting", "references", "escapes", "lines"],
)
def test_work_is_bounded(text):
    assert traps(read_env(file(text), "compose")) == ["error input-over-limit"]
