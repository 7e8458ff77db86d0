"""Picks a repository's GGUF file, and the files that go with it, as llama.cpp's `-hf` does (common/download.cpp)."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from pinledger.lock.errors import ModelError
from pinledger.lock.gguf import SPLIT_NAME
from pinledger.models.keys import DEFAULT_QUANT, HubKey

_DEFAULT_QUANTS = ("Q4_K_M", "Q8_0")
_COMPANION_WORDS = {"mmproj": "mmproj", "mtp": "mtp-", "dspark": "dspark-", "dflash": "dflash-", "eagle3": "eagle3-"}
_DRAFTS = ("mtp", "dspark", "dflash", "eagle3")
_BITS = re.compile(r"[-.][A-Za-z_]*([0-9]{1,4})\w*\.gguf$")


def choose_gguf(key: HubKey, names: Sequence[str]) -> str | None:
    """Return the file that `key` selects, or None for a companion that is not there. Raises ModelError."""
    files = sorted(name for name in names if name.endswith(".gguf") and _is_first_part(name))
    models = [
        name
        for name in files
        if not any(w in posixpath.basename(name) for w in ("imatrix", *_COMPANION_WORDS.values()))
    ]
    quant = "" if key.quant == DEFAULT_QUANT else key.quant
    model = key.path if key.path in names else "" if key.path else _best_model(models, quant)
    if key.companion == "draft":
        drafts = (_best_companion(files, model, _COMPANION_WORDS[kind], quant) for kind in _DRAFTS)
        model = next(filter(None, drafts), model)
    if not model:
        wanted = key.path or (f"{quant} file" if quant else "GGUF file")
        listed = ", ".join(models[:8]) + (", ..." if len(models) > 8 else "")
        raise ModelError(f"it has no {wanted}", f"its GGUF files are {listed}" if models else "name a GGUF repository")
    if key.companion in _COMPANION_WORDS:
        return _best_companion(files, model, _COMPANION_WORDS[key.companion], quant if key.companion in _DRAFTS else "")
    return model


def _is_first_part(name: str) -> bool:
    return (split := SPLIT_NAME.fullmatch(name)) is None or int(split[2]) == 1


def _best_model(models: list[str], quant: str) -> str:
    for wanted in (quant,) if quant else _DEFAULT_QUANTS:
        for name in models:
            if re.search(rf"(?:^|[-./]){re.escape(wanted)}[.-]", name, re.IGNORECASE):
                return name
    return models[0] if models and not quant else ""


def _best_companion(files: list[str], model: str, word: str, quant: str) -> str | None:
    """Return the nearest file above the model that has `word` in its name, and then the nearest in bits."""
    bits = _bits(f"-{quant}.gguf" if quant else model)
    above = [name for name in files if word in name and model.startswith(name[: name.rfind("/") + 1])]

    def distance(name: str) -> tuple[int, bool, int]:
        return -name.count("/"), not quant or f"-{quant}.".upper() not in name.upper(), abs(_bits(name) - bits)

    return min(above, key=distance, default=None)


def _bits(name: str) -> int:
    stem = split[1] + ".gguf" if (split := SPLIT_NAME.fullmatch(name)) else name
    return int(match[1]) if (match := _BITS.search(stem)) else 0
