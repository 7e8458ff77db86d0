"""Each runtime gives a launch the same facts, from the launch's own settings."""

import json

import pytest
from kubernetes_samples import deployment, dump, resource
from launch_samples import launches, line

from pinledger.core.quantities import Quantity
from pinledger.formulas.values import Unknown


def compose(**settings):
    neighbour = {"image": "other", "privileged": True, "user": "9", "ports": ["9:9"], "command": "ray start"}
    return {"compose.yaml": json.dumps({"services": {"llm": {"image": "vllm", **settings}, "other": neighbour}})}


def pod(spec=None, **container):
    return {"llm.yaml": dump(deployment(spec, **container))}


def docker(options):
    return {"run.sh": f"# --privileged\ndocker run {options} vllm/vllm-openai m\n"}


def unit(lines):
    return {"llm.service": f"[Service]\nExecStart=vllm serve m\n{lines}\n"}


def quadlet(lines):
    return {"llm.container": f"[Container]\nImage=vllm/vllm-openai\n{lines}\n"}


def script(text):
    return {"run.sh": f"{text}\n"}


def server(repo, files):
    return next(launch for launch in launches(repo, files) if launch.name in ("llm", "run"))


@pytest.mark.parametrize(
    ("files", "may_lock", "user"),
    [
        (compose(), False, None),
        (compose(privileged=True, user="1000:1000"), True, "1000:1000"),
        (compose(privileged="false", cap_add=["SYS_NICE"]), False, None),
        (compose(cap_add=["cap_ipc_lock"]), True, None),
        (compose(entrypoint="gosu llm vllm serve m"), False, "llm"),
        (pod({"securityContext": {"runAsUser": 1}}), False, "1"),
        (pod({"securityContext": {"runAsUser": 1}}, securityContext={"runAsUser": 2, "privileged": True}), True, "2"),
        (pod(securityContext={"capabilities": {"add": ["ALL"]}}), True, None),
        (pod(securityContext={"capabilities": {"drop": ["IPC_LOCK"]}}), False, None),
        (docker("-u 7 --privileged=false"), False, "7"),
        (docker("--privileged"), True, None),
        (docker("--cap-add=IPC_LOCK"), True, None),
        (script("sudo docker run vllm/vllm-openai m"), False, None),
        (script("sudo -Hu llm vllm serve m"), False, "llm"),
        (script("docker exec c vllm serve m"), True, None),
        (unit("User=llm\nAmbientCapabilities=CAP_NET_ADMIN CAP_IPC_LOCK"), True, "llm"),
        (unit("DynamicUser=yes"), False, "llm"),
        (unit("DynamicUser=no\n# User=llm"), False, None),
        (quadlet("AddCapability=SYS_NICE IPC_LOCK\nUser=5"), True, "5"),
        (quadlet("PodmanArgs=--privileged\n[Service]\nUser=llm"), True, None),
    ],
)
def test_privileges(repo, files, may_lock, user):
    privileges = server(repo, files).privileges
    assert (privileges.may_have("IPC_LOCK"), privileges.user and privileges.user.value) == (may_lock, user)


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        (script("ulimit -l unlimited\nvllm serve m"), "unlimited"),
        (script("ulimit -l unlimited; ulimit -n 9 -Sl 64\nvllm serve m"), Quantity.of(64, "KiB")),
        (script("ulimit -Hl unlimited; ulimit -l\nvllm serve m"), None),
        (script("vllm serve m &\nulimit -l unlimited"), None),
        (script("# ulimit -l unlimited\nvllm serve m"), None),
        (script("ulimit -l unlimited\ndocker run vllm/vllm-openai m"), None),
        (compose(entrypoint=["sh", "-c", "ulimit -l unlimited; vllm serve m"], ulimits={"memlock": 1}), "unlimited"),
        (quadlet("Ulimit=host\n[Service]\nLimitMEMLOCK=infinity"), "unlimited"),
    ],
)
def test_memlock(repo, files, limit):
    memlock = server(repo, files).memlock
    assert (None if memlock is None else memlock.value) == limit


def test_a_limit_copied_from_the_host_is_unknown(repo):
    assert isinstance(server(repo, quadlet("Ulimit=host")).memlock.value, Unknown)


@pytest.mark.parametrize(
    ("files", "ports"),
    [
        (compose(ports=["80:8000", 81, "82:82/udp"]), [("", "80", "8000"), ("", None, "81")]),
        (compose(ports=["[::1]:80-81:90-91/tcp"]), [("::1", "80", "90"), ("::1", "81", "91")]),
        (compose(ports=["127.0.0.1::80", "1-9:80"]), [("127.0.0.1", None, "80"), ("", None, "80")]),
        (compose(ports=[{"target": 80, "published": "81", "host_ip": "::"}]), [("::", "81", "80")]),
        (compose(ports=["80:80"], network_mode="host"), []),
        (pod(ports=[{"containerPort": 80, "hostPort": 81}, {"containerPort": 82}]), [("", "81", "80")]),
        (docker("-p 1:2 -dp3:4 --publish=127.0.0.1:5:6"), [("", "1", "2"), ("", "3", "4"), ("127.0.0.1", "5", "6")]),
        (quadlet("PublishPort=1:2"), [("", "1", "2")]),
    ],
)
def test_published_ports(repo, files, ports):
    found = server(repo, files).network.published
    assert [(port.host_ip, port.published and port.published.value, port.target.value) for port in found] == ports


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (pod(resources={"limits": {"amd.com/gpu": 1, "nvidia.com/gpu": 0}}), "amd.com/gpu"),
        (compose(devices=["amd.com/gpu=all"]), "amd.com/gpu"),
        (compose(gpus=[{"driver": "nvidia", "count": 1}]), "nvidia"),
        (docker("--device nvidia.com/gpu=all"), "nvidia.com/gpu"),
        (compose(), ""),
    ],
)
def test_gpu_resource(repo, files, name):
    assert server(repo, files).container.gpu_resource == name


def ray_cluster():
    head = {"template": {"spec": {"containers": [{"name": "s", "image": "vllm", "args": ["vllm serve m"]}]}}}
    return {"llm.yaml": dump(resource("RayCluster", "llm", "ray.io/v1", spec={"headGroupSpec": head}))}


@pytest.mark.parametrize(
    ("files", "uses_ray"),
    [
        (compose(), False),
        (compose(environment={"RAY_ADDRESS": "head:6379"}), True),
        (compose(entrypoint=["sh", "-c", "ray start --head; vllm serve m"]), True),
        (script("bash /vllm/multi-node-serving.sh leader\nvllm serve m"), True),
        (script("# ray start\necho ray\nvllm serve m"), False),
        (ray_cluster(), True),
    ],
)
def test_ray(repo, files, uses_ray):
    assert server(repo, files).uses_ray == uses_ray


def test_a_leader_worker_sets_size(repo):
    group = {"size": 4, "workerTemplate": deployment()["spec"]["template"]}
    manifest = resource("LeaderWorkerSet", "llm", "leaderworkerset.x-k8s.io/v1", spec={"leaderWorkerTemplate": group})
    size = server(repo, {"llm.yaml": dump(manifest)}).group_size
    assert (size.value, size.span.text) == (Quantity.of(4), "4")
    assert server(repo, pod()).group_size is None


@pytest.mark.parametrize(
    ("files", "own", "elsewhere"),
    [
        (script("sudo pip install vllm\nvllm serve m\nrm x"), ["pip install vllm"], []),
        (script("if a; then b; exit; fi\nvllm serve m"), ["a"], []),
        (script("hf download m\ndocker run --entrypoint sh i -c 'a; vllm serve m'"), ["a"], ["hf download m"]),
        (unit("ExecStartPre=-/bin/a 1"), ["/bin/a 1"], []),
        (pod({"initContainers": [{"name": "i", "image": "i", "command": ["a", "1"]}]}), [], ["a 1"]),
    ],
)
def test_commands_before_the_server(repo, files, own, elsewhere):
    launch = server(repo, files)
    assert ([*map(line, launch.setup)], [*map(line, launch.setup_elsewhere())]) == (own, elsewhere)
