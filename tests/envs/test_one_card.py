"""The one-card deployment, which needs no ledger."""

import pytest


@pytest.mark.parametrize(("window", "rules"), [("16384", []), ("32768", []), ("131072", ["cannot-fit"])])
def test_only_a_window_that_is_too_long_is_stopped(repo, window, rules):
    repo.copy_env("one-card")
    assert repo.edit("envs/one-card/llm.yaml", "16384", window).rules() == rules
