import pytest
from engine_samples import UNKNOWN, VLLM, raised, said, server, value, whole

from pinledger.engines.args.unknown_names import MOST_UNKNOWN_NAMES, misspelt

PRIVATE = "example.org/vllm-patched:1.4.0"


@pytest.mark.parametrize(
    ("image", "own", "removed", "slip"),
    [
        (VLLM, "error", "error", "error"),
        ("vllm/vllm-openai:v0.22.1", "warning", "error", "error"),
        ("vllm/vllm-openai:latest", "warning", "warning", "warning"),
        ("vllm/vllm-openai:v9.0.0", "note", "note", "warning"),
        ("vllm/vllm-openai:latest@sha256:00", None, None, "warning"),
        ("vllm/vllm-openai:nightly", None, "note", "warning"),
        (PRIVATE, None, None, "warning"),
        ("nvcr.io/nvidia/vllm:25.09-py3", None, None, "warning"),
        ("vllm/vllm-openai:nightly-01d4d1ad", None, None, "warning"),
        ("example.org/vllm:latest", None, "note", "warning"),
        ("intel/llm-scaler-vllm:0.21.0-b8.3.1", None, "warning", "warning"),
        (None, None, "note", "warning"),
    ],
)
def test_severity_follows_how_well_the_build_is_known(image, own, removed, slip):
    def severity(words):
        findings = server(f"vllm serve m {words}", image, after_entrypoint=False).findings
        return findings[0].severity if findings else None

    assert severity("--fused-router on") == own
    assert severity("--swap-space 0") == removed
    assert severity("--gpu-memory-utilisation 0.9") == slip


def test_what_the_newest_release_lacks_is_said_once():
    (found,) = server("vllm serve m --swap-space 0 --task embed --num-scheduler-steps 4").findings
    assert (found.severity, len(found.related)) == ("note", 2)


USERS = {
    "compose.yaml": "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n"
    "    command: m --max-model-len 4096 --seed USE\n    env_file: .env\n",
    "run.sh": "export VLLM_MAX_NUM_SEQS=4\nvllm serve m --seed USE\n",
    "llm.service": "[Service]\nEnvironment=VLLM_MAX_NUM_SEQS=4\nExecStart=/bin/vllm serve m --seed USE\n",
    "pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: llm}\nspec:\n  containers:\n  - name: llm\n"
    "    image: vllm/vllm-openai:v0.22.0\n    env: [{name: VLLM_MAX_NUM_SEQS, value: '4'}]\n"
    "    args: [m, --seed, 'USE']\n",
}


@pytest.mark.parametrize("name", USERS)
def test_a_use_excuses_a_variable_and_a_comment_does_not(repo, name):
    use = "$(VLLM_MAX_NUM_SEQS)" if name == "pod.yaml" else "${VLLM_MAX_NUM_SEQS}"
    repo.write({".env": "VLLM_MAX_NUM_SEQS=4\n", name: USERS[name].replace("USE", use)})
    assert "variable-unread" not in repo.rules()
    repo.write({name: USERS[name].replace("USE", "1") + f"# {use}\n"})
    assert "variable-unread" in repo.rules()


def test_an_official_image_with_its_files_replaced_may_have_more_flags():
    mounts = {"/usr/local/lib/python3.12/dist-packages/vllm/engine/arg_utils.py": "patches/arg_utils.py"}
    found = server("m --fused-router on", VLLM, mounts=mounts)
    assert (raised(found), value(found, "fused_router")) == ([], "on")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("--tensor-paralell-size", "--tensor-parallel-size"),
        ("--maxmodellen", "--max-model-len"),
        ("--model-max-len", "--max-model-len"),
        ("--cache-type-k-swa", None),
        ("--cache-type-q", None),
        ("--use-fp4-gemm", None),
    ],
)
def test_a_slip_is_not_another_word(name, meant):
    assert misspelt(name, ("--tensor-parallel-size", "--max-model-len", "--cache-type-k", "--use-fp8-gemm")) == meant


@pytest.mark.parametrize(
    ("command", "name", "remedy"),
    [
        ("vllm serve m", "VLLM_MAX_MODEL_LEN", "pass --max-model-len"),
        ("vllm serve m", "VLLM_ALLOW_LONG_MAX_MODEL_LENGTH", "VLLM_ALLOW_LONG_MAX_MODEL_LEN?"),
        ("sglang serve m", "SGLANG_MEM_FRACTION_STATIC", "pass --mem-fraction-static"),
        ("llama-server", "LLAMA_ARG_CTX", "LLAMA_ARG_CTX_SIZE?"),
        ("llama-server", "LLAMA_ARG_PARALLEL", "LLAMA_ARG_N_PARALLEL?"),
        ("ollama serve", "OLLAMA_NUM_CTX", "OLLAMA_CONTEXT_LENGTH?"),
        ("ollama serve", "OLLAMA_NUM_GPU", "Modelfile"),
    ],
)
def test_a_variable_that_nothing_reads(command, name, remedy):
    found = server(command, env={name: "1"})
    assert raised(found) == ["warning variable-unread"]
    assert remedy in said(found)


@pytest.mark.parametrize(
    ("command", "env", "mounts"),
    [
        ("--max-model-len ${VLLM_MAX_MODEL_LEN}", {"VLLM_MAX_MODEL_LEN": "1"}, {}),
        ("--max-model-len 4096", {"VLLM_MAX_MODEL_LEN": "4096"}, {}),
        ("", {"VLLM_MAX_MODEL_LEN": "1"}, {"/start.sh": whole("echo $VLLM_MAX_MODEL_LEN")}),
        ("", {"VLLM_IMAGE": "x", "VLLM_HOST": "x", "VLLM_LOGGING_LEVEL": "INFO", "VLLM_MAX_NUM_SEQS": ""}, {}),
    ],
)
def test_a_variable_of_the_deployments_own_is_left_alone(command, env, mounts):
    assert raised(server(f"m {command}", VLLM, env, mounts=mounts)) == []


def test_a_private_entrypoint_may_read_any_variable():
    found = server("--model m", PRIVATE, {"VLLM_TENSOR_PARALLEL_SIZE": "2"})
    assert (raised(found), value(found, "ranks")) == (["note variable-unread"], UNKNOWN)


def test_a_variable_that_the_version_does_not_have_yet_sets_nothing():
    found = server("", "ollama/ollama:0.5.7", {"OLLAMA_CONTEXT_LENGTH": "8192"})
    assert (raised(found), value(found, "window")) == (["warning variable-unread"], 2048)


def test_comparing_names_is_bounded():
    found = server("m " + " ".join(f"--zz{index}" for index in range(2 * MOST_UNKNOWN_NAMES)), VLLM)
    assert len(found.findings) < MOST_UNKNOWN_NAMES
    assert value(found, "ranks") == UNKNOWN
