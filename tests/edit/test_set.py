import os

import pytest

ENV = "envs/archon/service.env"
PINS = "envs/archon/ledger.pins.yaml"


def compose(command, more=""):
    return f"services:\n  llm:\n    image: vllm/vllm-openai:v0.10.0\n    command: {command}\n{more}"


TWO_SERVERS = """
    services:
      a:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-model-len ${WINDOW:-4096} --max-num-seqs 4
      b:
        image: vllm/vllm-openai:v0.10.0
        command: --model m --max-model-len ${WINDOW:-4096} --max-num-seqs 8
"""
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: llm}
spec:
  containers:
    - name: llm
      image: vllm/vllm-openai:v0.10.0
      args: [--model, m, --max-model-len, auto]
      resources:
        limits: {memory: 32m}
"""


def with_ledger(file, content, guard):
    return {file: content, "ledger.yaml": f"version: 1\nsources:\n  src: {file}\nguards:\n  fits: {guard}\n".encode()}


def refusal(repo, *arguments):
    """The one finding of a `set` that cannot run, which must have written nothing."""
    before = {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}
    assert repo.run("set", *arguments).code == 2
    (finding,) = repo.json("set", *arguments)["findings"]
    assert {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()} == before
    return finding


def test_a_follower_moves_to_its_step_with_the_pins_and_the_prose(repo):
    before = repo.copy_env("archon").read(ENV)
    assert repo.run("set", "HOST_POOL_MIB=50176", "--follow", "TTM_MIN_MIB").code == 0
    assert repo.read(ENV) == before.replace("49152", "50176").replace("162000", "164000").replace("161,848", "163,896")
    assert "pinned: 163,896 MiB" in repo.read(PINS)
    assert repo.run("check").code == 0


def test_a_follower_that_need_not_move_stays(repo):
    result = repo.copy_env("archon").run("set", "HOST_POOL_MIB=49000", "--follow", "TTM_MIN_MIB")
    assert "TTM_MIN_MIB need not move" in result.out
    assert "TTM_MIN_MIB=162000" in repo.read(ENV)


@pytest.mark.parametrize("followers", [("TTM_MIN_MIB", "TTM_TARGET_GIB"), ("TTM_TARGET_GIB", "TTM_MIN_MIB")])
def test_one_follower_may_push_another(repo, followers):
    arguments = [word for name in followers for word in ("--follow", name)]
    assert repo.copy_env("archon").run("set", "HOST_POOL_MIB=75000", *arguments).code == 0
    assert "TTM_MIN_MIB=214000\nTTM_TARGET_GIB=209\n" in repo.read(ENV)


def test_a_result_that_would_block_is_not_written(repo):
    before = repo.copy_env("archon").read(ENV), repo.read(PINS)
    result = repo.run("set", "HOST_POOL_MIB=50176")
    assert result.code == 1
    assert "`--follow TTM_MIN_MIB`" in result.out
    assert "--follow HOST_POOL_MIB" not in result.out
    assert (repo.read(ENV), repo.read(PINS)) == before


def test_the_what_if_says_what_the_edit_would_and_writes_nothing(repo):
    before = repo.copy_env("archon").read(ENV)
    supposed = repo.findings("--set", "svc.HOST_POOL_MIB=50176")
    assert repo.run("check", "--set", "HOST_POOL_MIB=49000").code == 0
    assert repo.read(ENV) == before
    assert supposed == repo.edit(ENV, "49152", "50176").findings() != []


def test_a_fact_can_be_supposed(repo):
    assert "ram-covers-pins" in repo.copy_env("archon").rules("--set", "host.ram=128 GiB")


@pytest.mark.parametrize("index", [0, 1])
def test_each_fix_works_even_where_another_ledger_has_the_same_names(repo, index):
    repo.copy_env("archon")
    repo.write({f"envs/twin/{path.name}": path.read_bytes() for path in (repo.root / "envs/archon").iterdir()})
    twin = repo.read("envs/twin/service.env")
    fix = repo.edit(ENV, "49152", "50176").findings()[0]["fixes"][index]
    assert repo.run("set", f"{fix['knob']}={fix['value']}").code == 0
    assert repo.run("check").code == 0
    assert repo.read("envs/twin/service.env") == twin


@pytest.mark.parametrize(
    "name",
    [
        "max_model_len",
        "max-model-len",
        "window",
        "llm.window",
        "llm.max_model_len",
        "WINDOW",
        "compose.yaml:llm.window",
    ],
)
@pytest.mark.parametrize("has_ledger", [False, True])
def test_a_knob_answers_to_each_of_its_names(repo, name, has_ledger):
    text = compose("--model m --max-model-len ${WINDOW:-4096}  # why")
    repo.write({"compose.yaml": text})
    if has_ledger:
        repo.write({"ledger.yaml": "version: 1\nsources:\n  llm: {file: compose.yaml, server: llm}\n"})
    assert repo.run("set", f"{name}=8192").code == 0
    assert repo.read("compose.yaml") == text.replace("4096", "8192")
    assert repo.run("check").code == 0


@pytest.mark.parametrize("command", [["set", "--max-model-len=8192"], ["check", "--set", "--max-model-len=8192"]])
def test_a_knob_may_be_spelt_as_its_flag(repo, command):
    repo.write({"compose.yaml": compose("--model m --max-model-len 4096")})
    assert repo.run(*command).code == 0
    assert ("8192" in repo.read("compose.yaml")) == (command[0] == "set")


@pytest.mark.parametrize(
    ("file", "content", "guard"),
    [
        ("a.env", b"# caf\xc3\xa9\n\nN=100", "src.N > 1"),
        ("a.yaml", b"\xef\xbb\xbfa:\r\n  N:   100 # 7\r\n", "src.a.N > 1"),
        ("a.yaml", "a: {N: '100'}\n".encode("utf-16"), "src.a.N > 1"),
        ("a.json", b'{"l": [{"name": "x=y", "N": 100}]}', 'src.l[name="x=y"].N > 1'),
        ("a.toml", "# \u65e5\u672c\n[t]\nN = 100 # c".encode(), "src.t.N > 1"),
        ("a.ini", b"[t]\r\nN = 100\r\n", "src.t.N > 1"),
    ],
)
def test_every_other_byte_is_left_alone(repo, file, content, guard):
    repo.write(with_ledger(file, content, guard))
    assert repo.run("set", f"{guard.removesuffix(' > 1')}=25000").code == 0
    encoding = "utf-16-le" if b"\0" in content else "utf-8"
    assert (repo.root / file).read_bytes() == content.replace("100".encode(encoding), "25000".encode(encoding))


@pytest.mark.parametrize(
    ("file", "content", "value", "expected"),
    [
        ("a.yaml", "N: old\n", "a: b # c", 'N: "a: b # c"\n'),
        ("a.yaml", 'N: "old"\n', 'say "hi"', "N: 'say \"hi\"'\n"),
        ("a.toml", "N = 1\n", "auto", 'N = "auto"\n'),
        ("a.toml", "N = 5_000\n", "6000", "N = 6000\n"),
    ],
)
def test_a_value_is_quoted_if_it_has_to_be(repo, file, content, value, expected):
    repo.write(with_ledger(file, content, 'src.N != "x"'))
    assert repo.run("set", f"N={value}").code == 0
    assert repo.read(file) == expected


def test_a_variable_is_edited_where_it_gets_its_value(repo):
    text = compose("--model m --max-model-len ${WINDOW:-4096}").replace("v0.10.0", "${TAG:-v0.10.0}")
    repo.write({"compose.yaml": text, ".env": "WINDOW=2048\n"})
    assert repo.run("set", "WINDOW=8192", "TAG=v0.10.1").code == 0
    assert (repo.read(".env"), repo.read("compose.yaml")) == ("WINDOW=8192\n", text.replace("v0.10.0", "v0.10.1"))


def test_a_variable_takes_all_of_its_defaults_with_it(repo):
    assert repo.write({"compose.yaml": TWO_SERVERS}).run("set", "WINDOW=8192").code == 0
    assert repo.read("compose.yaml").count("${WINDOW:-8192}") == 2


def test_an_edit_that_moves_several_servers_says_so(repo):
    repo.write({"compose.yaml": TWO_SERVERS, ".env": "WINDOW=2048\n"})
    assert "this moves 2 servers: a, b" in repo.run("set", "a.window=8192").out
    assert "this moves" not in repo.run("set", "a.slots=2").out


def test_kubernetes_gets_its_suffix_and_its_quotes(repo):
    repo.write({"pod.yaml": POD.replace("auto", "4k")})
    (fix,) = repo.findings()[0]["fixes"]
    assert repo.run("set", f"{fix['knob']}={fix['value']}", "max_model_len=8192").code == 0
    assert repo.read("pod.yaml") == POD.replace("auto", '"8192"').replace("32m", "32Mi")


def test_a_deployment_that_shares_the_file_through_a_link_is_checked_too(repo):
    repo.write(with_ledger("a.env", "N=5\n", "src.N > 1"))
    repo.write({"other/ledger.yaml": "version: 1\nsources: {src: b.env}\nguards: {small: src.N < 10}\n"})
    os.symlink("../a.env", repo.root / "other/b.env")
    assert [f["rule"] for f in repo.json("set", "N=20", "--ledger", "ledger.yaml")["findings"]] == ["small"]


def test_another_deployments_error_does_not_stand_in_the_way(repo):
    repo.copy_env("archon").write({"other/compose.yaml": compose("--model m --gpu-memory-utilization 90")})
    assert repo.run("set", "HOST_POOL_MIB=49000").code == 0


def test_an_ambiguous_name_lists_choices_that_work(repo):
    repo.write({"compose.yaml": TWO_SERVERS, "more/compose.yaml": compose("--model m --max-num-seqs 2")})
    choices = refusal(repo, "max_num_seqs=16")["details"]
    assert choices == [
        "compose.yaml:a.max_num_seqs",
        "compose.yaml:b.max_num_seqs",
        "more/compose.yaml:llm.max_num_seqs",
    ]
    assert repo.run("set", f"{choices[1]}=16").code == 0
    assert "seqs 4" in repo.read("compose.yaml") and "seqs 16" in repo.read("compose.yaml")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["gpu_memory_utilization=0.8"], "at the engine's default (0.9)"),
        (["max_model_len=1"], "put together from several places"),
        (["enforce_eager=false"], "is a switch"),
        (["ranks=8"], "set what it follows from"),
        (["max_num_seq=1"], "did you mean max_num_seqs?"),
        (["max_num_seqs"], "KNOB=VALUE"),
        (["max_num_seqs=1", "slots=2"], "named twice"),
        (["model=a\nb: c"], "line break"),
        (["model=$HOME"], "would not read back"),
    ],
)
def test_what_cannot_be_set_is_refused(repo, settings, said):
    flags = "--model m --max-model-len ${K}000 --enforce-eager --max-num-seqs 4 -tp 2 -pp 2"
    finding = refusal(repo.write({"compose.yaml": compose(flags), ".env": "K=4\n"}), *settings)
    assert said in f"{finding['message']}; {finding['remedy']}"


def test_a_secret_is_set_and_not_shown(repo):
    repo.write({"compose.yaml": compose("--model m --api-key hunter2old")})
    assert "hunter2" not in repo.run("set", "api_key=hunter2new").out
    assert "hunter2new" in repo.read("compose.yaml")


def test_a_flag_names_the_macro_that_fills_it(repo):
    repo.write(
        {"llama-swap.yaml": "macros: {ctx: 8192}\nmodels:\n  qwen:\n    cmd: llama-server -c ${ctx} --port ${PORT}\n"}
    )
    assert repo.run("set", "-c=4096").code == 0
    assert "{ctx: 4096}" in repo.read("llama-swap.yaml")


@pytest.mark.parametrize("ledger", ["", "version: 1\nsources: {grub: grub}\nhost: {ram: 128 GiB, kernel: grub}\n"])
def test_a_fix_for_a_kernel_parameter_works(repo, ledger):
    repo.write(
        {"grub": 'GRUB_CMDLINE_LINUX="quiet ttm.pages_limit=96G"\n', **({"ledger.yaml": ledger} if ledger else {})}
    )
    ((fix,),) = [finding["fixes"] for finding in repo.findings()]
    assert repo.run("set", f"{fix['knob']}={fix['value']}").code == 0
    assert repo.read("grub") == 'GRUB_CMDLINE_LINUX="quiet ttm.pages_limit=25165824"\n'


def test_a_knob_follows_without_a_ledger(repo):
    repo.write({"compose.yaml": compose("--model m --max-num-seqs 4 --max-num-batched-tokens 512")})
    assert repo.run("set", "max_num_seqs=1024").code == 1
    assert repo.run("set", "max_num_seqs=1024", "--follow", "--max-num-batched-tokens").code == 0
    assert "seqs 1024 --max-num-batched-tokens 1024" in repo.read("compose.yaml")


def test_a_neighbours_old_error_does_not_stand_in_the_way(repo):
    repo.write({"compose.yaml": TWO_SERVERS.replace("seqs 8", "seqs many")})
    assert repo.run("set", "a.slots=2").code == 0
    assert repo.run("set", "b.window=2048").code == 1


def test_a_source_that_cannot_be_read_is_named_as_the_cause(repo):
    (repo.copy_env("archon").root / ENV).unlink()
    assert "service.env does not exist" in refusal(repo, "HOST_POOL_MIB=1")["message"]


def test_an_edit_is_kept_where_a_link_to_its_file_has_checked_prose(repo):
    ledger = "version: 1\nsources: {a: a.env}\nvalues: {twice: 2 * a.N}\nguards: {g: twice > 1}\n"
    repo.write({"a.env": "# twice is 10 [pinledger: twice]\nN=5\n", "ledger.yaml": ledger})
    (repo.root / "z.env").symlink_to("a.env")
    assert repo.run("set", "N=6").code == 0
    assert repo.read("a.env") == "# twice is 12 [pinledger: twice]\nN=6\n"
    assert (repo.root / "z.env").is_symlink()
    assert repo.run("check").code == 0


@pytest.fixture
def two_servers(repo):
    service = "  {}:\n    image: vllm/vllm-openai:v0.10.0\n    command: --model m --max-num-seqs 8\n"
    sources = "{chat: {file: compose.yaml, server: chat}, code: {file: compose.yaml, server: code}}"
    compose = "services:\n" + service.format("chat") + service.format("code")
    return repo.write({"compose.yaml": compose, "ledger.yaml": f"version: 1\nsources: {sources}\nguards: GUARDS\n"})


@pytest.mark.parametrize(
    ("guard", "knobs"),
    [("chat.slots + code.slots <= 12", ["chat", "code"]), ("code.slots <= 4", ["code"])],
)
def test_a_fix_says_whose_knob_it_means(two_servers, guard, knobs):
    (finding,) = two_servers.edit("ledger.yaml", "GUARDS", f"{{few: {guard}}}").findings()
    assert finding["fixes"] == [{"knob": f"{server}.max_num_seqs", "value": "4"} for server in knobs]
    assert two_servers.run("set", f"{knobs[-1]}.max_num_seqs=4").code == 0


def test_the_same_knob_of_another_server_may_follow(two_servers):
    two_servers.edit("ledger.yaml", "GUARDS", "{few: chat.slots + code.slots <= 16}")
    assert two_servers.run("set", "chat.max_num_seqs=12").out.endswith(" add `--follow code.max_num_seqs`\n")


COMPUTED = """
services:
  llm:
    image: vllm/vllm-openai:v0.22.0
    entrypoint: [bash, -c]
    command:
      - exec vllm serve m --max-num-seqs ${SEQS:-2}
        --max-cudagraph-capture-size $$(( ${SEQS:-2} * (${DRAFTS:-5} + 1) ))
"""


@pytest.mark.parametrize("variables", ["SEQS=6", "SEQS=6\nDRAFTS=5", "DRAFTS=17"])
def test_a_computed_flag_points_at_its_sum_and_has_no_fix(repo, variables):
    guards = "guards: {small: llm.max_cudagraph_capture_size <= 24}"
    ledger = f"version: 1\nsources: {{llm: {{file: compose.yaml, server: llm}}}}\n{guards}"
    repo.write({"compose.yaml": COMPUTED, ".env": variables, "ledger.yaml": ledger})
    (finding,) = repo.findings()
    assert (finding["path"], finding["line"], finding["fixes"]) == ("compose.yaml", 7, [])
    assert "knob-not-settable" in repo.run("set", "max_cudagraph_capture_size=24").out
    assert repo.run("set", "SEQS=1").code == 0


def test_the_knob_that_is_set_is_not_offered_as_its_own_follower(repo):
    sources = "{llm: {file: compose.yaml, server: llm}, client: client.json}"
    ledger = f"version: 1\nsources: {sources}\nguards: {{g: client.context <= llm.window}}\n"
    service = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: m --max-model-len ${CTX:-8192}\n"
    repo.write({"compose.yaml": service, "client.json": '{"context": 8192}', "ledger.yaml": ledger})
    assert repo.run("set", "CTX=4096").out.endswith("make up for it, add `--follow client.context`\n")


def test_a_fact_that_its_ledger_would_refuse_gives_the_ledgers_reason(repo):
    repo.write({"ledger.yaml": "version: 1\nhost: {ram: 64 GiB}\nguards: {g: host.ram > 0}\n"})
    assert "host.ram must be a size" in repo.run("set", "host.ram=128").out
    assert "64 GiB" in repo.read("ledger.yaml")


@pytest.mark.parametrize("dialect", ["compose", "systemd", "kustomize", "raw"])
def test_an_empty_value_is_filled_in_before_a_windows_line_end(repo, dialect):
    ledger = f"version: 1\nsources: {{s: {{file: a.env, as: 'env:{dialect}'}}}}\nguards: {{g: s.N > 0}}\n"
    assert repo.write({"a.env": b"MODE=\r\nN=1\r\n", "ledger.yaml": ledger}).run("set", "MODE=fast").code == 0
    assert repo.read("a.env") == "MODE=fast\r\nN=1\r\n"


@pytest.mark.parametrize(
    ("file", "content"), [("c.json", '{"n": 1, "x": true}'), ("c.toml", "n = 1\nx = true\n")], ids=["json", "toml"]
)
def test_a_misspelt_number_or_switch_is_not_written_as_a_string(repo, file, content):
    repo.write({file: content, "ledger.yaml": f"version: 1\nsources: {{c: {file}}}\nguards: {{g: c.n > 0}}\n"})
    assert [repo.run("set", setting).code for setting in ("c.x=False", "c.x=no", "c.n=.5")] == [2, 2, 2]
    assert repo.read(file) == content
    assert repo.run("set", "c.x=auto").code == 0
    assert repo.read(file) == content.replace("true", '"auto"')


def test_the_knob_that_is_set_is_not_offered_through_a_symbolic_link(repo):
    ledger = "version: 1\nsources: {x: x.env}\nguards: {few: x.N <= 4}\n"
    repo.write({"a/x.env": "N=3\n", "a/ledger.yaml": ledger, "b/ledger.yaml": ledger})
    (repo.root / "b/x.env").symlink_to("../a/x.env")
    assert repo.run("set", "N=5", "--ledger", "a").out.endswith("since the result would block\n")


@pytest.fixture
def twice_wrong(repo):
    guards = "guards: {a-fits: svc.A_MIB <= 10 MiB, b-fits: svc.B_MIB <= 10 MiB, c-fits: svc.C_MIB <= 10 MiB}\n"
    repo.write(
        {"s.env": "A_MIB=1\nB_MIB=1\nC_MIB=1\n", "ledger.yaml": f"version: 1\nsources: {{svc: s.env}}\n{guards}"}
    )
    repo.run("update")
    return repo.write({"s.env": "A_MIB=20\nB_MIB=20\nC_MIB=1\n"})


def test_partial_applies_one_fix_and_leaves_the_pins_until_the_last(twice_wrong):
    pins, refused = twice_wrong.read("ledger.pins.yaml"), twice_wrong.run("set", "A_MIB=5")
    assert (refused.code, "`--partial` would write it" in refused.out) == (1, True)
    result = twice_wrong.run("set", "A_MIB=5", "--partial")
    assert (result.code, "note[b-fits]" in result.out, "1 error left to mend" in result.out) == (0, True, True)
    assert ("A_MIB=5\n" in twice_wrong.read("s.env"), twice_wrong.read("ledger.pins.yaml")) == (True, pins)
    assert twice_wrong.json("set", "B_MIB=5", "--partial")["written"] == ["s.env", "ledger.pins.yaml"]
    assert twice_wrong.run("check").code == 0


@pytest.mark.parametrize("settings", [["A_MIB=5", "C_MIB=11"], ["A_MIB=5", "B_MIB=21"]])
def test_partial_refuses_an_error_that_is_new_or_worse(twice_wrong, settings):
    result = twice_wrong.run("set", *settings, "--partial")
    assert (result.code, "would write it" in result.out) == (1, False)
    assert twice_wrong.read("s.env") == "A_MIB=20\nB_MIB=20\nC_MIB=1\n"
