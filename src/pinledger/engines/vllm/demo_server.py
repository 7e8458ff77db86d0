"""The flags of `python -m vllm.entrypoints.api_server`, after that module's own parser.

It takes the engine's flags, an address, a certificate and `--log-level`, and none of the OpenAI server's own.
"""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.args.unknown_names import UNKNOWN_FLAG
from pinledger.engines.builder import ServerBuilder

PROGRAM = "vllm.entrypoints.api_server"
_LOG_LEVEL = "--log-level"
_OF_THE_OPENAI_SERVER = frozenset(
    {"--api-key", "--chat-template", "--enable-auto-tool-choice", "--tool-call-parser", "--lora-modules"}
    | {"--uvicorn-log-level", "--response-role", "--allowed-origins", "--middleware", "--max-log-len"}
)


def engine_words(builder: ServerBuilder, words: list[Text]) -> list[Text]:
    """Return `words` without `--log-level`, and report the flags that only the OpenAI server has."""
    kept, rest = [], iter(words)
    for word in rest:
        flag, equals, _ = word.value.replace("_", "-").partition("=")
        if flag in _OF_THE_OPENAI_SERVER:
            message = f"{PROGRAM} has no {flag}, which is a flag of the OpenAI server"
            builder.report(UNKNOWN_FLAG, word.span, message, "use `vllm serve`", builder.settings.unless_altered())
        if flag != _LOG_LEVEL:
            kept.append(word)
        elif not equals:
            next(rest, None)
    return kept
