"""The NVIDIA cards that SGLang refuses."""

from __future__ import annotations

from fractions import Fraction

from pinledger.engines.constraints import CARD_TOO_OLD, SOME_VERSIONS, Constraint

CONSTRAINTS = (
    Constraint(
        knobs=(),
        when=lambda s: s.value("device") in (None, "cuda"),
        requires=lambda s: s.capability >= Fraction(75, 10),
        message="SGLang needs compute capability {right}, and the card has {left}, so it does not start",
        fix="use a newer card, or another engine",
        upstream="sglang/srt/model_executor/model_runner.py load_model",
        versions=SOME_VERSIONS,
        rule=CARD_TOO_OLD,
    ),
)
