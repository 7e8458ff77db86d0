"""The quick ways to read an env file give what the full readers give."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pinledger.formats.env as readers
from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.env import DIALECTS, read_env
from pinledger.formats.env.plain import read_plain

LINES = st.lists(
    st.from_regex(r"[A-D_]\d?=[a1./:,@%+=^-]{0,5}|[ \t]?(#[a =\\'$]{0,4})?", fullmatch=True).filter(str.isascii),
    max_size=5,
)


def described(env):
    return {key: (text.value, text.span, env.key_spans[key]) for key, text in env.values.items()}, env.findings


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(LINES, st.sampled_from(["", "\n"]))
def test_a_plain_file_reads_as_each_dialect_reads_it(dialect, lines, end):
    file = File("a.env", "\n".join(lines) + end)
    if plain := read_plain(file):
        assert described(plain) == described(readers._read_in_full(file, dialect, {}, {}, False))


@pytest.mark.parametrize("text", ["A='x'\nB\n", "B='x'\nB\n", "B=$B\n", 'B="\\0044B"\n'])
def test_a_reading_that_depends_on_the_caller_is_not_reused(text):
    file = File("a.env", text)
    read = [read_env(file, "compose", {"B": Text.placed(value, file.start)}).values["B"].value for value in "12"]
    assert read == ["1", "2"]
