import pytest

from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formulas.values import Unknown
from pinledger.runtimes.docker.sizes import size_knob


def read(typed):
    findings = []
    return size_knob("shm_size", Text.at(Span(File("a", typed), 0, len(typed))), findings), findings


@pytest.mark.parametrize("suffix", ["g", "G", "gb", "GB", "GiB", " g"])
def test_every_suffix_is_binary_and_is_kept_for_a_fix(suffix):
    knob, findings = read(f"1.5{suffix}")
    assert (knob.value.low, knob.format.spell(2), findings) == (3 * 2**29, f"2{suffix}", [])


@pytest.mark.parametrize("typed", ["16Gi", "49,152m", "", "-1g", "g", "1ib", "1..2g"])
def test_a_size_that_docker_refuses_is_unknown(typed):
    knob, [finding] = read(typed)
    assert isinstance(knob.value, Unknown)
    assert finding.severity == "error"


@pytest.mark.parametrize(("typed", "severities"), [("49152", ["warning"]), ("17179869184", []), ("512b", [])])
def test_a_small_bare_number_was_probably_not_meant_as_bytes(typed, severities):
    assert [finding.severity for finding in read(typed)[1]] == severities
