"""The parameters of `reservations`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from pinledger.api import Expression, RuleParameters

MOST_SCENARIOS = 100
MOST_STEPS = 100

Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Residency = Literal["resident", "evictable", "on-demand"]
StepVerdict = Literal["admitted", "denied", "aborted"]


class CardKeys(RuleParameters):
    """The keys of a card's entry. A dot goes one level down. The defaults are anvil-serving's."""

    name: Names = Field(default=["id"])
    capacity: Names = Field(default=["vram_mib", "memory"])
    reserve: Names = Field(default=["reserve_mib", "reserve"])


class ServeKeys(RuleParameters):
    """The keys of a serve's entry, given as in `CardKeys`."""

    name: Names = Field(default=["name"])
    size: Names = Field(default=["vram_mib"])
    cards: Names = Field(default=["gpu_role", "gpu_roles"])
    residency: Names = Field(default=["residency"])
    tier: Names = Field(default=["router_tier"])
    groups: Names = Field(default=["groups"])
    exclusive: Names = Field(default=["operating_mode"])
    uses_gpu: Names = Field(default=["gpu_inference"])
    identity: Names = Field(default=["container"])
    """Entries that share this key's value are one serve."""
    owner: Names = Field(default=["up"])
    """Among a serve's entries, the one that has this key is the owner, and the others are mirrors."""


class StatedServe(RuleParameters):
    """Facts about one serve that neither the manifest nor the launch gives."""

    size: Expression | None = None
    weights: Expression | None = None
    """The size of its weights on one card, which its reservation must cover."""
    residency: Residency | None = None
    tier: str | None = None
    exclusive: bool | None = None
    server: str | None = None
    """The server's name among `servers`, where that is not the serve's own."""


class ObservedUse(RuleParameters):
    gpu: Expression
    """The card's entry in `host.observed.gpus`."""
    while_committed: Expression | None = None
    """What was committed when the report was taken. Its used and free figures say nothing of any other state."""


class ScenarioStep(RuleParameters):
    """One action of a scenario, with its expected outcome."""

    up: Names = Field(default=[])
    down: Names = Field(default=[])
    enter: Names = Field(default=[])
    """Starts an exclusive serve, after stopping every other."""
    readmit: Names = Field(default=[])
    """Opens these serves' router tiers again."""
    evict: bool = False
    failing: Literal["quiesce", "drain"] | None = None
    """Supposes that the router refuses this transition."""
    expect: StepVerdict = "admitted"
    evicts: Names | None = None
    transitions: Names | None = None

    @property
    def actions(self) -> dict[str, list[str]]:
        every = {"up": self.up, "down": self.down, "enter": self.enter, "readmit": self.readmit}
        return {verb: names for verb, names in every.items() if names}

    @model_validator(mode="after")
    def _does_one_thing(self) -> "ScenarioStep":
        if len(self.actions) != 1:
            raise ValueError("give exactly one of up, down, enter and readmit")
        if self.evict and not self.up:
            raise ValueError("evict goes with up")
        return self


class AdmissionScenario(RuleParameters):
    running: Names | None = None
    """The serves that run at the start. By default, those that normally run."""
    steps: list[ScenarioStep] = Field(min_length=1, max_length=MOST_STEPS)
    restores: bool = False
    """Whether the last step must leave the serves and the tiers as they were at the start."""


class Parameters(RuleParameters):
    cards: Expression | None = None
    """The cards' entries. By default, `host.gpus`."""
    serves: Expression | None = None
    """The serves' entries. By default, the servers that `host.gpus` runs."""
    card_keys: CardKeys = Field(default_factory=CardKeys)
    serve_keys: ServeKeys = Field(default_factory=ServeKeys)
    unit: Literal["B", "MB", "GB", "MiB", "GiB"] | None = None
    """The unit of the manifest's plain numbers."""
    read_alone: bool = False
    """Whether each manifest is read by itself, and so must repeat its cards and the serves that stay on them."""
    stated: dict[str, StatedServe] = Field(default={})
    running: Names | None = None
    """The serves and groups that normally run. By default, the residents."""
    alternatives: list[Annotated[list[str], Field(min_length=2)]] = Field(default=[])
    """Lists of serves or groups of which one runs at a time, normally the first."""
    servers: Expression | None = None
    """The servers whose memory fractions must match their reservations."""
    no_fraction: Names = Field(default=[])
    """Serves that have a reservation and no such server."""
    fraction_of: Literal["capacity", "budget"] = "capacity"
    observed: dict[str, ObservedUse] = Field(default={})
    """The report that stands for each card."""
    scenarios: dict[str, AdmissionScenario] = Field(default={}, max_length=MOST_SCENARIOS)
