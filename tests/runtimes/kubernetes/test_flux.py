import pytest
from kubernetes_samples import SCALE, deployment, dump, json_patch, resource

SETTINGS = resource("ConfigMap", "settings", data={"LEN": "1", "SEQS": "2"})
FROM_SETTINGS = {"kind": "ConfigMap", "name": "settings"}


def flux(path="./app", name="app", **spec):
    return resource("Kustomization", name, "kustomize.toolkit.fluxcd.io/v1", spec={"path": path, **spec})


def repository(args, **spec):
    return {"app/llm.yaml": deployment(args=args), "cluster/app.yaml": flux(**spec), "cluster/settings.yaml": SETTINGS}


def known(launch):
    return [None if word.unknown else word.value for word in launch.argv]


def test_substitution(launch):
    args = ["${LEN}", "n=${SEQS}", "${X:=3}", "${X:-${SEQS}}", "${X}", "${LEN/1/2}"]
    server = launch(files=repository(args, postBuild={"substitute": {"LEN": "9"}, "substituteFrom": [FROM_SETTINGS]}))
    assert (known(server), server.findings) == (["9", "n=2", "3", "2", None, None], [])
    assert server.argv[0].editable.path == "cluster/app.yaml"


def test_a_secret_may_override_a_default(launch):
    files = repository(["${X:=3}"], postBuild={"substituteFrom": [{"kind": "Secret", "name": "s"}]})
    assert known(launch(files=files)) == [None]


def test_an_escaped_variable_reaches_the_shell(launch):
    files = repository(["sh", "-c", "run $${LEN} $LEN"], postBuild={"substitute": {"LEN": "9"}})
    assert known(launch(files=files))[2] == "run ${LEN} $LEN"


def test_a_parent_patches_its_children(launch):
    defaults = {"target": {"kind": "Kustomization"}, "patch": dump(flux(postBuild={"substituteFrom": [FROM_SETTINGS]}))}
    files = repository(["${LEN}"], patches=[json_patch(SCALE)]) | {
        "root.yaml": flux("./cluster", "root", patches=[defaults])
    }
    server = launch(files=files)
    assert (known(server), server.replicas) == (["1"], 3)


def test_a_kustomization_that_applies_itself(launch):
    files = repository(["${LEN}"], postBuild={"substituteFrom": [FROM_SETTINGS]})
    assert known(launch(files=files | {"cluster/sync.yaml": flux("./cluster", "flux-system")})) == ["1"]


@pytest.mark.parametrize(
    "files",
    [repository([], suspend=True), repository([]) | {"cluster/kustomization.yaml": "resources: [settings.yaml]"}],
)
def test_suspended_or_left_out(launch, files):
    assert not launch(files=files).active


def test_each_cluster_is_a_launch(found):
    clusters = {f"{name}/app.yaml": flux(postBuild={"substitute": {"LEN": name}}) for name in ("eu", "us")}
    launches = found({"app/llm.yaml": deployment(args=["${LEN}"]), **clusters}).launches
    assert {launch.name: known(launch) for launch in launches} == {"llm@eu/app": ["eu"], "llm@us/app": ["us"]}
