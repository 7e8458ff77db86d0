"""The host's cards, RAM and TTM limit, and the processes on its cards."""

import os

import pytest
from live_samples import CARDS, compose, container, verified, vllm

L4 = "0, NVIDIA L4, 23034 MiB, 21000 MiB, 1600 MiB\n"
NO_PROCESS = 2**22 + 1


def deploy(repo, machine, host="", apps="", cards=L4, others=(), sources=""):
    port = machine.serve(vllm()).port
    repo.write({"compose.yaml": compose(port)})
    if host:
        repo.write(
            {
                "ledger.yaml": f"version: 1\nsources:\n  llm: {{file: compose.yaml, server: llm}}\n{sources}host: {host}\n"
            }
        )
    machine.docker(container(port, pid=os.getppid()), *others)
    own = f"GPU-a, {os.getpid()}, 20000, VLLM::EngineCore\n"
    machine.program("nvidia-smi", {"--query-gpu": CARDS + cards, "--query-compute-apps": own + apps})
    machine.file("proc/meminfo", "MemTotal:       65000000 kB\nMemAvailable:   30000000 kB\n")


@pytest.mark.parametrize(
    ("host", "code", "said"),
    [
        ("{ram: 64 GiB, gpus: {a: {product: L4}}}", 0, ""),
        ("{gpus: {a: {memory: 24 GiB}}}", 0, ""),
        ("{gpus: {a: {product: the small one, memory: 24 GiB}}}", 0, ""),
        ("{ram: 128 GiB}", 1, "RAM is 61.99 GiB"),
        ("{ram: 32 GiB}", 0, "RAM is 61.99 GiB"),
        ("{gpus: {a: {product: RTX 4090}}}", 1, "product of a is NVIDIA L4"),
        ("{gpus: {a: {memory: 48 GiB}}}", 1, "memory of a is 22.49 GiB"),
        ("{gpus: {a: {product: L4, count: 2}}}", 1, "number of cards is 1"),
    ],
)
def test_sizes(repo, machine, host, code, said):
    deploy(repo, machine, host)
    result, messages = verified(repo)
    assert (result, [said in message for message in messages]) == (code, [True] * bool(said)), messages


def test_a_card_that_the_ledger_misnames_is_no_pass(repo, machine):
    deploy(repo, machine, "{gpus: {a: {product: RTX 9999}}}")
    assert (verified(repo)[0], verified(repo, "host")[0]) == (2, 2)


def test_a_host_of_which_nothing_was_compared_is_not_said_to_match(repo, machine):
    deploy(repo, machine)
    (machine.folder / "bin/nvidia-smi").unlink()
    assert (repo.json("verify")["hosts"], verified(repo, "host")[0]) == ([], 2)


def test_cards_are_paired_in_any_order(repo, machine):
    cards = L4 + "1, NVIDIA GeForce RTX 3060, 12288 MiB, 1 MiB, 12000 MiB\n"
    deploy(repo, machine, "{gpus: {a: {product: RTX 3060 12GB}, b: {product: L4}}}", cards=cards)
    assert verified(repo, "host") == (0, [])


@pytest.mark.parametrize(
    ("host", "apps", "severity"),
    [
        ("", f"GPU-a, {NO_PROCESS}, 4000, python3 --token hunter2", "error"),
        ("", f"GPU-a, {NO_PROCESS}, [N/A], python3", "warning"),
        ("", f"GPU-a, {NO_PROCESS}, 200, python3", "note"),
        ("", f"GPU-b, {NO_PROCESS}, 4000, python3", "note"),
        ("{gpus: {a: {product: L4, reserve: 4 GiB}}}", f"GPU-a, {NO_PROCESS}, 4000, python3", "note"),
    ],
)
def test_a_process_that_nobody_declared(repo, machine, host, apps, severity):
    deploy(repo, machine, host, apps, L4 + "1" + L4[1:])
    (finding,) = repo.json("verify")["findings"]
    assert (finding["rule"], finding["severity"]) == ("live-differs", severity)
    assert finding["message"].startswith(f"python3 (pid {NO_PROCESS}) holds")


def test_the_projects_other_services_and_the_repositorys_units_are_declared(repo, machine):
    apps = f"GPU-a, {NO_PROCESS}, 4000, whisper\nGPU-a, {NO_PROCESS + 1}, 4000, comfy"
    deploy(repo, machine, apps=apps, others=[container(machine.closed_port(), service="whisper", pid=NO_PROCESS)])
    machine.file(f"proc/{NO_PROCESS + 1}/cgroup", "0::/system.slice/comfy.service\n")
    assert verified(repo)[0] == 1
    repo.write({"comfy.service": "[Service]\nExecStart=/opt/comfy\n"})
    assert verified(repo) == (0, [])


def test_amd_smi(repo, machine):
    deploy(repo, machine, "{gpus: {a: {memory: 32 GiB}}}")
    (machine.folder / "bin/nvidia-smi").unlink()
    usage = [{"gpu": 0, "mem_usage": {"total_vram": {"value": 32624, "unit": "MB"}}}]
    info = {"pid": NO_PROCESS, "name": "miner", "memory_usage": {"vram_mem": {"value": 2**32, "unit": "B"}}}
    lists = [[{"process_info": info}], [{"process_info": "No running processes detected"}]]
    listed = [{"gpu": index, "process_list": each} for index, each in enumerate(lists)]
    machine.program("amd-smi", {"metric": {"gpu_data": usage}, "process": listed})
    code, (message,) = verified(repo)
    assert (code, message.startswith(f"miner (pid {NO_PROCESS}) holds 4,096 MiB")) == (1, True)


def test_a_declared_card_with_no_program_to_ask_is_no_pass(repo, machine):
    deploy(repo, machine, "{gpus: {a: {product: L4}}}")
    (machine.folder / "bin/nvidia-smi").unlink()
    assert verified(repo) == (2, ["host is not verified: neither nvidia-smi nor amd-smi is on PATH"])
    assert verified(repo, "llm") == (0, [])


@pytest.mark.parametrize("host", ["", "{kernel: boot}"])
@pytest.mark.parametrize(
    ("module", "pages", "code"), [("ttm", 6291456, 0), ("amdttm", 6291456, 0), ("ttm", 8125000, 1), ("x", 1, 2)]
)
def test_the_ttm_limit(repo, machine, host, module, pages, code):
    deploy(repo, machine, host, sources="  boot: {file: grub, as: kernel}\n")
    repo.write({"grub": 'GRUB_CMDLINE_LINUX="ttm.pages_limit=6291456"\n'})
    machine.file(f"sys/module/{module}/parameters/pages_limit", f"{pages}\n")
    assert verified(repo)[0] == code
    assert code != 1 or repo.json("verify")["findings"][0]["path"] == "grub"
