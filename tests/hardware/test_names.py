import pytest

from pinledger.hardware.names import find_products, nearest_products
from pinledger.hardware.products import catalogue, read_table


def names(text):
    return [product.name for product in find_products(text)]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        (
            "RTX 4090 24GB",
            "RTX 4090|4090|rtx4090|NVIDIA GeForce RTX 4090|NVIDIA-GeForce-RTX-4090-SHARED|RTX_4090 (24 GB)",
        ),
        ("RTX 4070 12GB", "4070|GeForce RTX\u2122 4070"),
        ("RTX 4070 Ti 12GB", "4070ti|RTX 4070 Ti"),
        ("RTX 4070 Ti Super 16GB", "NVIDIA GeForce RTX 4070 Ti SUPER"),
        ("RTX 4090 Laptop 16GB", "NVIDIA GeForce RTX 4090 Laptop GPU|4090 mobile"),
        ("RTX 3060 12GB", "RTX 3060 12GB|3060 12G|RTX 3060 12 GiB"),
        ("L4 24GB", "L4|nvidia-l4|NVIDIA L4"),
        ("L40S 48GB", "l40s|NVIDIA-L40S"),
        ("A10 24GB", "A10|NVIDIA A10"),
        ("A40 48GB", "A40"),
        ("A100 80GB", "A100-80GB|NVIDIA A100 80GB PCIe|NVIDIA-A100-SXM4-80GB|nvidia-a100-80gb|A100_NVLINK_80GB"),
        ("A100 MIG 5GB", "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb|A100-SXM4-40GB-MIG-1g.5gb-SHARED|A100 1g.5gb"),
        ("H100 80GB", "H100|NVIDIA H100 80GB HBM3|H100 PCIe|H100 SXM5|nvidia-h100-mega-80gb"),
        ("H100 NVL 94GB", "NVIDIA-H100-NVL|H100 94GB"),
        ("GH200 96GB", "NVIDIA GH200 480GB|GH200 96GB"),
        ("GH200 144GB", "NVIDIA GH200 144G HBM3e"),
        ("V100 32GB", "Tesla V100-SXM2-32GB"),
        ("T4 16GB", "Tesla T4|nvidia-tesla-t4"),
        ("RTX A6000 48GB", "A6000|NVIDIA RTX A6000"),
        ("RTX 6000 Ada 48GB", "NVIDIA RTX 6000 Ada Generation|RTX6000Ada"),
        (
            "RTX PRO 6000 96GB",
            "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition|rtx-pro-server-6000|RTX 6000 Blackwell 96GB",
        ),
        ("GB10 128GB", "DGX Spark|NVIDIA GB10"),
        ("MI300X 192GB", "AMD Instinct MI300X|AMD_Instinct_MI300X_OAM|AMD Instinct MI300X VF"),
        ("RX 7900 XT 20GB", "7900 XT|Radeon RX 7900 XT"),
        ("RX 7900 XTX 24GB", "7900xtx|AMD_Radeon_RX_7900_XTX"),
        ("Radeon AI Pro R9700 32GB", "R9700|AMD_Radeon_AI_PRO_R9700"),
        ("Strix Halo 128GB", "Ryzen AI Max+ 395 128GB|AMD Radeon 8060S Graphics 128 GB"),
        ("Arc B580 12GB", "Intel(R) Arc(TM) B580 Graphics|B580"),
        ("Arc Pro A40 6GB", "Intel A40"),
        ("Gaudi 2 96GB", "Gaudi2|HL-225"),
        ("M3 Max 64GB", "Apple M3 Max 64GB|MacBook Pro M3 Max (64 GB)"),
    ],
)
def test_each_spelling_gives_one_product(name, spellings):
    assert {text: names(text) for text in spellings.split("|")} == {text: [name] for text in spellings.split("|")}


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("A100", [40, 80]),
        ("V100", [16, 32]),
        ("RTX 3060", [8, 12]),
        ("NVIDIA GeForce RTX 4060 Ti", [8, 16]),
        ("NVIDIA GeForce RTX 3080 Laptop GPU", [8, 16]),
        ("M3 Max", [36, 48, 64, 96, 128]),
        ("RTX 6000", [24, 48, 96]),
    ],
)
def test_an_ambiguous_name_gives_each_candidate(text, sizes):
    assert [product.gb for product in find_products(text)] == sizes


@pytest.mark.parametrize(
    "text", ["", "NVIDIA", "24GB", "RTX 4090 48GB", "RTX 4090 Ti", "Tesla M4", "A1000X", "L", "A30 1g.40gb", "2x 4090"]
)
def test_a_name_that_is_only_near_gives_nothing(text):
    assert names(text) == []


def test_a_misspelling_suggests_its_product():
    assert [product.name for product in nearest_products("RXT 3090 Ti")] == ["RTX 3090 Ti 24GB"]
    assert nearest_products("toaster") == []


def test_every_product_is_found_by_its_own_name_and_aliases():
    for product in catalogue():
        assert find_products(product.name) == [product]
        assert all(product in find_products(alias) for alias in (product.family, *product.also_called))


def test_every_row_is_plausible_and_has_a_source():
    assert all(row["sources"] for row in read_table("cards.csv"))
    for product in catalogue():
        assert (
            0.9 * product.gb * 1024 < (product.ecc_mib or product.memory_mib) <= product.memory_mib <= product.gb * 1024
        )
        assert (product.compute_capability is not None) == (product.vendor == "NVIDIA")
        assert product.target.startswith("gfx") == (product.vendor == "AMD")


def test_memory_is_what_the_card_gives_with_ecc_off():
    (a40,) = find_products("A40")
    assert (a40.memory_mib, a40.ecc_mib, a40.compute_capability) == (49_140, 46_068, (8, 6))
