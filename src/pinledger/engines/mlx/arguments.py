"""How `mlx_lm.server` reads its arguments."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.engines.args.command_line import read_arguments, settle_loose
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.settings import is_given

_WINDOW_FLAGS = frozenset({"--max-kv-size", "--max-model-len", "--ctx-size", "--context-length"})
"""How `mlx_lm.generate` and other engines limit the context."""


def read(builder: ServerBuilder, words: list[Text]) -> None:
    """Read the server's settings from `words`, and fill in its defaults."""
    arguments = read_arguments(builder, words)
    builder.take(arguments.uses)
    settle_loose(builder, arguments)
    for use in (each for each in arguments.uses if each.flag.spelling in _WINDOW_FLAGS):
        from pinledger.engines.args.unknown_names import UNKNOWN_FLAG

        message = f"{builder.title} has no flag {use.flag.spelling}, nor any other that limits the context"
        builder.report(
            UNKNOWN_FLAG, use.name.span, message, "remove it, and limit the context in the client", "warning"
        )
    builder.fill_defaults()
    # A draft model or a quantized cache turns batching off.
    is_batched = not is_given(builder.settings, "draft_model", "kv_bits")
    builder.derive(window=FROM_THE_MODEL, slots=builder.knobs["decode_concurrency"] if is_batched else 1, ranks=1)
