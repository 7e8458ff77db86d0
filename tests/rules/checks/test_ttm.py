import pytest
from check_samples import deployment, fixes, found, notes, vllm

IGNORED, LIKELY_IGNORED = ["error ttm-not-applied"], ["warning ttm-not-applied"]
UNITS, ABOVE, PINNED = ["warning ttm-units"], ["warning ttm-above-limit"], ["warning ttm-below-pinned"]
GIB = 262144


def grub(parameters):
    return f'GRUB_CMDLINE_LINUX_DEFAULT="quiet {parameters}"\n'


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
        (host("", vllm("--kv-offloading-size 64", devices=["/dev/kfd"])), []),
        (host("", vllm("--kv-offloading-size 80", devices=["/dev/kfd"])), PINNED),
        (host("", vllm("--kv-offloading-size 60", devices=["/dev/kfd"])), []),
        (host("", vllm("--kv-offloading-size 80")), []),
        (host(f"ttm.pages_limit={96 * GIB}", vllm("--kv-offloading-size 80", devices=["/dev/kfd"])), []),
        (host(f"ttm.pages_limit={32 * GIB}", vllm("--cpu-offload-gb 20 -tp 2", devices=["/dev/kfd"])), PINNED),
        (host("ttm.pages_limit=98304", waivers=[{"rule": "ttm-units", "reason": "a test rig"}]), []),
    ],
)
def test_against_the_host(repo, files, expected):
    assert found(repo, files) == expected


def test_a_wrong_unit_is_converted(repo):
    assert fixes(repo, {"grub": grub("ttm.pages_limit=98304")}) == {"ttm.pages_limit": "25165824"}
    assert fixes(repo, {"grub": grub("amdgpu.gttsize=96G")}) == {"amdgpu.gttsize": "98304"}


def test_formulas_get_true_units(repo):
    sizes = {"limit": "boot.ttm.pages_limit", "gtt": "boot.amdgpu.gttsize"}
    values = repo.write(host("ttm.pages_limit=0x1800000 amdgpu.gttsize=1024", values=sizes)).ledger()["values"]
    assert (values["limit"]["low"], values["gtt"]["low"]) == (96 * 2**30, 2**30)


def test_the_command_line_wins_over_modprobe(repo):
    sources, kernel = {"boot": "grub", "options": "ttm.conf"}, ["boot", "options"]
    files = deployment(vllm(), sources=sources, host={"ram": "128 GiB", "kernel": kernel})
    files |= {"grub": grub(f"ttm.pages_limit={96 * GIB}"), "ttm.conf": f"options ttm pages_limit={127 * GIB}\n"}
    assert found(repo, files) == []


def test_other_conf_files_are_not_read(repo):
    assert repo.write({"nginx.conf": "ttm.page_limit=1\n"}).rules() == ["nothing-to-check"]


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


def test_pinned_memory_on_an_amd_gpu_asks_for_the_kernel_command_line(repo):
    files = deployment(vllm("--kv-offloading-size 8", devices=["/dev/kfd"]), host={"ram": "128 GiB"})
    (note,) = notes(repo, files)
    assert "not checked against TTM's limit" in note["message"]
