"""How an engine's window is set, and how the model limits it."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from pinledger.engines.grammar import FROM_THE_MODEL
from pinledger.engines.settings import Settings
from pinledger.formulas.tree import Formula, minimum
from pinledger.models.config import ModelConfig


class ModelLimit(Struct, frozen=True):
    """The windows that an engine derives from a model."""

    longest: Formula
    """The longest window that the engine accepts."""
    default: Formula
    """The window when no setting gives one."""
    requested: Formula | None = None
    """What is held against `longest`, where that is not the window's knob itself."""
    depends_on_version: bool = False
    remedy: str = ""


class Overrun(Struct, frozen=True, kw_only=True):
    """What an engine does with a window above the model's limit."""

    outcome: str
    """The end of the sentence "the window is above the model's limit, ..."."""
    remedy: str = ""
    is_refused: bool = False
    bounds_window: bool = True
    """Whether the server's `window` is then the model's limit."""


REFUSED = Overrun(outcome="so the server does not start", is_refused=True)
CAPPED = Overrun(outcome="so the rest cannot be used", remedy="lower it")
ALLOWED = Overrun(outcome="so the server starts, and fails on a request that long", bounds_window=False)


class Window(Struct, frozen=True, kw_only=True):
    """An engine's declaration of its window."""

    knob: str
    limit: Callable[[Settings, ModelConfig], ModelLimit | None]
    """Returns None where the model's config does not decide the limit."""
    overrun: Callable[[Settings], Overrun]

    def with_model(self, configured: Formula, settings: Settings, model: ModelConfig) -> Formula:
        """Return `configured` as the model lowers it, or the model's own length where no setting gives one."""
        limit = self.limit(settings, model)
        if limit is None:
            return configured
        if getattr(configured, "value", None) is FROM_THE_MODEL:
            return limit.default
        is_unsure = model.unread_override is not None or (limit.depends_on_version and settings.version is None)
        if is_unsure or not self.overrun(settings).bounds_window:
            return configured
        return minimum(configured, limit.longest)


def trained_limit(settings: Settings, model: ModelConfig) -> ModelLimit | None:
    """Return the limit of an engine that takes the model's stated positions as they are."""
    trained = model.trained_length
    return None if trained is None else ModelLimit(trained, trained)
