import pytest

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.document import node_at, to_plain
from pinledger.formats.kernel import KERNEL_WORDS, read_kernel

LIMIT = {"ttm": {"pages_limit": "100"}}


def read(text, path="cmdline"):
    return read_kernel(File.decode(path, text.encode()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quiet ttm.pages_limit=100 iommu=pt\n", {"quiet": "", **LIMIT, "iommu": "pt"}),
        ("\ufeffttm.pages-limit=1 ttm.pages_limit=100\r\n", LIMIT),
        ('ttm.pages_limit="100" -- ttm.pages_limit=5', LIMIT),
        ("# ttm.pages_limit=5\n- ttm.pages_limit=100 # was 5\n", LIMIT),
        ("ttm.pages_limit=0100", {"ttm": {"pages_limit": 64}}),
        ("ttm.pages_limit=100 ttm=1", LIMIT),
        ("options ttm pages_limit=100\r\nblacklist nouveau\r\n", LIMIT),
        ("# options ttm pages_limit=5\noptions ttm \\\n  pages_limit=100\n", LIMIT),
        ('GRUB_TIMEOUT=5\nGRUB_CMDLINE_LINUX="ttm.pages_limit=100"\r\n', LIMIT),
        ('GRUB_CMDLINE_LINUX_DEFAULT="ttm.pages_limit=100"\nGRUB_CMDLINE_LINUX="ttm.pages_limit=5"\n', LIMIT),
        ('GRUB_CMDLINE_LINUX="ttm.pages_limit=100"\n#GRUB_CMDLINE_LINUX="ttm.pages_limit=5"\n', LIMIT),
        ('N=50\nGRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX ttm.pages_limit=$((N * 2))"\n', LIMIT),
        ("GRUB_DISTRIBUTOR=`lsb_release -i -s || echo Debian`\nGRUB_CMDLINE_LINUX=ttm.pages_limit=100\n", LIMIT),
        ('grub_cmdline_linux="ttm.pages_limit=100"\n', {}),
        ("", {}),
    ],
)
def test_parameters(text, expected):
    assert to_plain(read(text)) == expected


def test_a_value_points_at_its_characters():
    scalar = node_at(read('X=1\nGRUB_CMDLINE_LINUX="quiet ttm.pages_limit=100"\n'), "ttm", "pages_limit")
    assert (scalar.text.editable.text, scalar.span.line, scalar.span.column) == ("100", 2, 43)


def test_a_computed_value_is_unknown():
    assert node_at(read('GRUB_CMDLINE_LINUX="ttm.pages_limit=$(pages)"\n'), "ttm", "pages_limit").text.unknown


@pytest.mark.parametrize(
    "text",
    [
        'GRUB_CMDLINE_LINUX="ttm.pages_limit=1\n',
        "GRUB_CMDLINE_LINUX=quiet ttm.pages_limit=1\n",
        "# limits\roptions ttm pages_limit=1\r",
        "a " * 2 * KERNEL_WORDS,
    ],
    ids=["open quote", "no quotes", "carriage returns", "too many"],
)
def test_refusals(text):
    with pytest.raises(InputError):
        read(text)
