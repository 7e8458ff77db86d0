import pytest


@pytest.mark.parametrize(
    ("guard", "remedy"),
    [
        ('llm.flash_attn == "on"', "write `== true`"),
        ('llm.flash_attn != "off"', "write `!= false`"),
        ("llm.ctx-size >= 4096", "did you mean llm.ctx_size?"),
        ('llm.cache-type-k == "f16"', "did you mean llm.cache_type_k?"),
        ("client.max-tokens >= 1", 'did you mean client["max-tokens"]?'),
        (
            "llm.window >= 64k",
            "write the count in full (64000 or 65536), or else the unit kB (1,000 bytes) or KiB (1,024)",
        ),
    ],
)
def test_a_formula_spelt_as_the_engine_would_gets_one_finding_that_says_how_to_write_it(repo, guard, remedy):
    sources = "sources: {llm: {file: models.ini, server: chat}, client: client.json}"
    repo.write(
        {
            "models.ini": "[chat]\nmodel = m.gguf\nctx-size = 8192\nflash-attn = on\ncache-type-k = f16\n",
            "client.json": '{"max-tokens": 5}',
            "ledger.yaml": f"version: 1\n{sources}\nguards:\n  sound: {guard}\n",
        }
    )
    assert [finding["remedy"] for finding in repo.findings()] == [remedy]
