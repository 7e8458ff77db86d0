"""`mlx_lm.server`, for Apple silicon. All but this declaration is imported on first use."""

from __future__ import annotations

import re
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from pinledger.core.text import Text
from pinledger.engines.args.scalars import PYTHON
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.engine import Engine, ModelKnobs, Signs, Unsupported
from pinledger.engines.floors import Floor, FloorContext
from pinledger.engines.grammar import Grammar, KnobSpec, ParsedValue
from pinledger.engines.http_api import OPENAI_CHAT, HttpApi
from pinledger.engines.listen import LOOPBACK, host_and_port
from pinledger.engines.ranks import ONE_RANK
from pinledger.engines.settings import Settings, text_of
from pinledger.engines.startup import HUB_CACHE, Startup, cache_folder
from pinledger.engines.window import ALLOWED, Window, trained_limit
from pinledger.models.references import ModelReference, Role

if TYPE_CHECKING:
    from pinledger.engines.live import LiveApi

_MODEL_FLAGS: dict[Role, str] = {"model": "model", "draft": "draft_model"}


def _size(text: str) -> ParsedValue:
    match = re.fullmatch(r"([0-9]{1,20}\.?[0-9]{0,9}|\.[0-9]{1,9})\s*(?:([MG])B?)?\s*", text.upper())
    if match is None:
        return ParsedValue(None, "its suffixes are M, MB, G and GB", "write a size such as 8GB")
    return ParsedValue(int(Fraction(match[1]) * {None: 1, "M": 10**6, "G": 10**9}[match[2]]))


GRAMMAR = Grammar(
    Path(__file__).with_name("flags.txt"),
    {
        "max_tokens": KnobSpec(512),
        "decode_concurrency": KnobSpec(32),
        "prompt_concurrency": KnobSpec(8),
        "prefill_step_size": KnobSpec(2048),
        "prompt_cache_size": KnobSpec(10),
    },
    {**PYTHON, "suffixed": _size},
    roles={"slots": "--decode-concurrency"},
    argparse=True,
)


def _read(builder: ServerBuilder, program: str, words: list[Text]) -> None:
    from pinledger.engines.mlx.arguments import read

    read(builder, words)


def _floor(context: FloorContext) -> Floor:
    from pinledger.engines.mlx.floor import floor

    return floor(context)


def _live() -> LiveApi:
    from pinledger.engines.mlx.live import LIVE

    return LIVE


def _models(server: Settings) -> list[ModelReference]:
    texts = {role: text_of(server, knob) for role, knob in _MODEL_FLAGS.items()}
    return [ModelReference.by_name_or_path(role, text, None, False) for role, text in texts.items() if text]


ENGINE = Engine(
    name="mlx",
    title="mlx_lm.server",
    signs=Signs(programs=("mlx_lm.server", "mlx_lm server"), word="mlx_lm"),
    grammar=GRAMMAR,
    read=_read,
    logs=None,
    listen=lambda builder: host_and_port(builder, LOOPBACK, "8080"),
    # A request may name any other model, which the server then loads.
    http_api=HttpApi(paths=(OPENAI_CHAT, "/chat/completions"), window_is_default=True, live=_live),
    startup=Startup(seconds=None, cache=lambda server: cache_folder(server, HUB_CACHE)),
    model=ModelKnobs(source=("model",)),
    loads=_models,
    window=Window(knob="", limit=trained_limit, overrun=lambda settings: ALLOWED),
    ranks=ONE_RANK,
    gpu_share=Unsupported("mlx_lm.server takes what its model needs, and no set share"),
    floor=_floor,
    pool=Unsupported("mlx_lm.server grows its cache with each request"),
    host_memory={},
    weight_locks={},
    constraints=lambda: (),
)
