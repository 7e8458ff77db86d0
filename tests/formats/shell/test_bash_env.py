import pytest

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.shell.env_file import read_bash_env


def read(content, inherited=None):
    env = read_bash_env(File.decode("a.env", content.encode()), inherited)
    return {name: None if text.unknown else text.value for name, text in env.values.items()}, env


@pytest.mark.parametrize(
    ("content", "values", "rule"),
    [
        ("N = 4\n", {}, "env-line-lost"),
        ("N=--seqs 4\n", {}, "env-line-lost"),
        ("N: 4\n", {}, "env-line-lost"),
        ("N=a&b\n", {}, "env-line-lost"),
        ("N=(1 2)\n", {}, "env-line-lost"),
        ("\ufeffN=4\nB=2\n", {"B": "2"}, "env-line-lost"),
        ("N=$((0.9*2)); A=1\nB=2\n", {"B": "2"}, "env-line-lost"),
        ("UID=1000\n", {}, "env-line-lost"),
        ("N=1\\\nB=2\n", {"N": "1B=2"}, "env-line-lost"),
        ('N={"a":1}\n', {"N": "{a:1}"}, "env-value-altered"),
        ('export N={"a":1,"b":2}\n', {"N": "b:2"}, "env-value-altered"),
        ("N=blk\\.1\n", {"N": "blk.1"}, "env-value-altered"),
        ("N=4\r\n", {"N": "4\r"}, "env-value-altered"),
        ("N=8.0;9.0\n", {"N": "8.0"}, "env-value-altered"),
        ("export N=a b\n", {"N": "a"}, "env-value-altered"),
        ("N=$(nproc)\n", {"N": None}, "env-outside-value"),
        ("N=~/x\n", {"N": None}, "env-outside-value"),
        ("N=ab$cd\n", {"N": "ab"}, "env-outside-value"),
        ("N=1\nN=2\n", {"N": "2"}, "env-duplicate-key"),
        ("A=1\nN=<fill-in>\nB=2\n", {"A": "1"}, "env-file-refused"),
        ("N=${U:?}\n", {}, "env-file-refused"),
        ("exit\nN=1\n", {}, "env-file-refused"),
    ],
)
def test_trap(content, values, rule):
    got, env = read(content)
    assert got == values
    assert [finding.rule for finding in env.findings] == [rule]


def test_sound_file_is_quiet():
    got, env = read('A=4 # was 2\nexport B="$A k"\nC=$((A*2))\nA=${A:-9}\nJ=\'{"a":1}\'\n[ $C = 8 ] && D=1\n')
    assert got == {"A": "4", "B": "4 k", "C": "8", "J": '{"a":1}', "D": "1"}
    assert env.findings == []
    assert (env.values["A"].origin, env.values["A"].span.line, env.key_spans["B"].text) == ("env-file", 1, "B")


def test_no_part_of_a_secret_is_quoted():
    (finding,) = read("API_KEY=ab$cd\n")[1].findings
    assert "cd" not in finding.message


def test_callers_variables_are_used_but_not_listed():
    nine = Text.placed("9", File("other", "").start)
    assert read("N=${M:-4}\n", {"M": nine})[0] == {"N": "9"}
