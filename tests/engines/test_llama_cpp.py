import pytest
from engine_samples import UNKNOWN, raised, server, value, whole


def build(number):
    return f"ghcr.io/ggml-org/llama.cpp:server-b{number}"


@pytest.mark.parametrize(
    ("words", "env", "slots", "window"),
    [
        ("-c 8192", {}, 4, 8192),
        ("-c 8192 -np -1", {}, 4, 8192),
        ("-c 8192 -np 2", {}, 2, 4096),
        ("--ctx_size 10000 -np 3", {}, 3, 3584),
        ("-c 10000 -np 3 -kvu", {}, 3, 10240),
        ("-c 65536 --kv-unified-per-slot 8192", {}, 4, 8192),
        ("--kv-unified-per-slot 8192", {}, 4, 8192),
        ("-c 0", {}, 4, UNKNOWN),
        ("--slots", {}, 4, UNKNOWN),
        ("-c '8192 # tokens' -np 1", {}, 1, 8192),
        ("", {"LLAMA_ARG_CTX_SIZE": "8192", "LLAMA_ARG_N_PARALLEL": "2"}, 2, 4096),
        ("-c 4096 -np 2", {"LLAMA_ARG_CTX_SIZE": "8192", "LLAMA_ARG_KV_UNIFIED": "on"}, 2, 4096),
        ("-c 4096 -np 2", {"LLAMA_ARG_NO_KV_UNIFIED": "1", "LLAMA_ARG_KV_UNIFIED": "on"}, 2, 2048),
        ("-c 8192 $MORE", {}, UNKNOWN, UNKNOWN),
    ],
)
def test_slots_and_window(words, env, slots, window):
    found = server(f"llama-server -m m.gguf {words}", env=env)
    assert (value(found, "slots"), value(found, "window"), raised(found)) == (slots, window, [])
    assert "slots" not in found.knobs


@pytest.mark.parametrize(
    ("number", "words", "slots", "window"),
    [(5590, "", 1, 4096), (5590, "-c 10000 -np 3", 3, 3333), (7324, "-c 512 -np 1", 4, 512), (7000, "", UNKNOWN, 4096)],
)
def test_older_builds(number, words, slots, window):
    found = server(words, build(number))
    assert (value(found, "slots"), value(found, "window")) == (slots, window)


def test_a_suffix_is_dropped_and_the_knob_has_what_is_left():
    found = server("llama-server -c 32k -np 1")
    assert (value(found, "ctx_size"), value(found, "window"), raised(found)) == (32, 256, ["error value-misread"])


@pytest.mark.parametrize(
    ("words", "finding"),
    [
        ("--ctx-size=8192", "error argument-malformed"),
        ("-c -np 2", "error argument-malformed"),
        ("-fa -ngl 9", "error argument-malformed"),
        ("--jinja true", "error argument-malformed"),
        ("'-c 8192'", "error argument-malformed"),
        ("-c 8,192", "error value-misread"),
        ("-c 9999999999", "error value-refused"),
        ("-fa yes", "error value-refused"),
        ("-ctk q8", "error value-refused"),
        ("--chat-template-kwargs {a:1}", "error value-refused"),
        ("--ctx 8192", "error flag-unknown"),
        ("--draft-max 8", "error flag-not-in-version"),
        ("--no-kv-unified", "warning setting-ignored"),
        ("m.gguf", "error argument-stray"),
    ],
)
def test_has_its_own_grammar(words, finding):
    assert raised(server(words, build(10361))) == [finding]


def test_a_fork_may_have_its_own_flags_choices_and_switches():
    found = server("llama-server -fa -mla 3 --fit --fit-margin 256 -ctk turbo3 -ot a=CPU -ot b=CPU -ngl all")
    assert (raised(found), value(found, "fit"), value(found, "override_tensor")) == ([], True, "a=CPU b=CPU")


def test_the_prompt_cache_is_in_mib():
    assert value(server("llama-server"), "cache_ram") == 8192 * 2**20
    assert "cache_ram" not in server("", build(5590)).knobs


@pytest.mark.parametrize(
    ("words", "fields"),
    [("", {"env_is_partial": True}), ("--models-preset p.ini", {}), ("", {"mounts": {"/etc/llama.cpp": whole("")}})],
)
def test_settings_that_are_not_seen_leave_the_defaults_open(words, fields):
    found = server(f"llama-server -c 512 -np 1 {words}", **fields)
    assert (value(found, "cache_ram"), value(found, "window")) == (UNKNOWN, 512)


def test_a_list_of_layers_is_not_mended_into_one_large_number():
    (finding,) = server("llama-server -m m -ngl 100,100").findings
    assert finding.remedy == "write 100100, or 100 if that is meant"
