import pytest
from check_samples import deployment, found
from engine_samples import UNKNOWN, raised, server, value
from floor_samples import LLAMA_8B, floor_in_gib, lock, tensor

IMAGE = "ghcr.io/huggingface/text-embeddings-inference"
NEWEST = f"{IMAGE}:1.9.3"


def service(command="--model-id org/m", tag="1.9.3", **more):
    return {"image": f"{IMAGE}:{tag}", "command": command.split(), **more}


@pytest.mark.parametrize(
    ("tag", "version"),
    [("1.8", (1, 8, 3)), ("89-1.7.2", (1, 7, 2)), ("cpu-arm64-1.9", (1, 9, 3)), ("turing-1.5-grpc", (1, 5, 1)), ("hopper-latest", None), ("sha-0a1b2c3", None), ("1.8@sha256:00", None)],
)  # fmt: skip
def test_tag_gives_the_version(tag, version):
    assert server("--model-id m", f"{IMAGE}:{tag}").version == version


@pytest.mark.parametrize(
    ("command", "image"),
    [
        ("/usr/bin/text-embeddings-router --model-id m", None),
        ("--model-id m", "example.org/huggingface/text-embeddings-inference:1.8"),
        ("--model-id m", "example.org/text-embeddings-inference:1"),
        ("", "example.org/text-embeddings-inference:1"),
    ],
)
def test_is_told_outside_its_own_image(command, image):
    assert server(command, image).engine.name == "tei"


def test_flag_beats_its_variable_which_beats_the_default():
    env = {"MODEL_ID": "org/m", "MAX_BATCH_TOKENS": "many", "MAX_CONCURRENT_REQUESTS": "8", "AUTO_TRUNCATE": "false"}
    tei = server("--max-batch-tokens=512", NEWEST, env)
    names = ("model_id", "max_batch_tokens", "slots", "auto_truncate", "max_client_batch_size")
    assert ([value(tei, name) for name in names], raised(tei)) == (["org/m", 512, 8, False, 32], [])


def test_unread_variables_leave_the_defaults_unknown():
    tei = server("", NEWEST, env_is_partial=True)
    assert (value(tei, "max_batch_tokens"), raised(tei)) == (UNKNOWN, [])


@pytest.mark.parametrize(
    ("tag", "command", "env", "expected"),
    [
        ("1.9.3", "--model-id=m -p80 --auto-truncate=false --pooling last-token", {}, []),
        ("1.9.3", "--model-id m --cors-allow-origin a --cors-allow-origin b", {}, []),
        ("1.8", "", {}, []),
        ("1.9.3", "", {}, ["error argument-malformed"]),
        ("1.9.3", "--model-id m --model-id m", {}, ["error argument-malformed"]),
        ("1.8", "--auto-truncate true", {}, ["error argument-malformed"]),
        ("1.8", "--served-model-name m", {}, ["error flag-not-in-version"]),
        ("1.8", "--model m", {}, ["error flag-unknown"]),
        ("1.8", "--model_id m", {}, ["error flag-unknown"]),
        ("1.8", "--pooling last_token", {}, ["error value-refused"]),
        ("1.8", "", {"JSON_OUTPUT": "1"}, ["error value-refused"]),
        ("1.8", "", {"MAX_BATCH_TOKENS": ""}, ["error value-refused"]),
    ],
)
def test_refuses_what_clap_does(tag, command, env, expected):
    assert raised(server(command, f"{IMAGE}:{tag}", env)) == expected


@pytest.mark.parametrize(
    ("command", "image", "address"),
    [
        ("--model-id m", NEWEST, ("0.0.0.0", "80")),
        ("--model-id m -p 81 --hostname 127.0.0.1", NEWEST, ("127.0.0.1", "81")),
        ("text-embeddings-router --model-id m --hostname localhost", None, ("0.0.0.0", "3000")),
    ],
)
def test_listens(command, image, address):
    listen = server(command, image).launch.listen
    assert (listen.host.value, listen.port.value) == address


def test_flags_that_exclude_each_other(repo):
    tei = service("--model-id org/m --default-prompt a", environment={"DEFAULT_PROMPT_NAME": "b"})
    assert found(repo, deployment(tei)) == ["error flags-conflict"]


@pytest.mark.parametrize(
    ("tag", "flags", "expected"),
    [("1.8", "", ["warning flags-conflict"]), ("1.8", "--auto-truncate", []), ("1.8", "--max-batch-tokens 32768", []), ("1.7", "", []), ("1.9", "", [])],
)  # fmt: skip
def test_input_longer_than_a_batch(repo, tag, flags, expected):
    model = LLAMA_8B | {"model_type": "qwen3", "max_position_embeddings": 32768, "rope_scaling": None}
    assert found(repo, deployment(service(f"--model-id org/m {flags}", tag)) | lock(model)) == expected


@pytest.mark.parametrize(("tag", "flags", "gib"), [("1.9", "", 2), ("1.9", "--dtype float32", 4), ("cpu-1.9", "", 0)])
def test_weights_are_halved_on_the_gpu_by_default(repo, tag, flags, gib):
    locked = lock(tensors=[tensor("encoder.layer.0.output.dense.weight", 4, "F32")])
    floor = floor_in_gib(repo, service(f"--model-id org/m {flags}", tag), locked)
    assert (floor["weights"], floor["gpu"]) == (4, gib)


@pytest.mark.parametrize(("gib", "expected"), [(1, []), (4, ["error cannot-fit"])])
def test_weights_count_beside_another_servers_share(repo, gib, expected):
    chat = {
        "image": "vllm/vllm-openai:v0.22.0",
        "command": ["org/chat", "--max-model-len", "512", "--gpu-memory-utilization", "0.9"],
    }
    host = {"gpus": {"card": {"memory": "24 GiB", "runs": ["chat", "embed"]}}}
    assert (
        found(
            repo,
            deployment({"chat": chat, "embed": service()}, host=host)
            | lock(gib=gib, chat=(LLAMA_8B, [tensor("model.layers.0.mlp.up_proj.weight", 1)])),
        )
        == expected
    )


@pytest.mark.parametrize(("port", "expected"), [(80, []), (8080, ["client-address"])])
def test_client_is_linked(repo, port, expected):
    client = {"image": "example.org/app", "environment": {"TEI_URL": f"http://embed:{port}"}}
    assert repo.write(deployment({"embed": service(), "app": client})).rules() == expected
