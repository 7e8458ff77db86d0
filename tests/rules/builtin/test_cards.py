import pytest
from check_samples import deployment, fixes, found, kubernetes, llama, notes, sglang, skipped, vllm

OVER, LIKELY_OVER = ["error card-over-committed"], ["warning card-over-committed"]
ON_RAY = "-tp 2 --distributed-executor-backend ray"


def share(fraction, version="0.22.0", flags="", **more):
    return vllm(f"--gpu-memory-utilization {fraction} {flags}", version, **more)


def on_card(services, reserve="0 GiB", unified=False, **ledger):
    card = {"memory": "100 GiB", "reserve": reserve, "runs": list(services), "unified": unified}
    return deployment(services, host={"gpus": {"card0": card}}, **ledger)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (on_card({"a": share(0.5), "b": share(0.5)}), []),
        (on_card({"a": share(0.5), "b": share(0.5)}, "1 GiB"), OVER),
        (on_card({"a": vllm(version="0.19.0")}, "9 GiB"), []),
        (on_card({"a": vllm(version="0.20.0")}, "9 GiB"), OVER),
        (on_card({"a": vllm(version="0.34.0")}, "9 GiB"), []),
        (on_card({"a": share(0.95, "0.34.0")}, "9 GiB"), LIKELY_OVER),
        (on_card({"a": share(0.6, "0.9.1"), "b": share(0.6, "0.9.1")}), LIKELY_OVER),
        (on_card({"a": share(0.6, "0.9.2"), "b": share(0.6, "0.9.2")}), OVER),
        (on_card({"a": share(0.5, replicas=2)}), []),
        (on_card({"a": vllm(version="0.34.0"), "b": share(0.1)}), LIKELY_OVER),
        (on_card({"a": share(0.6), "b": sglang("--mem-fraction-static 0.6")}), LIKELY_OVER),
        (on_card({"a": share(0.6, replicas=2)}), OVER),
        (on_card({"a": share(0.6), "b": share(0.6, replicas=0)}), []),
        (on_card({"a": share(0.6), "b": share(0.6, profiles=["spare"])}), []),
        (on_card({"a": share(0.6, profiles=["x"]), "b": share(0.6, profiles=["y"])}), []),
        (on_card({"a": share(0.6, profiles=["x"]), "b": share(0.6, profiles=["x"])}), LIKELY_OVER),
        (on_card({"a": share(0.6), "b": share(0.6)}, scenarios={"day": ["a"], "night": ["b"]}), []),
        (on_card({"a": share(0.6), "b": share(0.6, profiles=["x"])}, scenarios={"both": ["a", "b"]}), OVER),
        (on_card({"a": share(0.6, flags="--enable-sleep-mode"), "b": share(0.6)}), []),
        (on_card({"a": share(0.9, flags="--kv-cache-memory-bytes 2G"), "b": share(0.5)}), []),
        (on_card({"a": share(0.9, flags="--kv-cache-memory-bytes 2G")}, "20 GiB"), OVER),
        (on_card({"a": share(0.8, flags="--kv-offloading-size 30")}), []),
        (on_card({"a": share(0.8, flags="--kv-offloading-size 30")}, unified=True), LIKELY_OVER),
        (on_card({"a": share(0.8), "b": llama("--cache-ram 30720")}, unified=True), LIKELY_OVER),
        (on_card({"a": sglang("--mem-fraction-static 0.95", "1.0.1")}, "9 GiB"), LIKELY_OVER),
        (on_card({"a": share(0.9, flags="--kv-cache-memory-bytes 0"), "b": share(0.5)}), OVER),
        (on_card({"a": llama("--cache-ram 110000")}, unified=True), OVER),
        (on_card({"a": share(0.6, profiles=["x"]), "b": share(0.6, profiles=["x"], replicas=0)}), []),
    ],
)
def test_a_declared_card(repo, files, expected):
    assert found(repo, files) == expected


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (share(0.6, replicas=2), []),
        (share(0.6, flags="-tp 2"), []),
        (share(0.6, flags="-tp 2", replicas=2), OVER * 2),
        (share(0.6, flags=ON_RAY, replicas=2), []),
    ],
)
def test_a_server_over_two_cards(repo, server, expected):
    cards = {name: {"memory": "24 GiB", "runs": ["llm"]} for name in ("card0", "card1")}
    assert found(repo, deployment(server, host={"gpus": cards})) == expected


@pytest.mark.parametrize(
    ("services", "expected"),
    [
        ({"a": vllm(gpus=[0]), "b": vllm(gpus=[0])}, OVER),
        ({"a": vllm(gpus=[0]), "b": vllm(gpus=[1])}, []),
        ({"a": vllm(), "b": vllm()}, []),
        ({"a": share(0.4, gpus=[0]), "b": share(0.6, gpus=[0])}, []),
        ({"a": vllm(gpus=[0], replicas=2)}, OVER),
        ({"a": share(0.5, gpus=[0], replicas=2)}, []),
        ({"a": share(0.51, gpus=[0], replicas=2)}, OVER),
        ({"a": vllm("--kv-cache-memory-bytes 2G", gpus=[0]), "b": vllm(gpus=[0])}, []),
        ({"a": vllm(gpus=[2, 3], env={"CUDA_VISIBLE_DEVICES": "1"}), "b": vllm(gpus=[3])}, OVER),
        ({"a": sglang("--mem-fraction-static 0.9 --base-gpu-id 1", gpus=[0, 1]), "b": vllm(gpus=[0])}, []),
        ({name: share(0.8, gpus=[0]) for name in "abcde"}, OVER),
        ({"a": vllm("-tp 2", gpus=[0, 1]), "b": share(0.2, gpus=[1])}, OVER),
        ({"a": vllm(gpus=[0, 1]), "b": vllm(gpus=[0, 1], env={"CUDA_VISIBLE_DEVICES": "1"})}, []),
        ({"a": vllm(gpus=[0], ports=["80:8000"]), "b": vllm(gpus=[0], ports=["80:8000"])}, []),
        ({"a": vllm(gpus=[0], ports=["80:8000"]), "b": vllm(gpus=[0], ports=["81:8000"])}, OVER),
        ({name: vllm(gpus=[0]) for name in "abcdef"}, []),
        ({name: share(0.81, gpus=[0]) for name in "abcde"}, []),
        ({name: vllm(env={"CUDA_VISIBLE_DEVICES": "${GPU}"}) for name in "ab"}, []),
        ({"a": vllm(ON_RAY, env={"CUDA_VISIBLE_DEVICES": "0,1"}), "b": vllm(gpus=[0])}, []),
        ({"a": vllm(gpus=[0]), "b": vllm(gpus=[0]), "c": sglang(gpus=[0])}, OVER),
    ],
)
def test_a_named_device_needs_no_ledger(repo, services, expected):
    assert found(repo, deployment(services)) == expected


@pytest.mark.parametrize(("swap", "expected"), [("true", []), ("false", LIKELY_OVER)])
def test_llama_swap_groups(repo, swap, expected):
    model = "{cmd: 'vllm serve org/m --port ${PORT} --gpu-memory-utilization 0.6', env: [CUDA_VISIBLE_DEVICES=0], useModelName: org/m}"
    config = f"models:\n  a: {model}\n  b: {model}\ngroups:\n  both: {{swap: {swap}, members: [a, b]}}\n"
    assert found(repo, {"llama-swap.yaml": config}) == expected


def test_fixes_name_their_server(repo):
    expected = {"a.gpu_memory_utilization": "0.3", "b.gpu_memory_utilization": "0.4"}
    assert fixes(repo, deployment({"a": share(0.6, gpus=[0]), "b": share(0.7, gpus=[0])})) == expected


@pytest.mark.parametrize("tenant", [llama(), sglang()])
def test_a_tenant_without_a_share_is_noted(repo, tenant):
    (note,) = skipped(repo, on_card({"a": share(0.6), "b": tenant}))
    assert "b is not counted on card0" in note["message"]


@pytest.mark.parametrize(
    ("memory", "ram", "expected"),
    [("100.5 GiB", "100.5 GiB", LIKELY_OVER), ("100 GiB", "100 GiB", []), ("120 GiB", "256 GiB", [])],
)
def test_a_large_card_of_the_size_of_ram_is_unified(repo, memory, ram, expected):
    host = {"ram": ram, "gpus": {"card0": {"memory": memory, "runs": ["llm"]}}}
    assert found(repo, deployment(share(0.9, flags="--kv-offloading-size 30"), host=host)) == expected


def test_a_lone_tenant_needs_no_share(repo):
    assert skipped(repo, on_card({"a": llama()})) == []


def test_a_port_that_is_published_in_the_long_form_is_taken_in_turns(repo):
    server = vllm(gpus=[0], ports=[{"published": "80", "target": 8000}])
    assert found(repo, deployment({"a": server, "b": server})) == []


def test_a_server_that_is_in_no_scenario_is_checked_by_itself(repo):
    files = on_card({"a": share(0.5), "b": share(0.95)}, "9 GiB", scenarios={"day": ["a"]})
    assert found(repo, files) == LIKELY_OVER


def test_pods_that_name_one_device_may_be_given_different_cards(repo):
    server = vllm(env={"CUDA_VISIBLE_DEVICES": "0"})
    assert found(repo, {"llm.yaml": "\n---\n".join(kubernetes(server, name) for name in "ab")}) == []


@pytest.mark.parametrize(("unified", "expected"), [(True, OVER), (False, LIKELY_OVER)])
def test_host_memory_comes_out_of_a_unified_card_that_the_server_is_not_on(repo, unified, expected):
    """It is an error only where the ledger says that the card is unified."""
    host = {"ram": "120 GiB", "gpus": {"card0": {"memory": "120 GiB", "reserve": "40 GiB", "unified": unified}}}
    assert found(repo, deployment(vllm("--kv-offloading-size 90 --enable-sleep-mode"), host=host)) == expected


def test_an_over_committed_card_points_at_a_share(repo):
    services = {"a": share(0.8, flags="--kv-offloading-size 1"), "b": llama("--cache-ram 30720")}
    (finding,) = repo.write(on_card(services, unified=True)).findings()
    assert repo.read("compose.yaml").splitlines()[finding["line"] - 1].strip() == '"0.8",'


@pytest.mark.parametrize(("ledger", "count"), [({}, 0), ({"facts": {}}, 1)])
def test_in_a_ledger_a_profile_that_does_not_fit_beside_the_rest_is_noted(repo, ledger, count):
    files = deployment({"a": share(0.6, gpus=[0]), "b": share(0.6, gpus=[0], profiles=["x"])}, **ledger)
    assert [note["message"].endswith("if the profile x is added") for note in notes(repo, files)] == [True] * count


@pytest.mark.parametrize(("profile", "expected"), [("p49", LIKELY_OVER), ("p50", [])])
def test_only_50_profiles_are_summed(repo, profile, expected):
    services = {
        "a": vllm(gpus=[0], profiles=[f"p{index:02}" for index in range(51)]),
        "b": vllm(gpus=[0], profiles=[profile]),
    }
    assert found(repo, deployment(services)) == expected
