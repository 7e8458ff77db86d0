import pytest

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.hardware.labels import in_machine, products_on_node
from pinledger.hardware.names import find_products
from pinledger.hardware.products import read_table

PRODUCT, MEMORY, GKE = "nvidia.com/gpu.product", "nvidia.com/gpu.memory", "cloud.google.com/gke-accelerator"
MACHINE, KARPENTER = "node.kubernetes.io/instance-type", "karpenter.k8s.aws/instance-"


def on_node(labels):
    texts = {
        key: [Text.at(File("a", value).line_span(1)) for value in values.split()] for key, values in labels.items()
    }
    return list(products_on_node(texts.items()))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ({PRODUCT: "NVIDIA-L40S"}, ["L40S 48GB"]),
        ({PRODUCT: "NVIDIA-L4 NVIDIA-A10G-SHARED"}, ["L4 24GB", "A10G 24GB"]),
        ({PRODUCT: "NVIDIA-GeForce-RTX-3060"}, ["RTX 3060 8GB", "RTX 3060 12GB"]),
        ({PRODUCT: "NVIDIA-GeForce-RTX-3060", MEMORY: "12288"}, ["RTX 3060 12GB"]),
        ({PRODUCT: "NVIDIA-A100-SXM4-40GB-MIG-3g.20gb", MACHINE: "p4d.24xlarge"}, ["A100 MIG 20GB"]),
        ({GKE: "nvidia-tesla-a100"}, ["A100 40GB"]),
        ({GKE: "nvidia-a100-80gb", "cloud.google.com/gke-gpu-partition-size": "1g.10gb"}, ["A100 MIG 10GB"]),
        ({KARPENTER + "gpu-name": "a100"}, ["A100 40GB", "A100 80GB"]),
        ({KARPENTER + "gpu-name": "a100", KARPENTER + "gpu-memory": "81920"}, ["A100 80GB"]),
        ({KARPENTER + "gpu-name": "a100", KARPENTER + "family": "p4d"}, ["A100 40GB"]),
        ({"eks.amazonaws.com/instance-family": "g6 g6e"}, ["L4 24GB", "L40S 48GB"]),
        ({"k8s.amazonaws.com/accelerator": "nvidia-tesla-t4"}, ["T4 16GB"]),
        ({"karpenter.azure.com/sku-gpu-name": "H100"}, ["H100 80GB", "H100 NVL 94GB"]),
        ({MACHINE: "Standard_NC40ads_H100_v5"}, ["H100 NVL 94GB"]),
        ({MACHINE: "g5.12xlarge"}, ["A10G 24GB"]),
        ({"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM", "amd.com/gpu.vram": "192G"}, ["MI300X 192GB"]),
        ({"gpu.nvidia.com/class": "A100_PCIE_80GB"}, ["A100 80GB"]),
    ],
)
def test_labels_give_every_card_that_they_allow(labels, names):
    assert [product.name for product in on_node(labels)] == names


@pytest.mark.parametrize(
    "labels",
    [
        {PRODUCT: "NVIDIA-L4 NVIDIA-X9000"},
        {MACHINE: "g5.xlarge m5.large"},
        {MACHINE: "g6-standard-2"},
        {"accelerator": "nvidia"},
        {"gpu": "true"},
        {"rack": "a10"},
        {MEMORY: "large"},
    ],
)
def test_labels_that_leave_the_card_open_give_none(labels):
    assert on_node(labels) == []


@pytest.mark.parametrize("labels", [{}, {PRODUCT: "NVIDIA-GeForce-RTX-4090"}, {PRODUCT: "NVIDIA-A40"}])
def test_the_memory_that_the_node_reports_wins(labels):
    assert [product.memory_mib for product in on_node({**labels, MEMORY: "46068"})] == [46_068]


def test_an_apu_is_not_sized_by_the_memory_set_aside_for_it():
    labels = {"amd.com/gpu.product-name": "AMD_Radeon_8060S_Graphics", "amd.com/gpu.vram": "64G"}
    assert max(product.gb for product in on_node(labels)) == 128


def test_every_machine_has_one_card():
    assert all(len(find_products(row["card"])) == 1 for row in read_table("machines.csv"))
    assert [product.name for product in in_machine("a2-ultragpu-1g")] == ["A100 80GB"]
