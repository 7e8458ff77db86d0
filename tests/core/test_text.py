import pytest

from pinledger.core.secrets import is_secret, mask, mask_words
from pinledger.core.source import File, Span
from pinledger.core.text import Text


@pytest.mark.parametrize(
    "data", [b"A=1\r\n", b"\xef\xbb\xbfA=1", b"A=caf\xe9", b"\xff\xfe" + "A=\u00e9".encode("utf-16-le"), b""]
)
def test_a_file_encodes_back_to_its_bytes(data):
    file = File.decode("a", data)
    assert file.encode(file.text) == data


def test_lines_and_columns_count_every_kind_of_line_end():
    file = File("a", "a\r\nb\rc\n\u00e9d")
    assert [(Span(file, at, at).line, Span(file, at, at).column) for at in (0, 3, 5, 8)] == [
        (1, 1),
        (2, 1),
        (3, 1),
        (4, 2),
    ]


def test_a_part_of_joined_text_keeps_its_place():
    command, env = File("compose.yaml", "--seqs=${N} --x"), File(".env", "N=42")
    typed = Text.at(Span(command, 0, 15))
    joined = typed[:7] + Text.at(Span(env, 2, 4), "env-file") + typed[11:]
    assert joined.value == "--seqs=42 --x"
    assert (joined[7:9].editable, joined[7:9].origin) == (Span(env, 2, 4), "env-file")
    assert joined[:9].editable is None


def test_unknown_text_stays_unknown_only_where_it_is():
    file = File("a", "x$(nproc)y")
    text = Text.join(
        [Text.at(Span(file, 0, 1)), Text.unresolved(Span(file, 1, 9), "a command"), Text.at(Span(file, 9, 10))]
    )
    assert [part.unknown for part in (text, text[:1], text[2:4], text[9:])] == ["a command", "", "a command", ""]


@pytest.mark.parametrize("name", ["HF_TOKEN", "--api-key", "masterKey", "DB_PASSWORD", "api_keys", "CLIENT_SECRET_2"])
def test_secret_names(name):
    assert is_secret(name)


@pytest.mark.parametrize(
    "name", ["MAX_NUM_BATCHED_TOKENS", "--tokenizer", "bytes_per_token", "token_cost", "KEEP_ALIVE"]
)
def test_harmless_names(name):
    assert not is_secret(name)


@pytest.mark.parametrize(
    "text",
    [
        "HF_TOKEN=s3cret",
        "export API_KEY='a s3cret'",
        "  api_key: s3cret # note",
        "vllm serve m --api-key s3cret --port 1",
        '["--api-key", "s3cret"]',
        "- --api-key\n- s3cret",
        "keys: {apiKeys: [a, s3cret], n: 1}",
        '{"api_keys": [\n  "a]",\n  "s3cret"\n]}',
        "a:\n  secret: |\n    one: 1\n\n    s3cret\n  n: 1",
        "api_keys: # all\r\n- a\r\n- s3cret\r\n",
        "- password:\n    s3cret",
        "- name: HF_TOKEN\n  value: s3cret",
        'Environment="A=1" "HF_TOKEN=s3cret"',
        "${API_KEY:-s3cret}",
        "postgres://user:s3cret@db/x",
        "X=hf_s3cretAAAAAAAAAAAAAAAAAAAA",
    ],
)
def test_secrets_are_masked_in_every_syntax(text):
    assert "s3cret" not in mask(text)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("a:\n  secret: |\n    x\n  n: 1\n", "a:\n  secret: ***\n    ***\n  n: 1\n"),
        ("- api_keys:\n  - x\n- 4\n", "- api_keys:\n  - ***\n- 4\n"),
        ("auth:\n  enabled: true\n", "auth:\n  enabled: true\n"),
        ("k: {apiKeys: [x, y], n: 1}", "k: {apiKeys: ***, n: 1}"),
    ],
)
def test_masking_ends_with_the_secret(text, masked):
    assert mask(text) == masked


def test_masking_leaves_the_knobs_beside_a_secret():
    words = ["--api-key", "a", "b", "--max-num-batched-tokens", "8", "--hf-token=c"]
    assert mask_words(words) == ["--api-key", "***", "***", "--max-num-batched-tokens", "8", "--hf-token=***"]
