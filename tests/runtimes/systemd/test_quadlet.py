import pytest
from launch_samples import launches, line, rules, variables

IMAGE = "docker.io/vllm/vllm-openai:v0.11.0"


def quadlet(repo, lines, files=None):
    (launch,) = launches(repo, {"llm.container": f"[Container]\nImage={IMAGE}\n{lines}".encode(), **(files or {})})
    return launch


def test_a_quadlet_is_its_podman_command(repo):
    lines = (
        'Exec=m --max-num-seqs ${N} %n\nEnvironment=A=1 "B=x y"\nAddDevice=nvidia.com/gpu=1\nPodmanArgs=--ipc=host\n'
    )
    launch = quadlet(repo, f"{lines}[Service]\nEnvironment=N=4\n")
    assert (line(launch), variables(launch)) == ("m --max-num-seqs 4 llm.service", {"A": "1", "B": "x y"})
    assert (launch.after_entrypoint, launch.container.gpu_ids, launch.container.shm) == (True, ("1",), "unbounded")


@pytest.mark.parametrize(
    ("lines", "command"),
    [
        ("Exec=m \\  \n  --a 1\n", "m --a 1"),
        ("Exec=m \\\n\n  # --b 2\n  --a 1\n", "m --a 1"),
        ("Exec=m --a 1\\\n  --b 2\n", "m --a 1--b 2"),
        ("Exec=m --a 1 \\", "m --a 1"),
        ("Exec=first\nExec=second\n", "second"),
        ('Entrypoint="vllm"\nExec=serve m\n', "vllm serve m"),
        ('Entrypoint=/bin/sh\nEnvironment=N=4\nExec=-c "exec vllm serve --n=$N"\n', "vllm serve --n=4"),
    ],
)
def test_the_command_is_read_as_podman_reads_it(repo, lines, command):
    launch = quadlet(repo, lines)
    assert (line(launch), rules(launch)) == (command, [])


def test_a_drop_in_is_read_by_podman_too(repo):
    launch = quadlet(repo, "", {"llm.container.d/a.conf": "[Container]\nExec=m \\ \n --a 1\n"})
    assert (line(launch), rules(launch)) == ("m --a 1", [])


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ("Exec=m\n  --a 1", "backslash"),
        ("Exec=m\n  --a=1", "backslash"),
        ("MemoryMax=8G", "[Service]"),
        ("ExecStart=m", "Exec="),
        ("SHMSize=8g", "ShmSize="),
        ("HF_HOME=/a", "Environment=HF_HOME"),
    ],
)
def test_podman_refuses_the_whole_file(repo, lines, remedy):
    (finding,) = quadlet(repo, lines).findings
    assert (finding.rule, finding.severity) == ("systemd-unit-refused", "error")
    assert remedy in finding.remedy


def test_keys_that_are_not_read_are_not_reported(repo):
    assert rules(quadlet(repo, "DNS=1.1.1.1\nIP6=::1\nUIDMap=0:1:1\nReloadCmd=a\nOfALaterRelease=1")) == []


def test_quotes_round_a_single_value_are_dropped(repo):
    launch = quadlet(repo, 'Image="a/b:1"\nShmSize="8g"')
    assert (launch.container.image.value, launch.container.shm_size.value.low, rules(launch)) == ("a/b:1", 2**33, [])


def test_one_line_may_name_several_env_files(repo):
    launch = quadlet(repo, 'EnvironmentFile=a.env "b.env"', {"a.env": "A=1\n", "b.env": "B=2\n"})
    assert (variables(launch), launch.env_is_partial) == ({"A": "1", "B": "2"}, False)


@pytest.mark.parametrize(
    ("lines", "is_partial"),
    [
        ("Secret=key,type=env,target=KEY", False),
        ("Secret=key,type=env,target=LLAMA_ARG_CTX_SIZE", True),
        ("Secret=key", False),
        ("EnvironmentHost=true", True),
        ("EnvironmentHost=false", False),
        ("PodmanArgs=--env-host", True),
        ("PodmanArgs=--secret OLLAMA_NUM_PARALLEL,type=env", True),
    ],
)
def test_what_may_set_more_variables(repo, lines, is_partial):
    assert quadlet(repo, lines).env_is_partial is is_partial


@pytest.mark.parametrize(("own", "limit"), [("", 8), ("Memory=4g", 4), ("Memory=16g", 8)])
def test_the_tighter_memory_limit_applies(repo, own, limit):
    assert quadlet(repo, f"{own}\n[Service]\nMemoryMax=8G").container.memory_limit.value.low == limit * 2**30


@pytest.mark.parametrize(
    ("name", "text", "image"),
    [
        ("a.image", "[Image]\nImage=a/b:1\n", "a/b:1"),
        ("a.build", "[Build]\nImageTag=localhost/b:2\n", "localhost/b:2"),
        ("a.image", None, "a.image"),
    ],
)
def test_an_image_unit_gives_the_image(repo, name, text, image):
    assert quadlet(repo, f"Image={name}", {name: text} if text else {}).container.image.value == image
