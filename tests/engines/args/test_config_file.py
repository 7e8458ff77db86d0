import pytest
from engine_samples import UNKNOWN, VLLM, raised, said, server, value, whole

from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace


@pytest.fixture
def configured(tmp_path):
    def read(text, command="m --config /etc/llm/llm.yaml", image=VLLM, **fields):
        (tmp_path / "deploy").mkdir(exist_ok=True)
        (tmp_path / "deploy/llm.yaml").write_bytes(text.encode())
        fields.setdefault("mounts", {"/etc/llm": "deploy"} if image else {})
        return server(command, image, workspace=Workspace(WorkTree(tmp_path)), **fields)

    return read


def test_the_command_line_beats_the_file_wherever_config_stands(configured):
    found = configured("max_num_seqs: 4\nmax-model-len: 32k\n", "m --max-num-seqs 8 --config /etc/llm/llm.yaml")
    assert (value(found, "slots"), value(found, "window"), raised(found)) == (8, 32000, [])
    knob = found.knobs["max_model_len"]
    assert (knob.origin, repr(knob.typed.editable)) == ("config-file", "deploy/llm.yaml:2:16")


@pytest.mark.parametrize(
    ("command", "image", "mounts"),
    [
        ("m --config /c.yaml", VLLM, {"/c.yaml": "deploy/llm.yaml"}),
        ("m --config /c.yaml", VLLM, {"/c.yaml": whole("max-num-seqs: 4")}),
        ("vllm serve m --config llm.yaml", None, {}),
        ("vllm serve m --config /etc/vllm/llm.yaml", None, {}),
    ],
)
def test_finds_the_file(configured, command, image, mounts):
    assert value(configured("\ufeffmax-num-seqs: 4\r\n", command, image, mounts=mounts), "slots") == 4


@pytest.mark.parametrize("path", ["/opt/llm.yaml", "$CONFIG", "/etc/llm/../../llm.yaml"])
def test_a_file_that_is_not_in_the_repository_is_unresolved(configured, path):
    found = configured("tensor-parallel-size: 2", f"m --config {path}")
    assert (value(found, "ranks"), raised(found), len(found.unresolved)) == (UNKNOWN, [], 1)


def test_lists_mappings_and_truth_values(configured):
    found = configured(
        "served-model-name: [a, b]\nhf-overrides: {a: true}\nenforce-eager: yes\ntrust-remote-code: false\n"
    )
    assert [value(found, name) for name in ("served_model_name", "hf_overrides", "enforce_eager")] == [
        "a b",
        '{"a": true}',
        True,
    ]
    assert raised(found) == []


def test_false_is_dropped(configured):
    found = configured("enable-prefix-caching: false\n")
    assert (value(found, "enable_prefix_caching"), raised(found)) == (True, ["warning setting-ignored"])
    assert "no-enable-prefix-caching: true" in said(found)
    assert value(configured("no-enable-prefix-caching: true\n"), "enable_prefix_caching") is False


def test_the_module_turns_false_into_the_negation(configured):
    command = "python -m vllm.entrypoints.openai.api_server --config llm.yaml"
    assert value(configured("enable-prefix-caching: false\n", command, None), "enable_prefix_caching") is False


def test_a_file_named_after_an_equals_sign_is_never_loaded(configured):
    found = configured("tensor-parallel-size: 2", "m --config=/etc/llm/llm.yaml")
    assert (value(found, "ranks"), raised(found)) == (1, ["error setting-ignored"])


@pytest.mark.parametrize(
    ("text", "image", "finding"),
    [
        ("max-model-lenght: 1", VLLM, "error flag-unknown"),
        ("max-num-seqs:", VLLM, "error value-refused"),
        ("enforce-eager:", VLLM, "error argument-malformed"),
        ("- a", VLLM, "error value-refused"),
        ("a: [", VLLM, "error syntax"),
        ("speculative-config: {method: ngram}", "vllm/vllm-openai:v0.15.0", "error value-refused"),
    ],
)
def test_faults_are_reported_in_the_file(configured, text, image, finding):
    found = configured(text, image=image)
    assert (raised(found), found.findings[0].span.path) == ([finding], "deploy/llm.yaml")


def test_sglang_reads_one_too(configured):
    assert value(configured("tensor-parallel-size: 2", "sglang serve m --config llm.yaml", None), "ranks") == 2
