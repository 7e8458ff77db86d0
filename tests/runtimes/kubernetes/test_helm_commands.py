"""How the words of a `helm` command in a script are read."""

import pytest

from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.kubernetes.helm.commands import commanded_installs


def install_of(repo, arguments):
    chart = {"llm/Chart.yaml": "name: llm\n", "llm/values.yaml": "a: 1\n", "big.yaml": "a: 2\n"}
    repo.write({**chart, "deploy.sh": f"helm upgrade {arguments}\n"})
    (install,) = commanded_installs(Workspace(WorkTree(str(repo.root))))
    return install


@pytest.mark.parametrize(
    "arguments",
    [
        "--install chat llm -f big.yaml",
        "--install --cleanup-on-fail chat llm -f big.yaml",
        "chat llm --skip-crds -f big.yaml",
        "chat llm --no-hooks --values=big.yaml",
        "chat llm -fbig.yaml",
        "--kube-context prod --timeout 5m chat llm --dry-run=server -f big.yaml",
    ],
)
def test_only_an_option_with_a_value_takes_the_next_word(repo, arguments):
    install = install_of(repo, arguments)
    assert (install.release, [one.path for one in install.values], install.gaps) == ("chat", ["big.yaml"], [])


def test_the_values_of_the_last_release_are_not_known(repo):
    install = install_of(repo, "chat llm --reuse-values --set a=3")
    assert [gap.what for gap in install.gaps] == ["values from --reuse-values"]
