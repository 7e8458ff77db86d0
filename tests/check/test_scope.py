import pytest


@pytest.mark.parametrize(
    ("link", "target", "named"), [("b/x.env", "../common/x.env", "x.env"), ("b/s", "../common", "s/x.env")]
)
def test_a_path_reaches_the_ledger_that_reads_it_through_a_link(repo, link, target, named):
    ledger = f"version: 1\nsources: {{svc: {named}}}\nguards: {{small: svc.N < 4}}\n"
    repo.write({"common/x.env": "N=9\n", "other/x.env": "N=9\n", "b/ledger.yaml": ledger})
    (repo.root / link).symlink_to(target)
    assert repo.rules("common") == ["small"]
    assert repo.rules("other") == ["nothing-to-check"]
