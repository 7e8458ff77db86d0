"""Each line of `vllm_refusals.txt` is stopped, and passes once it is mended."""

import re
from pathlib import Path

import pytest
from check_samples import deployment, found, vllm
from refusals.vllm_models import MODELS

ROWS = re.findall(r"^[0-9].*", Path(__file__).with_name("vllm_refusals.txt").read_text(), re.MULTILINE)
VARIANTS = {
    "latent-sparse": MODELS["latent"] | {"model_type": "deepseek_v32"},
    "two-mtp-layers": MODELS["latent"] | {"num_nextn_predict_layers": 2},
}
RARE = {"model_type": "rare", "ple_layer_ids": [1], "engram_layer_ids": [1], "unlimited_ocr2": True}
RARE |= {"canvas_length": 32, "num_attention_heads": 64, "num_key_value_heads": 4}
SHORT = {
    "SYNTHETIC": "NGRAM -sc.rejection_sample_method synthetic",
    "NGRAM": "-sc.method ngram -sc.num_speculative_tokens 3",
    "EAGLE": "-sc.method eagle -sc.model org/d -sc.num_speculative_tokens 3",
    "WATERMARK": "--watermark-config.key 1 --watermark-config.algorithm dual_key_gumbel",
    "NIXL": "KV_BOTH NixlConnector",
    "HISPARSE": "KV_BOTH HiSparseConnector --kv-transfer-config.kv_connector_extra_config.host_pool_gib 8",
    "KV_BOTH": "--kv-transfer-config.kv_role kv_both --kv-transfer-config.kv_connector",
    "DBO": "--enable-dbo --all2all-backend deepep_low_latency",
    "UBATCH": "--ubatch-size 2 --all2all-backend nixl_ep",
    "ELASTIC": "-dp 2 -ep --enable-eplb --enable-elastic-ep",
    "PEERS": "--engram-config.peer_group_size 2 --engram-config.peer_group_store /s",
    "TORCH": "--profiler-config.profiler torch --profiler-config.torch_profiler_dir /p",
    "PROTON": "--profiler-config.profiler proton --profiler-config.proton_profiler_dir /p",
    "MULTI_PORT": "-dp 4 -dpl 2 --data-parallel-multi-port-external-lb",
}
VARIABLE = re.compile(r"\b([A-Z][A-Z0-9_]+)=(\w+)")


def both_lines(row):
    """Return a row's release, its model's config, its refused line and its mended line."""
    version, model, line = row.partition(" #")[0].split(" ", 2)
    for name, words in SHORT.items():
        line = re.sub(rf"\b{name}\b", words, line)
    config = None if model == "-" else (MODELS | VARIANTS).get(model, RARE | {"architectures": [model]})
    return version, config, re.sub(r"\(.*?\)|[<>]", "", line), re.sub(r"<.*?>|[()]", "", line)


@pytest.mark.parametrize("row", ROWS)
def test_a_refused_line_is_stopped_and_its_mended_line_passes(repo, row):
    version, config, *lines = both_lines(row)
    servers = (vllm(VARIABLE.sub("", line), version, env=dict(VARIABLE.findall(line))) for line in lines)
    refused, mended = (found(repo, deployment(server, config)) for server in servers)
    assert [finding.split()[0] for finding in refused] == ["warning" if row.endswith("# likely") else "error"]
    assert mended == []


@pytest.mark.parametrize("version", ["0.13.0", "0.30.0"])
def test_deepseek_drafts_in_a_pipeline_in_other_releases(repo, version):
    server = vllm("-pp 2 --speculative-config.method mtp --speculative-config.num_speculative_tokens 1", version)
    assert found(repo, deployment(server, MODELS["latent"])) == []
