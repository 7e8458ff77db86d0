import pytest
from kubernetes_samples import (
    BASE,
    BASE_SETTINGS,
    BROKEN_OVERLAYS,
    CONTAINER,
    OVERLAYS,
    SCALE,
    argv,
    deployment,
    dump,
    json_patch,
    merge_patch,
    overlay,
    settings,
    write,
)

from pinledger.core.findings import InputError


@pytest.mark.parametrize("name", OVERLAYS)
def test_overlays(launch, name):
    files, changes = OVERLAYS[name]
    server = launch(files=files)
    assert settings(server) == BASE_SETTINGS | changes
    assert (server.name, server.span.path, server.active, server.findings) == ("llm", "base/llm.yaml", True, [])


@pytest.mark.parametrize("name", BROKEN_OVERLAYS)
def test_broken_overlays(launch, name):
    (finding,) = launch(files=BROKEN_OVERLAYS[name]).findings
    assert (finding.severity, finding.span.path) == ("error", "prod/kustomization.yaml")


def test_a_patched_value_points_into_its_patch(launch):
    files = overlay(patches=[json_patch({"op": "replace", "path": f"{CONTAINER}/args/2", "value": "8192"})])
    span = launch(files=files).argv[2].editable
    assert (span.path, span.text) == ("prod/kustomization.yaml", "8192")


def test_each_overlay_that_changes_a_server_is_a_launch(found):
    overlays = {
        "dev/kustomization.yaml": {"resources": ["../base"], "namespace": "dev"},
        "eu/prod/kustomization.yaml": {"resources": ["../../base"], "replicas": [{"name": "llm", "count": 2}]},
        "us/prod/kustomization.yaml": {"resources": ["../../base"], "replicas": [{"name": "llm", "count": 0}]},
        "test/kustomization.yaml": {"resources": ["../base"], "patches": [json_patch(SCALE)]},
    }
    launches = {launch.name: (launch.replicas, launch.active) for launch in found(BASE | overlays).launches}
    assert launches == {"llm": (1, True), "llm@eu/prod": (2, True), "llm@us/prod": (0, False), "llm@test": (3, True)}


def test_two_copies_under_one_root_keep_their_own_config_maps(found):
    def copy(name, length):
        generator = {"name": "knobs", "behavior": "merge", "literals": [f"LEN={length}"]}
        return {"resources": ["../base"], "nameSuffix": f"-{name}", "configMapGenerator": [generator]}

    files = {"a/kustomization.yaml": copy("a", 1), "b/kustomization.yaml": copy("b", 2)}
    launches = found(BASE | files | {"kustomization.yaml": {"resources": ["a", "b"]}}).launches
    assert {launch.name: argv(launch)[2] for launch in launches} == {"llm@a": "1", "llm@b": "2"}


def test_a_patch_file_is_no_server(found):
    files = overlay({"prod/p.yaml": merge_patch(image="vllm/vllm-openai")}, patches=[{"path": "p.yaml"}])
    patch = found(files, "prod/p.yaml")
    assert (patch.launches, patch.unresolved) == ([], [])
    remote = {"prod/kustomization.yaml": {"resources": ["https://example.com/base"], "patches": [{"path": "p.yaml"}]}}
    assert "outside the repository" in found(remote, "prod/p.yaml").unresolved[0].why


@pytest.mark.parametrize(
    ("files", "active"),
    [
        ({"a/b/kustomization.yaml": "resources: [llm.yaml]"}, True),
        ({"a/b/kustomization.yaml": "resources: [other.yaml]"}, False),
        ({"a/kustomization.yaml": "resources: [other.yaml]"}, True),
        ({"a/kustomization.yaml": "resources:\n# - ./b/llm.yaml\n"}, False),
        ({"a/b/kustomization.yaml": "resources: [llm.yaml]", "a/kustomization.yaml": "resources:\n# - b\n"}, False),
    ],
)
def test_membership(launch, files, active):
    assert launch(files={"a/b/llm.yaml": deployment(), **files}).active == active


def test_a_deleted_resource_is_inactive(launch):
    assert not launch(files=overlay(patches=[{"patch": dump({"$patch": "delete", **merge_patch()})}])).active


def test_what_a_replacement_overwrites_is_unresolved(launch):
    target = {"select": {"name": "llm"}, "fieldPaths": ["spec.template.spec.containers.[name=server].args.0"]}
    server = launch(files=overlay(replacements=[{"source": {}, "targets": [target]}]))
    assert [bool(word.unknown) for word in server.argv] == [True, False, False]


def test_a_generator_file_outside_the_repository_is_unresolved(launch):
    server = launch(files={path: content for path, content in BASE.items() if path != "base/knobs.env"})
    assert (server.env_is_partial, bool(server.argv[2].unknown), server.findings) == (True, True, [])


def test_an_overlay_that_does_not_parse_is_reported(found):
    (finding,) = found(BASE | {"prod/kustomization.yaml": "resources: [../base"}).findings
    assert (finding.rule, finding.span.path) == ("syntax", "prod/kustomization.yaml")


def test_a_cycle_is_refused(found):
    with pytest.raises(InputError, match="includes itself"):
        found(overlay({"base/kustomization.yaml": {"resources": ["llm.yaml", "../prod"]}}))


@pytest.mark.parametrize("key", ["resources", "components"])
def test_doubling_kustomizations_are_refused(found, key):
    files = {f"d{n}/kustomization.yaml": {key: [f"../d{n + 1}"] * 2} for n in range(25)}
    with pytest.raises(InputError, match="steps"):
        found({"d25/llm.yaml": deployment(), "d25/kustomization.yaml": {"resources": ["llm.yaml"]}, **files})


@pytest.mark.parametrize(
    "patch",
    [
        json_patch(*[{"op": "copy", "from": "/spec", "path": f"/spec/k{n}"} for n in range(60)]),
        json_patch(SCALE, name="(l*)*x"),
    ],
)
def test_costly_patches_are_refused(launch, patch):
    assert launch(files=overlay(patches=[patch])).findings[0].rule == "input-over-limit"


@pytest.mark.parametrize(
    ("path", "is_checked"),
    [
        ("prod", True),
        ("prod/kustomization.yaml", True),
        ("prod/patch.yaml", True),
        ("prod/knobs.env", True),
        ("component", True),
        ("prod/notes.yaml", False),
        ("other", False),
    ],
)
def test_a_path_in_an_overlay_checks_its_base(repo, path, is_checked):
    files = {
        "prod/patch.yaml": merge_patch(args=["m", "--max-model-len", "32Ki"]),
        "prod/knobs.env": "A=1\n",
        "prod/notes.yaml": {"a": 1},
        "component/kustomization.yaml": {"kind": "Component"},
        "other/kustomization.yaml": {"resources": [".", "missing.yaml", "../../outside"]},
    }
    generators = [{"name": "more", "envs": ["knobs.env"]}]
    patches = [{"path": "patch.yaml"}]
    write(repo.root, overlay(files, patches=patches, components=["../component"], configMapGenerator=generators))
    found = [(finding["rule"], finding["path"]) for finding in repo.findings(path)]
    assert (("value-refused", "prod/patch.yaml") in found) is is_checked
    assert bool(repo.json("scan", path)["servers"]) == is_checked


def test_an_overlay_that_another_builds_on_is_listed(found):
    overlays = {
        "overlays/prod/kustomization.yaml": {"resources": ["../../base"], "patches": [json_patch(SCALE)]},
        "overlays/test/kustomization.yaml": {"resources": ["../prod"], "replicas": [{"name": "llm", "count": 1}]},
    }
    defined = found(BASE | overlays)
    assert [launch.replicas for launch in defined.launches] == [1]
    assert [gap.span.path for gap in defined.unresolved] == ["overlays/prod/kustomization.yaml"]
