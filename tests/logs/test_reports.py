"""Every report here is composed, in its program's format."""

import json
import textwrap
import tracemalloc

import pytest

from pinledger.ledger.observations.engine_logs import line_classes, log_formats
from pinledger.logs.line_class import LineClass
from pinledger.logs.reports import read_output

MIB = 2**20
TABLE = """
    | NVIDIA-SMI 610.12       KMD Version: 610.12      CUDA UMD Version: 13.3     |
    | GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
    |   0  NVIDIA RTX PRO 6000 Blac...    Off |   00000000:01:00.0 Off |                  Off |
    | 30%   31C    P8             11W /  300W |    1200MiB /  97887MiB |      0%      Default |
    |   1  NVIDIA A100-SXM4-40GB          On  |   00000000:02:00.0 Off |                   On |
    | N/A   31C    P0             50W /  400W |                  N/A   |     N/A      Default |
    | MIG devices:                                                                            |
    |  1    1   0   0  |              37MiB / 19968MiB    | 42      0 |  3   0    2    0    0 |
    |                  |               0MiB / 32767MiB    |           |                       |
    | Processes:                                                                              |
    |    0   N/A  N/A      4242      C   python                                      1100MiB |
"""
AMD_JSON = [
    {"gpu": index, "mem_usage": {f"{name}_vram": {"value": size, "unit": "MB"} for name, size in sizes.items()}}
    for index, sizes in enumerate([{"total": 900, "used": 100, "total_visible": 5}, {"total": 800, "free": 7}])
]
AMD = {0: {"total": 900, "used": 100}, 1: {"total": 800, "free": 7}}
CARDS = {
    "table": (TABLE, {0: {"total": 97887, "used": 1200}, 1: {}}),
    "csv": (
        "name, memory.free [MiB], memory.total [MiB]\nNVIDIA GB10, [N/A], [N/A]\nNVIDIA H200, 5 MiB, 143771 MiB\n",
        {0: {}, 1: {"total": 143771, "free": 5}},
    ),
    "csv with no figure in a row": ("memory.total [MiB]\n[N/A]\n900 MiB\n", {0: {}, 1: {"total": 900}}),
    "csv by index, without units": ("index, memory.used [MiB]\n3, 12\n", {3: {"used": 12}}),
    "csv sampled twice": ("memory.used [MiB]\n12 MiB\nmemory.used [MiB]\n15 MiB\n", {0: {"used": 15}}),
    "rocm-smi": (
        f"GPU[1]\t\t: VRAM Total Memory (B): {900 * MIB}\nGPU[1]\t\t: VRAM Total Used Memory (B): {MIB}\n"
        f"GPU[1]\t\t: VIS_VRAM Total Memory (B): {MIB}\nGPU[1]\t\t: GTT Total Memory (B): {MIB}\n",
        {1: {"total": 900, "used": 1}},
    ),
    "rocm-smi json": (json.dumps({"card2": {"VRAM Total Memory (B)": str(9 * MIB)}}), {2: {"total": 9}}),
    "rocm-smi csv": (f"device,VRAM Total Used Memory (B)\ncard1,{3 * MIB}\n", {1: {"used": 3}}),
    "amd-smi": (
        "GPU: 0\n  MEM_USAGE:\n    TOTAL_VRAM: 900 MB\n    USED_VRAM: 100 MB\n    TOTAL_VISIBLE_VRAM: 5 MB\n"
        "GPU: 1\n  MEM_USAGE:\n    TOTAL_VRAM: 800 MB\n    USED_VRAM: N/A\n    FREE_VRAM: 7 MB\n",
        AMD,
    ),
    "amd-smi json": (json.dumps(AMD_JSON), AMD),
    "amd-smi indented json": (json.dumps(AMD_JSON, indent=4), AMD),
    "amd-smi csv": ("gpu,total_vram,used_vram,free_vram\n0,900,100,N/A\n1,800,N/A,7\n", AMD),
    "amd-smi table": (
        "| BDF                        GPU-Name | Mem-Uti   Temp   UEC       Power-Usage |\n"
        "| GPU  HIP-ID  OAM-ID  Partition-Mode | GFX-Uti    Fan               Mem-Usage |\n"
        "| 0000:01:00.0    AMD Instinct MI300X | 0 %      40 C    0           100/750 W |\n"
        "|   0       1       3        SPX/NPS1 | 0 %        N/A              100/900 MB |\n"
        "| 0000:02:00.0    AMD Radeon Graphics | N/A        N/A   0                 N/A |\n"
        "|   1       0     N/A             N/A | N/A        N/A                5/512 MB |\n"
        "|    0       4242  python               2.0 MB   90.0 MB    95.0 MB      0.0 % |\n",
        {0: {"total": 900, "used": 100}, 1: {"total": 512, "used": 5}},
    ),
    "amd-smi monitor in MB": ("gpu,vram_used,vram_total\n0,100,900\n", {0: {"total": 900, "used": 100}}),
    "amd-smi static": (
        "GPU: 0\n  VRAM:\n    TYPE: HBM\n    VENDOR: N/A\n    SIZE: 900 MB\n  CACHE_INFO:\n    SIZE: 4 MB\n",
        {0: {"total": 900}},
    ),
}
METRICS = """
    # HELP vllm:num_preemptions_total Cumulative number of preemptions.
    vllm:num_preemptions_total{engine="0"} 1.0
    vllm:num_preemptions_total{engine="1"} 2e+01
    vllm:num_preemptions_total{engine="0"} 3.0
    vllm:num_preemptions_created{engine="0"} 1.7e+09
    vllm:request_num_preemptions_sum{engine="0"} 500.0
    vllm:cache_config_info{engine="0",kv_cache_max_concurrency="2.5",kv_cache_size_tokens="900",num_gpu_blocks="9"} 1.0
    vllm:cache_config_info{engine="1",kv_cache_max_concurrency="2.2",kv_cache_size_tokens="800",num_gpu_blocks="9"} 1.0
"""


def read(repo, text):
    return repo.write({"a.txt": text}).json("read", "a.txt", "--as", "log")


@pytest.mark.parametrize("name", CARDS)
def test_a_report_of_cards_is_read(repo, name):
    text, expected = CARDS[name]
    cards = {
        card.pop("index"): {key: size / MIB for key, size in card.items() if key != "model"}
        for card in read(repo, text)["gpus"]
    }
    assert cards == expected


@pytest.mark.parametrize("name", CARDS)
def test_the_recorded_lines_of_cards_read_like_the_report(repo, name):
    text, expected = CARDS[name]
    sizes = {f"c{index}_{key}": (index, key, size) for index, card in expected.items() for key, size in card.items()}
    values = {name: f"host.observed.gpus[{index}].{key}" for name, (index, key, _) in sizes.items()}
    repo.write({"ledger.yaml": json.dumps({"version": 1, "values": values, "guards": {"g": "1 < 2"}})})
    assert repo.run("observe", "host", stdin=textwrap.dedent(text)).code == 0
    found = repo.ledger()["values"]
    assert {name: found[name]["low"] / MIB for name in sizes} == {name: size for name, (*_, size) in sizes.items()}


@pytest.mark.parametrize(
    "text", ["gpu,vram_used,vram_total\n0,0.3,192.0\n", '[{"gpu": 0, "vram_total": {"value": 192.0, "unit": "GB"}}]']
)
def test_the_rounded_gigabytes_of_amd_smi_monitor_are_no_reading(repo, text):
    assert [card for card in read(repo, text)["gpus"] if card.get("total") or card.get("used")] == []


def test_metrics_add_each_engines_last_counter_and_take_the_smallest_pool(repo):
    assert read(repo, METRICS)["reports"] == {"metrics": {"preemptions": 23, "kv_pool": 800, "concurrency": 2.2}}


def test_blocks_in_metrics_are_no_pool(repo):
    text = 'vllm:cache_config_info{block_size="16",kv_cache_size_tokens="None",num_gpu_blocks="9"} 1.0'
    assert read(repo, text)["reports"] == {"metrics": {}}


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        (
            "MemTotal:  900 kB\nMemAvailable: 700 kB\nCached:   500 kB\nSwapCached: 3 kB\nHugePages_Total: 4\n",
            {"meminfo": {"ram": 900 * 1024, "mem_available": 700 * 1024, "page_cache": 500 * 1024}},
        ),
        ("file 900\nshmem 7\nfile_mapped 5\nactive_file 4\n", {"memory.stat": {"page_cache": 900, "shmem": 7}}),
        ("cache 5\nrss 3\ntotal_cache 900\n", {"memory.stat": {"page_cache": 900}}),
        ("reading file 3\n", {}),
    ],
)
def test_host_memory_is_read(repo, text, readings):
    assert read(repo, text)["reports"] == readings


class Repeating:
    def __init__(self, data, size):
        self.data, self.left = data, size

    def read(self, size):
        self.left -= size
        return self.data * (size // len(self.data)) if self.left >= 0 else b""


@pytest.mark.parametrize("data", [b"x", b"Using max model len 1 " + b"x" * 200_000, b"a line" * 99 + b"\n"])
def test_memory_does_not_grow_with_the_input(data):
    tracemalloc.start()
    read_output(Repeating(data, 12 * MIB), line_classes(), log_formats().values())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * MIB


@pytest.mark.parametrize(
    ("pattern", "mark"),
    [
        (r"pool: (?P<a>\d+) tokens here", " tokens here"),
        (r"colou?r", "colo"),
        (r"(?:a long one|another) b\.c", " b.c"),
        (r"x(?: a long one)? yz", " yz"),
        (r"(?<!a long one )ab", "ab"),
        (r"[long class\]]ab{2}", "a"),
        (r"one|two", ""),
        (r"(?i)pool", ""),
        (r"\x41bcd", ""),
    ],
)
def test_a_mark_is_text_that_every_match_holds(pattern, mark):
    assert LineClass("test", pattern).mark == mark


def test_every_shipped_class_has_a_mark_that_is_rare():
    assert [line_class.pattern for line_class in line_classes() if len(line_class.raw_mark) < 5] == []
