import pytest
from engine_samples import VLLM, server

TOO_SMALL = "--max-num-seqs 64 --max-num-batched-tokens 32"


@pytest.mark.parametrize(
    ("command", "image", "version"),
    [
        ("vllm serve m", "intel/llm-scaler-vllm:0.14.0-b8.3.1", (0, 14, 0)),
        ("vllm serve m", "rocm/vllm:rocm6.4.1_vllm_0.9.1_20250715", (0, 9, 1)),
        ("vllm serve m", "rocm/vllm-dev:preview_v0.20.0_20260429", (0, 20, 0)),
        ("vllm serve m", "quay.io/ascend/vllm-ascend:v0.9.1rc1", (0, 9, 1)),
        ("vllm serve m", "example.org/vllm-gb10:v0.25.1-cu13.2-torch2.11", (0, 25, 1)),
        ("vllm serve m", "example.org/cache/vllm/vllm-openai:v0.8.5", (0, 8, 5)),
        ("sglang serve m", "lmsysorg/sglang:v0.4.9.post2-cu126-b200", (0, 4, 9)),
        ("llama-server", "example.org/llama-cpp:cuda-b9222", (9222,)),
        ("/app/llama-server", "ghcr.io/mostlygeek/llama-swap:v157-cuda-b6341", (6341,)),
        ("/opt/own/llama-server", "ghcr.io/mostlygeek/llama-swap:v157-cuda-b6341", None),
        ("llama-server", "example.org/beellama-cpp:multiarch-b9459-07ac3ce", None),
        ("llama-server", "example.org/llama-cpp:b1234567", None),
        ("vllm serve m", "nvcr.io/nvidia/vllm:25.09-py3", None),
        ("vllm serve m", "lmcache/vllm-openai:v0.3.12", None),
        ("vllm serve m", "registry.redhat.io/rhaiis/vllm-cuda-rhel9:3.2.0", None),
        ("vllm serve m", "ghcr.io/llm-d/llm-d-cuda:v0.10.0", None),
        ("vllm serve m", "example.org/vllm-server:0.8.0", None),
        ("vllm serve m", "rocm/vllm:rocm6.4.1", None),
    ],
)
def test_a_tag_gives_the_engines_version_and_never_the_vendors(command, image, version):
    assert server(command, image, after_entrypoint=False).version == version


@pytest.mark.parametrize(
    ("image", "before", "flags", "severity"),
    [
        (VLLM, "true", "", "error"),
        ("example.org/vllm:latest", "true", "", "error"),
        (VLLM, "export VLLM_PLUGINS=", "", "error"),
        (VLLM, "echo no patch is needed", "", "error"),
        (VLLM, "export VLLM_PLUGINS=own", "", "warning"),
        (VLLM, "true", "--scheduler-cls own.Scheduler", "warning"),
        (VLLM, "python3 /patches/apply.py", "", "warning"),
        (VLLM, "sed -i s/a/b/ /usr/lib/python3/dist-packages/vllm/config.py", "", "warning"),
        ("example.org/vllm-patched:latest", "true", "", "warning"),
        ("intel/llm-scaler-vllm:0.14.0-b8.3.1", "true", "", "warning"),
    ],
)
def test_a_refusal_of_every_release_is_an_error_unless_the_build_is_altered(repo, image, before, flags, severity):
    entrypoint = f"[sh, -c, '{before}; vllm serve m {TOO_SMALL} {flags}']"
    repo.write({"compose.yaml": f"services:\n  llm:\n    image: {image}\n    entrypoint: {entrypoint}\n"})
    assert [(found["rule"], found["severity"]) for found in repo.findings()] == [("batch-too-small", severity)]
