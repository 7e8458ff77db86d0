import pytest
from check_samples import DENSE, deployment, service
from check_samples import found as findings
from engine_samples import raised, server, value


def test_flags_and_defaults():
    found = server("./ds4-server -c 100000 --kv-disk-dir /kv --kv-disk-space-mb 8192 --rocm")
    names = ("window", "kv_disk_space_mb", "kv_cache_min_tokens")
    assert ([value(found, name) for name in names], raised(found)) == ([100000, 8 * 2**30, 512], [])


def test_it_takes_no_suffix_and_no_equals_sign():
    found = server("ds4-server --kv-disk-space-mb 8G --ctx=4096")
    assert sorted(raised(found)) == ["error argument-malformed", "error value-refused"]


@pytest.mark.parametrize(("words", "mtp"), [("--mtp --ctx 9", True), ("--mtp draft.gguf --ctx 9", "draft.gguf")])
def test_mtp_is_a_switch_or_a_path(words, mtp):
    found = server(f"ds4-server {words}")
    assert (raised(found), value(found, "mtp"), value(found, "window")) == ([], mtp, 9)


def test_batched_sessions_are_the_slots():
    assert value(server("ds4-server --batched-session 4"), "slots") == 4


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--ctx 32768", []),
        ("--ctx 999999", ["warning window-above-model"]),
        ("--kv-cache-cold-max-tokens 100", ["error flags-conflict"]),
        ("--kv-cache-cold-max-tokens 0", []),
    ],
)
def test_it_gets_the_built_in_checks(repo, words, expected):
    assert findings(repo, deployment(service("example.org/serving", f"ds4-server {words}"), DENSE)) == expected
