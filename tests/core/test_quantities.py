import operator
from fractions import Fraction

import pytest

from pinledger.api import Quantity

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize("other", [2, 3, 3.0, 3.5, Fraction(7, 2)])
def test_a_count_compares_as_its_number_does(compare, other):
    assert compare(Quantity.of(3, "slots"), other) is compare(3, other)
    assert compare(other, Quantity.of(3)) is compare(other, 3)
    assert compare(Quantity.of(3), Quantity.of(other)) is compare(3, other)


def test_equal_amounts_find_each_other_in_sets():
    assert Quantity.of(3) in {1, 3}
    assert Quantity.of(90, "%") in {0.9}
    assert Quantity.of(1, "GiB") in {Quantity.of(1024, "MiB")}
    assert Quantity.of(3) not in {Quantity.of(3, "B"), "auto", None}


@pytest.mark.parametrize("compare", COMPARISONS)
def test_a_comparison_with_no_answer_is_an_error(compare):
    with pytest.raises(TypeError, match="give both a unit"):
        compare(Quantity.of(3, "GiB"), 3)
    with pytest.raises(TypeError, match="either way"):
        compare(Quantity(2, 4), 3)
    assert compare(Quantity.of(3, "GiB"), 0) is compare(3, 0)
    assert compare(Quantity(2, 4), 5) is compare(3, 5)


MODULE = """
    from pinledger.api import RuleParameters, computed

    class Parameters(RuleParameters):
        pass

    def build(ledger, given):
        ledger.guard("three", {})
"""


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ('computed("f", lambda n: n == 3 and n in (3, 4) and n < 4, ledger.formula("s.N"))', "1 holds"),
        ('computed("f", lambda n: n != 3, ledger.formula("s.N"))', "1 fails"),
        ('computed("f", lambda n: n == 3, ledger.formula("s.N_GIB"))', "give both a unit"),
        ('ledger.entries("s.N")[0] != 3', "is an Entry, not its value"),
    ],
)
def test_a_rule_module_s_comparison_works_or_is_an_error(repo, condition, said):
    ledger = "version: 1\nsources: {s: s.env}\nrules: [{use: m}]\n"
    repo.write({"s.env": "N=3\nN_GIB=3\n", "ledger.yaml": ledger, "rules/m.py": MODULE.format(condition)})
    assert said in repo.run("check").out
