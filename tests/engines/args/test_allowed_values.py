import json
import shlex

import pytest

TOOLS = "--enable-auto-tool-choice --tool-call-parser"


def found(repo, flags, image="vllm/vllm-openai:v0.22.0", **more):
    service = {"image": image, "command": ["--model", "org/m", *shlex.split(flags)], "ipc": "host", **more}
    repo.write({"compose.yaml": json.dumps({"services": {"llm": service}}, indent=1)})
    findings = repo.json("check")["findings"]
    return [each for each in findings if each["rule"] in ("value-refused", "setting-ignored")]


@pytest.mark.parametrize(
    ("flags", "message", "remedy"),
    [
        ("--reasoning-parser deepseek-r1", "'deepseek-r1': it is not one of its choices", "did you mean deepseek_r1?"),
        (f"{TOOLS} minimax_m3", "not one of its choices", "use 0.24.0 or later"),
        ("--attention-backend PALLAS", "it was removed by 0.14.0", ""),
        ("--kv-cache-metrics-sample 2", "it must be above 0 and at most 1", ""),
        ("--enable-lora --max-loras 0", "it must be at least 1", ""),
        ("-cc '{\"levle\": 3}'", "refuses the unknown key 'levle' in --compilation-config", ""),
        ("-cc.pass_config.fuse_norm_quant=maybe", "with pass_config.fuse_norm_quant 'maybe': it must be true or", ""),
        ('-cc \'{"cudagraph_capture_sizes": [1, "a"]}\'', "each item must be a whole number", ""),
        ("--eplb-config 3", "it must be a JSON object", ""),
    ],
)
def test_a_value_that_the_release_refuses_is_an_error(repo, flags, message, remedy):
    (finding,) = found(repo, flags)
    assert finding["severity"] == "error"
    assert message in finding["message"]
    assert remedy in finding["remedy"]


@pytest.mark.parametrize(
    "flags",
    [
        "--attention-backend flashinfer --moe-backend Deep-Gemm",
        "--max-loras 0",
        "--reasoning-parser ''",
        '--eplb-config \'{"window_size": "100", "use_async": 0}\'',
        "--distributed-executor-backend my.Executor",
        f"{TOOLS} mine --tool-parser-plugin /mine.py",
        '--kv-transfer-config \'{"kv_connector": "Mine", "kv_connector_module_path": "m", "kv_role": "kv_both"}\'',
    ],
)
def test_what_the_release_converts_imports_or_never_reads_passes(repo, flags):
    assert found(repo, flags) == []


@pytest.mark.parametrize(
    ("image", "name", "severities"),
    [
        ("vllm/vllm-openai:v0.10.0", "glm45", ["error"]),
        ("vllm/vllm-openai:v0.10.1", "glm45", []),
        ("vllm/vllm-openai:v0.15.1", "step3p5", []),
        ("vllm/vllm-openai:latest", "glm4_moe", ["warning"]),
        ("vllm/vllm-openai:nightly", "glm4_moe", []),
        ("vllm/vllm-openai:nightly", "of_next_week", ["note"]),
        ("vllm/vllm-openai:nightly", "glm-45", ["warning"]),
        ("vllm/vllm-openai:v0.99.0", "of_next_week", ["note"]),
    ],
)
def test_severity_follows_what_is_known_of_the_build(repo, image, name, severities):
    assert [each["severity"] for each in found(repo, f"--reasoning-parser {name}", image)] == severities


def test_a_plugin_variable_excuses_a_name(repo):
    assert found(repo, "--load-format mine", environment={"VLLM_PLUGINS": "mine"}) == []


def test_an_older_release_ignores_an_unknown_key(repo):
    (finding,) = found(repo, "--eplb-config '{\"window\": 9}'", "vllm/vllm-openai:v0.13.0")
    assert (finding["rule"], finding["severity"]) == ("setting-ignored", "warning")


def test_a_dotted_key_is_reported_at_its_own_flag(repo):
    (finding,) = found(repo, "-cc.mode=3 -cc.nonesuch=1")
    assert "nonesuch" in repo.read("compose.yaml").splitlines()[finding["line"] - 1]
