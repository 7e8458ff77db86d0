import pytest
from nix_samples import STRINGS

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.nix.bindings import read_nix
from pinledger.formats.nix.strings import Strings


def text_of(source):
    strings = Strings()
    return strings.text(read_nix(File("a.nix", source), strings))


@pytest.mark.parametrize(("source", "expected"), STRINGS)
def test_string(source, expected):
    text = text_of(source)
    assert (text.value, text.unknown) == (expected, "")


@pytest.mark.parametrize(
    "source",
    [
        'let f = a: a; in f "1"',
        'let toString = a: "2"; in toString 1',
        "let a = b; b = a; in a",
        '({ a = "1"; } // other).a',
        '(other // { a = "1"; }).b or "2"',
        'with { a = "1"; }; with other; a',
        'if other then "1" else "2"',
        '"${1}"',
        "import ./other.nix",
        '"1" |> f',
        "toString (9223372036854775807 + 1)",
        "",
    ],
)
def test_what_needs_nix_is_unknown(source):
    assert text_of(source).unknown


def test_value_points_at_its_binding_past_other_scripts():
    text = text_of("let\n  a = \"模型\";\n  size = 4096;\nin ''\n  ${a} -c ${toString size}\n''")
    assert (text[6:10].editable.text, text[6:10].span.line) == ("4096", 3)


def test_comma_after_the_last_parameter_parses():
    assert read_nix(File("a.nix", "{\n  a,\n  b, # c\n}@d: 1"), Strings()).body.get().value == 1


def test_broken_file_is_reported_at_its_line():
    with pytest.raises(InputError) as raised:
        text_of("{\n  a = 1;\n  b = (2;\n}")
    assert [(found.rule, found.span.line) for found in raised.value.findings] == [("syntax", 3)]
