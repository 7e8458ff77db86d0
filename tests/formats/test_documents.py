import json
from pathlib import Path

import pytest

from pinledger.core.findings import InputError
from pinledger.core.source import File
from pinledger.formats.document import node_at, to_plain
from pinledger.formats.registry import format_of, read_document
from pinledger.formats.yaml import read_embedded_yaml, read_yaml

SAMPLES = {
    "yaml": "# \u65e5\u672c\U0001f600\na:\n  n: 0.90\n  s: 'x y'\n",
    "json": '{"\u65e5\u672c\U0001f600": 0,\n"a": {\n  "n": 0.90,\n  "s": "x y"}}\n',
    "toml": '# \u65e5\u672c\U0001f600\n[a]\nn = 0.90\ns = "x y"\n',
    "ini": "; \u65e5\u672c\U0001f600\n[a]\nn = 0.90\ns: x y\n",
}
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last line end": lambda text: text.rstrip().encode(),
}


def read(form, text):
    return read_document(File(f"a.{form}", text), form)


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("form", SAMPLES)
def test_values_keep_their_text_and_place_however_the_file_is_saved(form, saved):
    root = read_document(File.decode("a", SAVED_AS[saved](SAMPLES[form])), form)
    found = [node_at(root, "a", key).text for key in "ns"]
    assert [(text.value, text.editable.text, text.span.line) for text in found] == [
        ("0.90", "0.90", 3),
        ("x y", "x y", 4),
    ]


@pytest.mark.parametrize(
    ("form", "text", "rule", "line"),
    [
        ("yaml", "a: 1\nb: [1\n", "syntax", 2),
        ("yaml", "a:\n\tb: 1\n", "syntax", 2),
        ("yaml", "a: 1\nb: \x07\n", "syntax", 2),
        ("yaml", "a: 1\nb: caf\udce9\n", "syntax", 2),
        ("yaml", "a: 1\nb: &b [*b]\n", "syntax", 2),
        ("yaml", "a: 1\nb: {{ .Values.b }}\n", "syntax", 2),
        ("yaml", "a: 1\na: 2\n", "duplicate-key", 2),
        ("json", '{"a": 1\n"b": 2}', "syntax", 2),
        ("json", '{"a": 1,\n"b": 010}', "syntax", 2),
        ("json", '{"a": 1}\n{}', "syntax", 2),
        ("json", "", "syntax", 1),
        ("json", '{"a": 1,\n"a": 2}', "duplicate-key", 2),
        ("toml", "a = 1\nb = \n", "syntax", 2),
        ("toml", "a = 1\na = 2\n", "syntax", 2),
        ("ini", "a = 1\nb\n", "syntax", 2),
        ("ini", "a = 1\na = 2\n", "duplicate-key", 2),
    ],
)
def test_bad_text_is_an_error_at_its_line(form, text, rule, line):
    with pytest.raises(InputError) as raised:
        read(form, text)
    assert [(finding.rule, finding.span.line) for finding in raised.value.findings] == [(rule, line)]


def test_yaml_scalars_that_readers_disagree_on_stay_text():
    assert to_plain(read("yaml", "[yes, on, 1:30, 010, 08, 2026-01-01, 1_000, 1e3, '4', True, ~]")) == [
        *("yes", "on", "1:30", "010", "08", "2026-01-01"),
        *(1000, 1000.0, "4", True, None),
    ]


def test_yaml_merges_are_shallow_and_the_first_source_wins():
    root = read("yaml", "a: &a {x: 1, y: {p: 1}}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b], y: {q: 1}}\n")
    assert to_plain(node_at(root, "c")) == {"x": 1, "y": {"q": 1}, "z": 2}


def test_a_word_in_a_folded_block_keeps_its_place():
    text = node_at(read("yaml", "c: &c >- # 22\n  --a 1\n  --b 22\n"), "c").text
    assert (text.value, repr(text[-2:].editable)) == ("--a 1 --b 22", "a.yaml:3:7")


def test_toml_places_follow_arrays_of_tables_and_dotted_keys():
    root = read("toml", '[[s]]\nn = 1\n[[s]]\nn = 2\n[s.limits]\n"a.b".c = [3, {d = 0x10}]\n')
    assert node_at(root, "s", 1, "n").span.line == 4
    deep = node_at(root, "s", 1, "limits", "a.b", "c", 1, "d")
    assert (deep.raw, deep.span.text) == ("16", "0x10")


def test_json_agrees_with_the_standard_library_on_our_schemas():
    for path in (Path(__file__).parents[2] / "schemas").glob("*.json"):
        assert to_plain(read("json", path.read_text())) == json.loads(path.read_text())


@pytest.mark.parametrize(
    ("path", "form"),
    [
        (".env", "env"),
        ("a/.env.prod", "env"),
        ("a.env", "env"),
        ("a.env.json", "json"),
        ("etc/grub", "kernel"),
        ("run.sh", None),
    ],
)
def test_the_format_follows_the_name(path, form):
    assert format_of(File(path, "")) == form


def test_long_embedded_document_keeps_its_lines():
    (outer,) = read_yaml(File("a.yaml", "patch: |\n" + "".join(f"  - v{index}\n" for index in range(20_000))))
    (inner,) = read_embedded_yaml(outer.entries["patch"].text)
    assert [(item.span.line, item.text.span.text) for item in inner.items[-2:]] == [
        (20_000, "v19998"),
        (20_001, "v19999"),
    ]
