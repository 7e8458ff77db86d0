"""What the rows of every engine share: terms, what cannot be seen, and messages that name what holds."""

import pytest
from check_samples import deployment, found, service, sglang

CONFLICT = ["error flags-conflict"]


def messages(repo, server, **ledger):
    return [finding["message"] for finding in repo.write(deployment(server, **ledger)).findings()]


def test_a_message_names_only_the_alternatives_that_hold(repo):
    server = sglang("--enable-lmcache --dcp-size 1 --enable-streaming-session", "1.0.1")
    assert messages(repo, server) == ["SGLang refuses --enable-lmcache together with --enable-streaming-session"]


def test_an_unresolved_word_cannot_undo_a_conflict_but_may_supply_what_is_needed(repo):
    assert found(repo, deployment(sglang("--enable-http2 --enable-http-worker-reuseport ${MORE}", "1.0.1"))) == CONFLICT
    assert found(repo, deployment(sglang("--enable-http-worker-reuseport ${MORE}", "1.0.1"))) == []


@pytest.mark.parametrize(("program", "is_reported"), [("python3 -m sglang.launch_server", True), ("", False)])
def test_a_hidden_entrypoint_may_supply_what_is_needed(repo, program, is_reported):
    server = service("corp/sglang:prod", f"{program} --model-path org/m --mem-fraction-static 0.8 --ssl-keyfile k")
    assert any("without --ssl-certfile" in message for message in messages(repo, server)) == is_reported


@pytest.mark.parametrize(("version", "expected"), [("1.0.1", ["error value-refused"]), ("0.5.13", [])])
def test_a_variable_that_sglang_has_removed_stops_it(repo, version, expected):
    assert found(repo, deployment(sglang("", version, env={"SGL_ENABLE_JIT_DEEPGEMM": "0"}))) == expected


@pytest.mark.parametrize(("tag", "expected"), [("1.0.1", CONFLICT), ("1.0.1-rocm700-mi35x", [])])
def test_the_official_tag_shows_the_vendor(repo, tag, expected):
    assert found(repo, deployment(sglang("--enable-amd-monokernel", tag))) == expected


@pytest.mark.parametrize(
    ("products", "expected"), [(["RTX PRO 6000"], CONFLICT), (["B200"], []), (["RTX PRO 6000", "B200"], [])]
)
def test_a_row_about_the_card_needs_every_card_to_agree(repo, products, expected):
    host = {"gpus": {f"card{at}": {"product": name, "runs": ["llm"]} for at, name in enumerate(products)}}
    assert found(repo, deployment(sglang("--enable-fp4-indexer", "1.0.1"), host=host)) == expected
