import pytest
from kubernetes_samples import argv, deployment, dump, env, faults, resource, variables

from pinledger.core.findings import InputError

KNOBS = resource("ConfigMap", "knobs", data={"LEN": "4096", "RAW": "$(LEN)"})
FROM_KNOBS = [{"configMapRef": {"name": "knobs"}}]
NOT_EXPANDED = "k8s-variable-not-expanded"


def key_of_knobs(key, **more):
    return [{"name": "N", "valueFrom": {"configMapKeyRef": {"name": "knobs", "key": key, **more}}}]


def test_later_sources_win_and_config_maps_are_not_expanded(launch):
    sources = [*FROM_KNOBS, {"prefix": "P_", **FROM_KNOBS[0]}]
    server = launch(deployment(envFrom=sources, env=variables(OLD="$(LEN)", LEN="8"), args=["$(LEN)", "$(RAW)"]), KNOBS)
    assert env(server) == {"LEN": "8", "RAW": "$(LEN)", "P_LEN": "4096", "P_RAW": "$(LEN)", "OLD": "4096"}
    assert argv(server) == ["8", "$(LEN)"]
    assert not server.findings


def test_a_value_points_at_the_config_map_where_it_was_typed(launch):
    server = launch(deployment(envFrom=FROM_KNOBS, args=["--len=$(LEN)"]), files={"elsewhere/knobs.yaml": KNOBS})
    value = server.argv[0][len("--len=") :]
    assert (value.editable.path, value.editable.text, value.origin) == ("elsewhere/knobs.yaml", "4096", "config-map")


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$$A", "$A"),
        ("$(A)$(A)", "11"),
        ("$(A", "$(A"),
        ("a$", "a$"),
        ("$1", "$1"),
    ],
)
def test_expansion(launch, typed, passed):
    server = launch(deployment(env=variables(A="1"), args=[typed]))
    assert (argv(server), server.findings) == ([passed], [])


@pytest.mark.parametrize(
    ("container", "severity"),
    [
        ({"args": ["$(LEM)"]}, "error"),
        ({"args": ["$LEN"]}, "error"),
        ({"args": ["--n=${LEN}"]}, "error"),
        ({"args": ["${LEN:-4}"]}, "error"),
        ({"args": ["${OTHER}"]}, "warning"),
        ({"command": ["sh", "-c", "serve $(OTHER)"]}, "warning"),
        ({"env": variables(A="$(LEN)", LEN="1")}, "error"),
        ({"env": variables(PATH="/opt:$(PATH)")}, "warning"),
        ({"env": variables(PATH="/opt:$PATH")}, "warning"),
    ],
)
def test_references_that_are_not_expanded(launch, container, severity):
    assert faults(launch(deployment(**{"env": variables(LEN="1"), **container}))) == [(NOT_EXPANDED, severity)]


def test_a_script_is_left_to_its_shell(launch):
    script = "serve $LEN ${X:-2} $(nproc) $$N $(LEN)"
    server = launch(deployment(env=variables(LEN="1"), command=["/bin/bash", "-c"], args=[script]))
    assert (argv(server)[2], server.findings) == ("serve $LEN ${X:-2} $(nproc) $N 1", [])
    assert not server.argv[2].unknown


@pytest.mark.parametrize(
    "container",
    [
        {"args": ["$(N)"], "envFrom": [{"secretRef": {"name": "s"}}]},
        {"args": ["$(N)"], "envFrom": FROM_KNOBS},
        {"args": ["$(N)"], "env": key_of_knobs("LEN")},
        {"args": ["$(N)"], "env": [{"name": "N", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]},
        {"args": ["$(REDIS_SERVICE_HOST)"]},
        {"args": ["${LEN}"], "image": "${IMAGE}"},
    ],
)
def test_what_comes_from_outside_is_unresolved(launch, container):
    server = launch(deployment(**container))
    assert server.argv[0].unknown
    assert not server.findings


def test_two_config_maps_of_one_name_are_ambiguous(launch):
    other = resource("ConfigMap", "knobs", data={"LEN": "1"})
    server = launch(deployment(env=key_of_knobs("LEN")), files={"a/k.yaml": KNOBS, "b/k.yaml": other})
    assert env(server) == {"N": None}


def test_a_missing_key(launch):
    (finding,) = launch(deployment(env=key_of_knobs("LEM")), KNOBS).findings
    assert (finding.rule, finding.severity, finding.remedy) == ("k8s-configmap-key", "error", "did you mean LEN?")
    optional = launch(deployment(env=key_of_knobs("LEM", optional=True)), KNOBS)
    assert (optional.env, optional.findings) == ({}, [])
    distant = launch(deployment(env=key_of_knobs("LEM")), files={"a/k.yaml": KNOBS})
    assert faults(distant) == [("k8s-configmap-key", "warning")]


@pytest.mark.parametrize("typed", ["8192", "0.9", "true", "on", "010", "{a: 1}"])
@pytest.mark.parametrize("container", [{"args": ["HERE"]}, {"env": variables(A="HERE")}, {"envFrom": FROM_KNOBS}])
def test_values_must_be_strings(launch, typed, container):
    text = dump(deployment(**container), resource("ConfigMap", "knobs", data={"A": "HERE"}))
    assert faults(launch(text.replace("HERE", typed))) == [("k8s-not-a-string", "error")]
    assert not launch(text.replace("HERE", f"'{typed}'")).findings


def test_kustomize_quotes_on(launch):
    text = dump(deployment(args=["HERE"])).replace("HERE", "on")
    assert not launch(text, files={"kustomization.yaml": {"resources": ["llm.yaml"]}}).findings


def test_args_must_be_a_list(launch):
    assert faults(launch(deployment(args="--model m"))) == [("k8s-not-a-string", "error")]


def test_a_secret_is_never_quoted(launch):
    server = launch(deployment(env=variables(HF_TOKEN="ab$CDEF", API_KEY=123456)))
    assert faults(server) == [("k8s-not-a-string", "error")]
    assert "123456" not in server.findings[0].message + server.findings[0].remedy


def test_a_secret_argument_is_never_quoted(launch):
    server = launch(deployment(args=["--api-key", 123456, "--hf-token=ab$CDEF", "--api-key", "ab$CDEF"]))
    assert faults(server) == [("k8s-not-a-string", "error")]
    assert "123456" not in server.findings[0].message + server.findings[0].remedy


def test_a_variable_in_place_of_a_secret_argument_is_reported(launch):
    assert faults(launch(deployment(args=["--api-key", "$API_KEY"]))) == [("k8s-variable-not-expanded", "warning")]


def test_doubling_variables_are_refused(launch):
    doubling = variables(V0="x", **{f"V{n + 1}": f"$(V{n})$(V{n})" for n in range(40)})
    with pytest.raises(InputError, match="too large"):
        launch(deployment(env=doubling))


def test_a_variable_cannot_add_to_the_images_own(launch):
    (finding,) = launch(deployment(env=variables(LD_LIBRARY_PATH="${LD_LIBRARY_PATH}:/opt/lib"))).findings
    assert finding.severity == "warning"
    assert "replaces the image's own LD_LIBRARY_PATH" in finding.remedy
