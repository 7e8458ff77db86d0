"""Whatever the flags, the model and the host, the checks end in findings."""

import shutil

from check_samples import DENSE, LMCACHE, deployment, llama, sglang, vllm
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NUMBERED = {
    vllm: "-tp -pp -dp -dpl -dcp -pcp --nnodes --max-model-len --max-num-seqs --max-num-batched-tokens --swap-space "
    "--cpu-offload-gb --kv-offloading-size --kv-cache-memory-bytes --gpu-memory-utilization --num-gpu-blocks-override "
    "--long-prefill-token-threshold --data-parallel-rank --hf-overrides --kv-transfer-config --config --device-ids",
    sglang: "--tp --dp --pp-size --nnodes --node-rank --context-length --max-total-tokens --hicache-size --page-size "
    "--hicache-ratio --chunked-prefill-size --mem-fraction-static --cpu-offload-gb --base-gpu-id",
    llama: "-c -np --cache-ram --ctx-checkpoints --kv-unified-per-slot -ctk -ctv -fa --rope-scale",
}
SWITCHES = {
    vllm: ["--no-enable-chunked-prefill", "-ep", "--disable-sliding-window", "--data-parallel-external-lb", LMCACHE],
    sglang: ["--enable-hierarchical-cache", "--enable-dp-attention", "--enable-lmcache", "--disable-radix-cache"],
    llama: ["--kv-unified", "--no-kv-unified", "--mlock", "-ctv q8_0", "-fa off", "--swa-full"],
}
VERSIONS = {vllm: ["0.6.6", "0.10.2", "0.22.0", "0.35.0", None], sglang: ["0.4.8", "0.5.5", "1.0.1"]}
VALUES = st.sampled_from(["0", "1", "2", "3", "-1", "0.5", "4096", "9" * 18, "x", "${OUTSIDE}"])
HOST = {"ram": "120 .. 128 GiB", "kernel": "boot"}


@st.composite
def servers(draw):
    make = draw(st.sampled_from(list(NUMBERED)))
    flags = draw(st.dictionaries(st.sampled_from(NUMBERED[make].split()), VALUES, max_size=4))
    words = [f"{flag} {value}" for flag, value in flags.items()] + draw(st.lists(st.sampled_from(SWITCHES[make])))[:2]
    more = {
        "gpus": st.just([0]),
        "mem_limit": st.just("8g"),
        "ipc": st.none(),
        "replicas": st.integers(0, 2),
        "devices": st.just(["/dev/kfd"]),
        "ulimits": st.just({"memlock": 1024}),
        "env": st.sampled_from([{"CUDA_VISIBLE_DEVICES": devices} for devices in ("0", "1,\u00b2", None)]),
    }
    version = {"version": draw(st.sampled_from(VERSIONS[make]))} if make in VERSIONS else {}
    return make(" ".join(words), **version, **draw(st.fixed_dictionaries({}, optional=more)))


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(first=servers(), second=servers(), runs=st.sampled_from([[], ["a"], ["a", "b"]]), unified=st.booleans())
def test_no_check_crashes(repo, first, second, runs, unified):
    shutil.rmtree(repo.root)
    host = HOST | {"gpus": {"card": {"memory": "24 GiB", "reserve": "1 GiB", "runs": runs, "unified": unified}}}
    files = deployment({"a": first, "b": second}, DENSE, sources={"boot": "cmdline"}, host=host)
    findings = repo.write(files | {"cmdline": "ttm.pages_limit=1048576\n"}).findings()
    assert [finding for finding in findings if finding["rule"] in ("rule-crashed", "formula-invalid")] == []


def test_no_check_rests_on_a_host_fact_that_has_gone_stale(repo):
    stale = {"value": "24 GiB", "under": {"llm.slots": 1}}
    host = {"ram": stale, "kernel": "boot", "gpus": {"card": {"memory": stale, "runs": ["llm"]}}}
    files = deployment(vllm("--max-num-seqs 4096 --kv-offloading-size 30"), sources={"boot": "cmdline"}, host=host)
    assert repo.write(files | {"cmdline": "ttm.pages_limit=25165824\n"}).rules() == []
