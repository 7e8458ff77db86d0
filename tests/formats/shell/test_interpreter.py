import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shell_samples import ARGUMENTS

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.shell.files import ScriptFile, whole
from pinledger.formats.shell.interpreter import Shell
from pinledger.formats.shell.state import ShellLimits, ShellState
from pinledger.formats.shell.values import Spread


def read(source):
    text = whole(File("run.sh", source))
    shell = Shell(ShellState(), "may-set", ShellLimits(), text[:0], lambda *_: None)
    shell.run_file(ScriptFile(text[:0], text))
    return shell


def arguments(source):
    return [command.argv[1:] for command in read(source).commands if command.argv[0].value == "app"][-1]


def shown(source):
    """`?` is one unresolved word, and `*` any number of them."""
    return ["*" if isinstance(word, Spread) else "?" if word.unknown else word.value for word in arguments(source)]


@pytest.mark.parametrize(("source", "expected"), ARGUMENTS)
def test_words_are_those_that_bash_passes(source, expected):
    assert shown(source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('app "$U" $U "$(nproc)" `nproc` $((U+1)) --x=$U "${U:?}"', ["?", "*", "?", "*", "?", "?", "?"]),
        ('X=1; Y=2; if probe; then X=3; Y=2; fi; app "$X" $Y', ["?", "2"]),
        ("X=1; probe || { X=2; exit 1; }; app $X", ["1"]),
        ('probe && X=1; app "${X:-2}"', ["?"]),
        ('A=(--a 1 --b 2); probe && A+=(--c 3); app "${A[@]}"', ["--a", "1", "--b", "2", "*"]),
        ('if probe; then A=(--a 1 --b 2); else A=(--a 2); fi; app "${A[@]}"', ["--a", "?", "*"]),
        ('A="--a 1"; probe && A="$A --b"; app $A', ["--a", "1", "*"]),
        ('case $U in a) X=1;; b) X=2;; *) exit;; esac; app "$X"', ["?"]),
        ('N=0; M=0; while probe; do M=$N; N=$((N+1)); done; app "$N" "$M"', ["?", "?"]),
        ('N=0; while probe; do app "$N"; N=1; done', ["?"]),
        ('X=1; for f in *.gguf; do X=$f; done; app "$X"', ["?"]),
        ('X=1; for n in 2 3; do probe && break; X=$n; done; app "$X"', ["?"]),
        ('f() { probe && return; X=2; }; X=1; f; app "$X"', ["?"]),
        ('export X; app "$X" ${X:-1}', ["?", "1"]),
        ('X=1; read -r X; app "$X"', ["?"]),
        ('X=1; . /etc/site.conf; app "$X" "${Y:-2}"', ["?", "?"]),
        ("X=1; . venv/bin/activate; app $X ${Y:-2}", ["1", "2"]),
        ('f() { local -n r=$1; r+=(x); }; A=(a); f A; app "${A[@]}"', ["*"]),
        ('if probe; then f() { X=1; Y=3; }; else f() { X=2; Y=3; }; fi; f; app "$X" $Y', ["?", "3"]),
        ('X=1; printf -v "$(probe)" 2; app "$X"', ["?"]),
        ('X=1; printf -vX 2; app "$X"', ["?"]),
        ('X=1; read -r "$(probe)" <<< 2; app "$X"', ["?"]),
        ('X=1; read -r K V; eval "$K=$V"; app "$X"', ["?"]),
        ("while true; do app 1; sleep 1; done", ["1"]),
        ("f() { f; app 1; }; f", ["1"]),
        ('X=1; Y=2; f() { [ $# = 0 ] && return; X=$1; shift; f "$@"; }; f 3 4; app "$X" $Y', ["?", "2"]),
        ('X=8; f() { probe && return; X=$((X/2)); g; }; g() { f; }; f; app "$X"', ["?"]),
        ("f() { case $1 in again) f start;; start) app 1;; esac; }; f again", ["1"]),
        ('X=1; shopt -s nocasematch; case Qwen in qw*) X=2;; esac; app "$X"', ["?"]),
        ('X=1; shopt -s nocasematch; [[ Qwen =~ ^qw ]] && X=2; app "$X"', ["?"]),
        ("X=1; shopt -s nocasematch; [[ qwen == qw* ]] && X=2; [[ Qwen == ll* ]] && X=3; app $X", ["2"]),
        ('X=1; shopt -q login_shell && X=2; app "$X"', ["?"]),
        ('X=1; eval "$(./settings)"; Z=3; app "$X" "${Y:-2}" $Z 4', ["?", "?", "3", "4"]),
        ('X=1; S=$(grep = site.conf); eval "$S"; app "$X"', ["?"]),
        ('X=1; eval "$(/opt/conda/bin/conda shell.bash hook)"; app $X ${Y:-2}', ["1", "2"]),
        ('X=1; eval "$(micromamba shell hook -s bash)"; eval "$(pyenv init -)"; app $X', ["1"]),
        ('X=1; unset "$(probe)"; app "${X:-2}" ${Y:-3}', ["?", "3"]),
        ('X=1; A_N=2; unset "A_$(probe)"; app $X "$A_N"', ["1", "?"]),
        ('X=1; A_N=2; unset ${!A_@}; app $X "$A_N"', ["1", "?"]),
    ],
)
def test_what_only_running_could_tell_is_unresolved(source, expected):
    assert shown(source) == expected


def test_words_keep_their_place_and_origin():
    words = arguments('A=4096\nB="${B:-0.90}"\nL=(--n 7)\napp "$A" $B "${L[@]}" 8\n')
    assert [(word.editable.text, word.span.line, word.origin) for word in words] == [
        ("4096", 1, "variable"),
        ("0.90", 2, "default"),
        ("--n", 3, "variable"),
        ("7", 3, "variable"),
        ("8", 4, "literal"),
    ]


def test_only_exported_variables_reach_a_command():
    (command,) = read("A=1; export B=2; set -a; C=3; set +a; D=4; E=5 app").commands
    assert {name: text.value for name, text in command.state.environment().items()} == {"B": "2", "C": "3", "E": "5"}


def test_lines_before_a_syntax_error_count():
    shell = read('app 1\napp "2\n')
    assert [command.argv[1].value for command in shell.commands] == ["1"]
    assert [(finding.rule, finding.span.line) for finding in shell.findings] == [("syntax", 2)]


@pytest.mark.parametrize(
    "source",
    [
        "A=xx\n" + "A=$A$A\n" * 40,
        "A=(x)\n" + 'A=("${A[@]}" "${A[@]}")\n' * 40,
        "app " + "{a,b}" * 30,
        "$(" * 500,
        "{ " * 500,
        "for a in {1..60}; do " * 6 + ":" + "; done" * 6,
        "".join(f"f{n}() {{ f{n + 1}; }}\n" for n in range(200)) + "f0",
        'A=\'eval "$A"\'; eval "$A"',
        "#" * 200_000,
    ],
    ids=range(9),
)
def test_work_is_bounded(source):
    with pytest.raises(InputError) as raised:
        read(source)
    assert raised.value.findings[0].rule == "input-over-limit"


ATOMS = [
    *"'\"`\\(){}[]<>|&;\n #=*,/:-+!%~@",
    *("${", "$(", "$((", "))", "[[ ", " ]]", "$A", "A", "A=", "1", " =~ ", "<<", "app ", "$@", "..", "A[", "f() "),
    *("if ", "; then ", "; fi", "case ", " in ", ";; esac", "for ", "while ", "; do ", "; done", "export ", "read "),
    *("local ", "shift ", "set ", "eval ", "unset ", "break ", "return ", "test ", "declare -A ", "cd "),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(ATOMS), max_size=14).map("".join))
def test_every_word_of_any_text_points_into_it(source):
    try:
        commands = read(source).commands
    except InputError:
        return
    for word in (word for command in commands for word in command.argv):
        assert 0 <= word.span.start <= word.span.end <= len(source)
