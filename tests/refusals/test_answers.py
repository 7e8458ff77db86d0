"""Answers that the real engines gave, kept by `nox -s refusals -- --keep N`."""

import pytest
from refusals.harness import SAMPLES, our_errors, read_answers
from refusals.oracles import ORACLES


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("is_refused", [True, False], ids=["refused", "accepted"])
def test_check_stops_what_the_engine_refused_and_nothing_else(name, is_refused):
    answers = read_answers(SAMPLES / f"{name}.jsonl")
    lines = [line for line, refusal in answers.items() if bool(refusal) == is_refused]
    assert lines
    assert [line for line in lines if bool(our_errors(ORACLES[name], line)) != is_refused] == []
