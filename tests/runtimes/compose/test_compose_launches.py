import textwrap

import pytest

from pinledger.core.findings import InputError
from pinledger.formulas.values import Unknown
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes import compose

GPUS = "deploy: {resources: {reservations: {devices: [{capabilities: [gpu], %s}]}}}"


def service(body, first="image: x"):
    return "services:\n  llm:\n" + textwrap.indent(f"{first}\n{body}\n", "    ")


def override(body):
    return {"compose.override.yaml": service(body, "tty: true")}


def read(repo, path="compose.yaml"):
    workspace = Workspace(WorkTree(str(repo.root)))
    return compose.read(workspace, workspace.file(path))


def launch_of(repo, body, files=None):
    [launch] = read(repo.write({"compose.yaml": service(body), **(files or {})})).launches
    return launch


def traps(repo, body, files):
    found = read(repo.write({"compose.yaml": service(body), **files}))
    return sorted({f"{f.severity} {f.rule}" for f in [*found.findings, *found.launches[0].findings]})


def names_by_file(repo):
    paths = filter(compose.may_hold, WorkTree(str(repo.root)).files())
    return {path: names for path in paths if (names := [launch.name for launch in read(repo, path).launches])}


FOUR = {"llm.env": "N=4\n"}


@pytest.mark.parametrize(
    ("body", "files", "expected"),
    [
        ("command: --samplers top_k;top_p -c 8192", {}, "error compose-command-cut"),
        ("command: serve 2>&1 | tee log", {}, "error compose-command-cut"),
        ("entrypoint: [bash, -c]\ncommand: vllm serve m", {}, "error compose-command-cut"),
        ("entrypoint: [sh, -ec]\ncommand: [vllm, serve]", {}, "error compose-command-cut"),
        ("command:\n- bash\n- -c\n- >\n  vllm serve m\n  # old\n  --port 1", {}, "error compose-command-cut"),
        ("command: >\n  -m m\n  # --mlock", {}, "error compose-stray-argument"),
        ("command: >\n  -m m \\\n  -c 1", {}, "error compose-stray-argument"),
        ("command: |\n  -m m \\\n  -c 1", {}, "error compose-stray-argument"),
        ("command: -ot (a|b)=CPU", {}, "error compose-refused"),
        ("command: [-c, 8192]", {}, "error compose-refused"),
        ("command: ${M##*/}", {}, "error interpolation-invalid"),
        ("shm-size: 8g", {}, "error compose-refused"),
        ("ulimits: {memlock: unlimited}", {}, "error compose-refused"),
        (GPUS % "count: 1, device_ids: ['0']", {}, "error compose-refused"),
        ("mem_limit: 1g\ndeploy: {resources: {limits: {memory: 2g}}}", {}, "error compose-refused"),
        ("scale: 2\ncontainer_name: llm", {}, "error compose-refused"),
        ("mem_limit: 16e9", {}, "error docker-size"),
        ("shm_size: 16Gi", {}, "error docker-size"),
        ("shm_size: 49152", {}, "warning docker-size"),
        ("env_file: llm.env\ncommand: -n ${N:-2}", FOUR, "error compose-variable-unseen"),
        ("env_file: llm.env\ncommand: -n ${N}", FOUR, "warning compose-variable-unseen"),
        ("env_file: llm.env\nenvironment: ['N=${N:-2}']", FOUR, "error compose-variable-unseen"),
        ("environment: {N: 4}\ncommand: [sh, -c, 'serve -n $N']", {}, "warning compose-variable-unseen"),
        ("command: [sh, -c, 'N=4; serve -n $N']", {}, "warning compose-variable-unseen"),
        ("env_file: llm.env\nenvironment: [N]", FOUR, "warning compose-value-altered"),
        ("env_file: llm.env\nenvironment: {N: ''}", FOUR, "warning compose-value-altered"),
        ('environment:\n- DTYPE="auto"', {}, "warning compose-value-altered"),
        ("environment: {N: 010}", {}, "warning compose-value-altered"),
        ("environment: {CUDA_VERSION: 12.10}", {}, "warning compose-value-altered"),
        (GPUS % "device_ids: ['0']", override(GPUS % "device_ids: ['1']"), "warning compose-merge"),
        ("environment: [A=1]", override("environment: {A: !reset null}"), "warning compose-merge"),
        ("<<: {shm_size: 1g}\nshm_size: !reset null", {}, "warning compose-merge"),
        ("command: [-n, $N]", {".env": "N=4\t# was 2\n"}, "error env-comment-in-value"),
        ("env_file: llm.env", {"llm.env": 'N="4\n'}, "error env-file-refused"),
        ("env_file: lmm.env", FOUR, "warning file-unreadable"),
    ],
)
def test_a_trap_is_reported(repo, body, files, expected):
    assert traps(repo, body, files) == [expected]


@pytest.mark.parametrize(
    ("body", "files"),
    [
        ("command: --samplers 'top_k;top_p' --stop '#' --name a\\ b;", {}),
        ("command: --model ${MODEL} -n ${N:?set N}\nmem_limit: ${MEMORY}\nscale: ${SCALE}", {}),
        ("entrypoint: [bash, -c, 'exec serve \"$$@\"', --]\ncommand: -n 4", {}),
        ("entrypoint: [bash, -c]\ncommand: \"'vllm serve m'\"", {}),
        ("command:\n- bash\n- -c\n- |\n  # why\n  vllm serve m", {}),
        ("env_file: llm.env\ncommand: -n ${N:-4}", FOUR),
        ("env_file: .env\ncommand: -n ${N:-2}", {".env": "N=4\n"}),
        ("env_file: llm.env\ncommand: [sh, -c, 'serve -n $$N']", FOUR),
        ("environment: ['N=${N:-2}']\ncommand: -n ${N:-2}", {}),
        ("environment: {U: 0.90, B: True, E: 1e-5}", {}),
        ("command: -n $N", {".env": "N=4\nOTHER=1\t# why\n"}),
        ("env_file: host.env", {".gitignore": "*.env\n"}),
        ("env_file: host.env", {"host.env.example": "N=4\n"}),
        ("env_file: /etc/llm.env", {}),
        ("environment: {A: 1}", override("environment: {A: !reset null}")),
    ],
)
def test_a_sound_service_draws_nothing(repo, body, files):
    assert traps(repo, body, files) == []


def test_each_word_points_at_where_it_was_typed(repo):
    launch = launch_of(repo, "command: >\n  -n ${N}\n  -c ${C:-8192}\n  -u 0.90", {".env": "# n\nN=4\n"})
    places = [(word.editable.text, word.span.path, word.span.line, word.origin) for word in launch.argv[1::2]]
    assert places == [
        ("4", ".env", 2, "env-file"),
        ("8192", "compose.yaml", 6, "default"),
        ("0.90", "compose.yaml", 7, "literal"),
    ]


@pytest.mark.parametrize(
    ("body", "argv", "after_entrypoint"),
    [("command: a", ["a"], True), ("entrypoint: []\ncommand: a", ["a"], False), ("entrypoint: a b", ["a", "b"], False)],
)
def test_the_command_follows_the_entrypoint(repo, body, argv, after_entrypoint):
    launch = launch_of(repo, body)
    assert ([word.value for word in launch.argv], launch.after_entrypoint) == (argv, after_entrypoint)


def test_what_a_launcher_may_export_is_unresolved(repo):
    launch = launch_of(repo, "command: -n ${N:?set it; now} -c 1\nenvironment: [PASSED]\nenv_file: .env")
    assert [bool(word.unknown) for word in launch.argv] == [False, True, False, False]
    assert launch.env["PASSED"].unknown
    assert launch.env_is_partial
    assert [gap.what for gap in launch.unresolved] == ["${N}", "the env file .env"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scripts/up.sh", "docker compose --env-file llm.env up\n"),
        ("systemd/llm.service", "[Service]\nEnvironmentFile=/opt/llm.env\nExecStart=docker compose up\n"),
        ("Makefile", "include llm.env\nexport\nup:\n\tdocker compose up\n"),
        ("Taskfile.yml", "dotenv: [llm.env]\ntasks: {up: docker compose up}\n"),
    ],
)
def test_an_env_file_that_a_launcher_hands_to_compose_is_no_trap(repo, name, text):
    files = {**FOUR, name: text}
    launch = launch_of(repo, "env_file: llm.env\ncommand: -n ${N:-2}", files)
    assert (bool(launch.argv[1].unknown), launch.findings) == (True, [])


@pytest.mark.parametrize(
    ("body", "files", "active", "replicas"),
    [
        ("profiles: [big]", {}, False, 1),
        ("profiles: [big]", {".env": "COMPOSE_PROFILES=a,big\n"}, True, 1),
        ("deploy: {replicas: 0}", {}, False, 0),
        ("scale: ${N:-3}", {}, True, 3),
    ],
)
def test_profiles_and_replicas(repo, body, files, active, replicas):
    launch = launch_of(repo, body, files)
    assert (launch.active, launch.replicas) == (active, replicas)


@pytest.mark.parametrize(
    ("body", "count", "ids"),
    [
        ("gpus: all", None, ()),
        (GPUS % "driver: nvidia", None, ()),
        (GPUS % "count: all", None, ()),
        (GPUS % "count: 2", 2, ()),
        (GPUS % "device_ids: ['${G:-0,1}', '3']", 3, ("0", "1", "3")),
        (GPUS % "device_ids: ['${G}']", "unknown", ()),
        (GPUS % "driver: cdi, device_ids: [nvidia.com/gpu=all]", None, ()),
        ("gpus: [{count: 1}, {count: 1}]", "unknown", ()),
        ("devices: [nvidia.com/gpu=1]", 1, ("1",)),
        ("runtime: nvidia\nenvironment: ['NVIDIA_VISIBLE_DEVICES=1,2']", 2, ("1", "2")),
    ],
)
def test_gpus(repo, body, count, ids):
    container = launch_of(repo, body).container
    value = None if container.gpu_count is None else container.gpu_count.value
    assert ("unknown" if isinstance(value, Unknown) else value and value.low, container.gpu_ids) == (count, ids)


@pytest.mark.parametrize(
    ("body", "shm", "size"),
    [
        ("tty: true", "default", None),
        ("shm_size: 2g", "sized", 2**31),
        ("shm_size: 2g\nipc: host", "unbounded", None),
        ("ipc: service:other", "unknown", None),
        ("volumes: ['/dev/shm:/dev/shm']", "unbounded", None),
        ("tmpfs: ['/dev/shm:rw,size=1g']", "sized", 2**30),
        ("volumes: [{type: tmpfs, target: /dev/shm, tmpfs: {size: 1g}}]", "sized", 2**30),
    ],
)
def test_shared_memory(repo, body, shm, size):
    container = launch_of(repo, body).container
    assert (container.shm, None if container.shm_size is None else container.shm_size.value.low) == (shm, size)


def test_limits_and_devices(repo):
    resources = "deploy: {resources: {limits: {memory: 2G}, reservations: {memory: 1G}}}"
    container = launch_of(repo, f"{resources}\nulimits: {{memlock: -1}}\ndevices: ['/dev/kfd:/dev/kfd']").container
    assert (container.memory_limit.value.low, container.memory_request.value.low) == (2**31, 2**30)
    assert (container.memlock.value, container.devices) == ("unlimited", ("/dev/kfd",))


def test_mounts_are_relative_to_the_file_that_names_them(repo):
    base = service("volumes: ['./a.yaml:/a.yaml:ro', './old:/b']")
    own = "volumes: ['${PWD}/b:/b/', 'cache:/cache', '/host:/host']\nconfigs: [{source: c, target: /c.yaml}]"
    top = service(own, "extends: {file: common/base.yaml, service: llm}") + "configs: {c: {content: 'n: ${N:-4}'}}\n"
    [launch] = read(repo.write({"compose.yaml": top, "common/base.yaml": base})).launches
    assert (files := launch.mounted_files()).pop("/c.yaml").value == "n: 4"
    assert files == {"/a.yaml": "common/a.yaml", "/b": "b"}


def test_a_part_of_a_project_is_not_a_project_too(repo):
    repo.write(
        {
            "compose.yaml": "include: [llm/compose.yaml]\nservices: {a: {extends: {file: base.yaml, service: llm}}}\n",
            "compose.override.yaml": "services: {b: {image: x}}\n",
            "llm/compose.yaml": service("command: a"),
            "base.yaml": service("command: a"),
            "other/dual.yml": service("command: a"),
            "chart.yaml": "services: {web: {image: x, port: 80}}\n",
            "values.yaml": "replicas: 1\nservices: {web: {image: x}}\n",
        }
    )
    assert names_by_file(repo) == {"compose.yaml": ["llm", "a", "b"], "other/dual.yml": ["llm"]}


def test_compose_file_in_dotenv_chooses_the_files(repo):
    files = {".env": "COMPOSE_FILE=a.yml:b.yml\n", "a.yml": service("command: a"), "b.yml": service("command: b")}
    assert names_by_file(repo.write(files)) == {"a.yml": ["llm"]}
    assert read(repo, "a.yml").launches[0].argv[0].value == "b"


def test_an_overlay_without_a_command_is_only_listed(repo):
    repo.write({"compose.yaml": service("command: a"), "compose.gpu.yaml": service("depends_on: [x]", "gpus: all")})
    found = read(repo, "compose.gpu.yaml")
    assert (found.launches, found.findings, len(found.unresolved)) == ([], [], 1)


def test_an_overlay_with_a_command_is_read_over_its_base(repo):
    repo.write({"compose.yaml": service("ipc: host"), "compose.big.yaml": service("command: b", "tty: true")})
    [launch] = read(repo, "compose.big.yaml").launches
    assert (launch.span.path, launch.active) == ("compose.big.yaml", False)
    assert (launch.container.image.value, launch.container.shm) == ("x", "unbounded")


def test_a_base_outside_the_repository_leaves_the_command_unknown(repo):
    found = read(repo.write({"compose.yaml": service("extends: {file: ../base.yaml, service: llm}")}))
    assert found.launches[0].argv[-1].unknown
    assert (found.findings, len(found.unresolved)) == ([], 1)


@pytest.mark.parametrize("body", ["mem_limit: {{ memory }}", "mem_limit: '{{ memory }}'", "{% if x %}"])
def test_a_template_is_unresolved(repo, body):
    found = read(repo.write({"compose.yaml": service(body)}))
    assert (found.launches, found.findings, len(found.unresolved)) == ([], [], 1)


MANY_SERVICES = "services:\n" + "".join(f"  s{n}: {{image: x, env_file: a.env}}\n" for n in range(100))
DOUBLING = {f"{n}.yaml": f"include: [{n + 1}.yaml, {n + 1}.yaml]\n" for n in range(20)}


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({"compose.yaml": service("extends: llm")}, "compose-refused"),
        ({"compose.yaml": service("extends: lmm")}, "compose-refused"),
        ({"compose.yaml": "- services\n"}, "compose-refused"),
        ({"compose.yaml": "include: [a.yaml]\n", "a.yaml": "include: [compose.yaml]\n"}, "compose-refused"),
        ({"compose.yaml": "include: [a.yaml]\n"}, "file-unreadable"),
        ({"compose.yaml": MANY_SERVICES, "a.env": f"A={'x' * 100_000}\n"}, "input-over-limit"),
        ({"compose.yaml": "include: [0.yaml]\n", **DOUBLING, "20.yaml": service("")}, "input-over-limit"),
    ],
)
def test_a_project_that_cannot_be_loaded_says_why(repo, files, rule):
    with pytest.raises(InputError) as raised:
        read(repo.write(files))
    assert [finding.rule for finding in raised.value.findings] == [rule]


def test_a_cut_that_hides_the_server_is_a_fault_of_the_file(repo):
    found = read(repo.write({"compose.yaml": service("command: pip install vllm && vllm serve m")}))
    assert [finding.rule for finding in found.findings] == ["compose-command-cut"]


def test_a_path_may_lead_up_and_stay_in_the_repository(repo):
    body = "extends: {file: ../common.yaml, service: llm}\nenv_file: ../llm.env\nvolumes: [../bin:/a, ../../bin:/b]"
    files = {"up/compose.yaml": service(body), "common.yaml": service("command: serve"), "llm.env": "SLOTS=4\n"}
    [launch] = read(repo.write(files), "up/compose.yaml").launches
    assert ([word.value for word in launch.argv], launch.env["SLOTS"].value) == (["serve"], "4")
    assert (launch.mounted_files(), launch.unresolved) == ({"/a": "bin"}, [])


@pytest.mark.parametrize(("existing", "rules"), [("llm/llm.env", []), ("llm/other.env", ["file-unreadable"])])
def test_an_env_file_may_be_named_from_a_project_directory_further_up(repo, existing, rules):
    repo.write({"llm/compose.yaml": service("env_file: ./llm/llm.env"), existing: "SLOTS=4\n"})
    [launch] = read(repo, "llm/compose.yaml").launches
    assert ([finding.rule for finding in launch.findings], launch.env_is_partial) == (rules, True)


@pytest.mark.parametrize(("build", "is_whole"), [("{args: {BASE: rocm}}", False), ("{context: .}", True), (".", True)])
def test_build_arguments_alone_make_an_overlay(repo, build, is_whole):
    repo.write({"compose.rocm.yaml": service("entrypoint: vllm serve", f"build: {build}")})
    [launch] = read(repo, "compose.rocm.yaml").launches
    assert (launch.active, not launch.argv[-1].unknown) == (is_whole, is_whole)


@pytest.mark.parametrize(("volume", "services"), [("${A}:${A}", ["llm"]), ("${A}:/data", [])])
def test_a_volume_without_a_source_is_refused_unless_it_is_a_bare_colon(repo, volume, services):
    repo.write({"compose.yaml": f"services: {{llm: {{image: x, volumes: ['{volume}']}}}}"})
    assert list(repo.json("read", ".", "--as", "compose")["services"]) == services


def test_a_file_written_as_json_need_not_start_with_its_services(repo):
    repo.write({"stack.yml": '{\n  "name": "x",\n  "services": {"llm": {"image": "ollama/ollama"}}\n}\n'})
    assert [server["name"] for server in repo.json("scan")["servers"]] == ["llm"]


@pytest.mark.parametrize("path", ["parts", "parts/llm.yaml", "compose.override.yaml", ".env"])
def test_naming_a_part_of_a_project_checks_the_project(repo, path):
    files = {
        "compose.yaml": "include: [parts/llm.yaml]\n",
        "compose.override.yaml": "services: {web: {image: nginx}}\n",
        ".env": "SHARE=1.5\n",
        "parts/llm.yaml": "services: {llm: {image: vllm/vllm-openai, command: m --gpu-memory-utilization $SHARE}}\n",
    }
    assert [finding["rule"] for finding in repo.write(files).json("check", path)["findings"]] == ["value-refused"]
