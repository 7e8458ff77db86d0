import pytest
from launch_samples import launches, line, rules, variables

from pinledger.core.findings import InputError

THREE = "models: {a: {cmd: x}, b: {cmd: x}, c: {cmd: x}}\n"


def test_macros_ports_comments_and_quotes(repo):
    config = r"""
        startPort: 9000
        macros:
          ctx: 4096
          base: llama-server --port ${PORT} -c ${ctx}
        models:
          z:
            macros: {ctx: 8192}
            cmd: |
              ${base} \
              # --gone ${nothing}
              -a ${MODEL_ID} --j '{"k": 1}' -ot "a\.b" c\.d -m ${env.DIR}/m
            env: ["A=${ctx}"]
          a: {cmd: "${base}"}
    """
    z, a = launches(repo, {"config.yaml": config})
    assert line(z) == r'llama-server --port 9001 -c 8192 -a z --j {"k": 1} -ot a\.b c.d -m ?'
    assert (line(a), variables(z), rules(z)) == ("llama-server --port 9000 -c 4096", {"A": "8192"}, [])
    assert (a.argv[-1].editable.line, a.argv[-1].origin) == (3, "variable")


@pytest.mark.parametrize("macros", ["{}", '{a: "${b}", b: 1}'])
def test_macro_that_is_not_defined_in_time(repo, macros):
    (launch,) = launches(repo, {"config.yaml": f'macros: {macros}\nmodels: {{m: {{cmd: "x ${{a}}"}}}}\n'})
    assert (line(launch), rules(launch)) == ("x ?", ["llama-swap-macro"])


@pytest.mark.parametrize(
    ("routing", "groups", "unsure"),
    [
        ("", ["a", "a", "a"], ""),
        ("groups: {g: {members: [a, b]}}", ["a", "a", "a"], ""),
        ("groups: {g: {swap: false, members: [a, b, c]}}", [None, None, None], ""),
        ("groups: {g: {persistent: true, members: [c]}}", ["a", "a", None], ""),
        ("groups: {g: {swap: false, members: [a, b]}}", ["a", "a", "a"], "ab"),
        ("matrix: {vars: {v: c}, sets: {s: a | b, t: +s & v}}", ["a", "a", None], ""),
        ("routing: {router: {use: matrix, settings: {matrix: {sets: {s: (b | c) & a}}}}}", [None, "b", "b"], ""),
    ],
)
def test_swap_groups(repo, routing, groups, unsure):
    found = launches(repo, {"config.yaml": THREE + routing})
    assert [launch.swap_group for launch in found] == groups
    assert "".join(launch.name for launch in found if launch.unresolved) == unsure


def test_expansion_is_bounded(repo):
    macros = "".join(f'  m{n + 1}: "${{m{n}}} ${{m{n}}}"\n' for n in range(40))
    with pytest.raises(InputError, match="expand to more than"):
        launches(repo, {"config.yaml": f'macros:\n  m0: x\n{macros}models: {{a: {{cmd: "${{m40}}"}}}}\n'})


@pytest.mark.parametrize("program", [r"C:\llama\llama-server.exe", r".\llama-server.exe"])
def test_backslashes_stay_on_windows(repo, program):
    config = rf"{{ttl: 1, models: {{a: {{cmd: '{program} -m D:\m\a.gguf -c 512'}}}}}}"
    (server,) = repo.write({"config.yaml": config}).json("scan")["servers"]
    assert (server["knobs"]["model"]["value"], server["knobs"]["window"]["value"]) == (r"D:\m\a.gguf", 512)
