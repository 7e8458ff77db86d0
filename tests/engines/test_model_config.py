import pytest
from check_samples import DENSE, deployment, found, llama, sglang, value, vllm

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16384}
LONGROPE = {"rope_scaling": {"type": "longrope", "factor": 8}, "original_max_position_embeddings": 4096}


@pytest.mark.parametrize(
    ("server", "changes", "window"),
    [
        (vllm(), {}, 32768),
        (vllm("--max-model-len 8192"), {}, 8192),
        (vllm("--max-model-len 65536"), {}, 32768),
        (vllm("--max-model-len 65536", env={"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1"}), {}, 65536),
        (vllm("--max-model-len auto"), {}, None),
        (vllm(), {"seq_length": 8192}, 8192),
        (vllm(), {"model_max_length": 131072}, 131072),
        (vllm(), {"max_position_embeddings": None}, None),
        (vllm(), {"text_config": {"max_position_embeddings": 4096}}, 4096),
        (vllm(), {"rope_scaling": {"type": "linear", "factor": 2}}, 65536),
        (vllm(), {"rope_scaling": {"rope_type": "llama3", "factor": 8}}, 32768),
        (vllm(), {"rope_scaling": {"rope_type": "linear", "factor": 8}, "model_type": "gemma3_text"}, 32768),
        (vllm(), LONGROPE, 4096),
        (vllm("--max-model-len 32768"), LONGROPE, 32768),
        (vllm(version="0.29.0"), {"rope_parameters": YARN}, 65536),
        (vllm(version="0.29.0"), {"rope_parameters": {"full_attention": YARN, "sliding_attention": {}}}, 65536),
        (vllm(version="0.30.0"), {"rope_parameters": YARN}, 32768),
        (vllm("--disable-sliding-window"), {"sliding_window": 4096}, 4096),
        (vllm("""--rope-scaling '{"type":"dynamic","factor":2.0}'""", "0.10.2"), {}, 65536),
        (vllm("""--hf-overrides '{"text_config":{"max_position_embeddings":9000}}'"""), {"text_config": DENSE}, 9000),
        (sglang(), {"rope_scaling": YARN}, 32768),
        (sglang(), {"rope_scaling": {"rope_type": "yarn", "factor": 4}}, 131072),
        (llama("-c 131072 -np 2"), {}, 32768),
        (llama("-c 0"), {}, 32768),
        (llama("-c 0 -np 2"), {}, 16384),
        (llama(), {}, None),
    ],
)
def test_window(repo, server, changes, window):
    assert value(repo, "llm.window", server, DENSE | changes) == window


@pytest.mark.parametrize(
    "config",
    [[], {}, {"max_position_embeddings": "many", "num_attention_heads": [1], "rope_scaling": 3, "text_config": 0}],
)
def test_a_config_of_another_shape_decides_nothing(repo, config):
    assert found(repo, deployment(vllm("-tp 3 --max-model-len 1M --enable-expert-parallel"), config)) == []


@pytest.mark.parametrize("name", ["llm.host_memory", "llm.window"])
def test_explain_takes_a_server_as_the_ledger_that_gives_it_a_model(repo, name):
    sliding = DENSE | {"sliding_window": 1024, "layer_types": ["sliding_attention", "full_attention"]}
    assert "llm.model." in repo.write(deployment(llama("-c 16384"), sliding)).run("explain", name).out
