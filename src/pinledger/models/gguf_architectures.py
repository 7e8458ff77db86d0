"""What llama.cpp's code, and not a GGUF's metadata, says about the layers of each architecture.

The rows follow `src/models/` and `llama_model::create_memory`. `nox -s real` compares each with llama-server b9222.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class Sliding(Struct, frozen=True):
    """Which layers attend only to a window of recent tokens. The metadata may give a period or a list of its own."""

    period: int = 0
    """One layer in this many attends to every token. With 0, none does."""
    is_full_first: bool = False
    """Whether that layer begins each period. Otherwise it ends it."""
    default_window: int = 0
    """The window where the metadata gives none."""
    fixed_window: int = 0
    """A window that replaces the one in the metadata."""
    only_at_depth: int = 0
    """The number of layers of the only size of the model that slides."""


class Architecture(Struct, frozen=True):
    """How an architecture departs from a cache of keys and values in every layer."""

    has_cache: bool = True
    sliding: Sliding | None = None
    recurrent: Literal["none", "all", "beside-attention", "without-heads", "without-heads-or-ffn", "interval"] = "none"
    """Which layers hold a state of fixed size for each slot."""
    may_be_latent: bool = False
    """Whether `key_length_mla` marks a cache that has keys only."""
    cached_layers: int | Literal["all", "unshared"] = "all"
    """How many layers, from the first, have a cache of their own."""
    skips_next_token: bool = False
    """Whether b9222 leaves the next-token layers out of the cache. Later builds do so for every architecture."""
    rolls_back: bool = False
    """Whether next-token drafting keeps a further recurrent state for each drafted token."""
    may_tie_output: bool = True
    """Whether a file with no output matrix has its token embeddings loaded again in that role."""


_PLAIN = (
    "apertus arcee arctic baichuan bailingmoe bloom chameleon chatglm codeshell cogvlm command-r dbrx deci deepseek "
    "deepseek2-ocr dots1 ernie4_5 ernie4_5-moe exaone falcon gemma gpt2 gptneox granite granitemoe grok grovemoe "
    "hunyuan-dense hunyuan-moe hunyuan_vl internlm2 jais jais2 llama llama-embed maincoder minicpm minicpm3 minimax-m2 "
    "mistral3 mpt nemotron olmo olmoe openelm orion paddleocr pangu-embedded phi2 phi3 phimoe plamo qwen qwen2 "
    "qwen2moe qwen2vl qwen3 qwen3moe qwen3vl qwen3vlmoe refact seed_oss smollm3 stablelm starcoder starcoder2 xverse"
)
_ENCODERS_AND_DIFFUSION = (
    "bert dream eurobert gemma-embedding jina-bert-v2 jina-bert-v3 llada llada-moe modern-bert neo-bert nomic-bert "
    "nomic-bert-moe rnd1"
)
_ROWS = {
    _PLAIN: Architecture(),
    _ENCODERS_AND_DIFFUSION: Architecture(has_cache=False, may_tie_output=False),
    "bitnet": Architecture(may_tie_output=False),
    "bailingmoe2 glm4 glm4moe": Architecture(skips_next_token=True),
    "deepseek2 mistral4": Architecture(may_be_latent=True),
    "glm-dsa": Architecture(may_be_latent=True, skips_next_token=True),
    "afmoe cohere2 exaone-moe olmo2": Architecture(sliding=Sliding(4)),
    "exaone4": Architecture(sliding=Sliding(4, default_window=4096, only_at_depth=64)),
    "gemma2": Architecture(sliding=Sliding(2, default_window=4096)),
    "gemma3": Architecture(sliding=Sliding(6)),
    "gemma3n": Architecture(sliding=Sliding(5), cached_layers=20),
    "gemma4": Architecture(sliding=Sliding(), cached_layers="unshared"),
    "gpt-oss": Architecture(sliding=Sliding(2)),
    "llama4": Architecture(sliding=Sliding(4, default_window=8192, fixed_window=8192)),
    "mimo2": Architecture(sliding=Sliding(), skips_next_token=True),
    "plamo3": Architecture(sliding=Sliding(8)),
    "smallthinker": Architecture(sliding=Sliding(4, is_full_first=True, fixed_window=4096)),
    "step35": Architecture(sliding=Sliding()),
    "arwkv7 mamba mamba2 rwkv6 rwkv6qwen2 rwkv7": Architecture(recurrent="all"),
    "falcon-h1": Architecture(recurrent="beside-attention"),
    "granitehybrid jamba lfm2moe plamo2": Architecture(recurrent="without-heads"),
    "kimi-linear": Architecture(recurrent="without-heads", may_be_latent=True),
    "lfm2": Architecture(recurrent="without-heads", sliding=Sliding()),
    "nemotron_h nemotron_h_moe": Architecture(recurrent="without-heads-or-ffn"),
    "qwen3next": Architecture(recurrent="interval"),
    "qwen35 qwen35moe": Architecture(recurrent="interval", skips_next_token=True, rolls_back=True),
}
ARCHITECTURES = {name: row for names, row in _ROWS.items() for name in names.split()}
"""By `general.architecture`. The cache of any other is unknown."""
