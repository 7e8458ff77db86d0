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


NEEDS_MACRO = "models: {m: {cmd: 'llama-server -c ${ctx}', proxy: 'http://localhost:8080'}}"
HAS_MACRO = "macros: {ctx: 8192}\nmodels: {n: {cmd: llama-server}}"


def swap_service(command, volume):
    service = (
        f"{{image: llama-swap, command: {command}, volumes: ['{volume}'], ports: ['80:8080'], cap_add: [IPC_LOCK]}}"
    )
    return {"compose.yaml": f"services: {{swap: {service}}}"}


@pytest.mark.parametrize(
    "files",
    [
        {"conf.d/m.yaml": NEEDS_MACRO, "conf.d/n.yml": HAS_MACRO},
        {"c/m.yaml": NEEDS_MACRO, "c/z.yaml": "macros: {ctx: 8192}"},
        {"c/m.yaml": NEEDS_MACRO, "c/n.yaml": HAS_MACRO, **swap_service("--config-dir=/c", "./c:/c")},
        {
            "c/m.yaml": NEEDS_MACRO,
            "main.yaml": HAS_MACRO,
            **swap_service("-config /a/main.yaml -config-dir /a/c", ".:/a"),
        },
        {
            "c/m.yaml": NEEDS_MACRO,
            "c/n.yaml": HAS_MACRO,
            "s.service": "[Service]\nExecStart=llama-swap -config-dir /etc/c",
        },
    ],
)
def test_the_files_of_a_config_dir_share_their_macros(repo, files):
    (launch,) = launches(repo, files)
    assert (line(launch), rules(launch)) == ("llama-server -c 8192", [])


@pytest.mark.parametrize(
    "files",
    [
        {"c/m.yaml": NEEDS_MACRO, "c/n.yaml": HAS_MACRO},
        {"conf.d/m.yaml": NEEDS_MACRO, "conf.d/n.yaml": HAS_MACRO, **swap_service("-config /c/m.yaml", "./conf.d:/c")},
    ],
)
def test_an_alternative_configuration_lends_no_macro(repo, files):
    (launch,) = launches(repo, files)
    assert rules(launch) == ["llama-swap-macro"]


def test_a_model_is_reached_through_the_container_that_mounts_it(repo):
    (launch,) = launches(repo, {"c.yaml": HAS_MACRO, **swap_service("[]", "./c.yaml:/app/config.yaml")})
    assert (launch.front.name, launch.network.published[0].published.value) == ("swap", "80")
    assert launch.privileges.may_have("IPC_LOCK")
    assert [(mount.target, mount.condition) for mount in launch.mounts] == [("/app/config.yaml", None)]
