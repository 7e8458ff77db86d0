import pytest
from check_samples import LLAMA, LMCACHE, deployment, fixes, found, kubernetes, llama, notes, service, sglang, vllm

LIMIT, LIKELY_LIMIT = ["error host-memory-above-limit"], ["warning host-memory-above-limit"]
RAM, LIKELY_RAM = ["error host-memory-above-ram"], ["warning host-memory-above-ram"]
SHM, MEMLOCK = ["warning shm-too-small"], ["warning memlock-too-low"]
HOST = {"ram": "64 GiB"}


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (llama("--cache-ram 16384", mem_limit="16g"), LIMIT),
        (llama("--cache-ram 8192", mem_limit="16g"), []),
        (llama(mem_limit="4g"), LIKELY_LIMIT),
        (llama("--embedding", mem_limit="4g"), ["warning host-memory-above-limit"]),
        (llama("--rerank -np 2 --cache-ram 9000", mem_limit="4g"), ["warning host-memory-above-limit"]),
        (llama("--embedding -np 1", mem_limit="4g"), []),
        (llama("--embedding --no-cache-idle-slots", mem_limit="4g"), []),
        (llama("--embedding --cache-ram 0", mem_limit="4g"), []),
        (vllm("--kv-offloading-size 9", mem_limit="4g", replicas=0), ["warning host-memory-above-limit"]),
        (llama("--cache-ram 0", mem_limit="4g"), []),
        (llama("--cache-ram -1", mem_limit="64g"), LIKELY_LIMIT),
        (llama("--cache-ram -1"), []),
        (vllm("--swap-space 16 -tp 2", "0.6.6", mem_limit="24g"), LIMIT),
        (vllm("--swap-space 16 -tp 2", "0.11.0", mem_limit="24g"), []),
        (vllm("-tp 8", "0.6.6", mem_limit="24g"), LIKELY_LIMIT),
        (vllm("--cpu-offload-gb 16 -tp 2", mem_limit="24g"), LIKELY_LIMIT),
        (vllm("--kv-offloading-size 16 -tp 2", mem_limit="24g"), []),
        (sglang("--enable-hierarchical-cache --hicache-size 16 --tp 2", mem_limit="24g"), LIMIT),
        (vllm("-tp 2", ipc=None), SHM),
        (vllm("-tp 2", ipc=None, shm_size="64m"), SHM),
        (vllm("-tp 2", ipc=None, shm_size="1g"), []),
        (vllm("-tp 2 --nnodes 2", ipc=None), []),
        (sglang("--tp 2", ipc=None), SHM),
        (vllm("--kv-offloading-size 16", "0.27.0", ipc=None, shm_size="8g"), ["error shm-too-small"]),
        (vllm("--kv-offloading-size 16", "0.26.0", ipc=None, shm_size="8g"), []),
        (vllm("--kv-offloading-size 16", "0.27.0", ipc=None), ["error shm-too-small"]),
        (llama("--load-mode mlock"), MEMLOCK),
        (llama("--load-mode mlock", ulimits={"memlock": 65536}), MEMLOCK),
        (llama("--load-mode mlock", ulimits={"memlock": -1}), []),
        (llama("--load-mode mlock", cap_add=["IPC_LOCK"]), []),
        (llama("--load-mode mlock", labels={"note": "never privileged, no IPC_LOCK"}), MEMLOCK),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**26}, devices=["/dev/kfd"]), []),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**26}), []),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**26}, devices=["/dev/infiniband"]), MEMLOCK),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**33}, devices=["/dev/infiniband"]), []),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**26}, devices=["/dev/infiniband"]), MEMLOCK),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": 2**26}, devices=["/dev/infiniband"], cap_add=["IPC_LOCK"]), []),
        (llama("--load-mode mlock", ulimits={"memlock": 2**28}), []),
        (llama("--load-mode mlock", ulimits={"memlock": 2**28 - 1}), MEMLOCK),
        (llama("--load-mode mmap"), []),
        (vllm("-tp 2", ipc=None, shm_size="256m"), []),
        (vllm("-tp 2", ipc=None, shm_size="255m"), SHM),
        (vllm("--kv-offloading-size 8", "0.27.0", ipc=None, shm_size="8g"), ["error shm-too-small"]),
        (vllm("--kv-offloading-size 8", "0.27.0", ipc=None, shm_size="9g"), []),
        (sglang("--enable-hierarchical-cache --cpu-offload-gb 32", mem_limit="24g"), LIKELY_LIMIT),
        (llama("--cache-ram 16384", mem_reservation="8g"), []),
        (vllm(ulimits={"memlock": 2**26}, devices=["/dev/infiniband"]), []),
        (vllm("--cpu-offload-gb 8", ulimits={"memlock": "${LOCKED}"}, devices=["/dev/infiniband"]), []),
    ],
)
def test_container_limits(repo, server, expected):
    assert found(repo, deployment(server)) == expected


def test_a_units_limits(repo):
    unit = "[Service]\nUser=llm\nMemoryMax=8G\nExecStart=/bin/llama-server -m m.gguf --cache-ram 9000 --mlock\n"
    assert found(repo, {"llm.service": unit}) == LIMIT + MEMLOCK


def test_a_host_process_has_the_hosts_shm(repo):
    assert found(repo, {"run.sh": "vllm serve org/m -tp 2\n"}) == []


@pytest.mark.parametrize(
    ("services", "more", "expected"),
    [
        (vllm("--swap-space 24 -tp 2", "0.11.0"), {}, RAM),
        (vllm("--swap-space 22 -tp 2", "0.11.0"), {}, []),
        (vllm("--kv-offloading-size 40"), {}, []),
        (vllm("--kv-offloading-size 64"), {}, RAM),
        (vllm("--kv-offloading-size 31", replicas=2), {}, []),
        (vllm("--kv-offloading-size 40", replicas=2), {}, RAM),
        ({"a": vllm("--kv-offloading-size 40"), "b": llama("--cache-ram 30000")}, {}, RAM),
        ({"a": vllm("--kv-offloading-size 60"), "b": llama()}, {}, LIKELY_RAM),
        ({"a": vllm("--kv-offloading-size 40"), "b": llama("--cache-ram 30000", replicas=0)}, {}, []),
        ({"a": vllm("--kv-offloading-size 40"), "b": llama("--cache-ram 30000")}, {"day": ["a"], "night": ["b"]}, []),
        ({"a": vllm("--kv-offloading-size 64"), "b": vllm()}, {}, RAM),
        (vllm("--swap-space 44.8", "0.17.0"), {}, []),
        (vllm("--swap-space 44.9", "0.17.0"), {}, RAM),
        (vllm("-tp 16"), {}, []),
        (vllm("-tp 16", None), {}, []),
        (vllm("-tp 16", "0.17.0"), {}, RAM),
    ],
)
def test_host_ram(repo, services, more, expected):
    assert found(repo, deployment(services, host=HOST, scenarios=more)) == expected


def test_a_fix_lowers_the_cache_and_never_the_ranks(repo):
    server = vllm(f"-tp 4 {LMCACHE}", env={"LMCACHE_MAX_LOCAL_CPU_SIZE": "20"})
    assert fixes(repo, deployment(server, host=HOST)) == {"LMCACHE_MAX_LOCAL_CPU_SIZE": "15"}


def test_a_comment_waives_it(repo):
    files = {
        "compose.yaml": f"""
            services:
              llm:
                image: {LLAMA}
                command: -m /m.gguf --cache-ram 9000
                # pinledger: waive host-memory-above-limit because one short prompt is ever sent
                mem_limit: 8g
            """
    }
    assert found(repo, files) == []


def test_ollama_has_no_terms(repo):
    assert found(repo, deployment(service("ollama/ollama", "serve", mem_limit="1g"), host=HOST)) == []


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ("requests: {memory: 16Gi}", LIKELY_LIMIT),
        ("requests: {memory: 40Gi}", []),
        ("requests: {memory: 16Gi}, limits: {memory: 48Gi}", []),
        ("limits: {memory: 42G}", LIMIT),
        ("", []),
    ],
)
def test_a_pods_resources(repo, resources, expected):
    container = f"{{name: llm, image: '{LLAMA}', args: [-m, m.gguf, -cram, '40960'], resources: {{{resources}}}}}"
    pod = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: llm}}\nspec:\n  containers: [{container}]\n"
    assert found(repo, {"llm.yaml": pod}) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"llm.service": "[Service]\nExecStart=/bin/llama-server -m m.gguf --mlock\n"},
        {"run.sh": "User=llm\nllama-server -m m.gguf --mlock\n"},
        {"run.sh": f"docker run $OPTIONS {LLAMA} -m m.gguf --load-mode mlock\n"},
    ],
)
def test_weights_may_be_locked_by_root_or_under_limits_that_are_not_known(repo, files):
    assert found(repo, files) == []


def test_a_failure_names_what_takes_the_memory(repo):
    (finding,) = repo.write(deployment(llama("--cache-ram 16384", mem_limit="16g"))).findings()
    assert finding["message"].startswith("prompt_cache takes 16")


@pytest.mark.parametrize(("host", "count"), [({}, 1), (HOST, 0)])
def test_a_cache_that_is_held_against_nothing_is_noted(repo, host, count):
    said = [note["message"] for note in notes(repo, deployment(llama("--cache-ram 9000"), host=host))]
    assert ["against no limit" in message for message in said] == [True] * count


@pytest.mark.parametrize(("replicas", "expected"), [(1, RAM), (2, LIKELY_RAM)])
def test_replicas_of_a_pod_may_be_on_other_nodes(repo, replicas, expected):
    server = vllm("--kv-offloading-size 40")
    ledger = "version: 1\nsources: {a: {file: a.yaml, server: a}, b: {file: b.yaml, server: b}}\nhost: {ram: 64 GiB}\n"
    files = {"a.yaml": kubernetes(server, "a"), "b.yaml": kubernetes(server, "b", replicas), "ledger.yaml": ledger}
    assert found(repo, files) == expected


def test_fixes_for_shared_ram_name_their_server(repo):
    files = deployment({name: vllm("--kv-offloading-size 40") for name in "ab"}, host=HOST)
    assert set(fixes(repo, files)) == {"a.kv_offloading_size", "b.kv_offloading_size"}


@pytest.mark.parametrize(("env", "expected"), [("COMPOSE_PROFILES=x", RAM), ("", LIKELY_RAM)])
def test_a_profile_is_held_against_ram_once(repo, env, expected):
    files = deployment(vllm("--kv-offloading-size 64", profiles=["x"]), host=HOST) | {".env": env}
    assert (found(repo, files), notes(repo, files)) == (expected, [])


@pytest.mark.parametrize(
    ("more", "ledger", "count"), [({"mem_limit": "8g"}, {}, 1), ({}, {"host": HOST}, 1), ({}, {"facts": {}}, 0)]
)
def test_an_unresolved_cache_is_noted_where_there_is_a_limit_for_it(repo, more, ledger, count):
    files = deployment(llama("--cache-ram ${CACHE}", **more), **ledger)
    assert ["is not counted" in note["message"] for note in notes(repo, files)] == [True] * count
    assert repo.rules() == []


def test_a_container_has_64_mib_of_shm_by_default(repo):
    (finding,) = repo.write(deployment(vllm("-tp 2", ipc=None))).findings()
    assert finding["message"].endswith("only 64 MiB")
