import pytest
from engine_samples import UNKNOWN, raised, server, value


@pytest.mark.parametrize(
    ("tag", "text", "window", "findings"),
    [
        ("latest", "8192", 8192, []),
        ("latest", ' "8192" ', 8192, []),
        ("latest", "0", UNKNOWN, []),
        ("0.15.4", "", 4096, []),
        ("0.6.0-rocm", "", 2048, []),
        ("0.12.3", "8k", 4096, ["error value-misread"]),
        ("0.12.3", "8192 # tokens", 4096, ["error value-misread"]),
    ],
)
def test_the_context_is_not_split_between_slots(tag, text, window, findings):
    found = server("", f"ollama/ollama:{tag}", {"OLLAMA_CONTEXT_LENGTH": text, "OLLAMA_NUM_PARALLEL": "2"})
    assert (value(found, "window"), value(found, "slots"), raised(found)) == (window, 2, findings)


@pytest.mark.parametrize(
    ("name", "text", "expected", "findings"),
    [
        ("keep_alive", "1h30m", "1h30m", []),
        ("keep_alive", "-1", "-1", []),
        ("keep_alive", "1d", "5m", ["error value-misread"]),
        ("flash_attention", "false", False, []),
        ("flash_attention", "off", True, ["error value-misread"]),
        ("gpu_overhead", "2GiB", 0, ["error value-misread"]),
        ("gpu_overhead", "2048", 2048, ["warning value-misread"]),
        ("kv_cache_type", "q8", "q8", ["warning value-misread"]),
    ],
)
def test_variables(name, text, expected, findings):
    found = server("ollama serve", env={f"OLLAMA_{name.upper()}": text})
    assert (value(found, name), raised(found)) == (expected, findings)


def test_serve_takes_no_flags():
    assert raised(server("ollama serve --host 0.0.0.0")) == ["error argument-stray"]


@pytest.mark.parametrize(
    ("tag", "cache", "flash", "effect"),
    [
        ("0.13.5", "q8_0", "0", "Ollama uses f16"),
        ("0.30.0", "Q4_0", "false", "models fail to load"),
        ("latest", "q8_0", "0", "Ollama uses f16, or from 0.30 fails to load models"),
        ("0.13.5", "q8_0", "1", None),
        ("0.13.5", "q8_0", "", None),
        ("0.13.5", "f16", "0", None),
    ],
)
def test_a_quantized_cache_needs_flash_attention(tag, cache, flash, effect):
    found = server("", f"ollama/ollama:{tag}", {"OLLAMA_KV_CACHE_TYPE": cache, "OLLAMA_FLASH_ATTENTION": flash})
    said = [(finding.rule, finding.message.partition(", so ")[2]) for finding in found.findings]
    assert said == ([("setting-ignored", effect)] if effect else [])


def test_quotes_that_ollama_trims_are_no_fault(repo):
    variables = ['OLLAMA_ORIGINS="*"', 'CUDA_VISIBLE_DEVICES="0"']
    compose = "services:\n  llm:\n    image: ollama/ollama\n    environment:\n"
    repo.write({"compose.yaml": compose + "".join(f"      - {each}\n" for each in variables)})
    assert [(each["rule"], each["line"]) for each in repo.json("check")["findings"]] == [("compose-value-altered", 6)]
