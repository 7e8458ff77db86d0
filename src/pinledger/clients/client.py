"""What a client's row declares."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

CHAT = "/chat/completions"


class Limit(Struct, frozen=True):
    """Where a client keeps a number of tokens."""

    keys: str
    default: int | None = None
    most: int | None = None
    """The client lowers a larger setting to this."""


class Client(Struct, frozen=True, kw_only=True):
    """One shape of a client's settings.

    A key is a dotted path from one of the `entries`. In it `^` is the parent, `@` is the entry's own key, and `{key}`
    is the value of another key. Of several keys with spaces between them, the first that is set counts.
    """

    title: str
    source: str
    """The part of the client's source or manual that the row was checked against."""
    sign: str = ""
    """A pattern for the client's image."""
    entries: str = ""
    """The path, at any depth, of the settings of each model, where `*` is any key or item. "" is a set of variables."""
    requires: tuple[str, ...] = ()
    """Keys that tell its settings from another program's."""
    needs_sign: bool = False
    """True where only the image tells."""
    unless: str = ""
    """A key that makes the client ignore the address: by being set and not false, or after `!` by being false."""
    off_list: str = ""
    """The key of a list of the providers that it ignores."""
    on_list: str = ""
    """The key of a list of the only providers that it uses."""
    provider: str = ""
    """The key of the name by which those lists know the entry."""
    address: str
    address_variables: Mapping[str, str] = field(default_factory=dict)
    """The variables that give the address of a model which states none, by protocol."""
    address_elsewhere: str = ""
    """A key that gives the address in another way, so that those variables do not."""
    drops_version: tuple[str, ...] = ()
    """The protocols for which it takes a final `/v1` off the address."""
    model: str = ""
    other_models: str = ""
    """Keys that each name one more model, for other tasks."""
    unsent: str = ""
    """A pattern for an ending of the model's name that only the client reads."""
    offered_as: str = ""
    """For a gateway, the name under which its own clients ask for the model."""
    protocol: str = ""
    """The key that picks among `appends`."""
    protocol_prefixes_model: bool = False
    """True where the model is written `PROTOCOL/NAME` unless `protocol` is set."""
    appends: Mapping[str, str] = field(default_factory=lambda: {"": CHAT})
    """What it adds to the address for a chat request, by protocol. The path of any other protocol is not checked."""
    kind: str = ""
    """The key that says what a model is for, in a client that also takes models which do not chat."""
    least_window: int = 0
    """The smallest window that it can be set to."""
    context: Limit | None = None
    """The prompt and the answer together."""
    input: Limit | None = None
    advertised: Limit | None = None
    """A size that it only tells its own clients. It counts as `context` where no other limit on the prompt is set."""
    output: Limit | None = None
    whole_section: tuple[str, ...] = ()
    """A key, and those that it must hold if it is there, or the client refuses its whole file."""
    sends_output: bool = True
    """Whether every request asks for `output` tokens. Otherwise the number is only advertised."""
    sends_tools: bool = False
    tools_switch: str = ""
    """A key that stops the tools when it is false."""
    is_exact: bool = True
    """False where the row covers programs that were not read, so that no finding on it is certain."""
