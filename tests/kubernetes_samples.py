"""Small Kubernetes repositories, shared by the tests of the reader and its comparison with the real programs."""

from textwrap import dedent

import yaml

from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes import kubernetes

IMAGE = "vllm/vllm-openai:v0.22.0"


def dump(*documents):
    return yaml.safe_dump_all(documents, sort_keys=False)


def resource(kind, name, api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def deployment(pod=None, name="llm", replicas=1, **container):
    spec = {"containers": [{"name": "server", "image": IMAGE, **container}], **(pod or {})}
    return resource("Deployment", name, "apps/v1", spec={"replicas": replicas, "template": {"spec": spec}})


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def write(root, files):
    """A file is given as its text, as one document, or as a tuple of documents."""
    for path, content in files.items():
        documents = content if isinstance(content, tuple) else (content,)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes((dedent(content) if isinstance(content, str) else dump(*documents)).encode())


def found_in(root, files, path=None):
    """Reads `path`, or the first of `files`."""
    write(root, files)
    workspace = Workspace(WorkTree(str(root)))
    return kubernetes.read(workspace, workspace.file(path or next(iter(files))))


def argv(launch):
    return [word.value for word in launch.argv]


def env(launch):
    return {name: None if text.unknown else text.value for name, text in launch.env.items()}


def faults(launch):
    return [(finding.rule, finding.severity) for finding in launch.findings]


def settings(launch):
    container = launch.container
    sizes = (container.memory_limit, container.memory_request, container.shm_size, container.gpu_count)
    return {
        "argv": argv(launch),
        "env": env(launch),
        "image": container.image.value,
        "replicas": launch.replicas,
        "sizes": [None if size is None else size.value.low for size in sizes],
        "mounts": {path: text.value for path, text in launch.mounted_files().items()},
    }


BASE = {
    "base/llm.yaml": deployment(
        args=["org/m", "--max-model-len", "$(LEN)"],
        env=variables(A="1", B="$(A)"),
        envFrom=[{"configMapRef": {"name": "knobs"}}],
        resources={"limits": {"memory": "8Gi"}},
    ),
    "base/knobs.env": "LEN=4096\n",
    "base/kustomization.yaml": {
        "resources": ["llm.yaml"],
        "configMapGenerator": [{"name": "knobs", "envs": ["knobs.env"]}],
    },
}
BASE_SETTINGS = {
    "argv": ["org/m", "--max-model-len", "4096"],
    "env": {"LEN": "4096", "A": "1", "B": "1"},
    "image": IMAGE,
    "replicas": 1,
    "sizes": [8 * 2**30, None, None, None],
    "mounts": {},
}
CONTAINER = "/spec/template/spec/containers/0"


def overlay(files=None, **kustomization):
    return {**BASE, "prod/kustomization.yaml": {"resources": ["../base"], **kustomization}, **(files or {})}


def merge_patch(**container):
    pod = {"containers": [{"name": "server", **container}]}
    return resource("Deployment", "llm", "apps/v1", spec={"template": {"spec": pod}})


def json_patch(*operations, **target):
    return {"target": target or {"kind": "Deployment"}, "patch": dump(list(operations))}


SCALE = {"op": "replace", "path": "/spec/replicas", "value": 3}

# Each overlay of BASE, and the settings that it changes.
OVERLAYS = {
    "nothing": (overlay(namePrefix="p-", namespace="ai"), {}),
    "merge patch in a file": (
        overlay({"prod/p.yaml": merge_patch(resources={"requests": {"memory": "1Gi"}})}, patches=[{"path": "p.yaml"}]),
        {"sizes": [8 * 2**30, 2**30, None, None]},
    ),
    "args are replaced": (overlay(patches=[{"patch": dump(merge_patch(args=["x"]))}]), {"argv": ["x"]}),
    "patched variables come first": (
        overlay(patchesStrategicMerge=[dump(merge_patch(env=variables(LEN="9", A="$(LEN)")))]),
        {"argv": ["org/m", "--max-model-len", "9"], "env": {"LEN": "9", "A": "9", "B": "9"}},
    ),
    "deletion": (
        overlay(patches=[{"patch": dump(merge_patch(env=[{"name": "B", "$patch": "delete"}], resources=None))}]),
        {"env": {"LEN": "4096", "A": "1"}, "sizes": [None] * 4},
    ),
    "list replaced": (
        overlay(patches=[{"patch": dump(merge_patch(env=[{"$patch": "replace"}, *variables(C="3")]))}]),
        {"env": {"LEN": "4096", "C": "3"}},
    ),
    "json operations": (
        overlay(
            patches=[
                json_patch(
                    {"op": "test", "path": f"{CONTAINER}/args/0", "value": "org/m"},
                    {"op": "replace", "path": f"{CONTAINER}/args/2", "value": "8192"},
                    {"op": "add", "path": f"{CONTAINER}/args/-", "value": "--last"},
                    {"op": "add", "path": f"{CONTAINER}/args/1", "value": "--first"},
                    {"op": "remove", "path": f"{CONTAINER}/env/1"},
                    {"op": "add", "path": f"{CONTAINER}/resources/limits/nvidia.com~1gpu", "value": 2},
                    {"op": "copy", "from": f"{CONTAINER}/resources/limits", "path": f"{CONTAINER}/resources/requests"},
                    {"op": "move", "from": f"{CONTAINER}/args/0", "path": f"{CONTAINER}/args/-"},
                )
            ]
        ),
        {
            "argv": ["--first", "--max-model-len", "8192", "--last", "org/m"],
            "env": {"LEN": "4096", "A": "1"},
            "sizes": [8 * 2**30, 8 * 2**30, None, 2],
        },
    ),
    "replace adds a missing key": (
        overlay(patches=[json_patch({"op": "replace", "path": f"{CONTAINER}/command", "value": ["run"]})]),
        {"argv": ["run", *BASE_SETTINGS["argv"]]},
    ),
    "target by pattern": (overlay(patches=[json_patch(SCALE, name="l.*")]), {"replicas": 3}),
    "target is anchored": (overlay(patches=[json_patch(SCALE, name="ll")]), {}),
    "target by absent label": (overlay(patches=[json_patch(SCALE, labelSelector="tier=gpu")]), {}),
    "target by a label from below": (
        overlay(
            {"mid/kustomization.yaml": {"resources": ["../base"], "labels": [{"pairs": {"tier": "gpu"}}]}},
            resources=["../mid"],
            patches=[json_patch(SCALE, kind="Deployment", labelSelector="tier in (gpu, tpu),!old")],
        ),
        {"replicas": 3},
    ),
    "new tag": (overlay(images=[{"name": "vllm/vllm-openai", "newTag": "v1"}]), {"image": "vllm/vllm-openai:v1"}),
    "new name": (overlay(images=[{"name": "vllm/vllm-openai", "newName": "r:5/v"}]), {"image": "r:5/v:v0.22.0"}),
    "digest": (
        overlay(images=[{"name": "vllm/vllm-openai", "digest": "sha256:ab"}]),
        {"image": "vllm/vllm-openai@sha256:ab"},
    ),
    "image named with its tag": (overlay(images=[{"name": IMAGE, "newTag": "v1"}]), {"image": "vllm/vllm-openai:v1"}),
    "replicas beat a patch": (
        overlay(replicas=[{"name": "llm", "count": 2}], patches=[json_patch(SCALE)]),
        {"replicas": 2},
    ),
    "generator merged": (
        overlay(configMapGenerator=[{"name": "knobs", "behavior": "merge", "literals": ['LEN="64"', "X=a=b"]}]),
        {"argv": ["org/m", "--max-model-len", "64"], "env": {"LEN": "64", "X": "a=b", "A": "1", "B": "1"}},
    ),
    "generator replaced from a file": (
        overlay({"prod/n": "7"}, configMapGenerator=[{"name": "knobs", "behavior": "replace", "files": ["LEN=n"]}]),
        {"argv": ["org/m", "--max-model-len", "7"], "env": {"LEN": "7", "A": "1", "B": "1"}},
    ),
    "generated map patched": (
        overlay(patches=[{"patch": dump(resource("ConfigMap", "knobs", data={"LEN": "5"}))}]),
        {"argv": ["org/m", "--max-model-len", "5"], "env": {"LEN": "5", "A": "1", "B": "1"}},
    ),
    "component": (
        overlay(
            {
                "big/kustomization.yaml": {
                    "apiVersion": "kustomize.config.k8s.io/v1alpha1",
                    "kind": "Component",
                    "patches": [json_patch(SCALE)],
                }
            },
            components=["../big"],
        ),
        {"replicas": 3},
    ),
}
BROKEN_OVERLAYS = {
    "no such parent": overlay(patches=[json_patch({"op": "add", "path": f"{CONTAINER}/command/-", "value": "x"})]),
    "past the end": overlay(patches=[json_patch({"op": "replace", "path": f"{CONTAINER}/args/3", "value": "x"})]),
    "nothing to remove": overlay(patches=[json_patch({"op": "remove", "path": f"{CONTAINER}/command"})]),
    "failed test": overlay(patches=[json_patch({"op": "test", "path": "/spec/replicas", "value": 9})]),
    "no patch file": overlay(patches=[{"path": "gone.yaml"}]),
    "key twice": overlay(configMapGenerator=[{"name": "knobs", "behavior": "merge", "literals": ["X=1", "X=2"]}]),
}
# As typed in a values file, and as `quote` prints it.
HELM_SCALARS = {
    "0.5": "0.5",
    "1.0": "1",
    "010": "8",
    "08": "8",
    "yes": "true",
    "off": "false",
    "1e3": "1000",
    "1_000": "1000",
    "0x10": "16",
    "1:30": "1:30",
    "0.00001": "1e-05",
    "999999": "999999",
    "1000000": "1e+06",
    "1048576": "1.048576e+06",
    '"1048576"': "1048576",
}


def app_template_with_value(typed):
    return f"controllers: {{main: {{containers: {{app: {{image: {{repository: x}}, env: {{X: {typed} }}}}}}}}}}"
