"""Each runtime gives a launch the same facts, from the launch's own settings."""

import json

import pytest
from kubernetes_samples import deployment, dump, resource
from launch_samples import launches, line

from pinledger.core.quantities import Quantity
from pinledger.formulas.values import Unknown
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.process_tree import commands_run_by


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


@pytest.mark.parametrize(("size", "rules"), [(2, []), (1, ["ranks-above-gpus"])])
def test_a_group_of_pods_spreads_the_ranks_whatever_starts_ray(repo, size, rules):
    template = deployment(
        image="vllm/vllm-openai:v0.8.5",
        command=["sh", "-c", "/join.sh; vllm serve org/m -tp 2"],
        resources={"limits": {"nvidia.com/gpu": 1}},
    )["spec"]["template"]
    template["spec"]["hostIPC"] = True
    spec = {"leaderWorkerTemplate": {"size": size, "workerTemplate": template}}
    manifest = resource("LeaderWorkerSet", "llm", "leaderworkerset.x-k8s.io/v1", spec=spec)
    assert repo.write({"llm.yaml": dump(manifest)}).rules() == rules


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


DOWNLOAD = "cd /m && test -f a || sudo wget $URL"
FETCHER = {"image": "i", "entrypoint": ["sh", "-c", DOWNLOAD.replace("$", "$$")], "environment": {"URL": "u"}}
INIT = {"name": "i", "image": "i", "command": ["sh", "-c", DOWNLOAD], "env": [{"name": "URL", "value": "u"}]}
WAITING = {"image": "vllm", "depends_on": {"get": {"condition": "service_completed_successfully"}}}


@pytest.mark.parametrize(
    "files",
    [
        pod({"initContainers": [INIT]}),
        {"compose.yaml": json.dumps({"services": {"llm": WAITING, "get": FETCHER}})},
        unit(f"Environment=URL=u\nExecStartPre=sh -c '{DOWNLOAD.replace('$', '$$')}'"),
        script("URL=u ./get.sh\nvllm serve m") | {"get.sh": DOWNLOAD},
    ],
)
def test_a_download_step_is_seen_through_its_shell(repo, files):
    launch = server(repo, files)
    (first,) = [*launch.setup_elsewhere(), *launch.setup]
    step = commands_run_by(first, Workspace(WorkTree(str(repo.root))), bool)[-1]
    assert (line(step), step.folder.value) == ("wget u", "/m")


@pytest.mark.parametrize(
    ("files", "mode", "names", "aliases"),
    [
        (compose(container_name="c"), "own", ["llm", "c"], {"default": []}),
        (compose(networks={"a": {"aliases": ["x"]}, "b": None}), "own", ["llm"], {"a": ["x"], "b": []}),
        (compose(network_mode="service:other"), "shared", ["llm"], {}),
        (docker("--name c --network a --network-alias x"), "own", ["c"], {"a": ["x"]}),
        (docker("--net=host"), "host", [], {}),
        (quadlet("Network=a.network"), "own", ["systemd-llm"], {"a.network": []}),
        (quadlet("ContainerName=c\nPod=p.pod"), "shared", ["c"], {}),
        (pod({"hostNetwork": True}), "host", [], {}),
        (unit(""), "host", [], {}),
    ],
)
def test_names(repo, files, mode, names, aliases):
    network = server(repo, files).network
    assert (network.mode, [name.value for name in network.names]) == (mode, names)
    assert {key: [name.value for name in found] for key, found in network.aliases.items()} == aliases


HTTP = {"httpGet": {"port": "http", "path": "/health"}, "initialDelaySeconds": 120, "periodSeconds": 0}
SHELL_CHECK = ("health", "/bin/sh -c curl x", None, 90, 30, 5)


@pytest.mark.parametrize(
    ("files", "probes"),
    [
        (pod(livenessProbe=HTTP), [("liveness", "", "http", 120, 10, 3)]),
        (pod(startupProbe={"exec": {"command": ["a"]}, "failureThreshold": 9}), [("startup", "a", None, 0, 10, 9)]),
        (compose(healthcheck={"test": "curl x", "start_period": "1m30s", "retries": 5}), [SHELL_CHECK]),
        (compose(healthcheck={"test": ["CMD-SHELL", "curl x"], "start_period": "90s", "retries": 5}), [SHELL_CHECK]),
        (compose(healthcheck={"test": ["CMD", "a"], "interval": "500ms"}), [("health", "a", None, 0, 0.5, 3)]),
        (compose(healthcheck={"test": ["NONE"]}), []),
        (compose(healthcheck={"test": "a", "disable": True}), []),
        (docker("--health-cmd 'curl x' --health-start-period=1.5m --health-retries 5"), [SHELL_CHECK]),
        (quadlet("HealthCmd=curl x\nHealthStartPeriod=90s\nHealthRetries=5"), [SHELL_CHECK]),
    ],
)
def test_probes(repo, files, probes):
    found = [
        (
            probe.kind,
            " ".join(word.value for word in probe.command),
            probe.port and probe.port.value,
            *(timing.value.low for timing in (probe.delay, probe.period, probe.failures)),
        )
        for probe in server(repo, files).probes
    ]
    assert found == probes


def test_a_node_selector_holds_for_every_term_of_the_affinity(repo):
    terms = [{"matchExpressions": [{"key": "gpu", "operator": op, "values": ["l4"]}]} for op in ("In", "NotIn")]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    launch = server(repo, pod({"nodeSelector": {"zone": "a"}, "affinity": {"nodeAffinity": required}}))
    found = [[(each.label, each.operator, each.values[0].span.text) for each in term] for term in launch.node_terms]
    assert found == [[("zone", "In", "a"), ("gpu", "In", "l4")], [("zone", "In", "a"), ("gpu", "NotIn", "l4")]]
    assert server(repo, pod()).node_terms == ()


def with_volume(volume, *others):
    spec = {"volumes": [{"name": "v", **volume}]}
    return {"llm.yaml": dump(deployment(spec, volumeMounts=[{"name": "v", "mountPath": "/m/"}]), *others)}


STORAGE = {"resources": {"requests": {"storage": "5Gi"}}}
CLAIM = resource("PersistentVolumeClaim", "c", spec=STORAGE)


def stateful_set():
    manifest = deployment(volumeMounts=[{"name": "c", "mountPath": "/m"}]) | {"kind": "StatefulSet"}
    manifest["spec"]["volumeClaimTemplates"] = [CLAIM]
    return {"llm.yaml": dump(manifest)}


def app_template(**item):
    controllers = {"main": {"containers": {"app": {"image": {"repository": "vllm"}}}}}
    return {"values-llm.yaml": dump({"controllers": controllers, "persistence": {"m": item}})}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (compose(volumes=["./m:/m:z,ro"]), ("bind", "./m", True, None, "./m")),
        (compose(volumes=["/m"]), ("volume", "", False, None, "")),
        (compose(volumes=[{"type": "volume", "source": "c", "target": "/m"}]), ("volume", "c", False, None, "c")),
        (compose(tmpfs=["/m:size=1g"]), ("tmpfs", "", False, None, None)),
        (docker("-v /srv:/ -v c:/m:ro"), ("volume", "c", True, None, "c")),
        (docker("--mount type=bind,src=/srv,dst=/m,readonly"), ("bind", "/srv", True, None, "/srv")),
        (quadlet("Volume=/srv:/m"), ("bind", "/srv", False, None, "/srv")),
        (with_volume({"emptyDir": {"sizeLimit": "1Gi"}}), ("empty-dir", "", False, 1, "sizeLimit=1Gi")),
        (with_volume({"persistentVolumeClaim": {"claimName": "c"}}, CLAIM), ("claim", "c", False, 5, "claimName=c")),
        (with_volume({"persistentVolumeClaim": {"claimName": "d"}}, CLAIM), ("claim", "d", False, None, "claimName=d")),
        (stateful_set(), ("claim", "", False, 5, "")),
        (app_template(size="7Gi"), ("claim", "", False, 7, "")),
        (app_template(existingClaim="c") | {"pvc.yaml": dump(CLAIM)}, ("claim", "c", False, 5, "")),
    ],
)
def test_mounts(repo, files, expected):
    mount = server(repo, files).mount_at("/m/model.gguf")
    gib = None if (size := mount.size()) is None else size.value.low / 2**30
    assert (mount.target, mount.kind, mount.source, mount.is_read_only, gib, mount.condition) == ("/m", *expected)


def test_an_inner_volume_hides_the_repositorys_folder(repo):
    launch = server(repo, compose(volumes=["./m:/m", "cache:/m/cache"]))
    assert (launch.mounted_at("/m/a"), launch.mounted_at("/m/cache/a"), launch.mount_at("/models")) == (
        "m/a",
        None,
        None,
    )
