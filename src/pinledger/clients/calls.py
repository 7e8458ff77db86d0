"""One model that a client asks for at one address, and how a row reads it from the client's settings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.clients.client import Client, Limit
from pinledger.core.secrets import mask
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.engines.http_api import OLLAMA_CHAT
from pinledger.formats.document import Mapping, Node, Scalar, node_at, string_at, text_at, texts_at

_PLACEHOLDER = re.compile(r"[$<*]|\{\{|\{(?:env|file):|os\.environ/")
_COUNT = re.compile(r"[0-9](?:_?[0-9]){0,11}(?:\.[0-9]{1,12})?(?:[eE]\+?[0-9])?")
_VERSION = re.compile(r"/v1/*\Z")
_OTHER_ENDPOINT = re.compile(r"rerank|transcription|speech|whisper|/embeddings/?\Z", re.IGNORECASE)
"""In a model's kind, name or address, the sign that a chat request's path says nothing about it."""


class Site(Struct, frozen=True):
    """Where a process runs, which decides what a name or `localhost` means to it. The default says nothing."""

    runtime: str = ""
    project: str = ""
    """The file that defines it, which for Compose is the head of its project."""
    name: str = ""
    mode: str = "host"
    """As in `Network`."""
    shared_with: str = ""
    networks: frozenset[str] = frozenset()
    namespace: str = ""
    is_active: bool = True
    urls: dict[str, Text] = field(default_factory=dict)
    """Its variables that hold an address, to which a configuration file may refer."""
    extra_hosts: frozenset[str] = frozenset()


class Tokens(Struct, frozen=True):
    """A limit that a client keeps to."""

    count: int
    key: str
    typed: Text | None = None
    """None for the client's default."""
    is_enforced: bool = True
    """False for a size that the client only advertises."""


class Call(Struct, frozen=True, kw_only=True):
    """A client's settings for one model at one address. It is plain data, which can pass between processes."""

    client: str
    """The client's title, or else the name of its container or resource."""
    sign: str = ""
    found_in: str
    span: Span
    address: Text | None
    """None for a gateway's model that has no address, such as a hosted one."""
    address_variables: tuple[str, ...] = ()
    """The variables of its process that give the address, if it has none."""
    is_reference: bool = False
    """True where a gateway names one of its own models, as the target of an alias, a fallback or a router."""
    appends: str | None = None
    model: Text | None = None
    offered_as: str = ""
    context: Tokens | None = None
    input: Tokens | None = None
    output: Tokens | None = None
    unread_limits: tuple[tuple[str, Span, bool], ...] = ()
    """The key and place of each limit that is no number, and whether something fills it in later."""
    missing_key: str = ""
    """A key without which the client refuses its whole file."""
    least_window: int = 0
    sends_output: bool = False
    sends_tools: bool = False
    is_exact: bool = False
    site: Site = Site()
    ledger: str | None = None
    """The ledger that describes the client, if one does."""

    @property
    def model_name(self) -> str | None:
        """The name that it asks for, if that is known."""
        return self.model.value if self.model and is_settled(self.model) else None

    @property
    def needs_scheme(self) -> bool:
        """Whether it is known to pass its address on as typed. Any other program may put `http://` before it."""
        return self.ledger is None and bool(self.sign or self.appends)

    @property
    def can_set_window(self) -> bool:
        """Whether it speaks Ollama's own API, in which a request can carry its window."""
        return self.appends == OLLAMA_CHAT

    @property
    def label(self) -> str:
        """The client and its model, as a message names them."""
        name = self.offered_as or self.model_name
        return mask(f"{self.client}'s {name}" if name else self.client)


def is_settled(text: Text) -> bool:
    """Return whether a setting is known, and holds no placeholder that the client or a template fills in."""
    return bool(text.value) and not text.unknown and not _PLACEHOLDER.search(text.value)


class SettingsNode(Struct, frozen=True):
    """A node of a client's settings, with the way to it."""

    node: Node
    key: str = ""
    parent: SettingsNode | None = None

    def find(self, keys: str) -> Node | None:
        """Return the node under the first of a row's `keys` that is set."""
        for key in keys.split():
            node = self._follow(key)
            if node is not None and not (isinstance(node, Scalar) and (node.value is None or not node.raw)):
                return node
        return None

    def _follow(self, key: str) -> Node | None:
        entry: SettingsNode | None = self
        while entry and key.startswith("^."):
            entry, key = entry.parent, key[2:]
        if entry and key == "@":
            span = getattr(entry.parent and entry.parent.node, "key_spans", {}).get(entry.key)
            return Scalar.of_text(Text.aligned(entry.key, span)) if span else None
        steps = (string_at(self.node, step[1:-1]) if step.startswith("{") else step for step in key.split("."))
        return node_at(entry.node, *steps) if entry else None

    def is_false(self, key: str) -> bool:
        return string_at(self.find(key)).lower() == "false"


def read_calls(client: Client, entry: SettingsNode, found_in: str, site: Site) -> Iterator[Call]:
    """Yield a call for each address that `entry` gives, if it has the shape of `client`'s settings."""
    listed, model = entry.find(client.address), text_at(entry.find(client.model))
    offered = text_at(entry.find(client.offered_as))
    is_hosted = listed is None and offered is not None and model is not None
    if not (listed or is_hosted) or not all(map(entry.find, client.requires)):
        return
    if _is_switched_off(client, entry):
        return
    model = _as_sent(model, client)
    protocol = string_at(entry.find(client.protocol))
    if client.protocol_prefixes_model and model and "/" in model.value:
        prefix = model.value.partition("/")[0]
        if protocol in ("", prefix):
            protocol, model = prefix, model[len(prefix) + 1 :]
            model = model[len("responses/") :] if model.value.startswith("responses/") else model
    addresses: list[Text | None] = [None] if is_hosted else list(_addresses(listed))
    variables = "" if entry.find(client.address_elsewhere) else client.address_variables.get(protocol, "")
    for address in addresses:
        if address and protocol in client.drops_version and (version := _VERSION.search(address.value)):
            address = address[: version.start()]
        place = offered or model or address
        assert place is not None
        signs = (string_at(entry.find(client.kind)), model.value if model else "", address.value if address else "")
        is_chat = not (client.kind and any(map(_OTHER_ENDPOINT.search, signs)))
        call = Call(
            client=client.title or site.name or found_in.rpartition("/")[2],
            sign=client.sign,
            found_in=found_in,
            span=place.span,
            address=address,
            address_variables=tuple(variables.split()) if is_hosted else (),
            appends=client.appends.get(protocol) if is_chat else None,
            model=model,
            offered_as=offered.value if offered else "",
            is_exact=client.is_exact,
            site=site,
        )
        yield replace(
            call,
            context=_tokens(client.context, entry) or _advertised(client, entry),
            input=_tokens(client.input, entry),
            output=_tokens(client.output, entry),
            unread_limits=tuple(_unread_limits(client, entry)),
            missing_key=_missing_key(client, entry),
            least_window=client.least_window,
            sends_output=client.sends_output,
            sends_tools=client.sends_tools and not entry.is_false(client.tools_switch),
        )
        others = (_as_sent(text_at(entry.find(key)), client) for key in client.other_models.split())
        for name, other in {other.value: other for other in others if other}.items():
            if name != call.model_name:
                yield replace(call, model=other, span=other.span, appends=None)


def _is_switched_off(client: Client, entry: SettingsNode) -> bool:
    switch = client.unless.removeprefix("!")
    if entry.find(switch) and entry.is_false(switch) == client.unless.startswith("!"):
        return True
    provider, only = string_at(entry.find(client.provider)), entry.find(client.on_list)
    off, on = ([name.value for name in texts_at(names)] for names in (entry.find(client.off_list), only))
    return provider in off or (only is not None and provider not in on)


def _as_sent(model: Text | None, client: Client) -> Text | None:
    ending = re.search(client.unsent, model.value) if model and client.unsent else None
    return model[: ending.start()] if model and ending else model


def _addresses(node: Node | None) -> Iterator[Text]:
    """Yield the addresses in a list, or in a string that has `;` between them."""
    for text in [single] if (single := text_at(node)) else texts_at(node):
        yield from (text[slice(*part.span())].strip() for part in re.finditer(r"[^;]+", text.value))


def _setting(limit: Limit, entry: SettingsNode) -> tuple[str, Node | None]:
    """Return the first of a limit's keys that is set, with its value."""
    keys = limit.keys.split()
    key = next((key for key in keys if entry.find(key)), keys[0])
    return key.lstrip("^."), entry.find(key)


def _count(node: Node) -> int | None:
    typed = text_at(node)
    return int(float(typed.value)) if typed and not typed.unknown and _COUNT.fullmatch(typed.value) else None


def _tokens(limit: Limit | None, entry: SettingsNode) -> Tokens | None:
    if limit is None:
        return None
    key, node = _setting(limit, entry)
    count = 0 if node is None else _count(node)
    if count == 0 and limit.default is not None:
        return Tokens(limit.default, key)
    return Tokens(min(count, limit.most or count), key, text_at(node)) if count else None


def _missing_key(client: Client, entry: SettingsNode) -> str:
    section, *keys = client.whole_section or ("",)
    missing = (f"{section}.{key}" for key in keys if not entry.find(f"{section}.{key}"))
    return next(missing, "") if isinstance(entry.find(section), Mapping) else ""


def _advertised(client: Client, entry: SettingsNode) -> Tokens | None:
    size = None if client.input and entry.find(client.input.keys) else _tokens(client.advertised, entry)
    return size and replace(size, is_enforced=False)


def _unread_limits(client: Client, entry: SettingsNode) -> Iterator[tuple[str, Span, bool]]:
    for limit in filter(None, (client.context, client.input, client.output)):
        key, node = _setting(limit, entry)
        if node is not None and _count(node) is None:
            typed = text_at(node)
            yield key, node.span, typed is not None and not is_settled(typed)
