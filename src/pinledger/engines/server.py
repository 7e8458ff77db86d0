"""A launch, as its engine understands it."""

from __future__ import annotations

from pinledger.core.findings import Severity
from pinledger.core.quantities import PLAIN
from pinledger.engines.engine import Engine, Unsupported
from pinledger.engines.ranks import Placement
from pinledger.engines.settings import Settings, given, is_several
from pinledger.formats.document import Node
from pinledger.formulas.tree import Formula, Input, lift
from pinledger.formulas.values import Unknown
from pinledger.models.config import ConfigOverride, ModelConfig


class Server(Settings, kw_only=True):
    """A launch's settings, with the engine that reads them."""

    engine: Engine

    def model_knob(self) -> Input | None:
        """Return the knob that names the model's weights, if the deployment sets one."""
        model = self.engine.model
        names = () if isinstance(model, Unsupported) else model.source
        return next((knob for name in names if (knob := given(self, name)) is not None), None)

    def read_model(self, config: Node, prefix: str) -> ModelConfig:
        """Return a model's `config` with this server's overrides applied. `prefix` starts the names of its facts."""
        model = self.engine.model
        keys = {} if isinstance(model, Unsupported) else model.overrides
        knobs = ((given(self, name), key) for name, key in keys.items())
        return ModelConfig(config, prefix, [ConfigOverride(knob, key) for knob, key in knobs if knob is not None])

    def window_knob(self) -> Input | None:
        """Return the knob that sets the window, if the deployment sets it."""
        window = self.engine.window
        return None if isinstance(window, Unsupported) else given(self, window.knob)

    def share_knob(self) -> Input | None:
        """Return the knob, or its default, that gives the fraction of each card that the server claims."""
        share = self.engine.gpu_share
        return None if isinstance(share, Unsupported) else self.knobs.get(share.knob)

    def fixed_cache_knob(self) -> Input | None:
        """Return the knob that sizes the cache in bytes, if the deployment sets one."""
        share = self.engine.gpu_share
        return None if isinstance(share, Unsupported) else given(self, share.fixed_cache)

    def share_shortfall(self) -> Severity:
        """Return how grave it is when the server's share of a card is not free."""
        share = self.engine.gpu_share
        return "warning" if isinstance(share, Unsupported) else share.shortfall(self)

    def takes_what_is_free(self) -> bool:
        """Return whether the server takes whatever is free on its cards, whatever its share says."""
        share = self.engine.gpu_share
        takes = None if isinstance(share, Unsupported) else share.takes_what_is_free
        return takes is not None and takes(self)

    def parallel_sizes(self) -> tuple[str, ...]:
        """Return the names of the knobs that multiply the ranks."""
        ranks = self.engine.ranks
        return () if isinstance(ranks, Unsupported) else ranks.sizes

    def has_several_ranks(self) -> bool:
        return is_several(self, *self.parallel_sizes())

    def local_ranks(self) -> Formula:
        """Return the ranks of one replica on this host."""
        ranks = self.engine.ranks
        return lift(Unknown(ranks.reason, "", PLAIN)) if isinstance(ranks, Unsupported) else ranks.local(self)

    def placement(self) -> Placement:
        """Return where the server's ranks run."""
        ranks = self.engine.ranks
        return "here" if isinstance(ranks, Unsupported) else ranks.placement(self)
