import pytest
from check_samples import deployment, fixes, found, notes, vllm

from pinledger.discovery.kernel_files import sets_ttm
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace

IGNORED, LIKELY_IGNORED = ["error ttm-not-applied"], ["warning ttm-not-applied"]
UNITS, ABOVE, PINNED = ["warning ttm-units"], ["warning ttm-above-limit"], ["warning ttm-below-pinned"]
GIB = 262144


def grub(parameters):
    return f'GRUB_CMDLINE_LINUX_DEFAULT="quiet {parameters}"\n'


def through_ttm(flags, **service):
    return vllm(flags, devices=["/dev/kfd"], environment={"HSA_USERPTR_FOR_PAGED_MEM": "0"}, **service)


def host(parameters, server=None, ram="128 GiB", **ledger):
    files = deployment(server or vllm(), sources={"boot": "grub"}, host={"ram": ram, "kernel": "boot"}, **ledger)
    return files | {"grub": grub(parameters)}


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        (f"ttm.pages_limit={96 * GIB} ttm.page_pool_size={96 * GIB} amdgpu.gttsize=98304", []),
        (f"ttm.pages-limit={96 * GIB} amdgpu.gttsize=-1 amdgpu.gartsize=512 ttm.page_pool_size=0", []),
        ("ttm.pages_limit=0x1800000", []),
        (f"ttm.page_limit={96 * GIB}", IGNORED),
        (f"ttm.pages_pool_size={96 * GIB}", IGNORED),
        (f"amdgpu.pages_limit={96 * GIB}", IGNORED),
        (f"amd_ttm.pages_limit={96 * GIB}", IGNORED),
        (f"pages_limit={96 * GIB}", IGNORED),
        ("amdgpu.gtt_size=98304", IGNORED),
        ("ttm.gttsize=98304", IGNORED),
        (f"amdttm.pages_limit={96 * GIB}", LIKELY_IGNORED),
        (f"amdttm.pages_limit={96 * GIB} ttm.pages_limit={96 * GIB}", []),
        ("ttm.pages_limit=96G", ["error ttm-units"]),
        ("ttm.pages_limit=25,165,824", ["error ttm-units"]),
        ("ttm.pages_limit=98304", UNITS),
        (f"ttm.pages_limit={96 * 2**30}", UNITS),
        (f"amdgpu.gttsize={96 * GIB}", UNITS),
        ("amdgpu.gttsize=96", UNITS),
        ("amdgpu.gttsize=255", UNITS),
        ("amdgpu.gttsize=256", []),
        (f"ttm.pages_limit={GIB}", UNITS),
        (f"ttm.pages_limit={GIB + 1}", []),
        ("ttm.page_pool_size=1000", []),
        ("ttm.pages_limit=-1", ["error ttm-units"]),
        ("ttm.pages_limit=025165829", ["error ttm-units"]),
        (f"ttm.page_limit={96 * GIB} ttm.pages_limit={96 * GIB}", LIKELY_IGNORED),
        (f"ttm.pages_limit={64 * GIB} amdgpu.gttsize=98304", ABOVE),
        (f"ttm.pages_limit={64 * GIB} ttm.page_pool_size={65 * GIB}", ABOVE),
        ("gttsize=98304", IGNORED),
        (f"gtt=1 pages_limit.debug=1 ttm.pages_limit={96 * GIB}", []),
        ("ttm.pages_limit=$(pages) amdgpu.gttsize=98304", []),
        ("ttm.pages_limit=0 amdgpu.gttsize=1024", []),
        ("ttm.pages_limit=96G amdgpu.gttsize=98304", ["error ttm-units"]),
        ("ttm.dma32_pages_limit=1000", []),
        (f"amdttm.pages_limit={96 * GIB} ttm.pages_limit={64 * GIB} ttm.page_pool_size={65 * GIB}", ABOVE),
        (f"ttm.pages_limit={96 * GIB} amdttm.pages_limit={64 * GIB} amdgpu.gttsize=98304", ABOVE),
    ],
)
def test_parameters_with_and_without_a_ledger(repo, parameters, expected):
    assert found(repo, {"grub": grub(parameters)}) == expected
    assert found(repo, host(parameters)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"options ttm pages_limit={96 * GIB}\n", []),
        (f"options ttm ttm.pages_limit={96 * GIB}\n", IGNORED),
        (f"ttm.pages_limit={96 * GIB}\n", IGNORED),
        (f"options amdgpu pages_limit={96 * GIB}\n", IGNORED),
        ("# pinledger: waive ttm-units because this host is a test rig\noptions ttm pages_limit=1000\n", []),
    ],
)
def test_modprobe(repo, text, expected):
    assert found(repo, {"etc/modprobe.d/gpu.conf": text}) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (host(f"ttm.pages_limit={120 * GIB}"), []),
        (host(f"ttm.pages_limit={121 * GIB}"), ["warning ttm-leaves-no-room"]),
        (host(f"ttm.pages_limit={96 * 2**20}"), UNITS),
        (host("amdgpu.gttsize=98304"), ABOVE),
        (host("amdgpu.gttsize=65536"), []),
        (host("amdgpu.gttsize=65537"), ABOVE),
        (host(f"ttm.pages_limit={60 * GIB}", ram="64 GiB"), []),
        (host(f"ttm.pages_limit={60 * GIB + 1}", ram="64 GiB"), ["warning ttm-leaves-no-room"]),
        (host(f"ttm.pages_limit={248 * GIB}", ram="256 GiB"), []),
        (host(f"ttm.pages_limit={248 * GIB + 1}", ram="256 GiB"), ["warning ttm-leaves-no-room"]),
        (host(f"ttm.pages_limit={256 * GIB}"), ["warning ttm-leaves-no-room"]),
        (host(f"ttm.pages_limit={256 * GIB + 1}"), UNITS),
        (host("", through_ttm("--kv-offloading-size 64")), []),
        (host("", through_ttm("--kv-offloading-size 80")), PINNED),
        (host("", through_ttm("--kv-offloading-size 60")), []),
        (host("", vllm("--kv-offloading-size 80")), []),
        (host("", vllm("--kv-offloading-size 80", devices=["/dev/kfd"])), []),
        (host(f"ttm.pages_limit={32 * GIB}", vllm("--cpu-offload-gb 20 -tp 2", devices=["/dev/kfd"])), []),
        (host(f"ttm.pages_limit={96 * GIB}", through_ttm("--kv-offloading-size 80")), []),
        (host(f"ttm.pages_limit={32 * GIB}", through_ttm("--cpu-offload-gb 20 -tp 2")), PINNED),
        (host("ttm.pages_limit=98304", waivers=[{"rule": "ttm-units", "reason": "a test rig"}]), []),
        (host("ttm.pages_limit=0 amdgpu.gttsize=65537"), ABOVE),
        (host("ttm.pages_limit=$(pages)", through_ttm("--kv-offloading-size 80")), []),
        ({"grub": grub(f"ttm.pages_limit={4096 * GIB} amdgpu.gttsize={4096 * 1024}")}, []),
        ({"grub": grub(f"ttm.pages_limit={4096 * GIB + 1} amdgpu.gttsize={4096 * 1024 + 1}")}, UNITS * 2),
    ],
)
def test_against_the_host(repo, files, expected):
    assert found(repo, files) == expected


@pytest.mark.parametrize(
    ("parameter", "meant"),
    [
        ("ttm.pages_limit=98304", 96 * GIB),
        ("amdgpu.gttsize=96G", 96 * 1024),
        (f"amdgpu.gttsize={96 * GIB}", 96 * 1024),
        ("amdgpu.gttsize=2", 2 * 1024),
        ("amdgpu.gttsize=1", None),
        ("ttm.pages_limit=1024", 1024 * GIB),
        ("ttm.pages_limit=1025", None),
    ],
)
def test_a_wrong_unit_is_converted_if_2_gib_to_1_tib_may_be_meant(repo, parameter, meant):
    assert fixes(repo, {"grub": grub(parameter)}) == ({parameter.partition("=")[0]: str(meant)} if meant else {})


def test_formulas_get_true_units(repo):
    sizes = {"limit": "boot.ttm.pages_limit", "gtt": "boot.amdgpu.gttsize"}
    values = repo.write(host("ttm.pages_limit=0x1800000 amdgpu.gttsize=1024", values=sizes)).ledger()["values"]
    assert (values["limit"]["low"], values["gtt"]["low"]) == (96 * 2**30, 2**30)


def test_the_command_line_wins_over_modprobe(repo):
    sources, kernel = {"boot": "grub", "options": "ttm.conf"}, ["boot", "options"]
    files = deployment(vllm(), sources=sources, host={"ram": "128 GiB", "kernel": kernel})
    files |= {"grub": grub(f"ttm.pages_limit={96 * GIB}"), "ttm.conf": f"options ttm pages_limit={127 * GIB}\n"}
    assert found(repo, files) == []


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({"cmdline": "ttm.page_limit=1\n"}, "ttm-not-applied"),
        ({"nginx.conf": "ttm.page_limit=1\n"}, "nothing-to-check"),
        ({"notes.txt": grub("ttm.page_limit=1")}, "nothing-to-check"),
        ({"grub": grub("splash")}, "nothing-to-check"),
        ({"binary.conf": b"\0"}, "nothing-to-check"),
    ],
)
def test_only_a_kernel_file_that_sets_ttm_is_read_unasked(repo, files, rule):
    assert repo.write(files).rules() == [rule]
    assert sets_ttm(Workspace(WorkTree(str(repo.root))), *files) is (rule != "nothing-to-check")


@pytest.mark.parametrize(
    "text",
    [
        grub(f"ttm.pages_limit={96 * GIB}") + grub("splash"),
        grub("") + f"ttm.pages_limit={96 * GIB}\n",
        grub(f"ttm.pages_limit={96 * GIB}").replace("DEFAULT", "DEFUALT"),
    ],
)
def test_a_parameter_that_grub_does_not_pass_on(repo, text):
    assert found(repo, {"grub": text}) == LIKELY_IGNORED


@pytest.mark.parametrize(
    ("files", "count"),
    [
        (deployment(through_ttm("--kv-offloading-size 8"), host={"ram": "128 GiB"}), 1),
        (deployment(vllm("--kv-offloading-size 8"), host={"ram": "128 GiB"}), 0),
        (deployment(through_ttm(""), host={"ram": "128 GiB"}), 0),
        (host("", through_ttm("--kv-offloading-size 8")), 0),
    ],
)
def test_pinned_memory_on_an_amd_gpu_asks_for_the_kernel_command_line(repo, files, count):
    assert ["not checked against TTM's limit" in note["message"] for note in notes(repo, files)] == [True] * count


def test_fixes_for_servers_that_pin_too_much_together_name_their_server(repo):
    services = {name: through_ttm("--kv-offloading-size 40") for name in "ab"}
    assert fixes(repo, host("", services)) == {"a.kv_offloading_size": "24", "b.kv_offloading_size": "24"}


SYSFS = "/sys/module/ttm/parameters/pages_limit"
NO_ROOM = ["warning ttm-leaves-no-room"]


def with_kernel_source(files, source):
    return deployment(vllm(), sources={"boot": source}, host={"ram": "128 GiB", "kernel": "boot"}) | files


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo {127 * GIB} > {SYSFS}'\n", NO_ROOM),
        (f"[Service]\r\nExecStart=/bin/sh -c 'echo {96 * GIB} >{SYSFS}'\r\n", []),
        (f'#!/bin/sh\necho "{127 * GIB}" | sudo tee {SYSFS}\n', NO_ROOM),
        (f"echo {127 * GIB} > {SYSFS}\necho {96 * GIB} > {SYSFS}\n# echo 1 > {SYSFS}\n", []),
        (f"w {SYSFS} - - - - {127 * GIB}\r\n", NO_ROOM),
        (f"echo 96G > {SYSFS}\n", ["error ttm-units"]),
        (f"echo {96 * GIB} > {SYSFS.replace('pages', 'page')}\n", IGNORED),
        (f"echo $PAGES > {SYSFS}\n", LIKELY_IGNORED),
        (f"printf %s {127 * GIB} > {SYSFS}\n", LIKELY_IGNORED),
        ("[Service]\nExecStart=/usr/local/bin/raise-limit.sh\n", LIKELY_IGNORED),
        ("# nothing yet\n", LIKELY_IGNORED),
        ("quiet splash\n", []),
    ],
)
def test_a_write_to_sysfs_is_read_and_a_source_without_a_parameter_is_reported(repo, text, expected):
    assert found(repo, with_kernel_source({"limit.txt": text}, "limit.txt")) == expected


def test_each_file_of_a_glob_is_a_kernel_source(repo):
    files = {"modprobe.d/a.conf": "blacklist nouveau\n", "modprobe.d/b.conf": f"options ttm pages_limit={127 * GIB}\n"}
    assert found(repo, with_kernel_source(files, "modprobe.d/*")) == NO_ROOM


def test_a_write_to_sysfs_wins_over_the_command_line_and_can_be_set(repo):
    files = deployment(vllm(), sources={"a": "a.sh", "b": "grub"}, host={"ram": "128 GiB", "kernel": ["a", "b"]})
    assert (
        found(repo, files | {"a.sh": f"echo {127 * GIB} > {SYSFS}\n", "grub": grub(f"ttm.pages_limit={96 * GIB}")})
        == NO_ROOM
    )
    repo.run("set", f"a.ttm.pages_limit={100 * GIB}")
    assert (repo.read("a.sh"), repo.rules()) == (f"echo {100 * GIB} > {SYSFS}\n", [])
