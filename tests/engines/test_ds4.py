from engine_samples import raised, server, value


def test_flags_and_defaults():
    found = server("./ds4-server -c 100000 --kv-disk-dir /kv --kv-disk-space-mb 8192 --rocm")
    names = ("window", "kv_disk_space_mb", "kv_cache_min_tokens")
    assert ([value(found, name) for name in names], raised(found)) == ([100000, 8 * 2**30, 512], [])


def test_it_takes_no_suffix_and_no_equals_sign():
    found = server("ds4-server --kv-disk-space-mb 8G --ctx=4096")
    assert sorted(raised(found)) == ["error argument-malformed", "error value-refused"]
