from module_checks import Checked

MODULE = """
    def build(ledger, given):
        ledger.value(("at", "x-5"), ledger.supposing(ledger.formula("top"), {"x": 5}))
        ledger.guard("positive", ledger.formula('at["x-5"] > 0'))
"""


def check(repo, values):
    lines = "".join(f"  {name}: {formula}\n" for name, formula in values.items())
    ledger = f"version: 1\nsources: {{d: d.yaml}}\nfacts: {{x: 1}}\nvalues:\n{lines}rules: [own]\n"
    return Checked(repo.write({"ledger.yaml": ledger, "rules/own.py": MODULE, "d.yaml": "n: [10, 20]"}))


def test_a_name_is_replaced_inside_values_and_the_original_stays(repo):
    values = check(repo, {"twice": "2 * x", "top": "sum(twice, x, d.n[*])"}).values
    assert (values["top"], values['at["x-5"]']) == ("33", "45")


def test_a_cycle_is_reported_as_one(repo):
    assert set(check(repo, {"top": "x + other", "other": "top"}).errors) == {"formula-invalid"}


def test_a_chain_that_doubles_is_refused(repo):
    chain = {f"v{index}": f"v{index - 1} + v{index - 1}" for index in range(1, 40)}
    assert check(repo, {"v0": "x", **chain, "top": "v39"}).errors == ["input-over-limit"]
