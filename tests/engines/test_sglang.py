import pytest
from engine_samples import UNKNOWN, raised, server, value


def sglang(words, version="0.5.12"):
    return server(f"python3 -m sglang.launch_server --model m {words}", f"lmsysorg/sglang:v{version}")


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("--context-length 32k", "window", 32000),
        ("--context-length=32Ki", "window", 32768),
        ("--tp 2 --dp 2 --pp-size 2", "ranks", 8),
        ("--tensor-parallel-size 8 --dp-size 8 --enable-dp-attention", "ranks", 8),
        ("--hicache-size 100", "hicache_size", 100 * 10**9),
        ("--chunked-prefill-size -1", "chunked_prefill_size", -1),
        ("", "gpu_fraction", UNKNOWN),
        ("", "model_path", "m"),
    ],
)
def test_reads_the_value_that_sglang_would_use(words, name, expected):
    found = sglang(words)
    assert (value(found, name), raised(found)) == (expected, [])


@pytest.mark.parametrize(
    ("words", "version", "finding"),
    [
        ("--context-length 32K", "0.5.12", "error value-refused"),
        ("--context-length 32k", "0.5.5", "error value-refused"),
        ("--mem_fraction_static 0.8", "0.5.12", "error flag-unknown"),
        ("--max-model-len 8192", "0.5.12", "error flag-unknown"),
        ("--json-model-override-args {a:1}", "0.5.12", "error value-refused"),
        ("--show-time-cost", "1.0.1", "error flag-not-in-version"),
        ("--enable-dp-attention", "1.0.1", "warning flag-not-in-version"),
        ("stray", "0.5.12", "error argument-stray"),
    ],
)
def test_has_its_own_grammar(words, version, finding):
    assert raised(sglang(words, version)) == [finding]


def test_serve_takes_the_model_first():
    found = server("sglang serve org/m --model-type llm", "lmsysorg/sglang:v1.0.1")
    assert (value(found, "model_path"), raised(found)) == ("org/m", [])


def test_a_post_release_may_have_the_flags_of_the_next_one():
    assert raised(sglang("--context-length 32k", "0.5.9")) == ["error value-refused"]
    assert raised(sglang("--context-length 32k", "0.5.9.post1")) == []


@pytest.mark.parametrize(("first", "ranks"), [("$@", UNKNOWN), ("$EXTRA_ARGS", UNKNOWN), ("$MODEL", 1)])
def test_an_unresolved_first_word_may_hold_flags(first, ranks):
    assert value(server(f"sglang serve {first}"), "ranks") == ranks


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--model-type llm org/m", []),
        ("--model-type=auto org/m --tp-size 2", []),
        ("--model-type diffusion --model-path org/m --num-gpus 2", []),
        ("org/m --model-type=a-plugin --own-flag 2", []),
        ("org/m --num-gpus 2 --ulysses-degree 2", []),
        ("--model-path Qwen/Qwen-Image --num-gpus 2", []),
        ("org/m --num-gpus 2", ["error flag-unknown"]),
        ("--model-type llm org/m --ulysses-degree 2", ["error flag-unknown"]),
        ("org/m --model-type", ["error argument-malformed"]),
    ],
)
def test_serve_hands_its_words_to_one_back_end(words, expected):
    assert raised(server(f"sglang serve {words}", "lmsysorg/sglang:v1.0.1")) == expected
