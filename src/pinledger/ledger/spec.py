"""Declares the ledger file's keys. Every scalar arrives as the text that was typed, so that numbers stay exact."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    WithJsonSchema,
    model_validator,
)

FORMAT_VERSION = 1

Typed = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Prose = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[str, WithJsonSchema({"type": "integer", "minimum": 1})]
OneOrMore = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Format = Literal[
    "env", "env:compose", "env:raw", "env:bash", "env:systemd", "env:kustomize", "yaml", "json", "toml", "ini", "kernel"
]


def _no_items() -> list[Any]:
    """Return an empty list. Given `list` itself, pydantic is slow to work out its signature."""
    return []


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Abbreviable(Strict):
    """A lone scalar stands for the mapping with only its main key."""

    main_key: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {cls.main_key: given} if isinstance(given, str) else given

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        described = handler(schema)
        handler.resolve_ref_schema(described)["type"] = ["object", "string", "number", "boolean"]
        return described


class SourceSpec(Abbreviable):
    model_config = ConfigDict(
        json_schema_extra={"required": [], "anyOf": [{"required": [key]} for key in ("file", "chart")]}
    )

    main_key = "file"
    file: Prose = Field(description="Relative to the ledger. A glob gives one entry for each file.")
    form: Format | None = Field(None, alias="as", description="The format, where the file's name does not say.")
    schema_file: str | None = Field(
        None, alias="schema", description="A JSON Schema, beside the ledger or in schemas/."
    )
    server: str | None = Field(None, description='A server as `scan` names it, or "*" for all in the files.')
    model: str | None = Field(None, description="The served model's Hugging Face config.json.")
    overrides: OneOrMore = Field(
        default_factory=_no_items, description="More Compose files, as further -f flags would give them."
    )
    env_files: OneOrMore = Field(default_factory=_no_items, description="Compose's --env-file.")
    settings_in_secrets: bool = Field(
        False, description="True if a Secret outside the repository may hold engine settings."
    )
    chart: Prose | None = Field(
        None, description="In place of `file`, what Helm renders: a chart's folder, or a Flux or Argo CD release."
    )
    values: OneOrMore = Field(
        default_factory=_no_items, description="The values files of the chart's folder, in order."
    )
    release: str = Field("", description="The name that it is installed under. By default, the chart's.")

    @model_validator(mode="before")
    @classmethod
    def _chart_is_its_file(cls, given: Any) -> Any:
        keys = set(given) if isinstance(given, dict) else set()
        if "chart" in keys and (others := keys & {"file", "as", "overrides", "env_files"}):
            raise ValueError(f"`chart` cannot go with `{min(others)}`")
        if "chart" not in keys and (others := keys & {"values", "release"}):
            raise ValueError(f"`{min(others)}` needs `chart`, in place of `file`")
        return {**given, "file": given["chart"]} if "chart" in keys else given

    on_host: bool = Field(False, description="True to check and pin the servers that it gathers as the ledger's own.")


class FactSpec(Abbreviable):
    main_key = "value"
    value: Typed | None = Field(None, description="A figure, a range such as `14.5 .. 14.6 GiB`, or a word.")
    table: dict[str, Typed] | None = Field(None, description="Rows for lookup(), in place of a value.")
    source: str = Field("", description="Where the figure came from.")
    under: dict[str, Typed] = Field(default_factory=dict, description="The knob values that it holds under.")


class CardSpec(Strict):
    product: Prose | None = Field(None, description="The card's name, such as `RTX 4090` or `A100 80GB`.")
    memory: FactSpec | None = Field(None, description="Of one card. By default, the product's.")
    count: Count | None = Field(None, description="How many such cards the host has. By default, 1.")
    reserve: FactSpec | None = Field(None, description="Taken by the desktop and by tenants that are not listed.")
    runs: OneOrMore = Field(default_factory=_no_items, description="The server sources that use this card.")
    unified: bool | None = Field(None, description="The card's memory is the host's RAM. By default, the product's.")
    guess: Prose | None = Field(None, description="Where a guess came from. What rests on such a card only warns.")


class HostSpec(Strict):
    ram: FactSpec | None = None
    kernel: OneOrMore = Field(
        default_factory=_no_items, description="The sources that hold the kernel command line and modprobe.d options."
    )
    gpus: dict[str, CardSpec] = Field(default_factory=dict)


class ValueSpec(Abbreviable):
    main_key = "is"
    formula: Typed = Field(alias="is")
    unit: str | None = Field(None, description="The unit to show it in.")


class GuardSpec(Abbreviable):
    main_key = "that"
    that: Typed = Field(description="A comparison that must hold.")
    settle: Literal["after-boot"] | None = Field(None, description="Lets it be owed until the server is observed.")
    message: str = Field("", description="What a failure says. {by} is the shortfall.")
    remedy: str = ""
    keeping: OneOrMore = Field(default_factory=_no_items, description="The knobs that no fix for this guard may move.")


class LinkSpec(Strict):
    each: dict[str, str] = Field(min_length=1, max_length=1, description="A name, and the entries that it runs over.")
    partner: dict[str, str] = Field(
        default_factory=dict, max_length=1, description="A name, and the entries to find the partner among."
    )
    by: Typed | None = Field(None, description="`a == b`: the key of an entry, and that of its partner.")
    where: Typed | None = Field(None, description="Only entries for which this holds are checked.")
    that: Typed = Field(description="A comparison that must hold for each entry and its partner.")
    remedy: str = ""


class ClientSpec(Strict):
    source: str = Field(description="The source that holds the client's settings.")
    each: str = Field("*", description="The path of each model's settings, such as `routes.*`.")
    address: Prose = Field(description="The key of the server's base URL.")
    model: str = Field("", description="The key of the name that it asks for.")
    context: str = Field("", description="The key of its limit on the prompt and the answer together.")
    input: str = Field("", description="The key of its limit on the prompt.")
    output: str = Field("", description="The key of the answer's length that it asks for.")
    appends: str = Field("/chat/completions", description="What it adds to the address for a chat request.")
    tools: bool = Field(False, description="True if it sends tools.")


class RuleSpec(Abbreviable):
    main_key = "use"
    use: str = Field(description="A shipped rule module, or one in rules/.")
    prefix: str = Field("", alias="as", description="Goes before its values and guards, to use a module twice.")
    given: dict[str, Any] = Field(default_factory=dict, alias="with", description="Its parameters.")


class WaiverSpec(Strict):
    rule: str = Field(description="A guard's or a rule's id.")
    reason: Prose
    up_to: Typed | None = Field(None, description="The largest shortfall that is accepted.")
    server: str | None = Field(None, description="Only this source's findings.")


class LedgerSpec(Strict):
    """A pinledger ledger: where knobs are read from, and what must hold between them."""

    model_config = ConfigDict(title="pinledger ledger")

    version: Annotated[Literal["1"], WithJsonSchema({"const": FORMAT_VERSION})]
    sources: dict[str, SourceSpec] = Field(default_factory=dict)
    host: HostSpec = Field(default_factory=cache(HostSpec.model_construct))
    scenarios: dict[str, OneOrMore] = Field(
        default_factory=dict, description="Which servers run together. By default, all do."
    )
    facts: dict[str, FactSpec] = Field(default_factory=dict)
    values: dict[str, ValueSpec] = Field(default_factory=dict)
    guards: dict[str, GuardSpec] = Field(default_factory=dict)
    links: dict[str, LinkSpec] = Field(default_factory=dict)
    clients: dict[str, ClientSpec] = Field(
        default_factory=dict, description="Clients that are not known by themselves."
    )
    rules: list[RuleSpec] = Field(default_factory=_no_items)
    waivers: list[WaiverSpec] = Field(default_factory=_no_items)
    pins: Literal["full", "short"] = Field("full", description="With `short`, each server is pinned in one line.")
