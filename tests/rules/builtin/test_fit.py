"""Floors against cards and volumes."""

import json

import pytest
from check_samples import deployment, found, notes, sglang, vllm
from floor_samples import GIB, LLAMA_8B, lock, tensor

CANNOT, UNLIKELY = ["error cannot-fit"], ["warning unlikely-to-fit"]
SHORT = "--max-model-len 8192"


def on_cards(services, card=None, locked=None, **ledger):
    names = ["llm"] if "image" in services else list(services)
    cards = card if isinstance(card, list) else [card or {"memory": "24 GiB"}]
    host = {"gpus": {f"card{n}": each | {"runs": names} for n, each in enumerate(cards)}}
    return deployment(services, host=host, **ledger) | (locked or lock())


def pod(flags="", cards=("nvidia-l4",), volume=None, name="llm", **container):
    term = {"matchExpressions": [{"key": "cloud.google.com/gke-accelerator", "operator": "In", "values": cards}]}
    container |= {"name": "s", "image": vllm()["image"], "args": vllm(flags)["command"]}
    container["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    spec = {"containers": [container]}
    if cards:
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
    if volume:
        spec["volumes"] = [{"name": "v", **volume}]
        container.setdefault("volumeMounts", [{"name": "v", "mountPath": "/root/.cache"}])
    return {
        f"{name}.yaml": json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}, indent=1
        )
    }


def claim(size):
    spec = {"resources": {"requests": {"storage": size}}}
    return {
        "claim.yaml": json.dumps(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "c"}, "spec": spec}
        )
    }


TWO = {"memory": "24 GiB", "count": 2}
CLAIMED = {"persistentVolumeClaim": {"claimName": "c"}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (on_cards(vllm()), CANNOT),
        (on_cards(vllm(SHORT)), []),
        (on_cards(vllm(f"{SHORT} --gpu-memory-utilization 0.5"), {"memory": "32 GiB"}), UNLIKELY),
        (on_cards(vllm("--max-model-len 8193 --gpu-memory-utilization 0.5"), {"memory": "32 GiB"}), CANNOT),
        (on_cards(vllm("--max-model-len auto")), []),
        (on_cards(sglang(), {"memory": "15.25 GiB"}), UNLIKELY),
        (on_cards(sglang("--mem-fraction-static 0.5"), {"memory": "30.5 GiB"}), []),
        (on_cards(vllm(version="")), CANNOT),
        (on_cards(vllm(version="0.34.0"), {"memory": "32 GiB"}), []),
        (on_cards(vllm("-tp 2"), TWO), []),
        (on_cards(vllm("-tp 2"), [{"memory": "24 GiB"}, {"memory": "12 GiB"}]), CANNOT),
        (on_cards(vllm(), [{"memory": "24 GiB"}, {"memory": "48 GiB"}]), []),
        (on_cards(vllm("--cpu-offload-gb 10")), []),
        (on_cards(vllm(f"{SHORT} --gpu-memory-utilization 0.1 --kv-cache-memory-bytes 4G")), []),
        (on_cards(vllm(f"{SHORT} --kv-cache-memory-bytes 10G")), CANNOT),
        (on_cards(vllm("--gpu-memory-utilization 0.1"), locked=lock({"model_type": "bert"})), []),
        (on_cards(vllm(), locked=lock(LLAMA_8B | {"model_type": "unheard_of"})), []),
        (on_cards(vllm(), locked=lock(LLAMA_8B | {"model_type": "unheard_of"}, gib=23)), CANNOT),
        (on_cards(vllm(env={"VLLM_PP_LAYER_PARTITION": "32"})), ["warning cannot-fit"]),
        (on_cards(sglang()), []),
        (on_cards(sglang("--context-length 131072")), ["warning window-above-pool"]),
        (on_cards(sglang("--mem-fraction-static 0.6")), CANNOT),
        (on_cards({"a": sglang(), "b": sglang()}), CANNOT),
        (on_cards({"a": sglang(), "b": sglang()}, TWO), []),
        (on_cards({"a": sglang(), "b": sglang()}, scenarios={"day": ["a"], "night": ["b"]}), []),
        (on_cards({"a": sglang(), "b": vllm(f"{SHORT} --gpu-memory-utilization 0.8")}), CANNOT),
        (on_cards(sglang(replicas=2)), CANNOT),
        (on_cards(sglang(), {"memory": "24 GiB", "reserve": "10 GiB"}), CANNOT),
        (pod() | lock(), CANNOT),
        (pod(cards=["nvidia-l4", "nvidia-h100-80gb"]) | lock(), UNLIKELY),
        (pod("--max-model-len 49152") | lock(), UNLIKELY),
        (pod(SHORT, volume={"emptyDir": {"sizeLimit": "10Gi"}}) | lock(), CANNOT),
        (pod(SHORT, volume={"emptyDir": {"sizeLimit": "16Gi"}}) | lock(), []),
        (pod(SHORT, volume={"emptyDir": {"sizeLimit": "1Gi"}}, env=[{"name": "HF_HOME", "value": "/m"}]) | lock(), []),
        (pod(SHORT, volume=CLAIMED) | claim("10Gi") | lock(), UNLIKELY),
        (pod(SHORT, volume=CLAIMED) | pod(SHORT, volume=CLAIMED, name="twin") | claim("20Gi") | lock(), []),
    ],
)
def test_verdicts(repo, files, expected):
    assert [each for each in found(repo, files) if "fit" in each or "pool" in each] == expected


def quantized(**scheme):
    return lock(LLAMA_8B | {"quantization_config": scheme}, gib=5)


@pytest.mark.parametrize(
    ("service", "product", "locked", "severity"),
    [
        (vllm(f"{SHORT} --dtype bfloat16"), "T4", lock(gib=5), "error"),
        (vllm(f"{SHORT} --dtype bfloat16"), "A10", lock(gib=5), None),
        (vllm(f"{SHORT} --dtype bfloat16"), "MI300X", lock(gib=5), None),
        (vllm(SHORT), "T4", lock(gib=5), None),
        (vllm(SHORT, "0.8.5"), "T4", lock(gib=5), "error"),
        (vllm(SHORT), "T4", quantized(quant_method="fp8"), None),
        (vllm(SHORT, "0.13.0"), "T4", quantized(quant_method="fp8"), "error"),
        (vllm(SHORT), "RTX 3090", quantized(quant_method="modelopt", quant_algo="NVFP4"), None),
        (vllm(SHORT), "RTX 3090", quantized(quant_method="modelopt", quant_algo="FP8"), "error"),
        (vllm(SHORT, "0.27.0"), "RTX 3090", quantized(quant_method="modelopt", quant_algo="FP8"), None),
        (vllm(SHORT, ""), "T4", quantized(quant_method="mxfp4"), "warning"),
        (sglang(), "V100 32GB", lock(gib=5), "error"),
    ],
)
def test_a_card_that_is_too_old(repo, service, product, locked, severity):
    old = [each for each in found(repo, on_cards(service, {"product": product}, locked)) if "too-old" in each]
    assert old == ([f"{severity} card-too-old"] if severity else [])


def test_fixes_move_a_default_window_and_a_word_and_never_take_the_whole_card(repo):
    (finding,) = repo.write(on_cards(vllm(), {"memory": "32 GiB"})).findings()
    assert {fix["knob"]: fix["value"] for fix in finding["fixes"]} == {
        "max_model_len": "113664",
        "kv_cache_dtype": "fp8",
    }


def test_scan_and_pins_show_the_floor(repo):
    (server,) = repo.write(on_cards(vllm(SHORT))).json("scan")["servers"]
    assert server["memory"] == {"weights": 15 * GIB, "cache": GIB}
    repo.run("update")
    assert "llm.memory.gpu: 16 GiB\n" in repo.read("ledger.pins.yaml")


def test_a_floor_never_settles_a_guard_on_the_pool(repo):
    repo.write(on_cards(vllm(SHORT), guards={"pool": "llm.observed.kv_pool >= llm.window"}))
    assert repo.ledger()["guards"]["pool"]["verdict"] != "holds"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (pod() | pod(name="twin"), "for 2 servers, GPU memory is not checked, as the models are not locked"),
        (pod(cards=()) | pod(cards=(), name="twin") | lock(), "for 2 servers, GPU memory is not checked, as no card"),
        (pod() | lock(LLAMA_8B | {"model_type": "odd"}), "only the weights are counted, as the layers of odd have not"),
    ],
)
def test_what_is_not_checked_is_said_once(repo, files, words):
    (note,) = [note for note in notes(repo, files) if note["rule"] == "fit-unchecked"]
    assert note["message"].startswith(words)


def test_explain_draws_the_floor_against_the_card(repo):
    shown = repo.write(pod(SHORT) | lock()).run("explain", "memory.gpu").out
    assert "[AAA" in shown and "its share of one L4 24GB  22.08 GiB" in shown


def test_diff_shows_a_floor_move_and_does_not_call_its_formula_a_changed_check(repo):
    repo.write(on_cards(vllm(SHORT), TWO)).commit()
    shown = repo.write(on_cards(vllm(f"{SHORT} -tp 2"), TWO)).run("diff", "HEAD").out
    assert "16 GiB -> 8 GiB" in shown and "loaded_weights /" not in shown


def test_the_arithmetic_of_a_cache_is_not_masked_as_a_secret(repo):
    files = on_cards(vllm(), locked=lock(tensors=[tensor("mtp.weight", 1)]), card={"memory": "16 GiB"})
    assert "per_token = 131,072 * 131,072 B" in " ".join(repo.write(files).run("check").out.split())


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        (vllm(f"{SHORT} --kv-cache-memory-bytes 1G"), CANNOT),
        (vllm(f"{SHORT} --kv-cache-memory-bytes 1G --enable-sleep-mode"), ["warning cannot-fit"]),
        (sglang("--enable-memory-saver"), ["warning cannot-fit"]),
    ],
)
def test_servers_that_can_sleep_may_take_turns(repo, service, expected):
    assert found(repo, on_cards({"one": service, "two": service})) == expected


@pytest.mark.parametrize("files", [pod, lambda flags: on_cards(vllm(flags))], ids=["lone", "ledger"])
def test_the_pages_draw_a_floor_and_never_say_that_it_holds(repo, files):
    page = repo.write(files(SHORT) | lock()).run("check", "--format", "html").out
    assert page.count("16 GiB against a limit of 22.08 GiB") == 2 and "? at most 6.08 GiB spare" in page
    repo.commit()
    page = repo.write(files("")).run("diff", "HEAD", "--format", "html").out
    assert page.index("at most 6.08 GiB spare") < page.index("31 GiB against a limit of 22.08 GiB")
    assert "at least 8.92 GiB short" in page and page.count("<figure>") == 2
