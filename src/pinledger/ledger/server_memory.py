"""A server's floor, under the names that formulas, pins and findings use."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.quantities import Number, Quantity
from pinledger.engines.engine import Unsupported
from pinledger.engines.floors import NOTHING, Floor, FloorContext, unknown
from pinledger.engines.server import Server
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.tree import Formula, Named, total
from pinledger.formulas.values import Unknown
from pinledger.ledger.server_models import ServerModels
from pinledger.models.config import ModelConfig
from pinledger.models.gguf_config import transformers_config


class ServerMemory(Struct, frozen=True):
    """What a ledger names under `SERVER.memory`."""

    figures: dict[str, Named]
    """`weights`, `cache`, `gpu_weights`, `gpu_cache`, `gpu` and `host`. Without a floor, each is unknown."""
    floor: Floor | None = None

    @classmethod
    def of(cls, server: Server, prefix: str, models: ServerModels, config: ModelConfig | None) -> ServerMemory:
        """Work out a server's floor. Of models that take turns, the largest counts."""
        context = FloorContext(settings=server, prefix=prefix, model=None, config=config)
        declared, locked = server.engine.floor, models.locked("model")
        if isinstance(declared, Unsupported):
            return cls._unknown(context, declared.reason)
        if config is None and not locked:
            return cls._unknown(context, "its model is not in the lock")
        drafts, projectors = models.locked("draft"), models.locked("projector")
        context = replace(context, model=models.main, drafts=drafts, projectors=projectors)
        contexts = [context] if models.main is not None or config is not None else []
        contexts = contexts or [
            replace(context, model=model, config=server.read_model(transformers_config(model), prefix))
            for model in locked
        ]
        floors = [declared(each) for each in contexts]
        found = [cls._named(context, floor) for floor in floors if isinstance(floor, Floor)]
        reasons = [floor.reason for floor in floors if isinstance(floor, Unknown)]
        if not found:
            return cls._unknown(context, reasons[0])
        return max(found, key=lambda memory: (memory.size("gpu") or 0, memory.size("weights") or 0))

    @classmethod
    def _unknown(cls, context: FloorContext, reason: str) -> ServerMemory:
        keys = ("weights", "cache", "gpu_weights", "gpu_cache", "gpu", "host")
        gap = unknown(reason)
        return cls({key: context.named(key, gap) for key in keys})

    @classmethod
    def _named(cls, context: FloorContext, floor: Floor) -> ServerMemory:
        where = "on the fullest card" if floor.spread == "each-rank" else "on its cards together"
        figures = {
            "weights": context.named("weights", floor.weights, "in all"),
            "cache": context.named("cache", floor.cache, "in all"),
            "gpu_weights": context.named("gpu_weights", floor.gpu_weights, f"the least {where}"),
            "gpu_cache": context.named("gpu_cache", floor.gpu_cache, f"the least {where}"),
            "host": context.named("host", NOTHING if floor.host is None else floor.host, "moved to the host's RAM"),
        }
        counted = [figures[key] for key in ("gpu_weights", "gpu_cache") if _size(figures[key]) is not None]
        gpu = total(counted) if counted else figures["gpu_weights"]
        return cls({**figures, "gpu": context.named("gpu", gpu, f"the least {where}")}, floor)

    def size(self, key: str) -> Number | None:
        """Return a figure in bytes, if it is known."""
        return _size(self.figures[key])

    def gap(self, key: str) -> str:
        """Return why a figure is not known, or "" if it is."""
        value = value_or_unknown(self.figures[key], Evaluator())
        return value.reason if isinstance(value, Unknown) else ""

    def pinned(self) -> list[Named]:
        """Return the figures that are known, which reviewers see move."""
        has_host = self.floor is not None and self.floor.host is not None
        keys = ("weights", "cache", "gpu", *(["host"] if has_host else [])) if self.floor else ()
        return [self.figures[key] for key in keys if self.size(key) is not None]


def _size(formula: Formula) -> Number | None:
    value = value_or_unknown(formula, Evaluator())
    return value.low if isinstance(value, Quantity) else None
