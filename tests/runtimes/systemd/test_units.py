import pytest
from launch_samples import launches, line, rules, variables

ENVIRONMENT = r"""Environment=N=4 "ARGS=--a 1 --b 'x y'" 'JSON={"k": 1}' EMPTY="""


def unit(repo, lines, files=None):
    (launch,) = launches(repo, {"llm.service": f"[Service]\n{lines}\n".encode(), **(files or {})})
    return launch


@pytest.mark.parametrize(
    ("word", "argv", "is_trap"),
    [
        ("$N", ["4"], False),
        ("--n=${N}", ["--n=4"], False),
        ("$ARGS", ["--a", "1", "--b", "x y"], False),
        ("${ARGS}", ["--a 1 --b 'x y'"], False),
        ("$JSON", ["{k:", "1}"], False),
        ("${JSON}", ['{"k": 1}'], False),
        ("$UNSET $EMPTY", [], False),
        ("${EMPTY}", [""], False),
        ("$$N", ["$N"], False),
        (r'blk\.1 a\sb --x="a b" 90% %% %N', ["blk\\.1", "a b", "--x=a b", "90%", "%", "llm"], False),
        ("a \\\n# b \\\n  c", ["a", "c"], False),
        ("${UNSET}", [""], True),
        ("--n=$N", ["--n=$N"], True),
        ("${N:-2}", ["${N:-2}"], True),
        ("$N/x", [], True),
    ],
)
def test_command_words(repo, word, argv, is_trap):
    launch = unit(repo, f"{ENVIRONMENT}\nExecStart=-/bin/app {word}")
    assert [text.value for text in launch.argv] == ["/bin/app", *argv]
    assert rules(launch) == ["systemd-variable"] * is_trap


def test_a_shell_expands_what_systemd_leaves(repo):
    launch = unit(repo, "Environment=N=4\nExecStart=/bin/sh -c 'exec vllm serve --n=$N ${M:-2}'")
    assert (line(launch), rules(launch)) == ("vllm serve --n=4 2", [])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("Environment=A=--x 4 B=1", {"A": "--x", "B": "1"}),
        (r"Environment=A=1 B=a\.b C=2", {"A": "1"}),
        ('Environment="A=1 B=2', {}),
        ("Environment=A=%z B=1", {"B": "1"}),
        ("OLLAMA_HOST=x", {}),
        ("environment=A=1", {}),
        ("[Install]\nEnvironment=A=1", {}),
        ("  --lost 4", {}),
        ("MemoryMax=16g", {}),
        ("MemoryMax=16GB", {}),
        ("MemoryMax=16Gi", {}),
        ("MemoryMax=16G # was 8", {}),
        ("LimitMEMLOCK=unlimited", {}),
    ],
)
def test_skipped_settings(repo, lines, expected):
    launch = unit(repo, f"ExecStart=app\n{lines}")
    assert (variables(launch), rules(launch)) == (expected, ["systemd-setting-ignored"])
    assert (launch.container.memory_limit, launch.container.memlock) == (None, None)


@pytest.mark.parametrize("lines", ['ExecStart=app "a', "ExecStart=app %z", "ExecStart=app\nExecStart=app 2"])
def test_refused_units(repo, lines):
    assert rules(unit(repo, lines)) == ["systemd-unit-refused"]


@pytest.mark.parametrize(("typed", "size"), [("16G", 2**34), ("1.5 G", 3 * 2**29), ("1G 512M", 3 * 2**29)])
def test_sizes(repo, typed, size):
    box = unit(repo, f"ExecStart=app\nMemoryMax={typed}\nLimitMEMLOCK=infinity").container
    assert (box.memory_limit.value.low, box.memlock.value) == (size, "unlimited")


def test_env_file_beside_the_unit_beats_environment(repo):
    launch = unit(repo, "EnvironmentFile=/etc/llm/a.env\nEnvironment=N=1\nExecStart=app ${N}", {"a.env": "N=4\n"})
    assert (line(launch), launch.argv[1].span.path) == ("app 4", "a.env")
    assert [(finding.rule, finding.severity) for finding in launch.findings] == [("path-matched-by-name", "note")]


def test_env_file_outside_the_repository(repo):
    launch = unit(repo, "EnvironmentFile=-/etc/a.env\nExecStart=app ${N} $MORE")
    assert (line(launch), launch.env_is_partial, rules(launch)) == ("app ? ?", True, [])


def test_drop_ins_apply_in_order_and_define_nothing_themselves(repo):
    files = {
        "llm.service.d/20.conf": "[Service]\nExecStart=\nExecStart=app 2 ${A}\nEnvironment=A=20\n",
        "llm.service.d/10.conf": "[Service]\nEnvironment=A=10\n",
    }
    launch = unit(repo, "ExecStart=app 1", files)
    assert (line(launch), rules(launch)) == ("app 2 20", [])
    assert launches(repo, files) == []


def test_drop_in_of_the_installed_ollama_unit(repo):
    (launch,) = launches(repo, {"ollama.service.d/override.conf": '[Service]\nEnvironment="OLLAMA_NUM_PARALLEL=2"\n'})
    assert (launch.name, line(launch), variables(launch)) == ("ollama", "ollama serve", {"OLLAMA_NUM_PARALLEL": "2"})


def test_template_has_an_instance_for_each_env_file(repo):
    template = {"llm@.service": "[Service]\nEnvironmentFile=/etc/llm/%i.env\nExecStart=app %i ${N}\n"}
    assert [line(each) for each in launches(repo, template)] == ["app ? ?"]
    found = launches(repo, {**template, "a.env": "N=1\n", "b.env": "N=2\n"})
    assert [(each.name, line(each)) for each in found] == [("llm@a", "app a 1"), ("llm@b", "app b 2")]


def test_script_of_the_repository_is_followed(repo):
    launch = unit(repo, "Environment=N=4\nExecStart=%h/llm/bin/go.sh m", {"bin/go.sh": 'exec vllm serve "$1" -n $N\n'})
    assert (launch.name, line(launch)) == ("llm", "vllm serve m -n 4")


def test_a_backslash_may_end_the_file(repo):
    (launch,) = launches(repo, {"a.service": b"[Service]\nExecStart=app a \\"})
    assert line(launch) == "app a"


def test_windows_line_ends_and_byte_order_mark(repo):
    (launch,) = launches(repo, {"a.service": b"\xef\xbb\xbf[Service]\r\nExecStart=app a \\\r\n  b\r\n"})
    assert (line(launch), rules(launch)) == ("app a b", [])
