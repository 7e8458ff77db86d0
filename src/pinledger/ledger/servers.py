"""A server as entries: its knobs, what follows from them, its variables and its container's limits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pinledger.clients.calls import Call
from pinledger.discovery.links import links_of_files
from pinledger.engines.engine import Unsupported
from pinledger.engines.host_memory import HostMemory, MemoryContext, host_memory, unknown_host_memory
from pinledger.engines.server import Server
from pinledger.formats.document import Node
from pinledger.formulas.tree import Computed, Formula, Input, Named, Operation, Step, spell_path
from pinledger.formulas.values import Unknown
from pinledger.ledger.clients import clients_entry, largest_client
from pinledger.ledger.documents import DocumentEntry, text_knob
from pinledger.ledger.entries import Entry, Group, Leaf
from pinledger.ledger.server_memory import ServerMemory
from pinledger.ledger.server_models import ServerModels
from pinledger.models.config import ModelConfig
from pinledger.models.gguf_config import transformers_config
from pinledger.repo.workspace import Workspace

OTHER_ENGINE = "other"
_LIMITS = ("memory_limit", "memory_request", "shm_size", "memlock", "gpu_count")
_FROM_CLIENTS = {"clients": clients_entry, "largest_client": largest_client}
"""These are not among a server's listed keys, since they read every file."""


class ServerEntry(Entry):
    """A server as a ledger's formulas see it. One that no ledger names has no `steps`, and its knobs no prefix."""

    __slots__ = ("described", "host_memory", "memory", "model", "model_config", "models", "server", "workspace")

    def __init__(
        self,
        steps: tuple[Step, ...],
        server: Server,
        model_config: Node | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        """Name the server's knobs and apply its model. `workspace` has the lock, and a cache's own config file."""
        super().__init__(steps, server.launch.span)
        prefix = f"{spell_path(steps)}." if steps else ""
        self.server = _under_name(server, prefix) if steps else server
        self.workspace = workspace
        self.described: list[Call] = []
        """The calls of the clients that its ledger describes."""
        self.models = ServerModels.of(server, workspace)
        if model_config is None and (locked := self.models.main) is not None:
            model_config = transformers_config(locked)
        self.model_config = model_config
        """The Hugging Face config that the ledger gives for it, or else that of its model in the lock."""
        self.model = None if model_config is None else self.server.read_model(model_config, prefix)
        if self.model is not None:
            self.server = _with_model_window(self.server, self.model)
        self.memory = ServerMemory.of(self.server, prefix, self.models, self.model)
        context = MemoryContext(self.server, self.server.local_ranks(), prefix, self.model, workspace)
        kinds = server.engine.host_memory
        self.host_memory: HostMemory = (
            unknown_host_memory(kinds.reason, context)
            if isinstance(kinds, Unsupported)
            else host_memory(kinds, context)
        )

    def keys(self) -> Sequence[str]:
        return [*self.server.derived, *self.server.knobs, *self.host_memory.knobs(), *_PARTS]

    def get(self, key: str | int) -> Entry | None:
        steps, key = (*self.steps, key), str(key)
        for formulas in (self.server.derived, self.server.knobs):
            if key in formulas:
                return Leaf(steps, formulas[key])
        if key in _PARTS:
            return _PARTS[key](self, steps)
        if key in _FROM_CLIENTS and self.workspace is not None:
            return _FROM_CLIENTS[key](steps, self.server, links_of_files(self.workspace, self.described))
        knob = self.host_memory.knobs().get(key)
        return None if knob is None else Leaf(steps, knob)

    def pinned(self) -> list[Formula]:
        """Return what is pinned for every server, whether or not a guard uses it."""
        image = self.get("image") if self.server.launch.container.image is not None else None
        memory = [self.host_memory.total] if any(not t.is_incidental for t in self.host_memory.terms.values()) else []
        return [*self.server.derived.values(), *memory, *self.memory.pinned(), *([image.formula] if image else [])]

    def _word(self, steps: tuple[Step, ...], word: str) -> Entry:
        return Leaf(steps, Input(spell_path(steps), word, self.span, origin="derived"))

    def _image(self, steps: tuple[Step, ...]) -> Entry:
        name, image = spell_path(steps), self.server.launch.container.image
        if image is None or image.unknown:
            reason = f"{name} cannot be known: {image.unknown}" if image else f"{self.name} runs from no image"
            return Leaf(steps, Input(name, Unknown(reason), image.span if image else self.span))
        return Leaf(steps, Input(name, image.value, image.span, origin=image.origin, typed=image))

    def _env(self, steps: tuple[Step, ...]) -> Entry:
        variables = self.server.launch.env.items()
        knobs = {key: text_knob(spell_path((*steps, key)), text, key, key) for key, text in variables}
        return Group(steps, self.span, {key: Leaf((*steps, key), knob) for key, knob in knobs.items()})

    def _memory(self, steps: tuple[Step, ...]) -> Entry:
        return Group(steps, self.span, {key: Leaf((*steps, key), size) for key, size in self.memory.figures.items()})

    def _container(self, steps: tuple[Step, ...]) -> Entry:
        limits = {key: getattr(self.server.launch.container, key) for key in _LIMITS}
        return Group(
            steps, self.span, {key: Leaf((*steps, key), knob) for key, knob in limits.items() if knob is not None}
        )


class _HostMemoryEntry(Group):
    """A total that has its terms under it."""

    __slots__ = ("_total",)

    def __init__(self, steps: tuple[Step, ...], memory: HostMemory) -> None:
        super().__init__(
            steps, memory.total.span, {key: Leaf((*steps, key), part) for key, part in memory.parts().items()}
        )
        self._total = memory.total

    @property
    def formula(self) -> Formula:
        return self._total


_PARTS: dict[str, Callable[[ServerEntry, tuple[Step, ...]], Entry | None]] = {
    "name": lambda entry, steps: entry._word(steps, entry.server.name),
    "engine": lambda entry, steps: entry._word(steps, entry.server.engine.name),
    "image": ServerEntry._image,
    "env": ServerEntry._env,
    "container": ServerEntry._container,
    "memory": ServerEntry._memory,
    "host_memory": lambda entry, steps: _HostMemoryEntry(steps, entry.host_memory),
    "model_config": lambda entry, steps: DocumentEntry(steps, entry.model_config) if entry.model_config else None,
}


def _with_model_window(server: Server, model: ModelConfig) -> Server:
    """Return a copy of `server` whose window is as its model limits it."""
    declared, window = server.engine.window, server.derived.get("window")
    if isinstance(declared, Unsupported) or not isinstance(window, Named):
        return server
    window = replace(window, formula=declared.with_model(window.formula, server, model))
    return replace(server, derived={**server.derived, "window": window})


def _under_name(server: Server, prefix: str) -> Server:
    """Return a copy whose knobs are named as the ledger's formulas name them, so that two servers' pins stay apart."""
    copies: dict[int, Formula] = {}

    def renamed_input(leaf: Input, name: str) -> Input:
        copy = copies.get(id(leaf))
        if not isinstance(copy, Input):
            copy = copies[id(leaf)] = Input(
                prefix + name, leaf.value, leaf.span, leaf.kind, leaf.origin, leaf.typed, leaf.format, leaf.note
            )
        return copy

    def renamed(formula: Formula) -> Formula:
        if isinstance(formula, Input):
            return renamed_input(formula, formula.name)
        if isinstance(formula, Operation):
            return Operation(formula.operator, tuple(map(renamed, formula.operands)))
        if isinstance(formula, Computed):
            return Computed(formula.name, formula.function, tuple(map(renamed, formula.operands)))
        if isinstance(formula, Named) and id(formula) not in copies:
            inner = renamed(formula.formula)
            copies[id(formula)] = Named(prefix + formula.name, inner, formula.span, formula.unit, formula.note)
        return copies.get(id(formula), formula)

    container = replace(server.launch.container)
    for key in _LIMITS:
        if (limit := getattr(container, key)) is not None:
            setattr(container, key, renamed_input(limit, f"container.{key}"))
    return replace(
        server,
        launch=replace(server.launch, container=container),
        knobs={key: renamed_input(knob, key) for key, knob in server.knobs.items()},
        derived={key: renamed(formula) for key, formula in server.derived.items()},
    )
