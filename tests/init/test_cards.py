import io
import json
import os
import sys

import pytest
import yaml
from floor_samples import lock

from pinledger.commands.main import main
from pinledger.init.readme import mentions_in

SERVER = {"run.sh": "vllm serve org/m --max-model-len 8192\n"}


def cards(repo, files, *arguments, path="ledger.yaml"):
    repo.write(files).run("init", *arguments)
    return list(yaml.safe_load(repo.read(path)).get("host", {}).get("gpus", {}).values())


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("Runs on 2x NVIDIA RTX 3090 24GB.", [("RTX 3090", 2)]),
        ("| GPU | **4\u00d7RTX 4090** |", [("RTX 4090", 4)]),
        ("Two RTX 3090s, and a GeForce RTX 5060 Ti x3", [("RTX 3090", 2), ("RTX 5060 Ti", 3)]),
        ("Made for the DGX Spark (128 GB)", [("GB10", 1)]),
        ("GPU: Radeon RX 7900 XTX", [("RX 7900 XTX", 1)]),
        ("2x\u00a0RTX\u00a03090", [("RTX 3090", 2)]),
        ("One L4 GPU is enough", [("L4", 1)]),
        ("An L4 load balancer on port 8000, with an M2 disk", []),
        ("The GPU server listens on 8000 and 4000", []),
        ("See [the list](https://example.com/gpu/rtx-4090)", []),
    ],
)
def test_the_cards_that_a_line_names(line, found):
    assert [(one.sizes[0].family, one.number) for one in mentions_in("README.md", line)] == found


def test_a_readme_gives_a_guess_that_never_errs(repo):
    readme = b"\xef\xbb\xbf# Rig\r\n\r\nAn RTX 3060. It replaced a GTX 1080.\r\nThe RTX 3060 is quiet.\r\n"
    assert cards(repo, SERVER | lock() | {"README.md": readme}) == [{"product": "RTX 3060 12GB", "guess": "README.md"}]
    assert [(found["severity"], found["rule"]) for found in repo.findings()] == [("warning", "cannot-fit")]
    assert repo.run("check").code == 0
    assert repo.edit("ledger.yaml", ", guess: README.md", "").run("check").code == 1


def test_a_bump_past_a_guessed_card_warns_and_outdates_the_pins(repo):
    cards(repo, SERVER | lock() | {"README.md": "RTX 4090"})
    result = repo.edit("run.sh", "8192", "131072").run("check")
    assert (result.code, "warning[run-fits-card]" in result.out) == (3, True)


def test_a_guess_has_the_make_and_the_number_that_the_servers_need(repo):
    files = {"run.sh": "HIP_VISIBLE_DEVICES=0,1 vllm serve m -tp 2\n", "README.md": "RTX 4090, RTX 4090, MI300X"}
    assert cards(repo, files) == [{"product": "MI300X 192GB", "count": 2, "guess": "README.md"}]


def test_this_machine_comes_before_the_readme_unless_it_has_too_few_cards(repo, reports):
    reports["nvidia-smi"] = "index, name, memory.total [MiB]\n0, NVIDIA GeForce RTX 3060, 8192 MiB\n"
    files = {"README.md": "RTX 4090", "a/run.sh": SERVER["run.sh"], "b/run.sh": "vllm serve m -tp 2\n"}
    assert cards(repo, files, "a", path="a/ledger.yaml") == [
        {"product": "RTX 3060 8GB", "guess": "the machine that ran init"}
    ]
    assert cards(repo, {}, "b", path="b/ledger.yaml")[0]["guess"] == "README.md"


def test_a_card_with_no_name_gives_its_memory(repo, reports):
    reports["amd-smi"] = (
        "GPU: 0\n  MEM_USAGE:\n    TOTAL_VRAM: 24560 MB\nGPU: 1\n  MEM_USAGE:\n    TOTAL_VRAM: 512 MB\n"
    )
    assert cards(repo, SERVER) == [{"memory": "24560 MiB", "guess": "the machine that ran init"}]


@pytest.mark.parametrize(
    ("texts", "found"),
    [
        (["2x RTX 4090"], [{"product": "RTX 4090 24GB", "count": 2}]),
        (["48GiB"], [{"memory": "48 GiB"}]),
        (["L4", "3 x T4"], [{"product": "L4 24GB"}, {"product": "T4 16GB", "count": 3}]),
    ],
)
def test_the_flag_is_no_guess(repo, texts, found):
    assert cards(repo, SERVER | {"README.md": "RTX 3090"}, *(f"--gpu={text}" for text in texts)) == found


@pytest.mark.parametrize(("text", "said"), [("RTX 3060", "several sizes"), ("RTX 4091", "did you mean"), ("", "24GiB")])
def test_a_wrong_card_is_refused_before_anything_is_written(repo, text, said):
    result = repo.write(SERVER).run("init", "--gpu", text)
    assert (result.code, said in result.out, os.listdir(repo.root)) == (2, True, ["run.sh"])


def test_a_selector_comes_first(repo):
    container = {"name": "s", "image": "vllm/vllm-openai:v0.22.0", "resources": {"limits": {"nvidia.com/gpu": 2}}}
    spec = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}, "containers": [container]}
    files = {"llm.yaml": json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "llm"}, "spec": spec})}
    found = cards(repo, files, "--gpu", "T4", path="ledgers/nvidia-l4.ledger.yaml")
    assert found == [{"product": "L4 24GB", "count": 2}]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("typed", "is_locked", "is_guess"), [("y\nn\n", True, True), ("\nyes\n", False, False), ("", False, True)]
)
def test_a_terminal_is_offered_the_lock_and_the_guess(repo, monkeypatch, typed, is_locked, is_guess):
    repo.write({"run.sh": "vllm serve /models/absent --max-model-len 8192\n", "README.md": "RTX 4090"})
    monkeypatch.chdir(repo.root)
    monkeypatch.setattr(sys, "stdin", Terminal(typed))
    monkeypatch.setattr(sys, "stderr", asked := Terminal())
    assert main(["init"]) == 0
    assert asked.getvalue().count("[y/N]") == 2
    assert ((repo.root / "models.lock.yaml").exists(), "guess:" in repo.read("ledger.yaml")) == (is_locked, is_guess)
