"""Checks each LiteLLM model's token limits against the window of the server that it points at."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pinledger.api import Builder, Entry, Formula, Judgement, RuleParameters, computed

# LiteLLM's own config, then the operator's LiteLLMModel resource.
_SHAPES = (
    ("model_name", "litellm_params", "api_base", "model_info", "max_input_tokens", "max_output_tokens"),
    ("modelName", "params", "apiBase", "info", "maxInputTokens", "maxOutputTokens"),
)
_ADDRESS = re.compile(r"(https?)://(?:[^/@]*@)?(\[[^/\]]*\]|[^/:]+)(?::(\d+))?")


class Parameters(RuleParameters):
    litellm: str
    """The source that holds LiteLLM's models, at any depth."""
    servers: list[str] | str
    """The sources that hold the servers."""
    hosts: dict[str, str] = {}
    """The server behind a host, or `host:port`, whose name does not say."""
    elsewhere: list[str] = []
    """Hosts that this repository does not deploy."""


class ClientModel(NamedTuple):
    """A LiteLLM model that has an address and an input limit."""

    name: str
    served_as: str
    address: str
    limit: Entry
    output: Entry | None


def build(ledger: Builder, given: Parameters) -> None:
    servers = _servers(ledger, given)
    ids: Counter[str] = Counter()
    has_pair = False
    for model in (model for entry in ledger.entries(given.litellm) for model in _models(entry)):
        address = _ADDRESS.match(model.address)
        scheme, host, port = address.groups() if address else ("", model.address, None)
        if host in given.elsewhere or f"{host}:{port}" in given.elsewhere:
            continue
        stated = given.hosts.get(f"{host}:{port}") or given.hosts.get(host)
        # Behind a router such as llama-swap, the model's name picks the server.
        is_hosted = scheme == "https" and "." in host and ".svc" not in host
        names = [stated] if stated else [] if is_hosted else [host.split(".")[0], model.served_as]
        partners = next((servers[name] for name in names if name in servers), [])
        ids[model.name] += 1
        id = f"client-window/{model.name}" + (f"/{ids[model.name]}" if ids[model.name] > 1 else "")
        for index, server in enumerate(partners):
            has_pair = True
            suffix = f"/{_text(server, 'name')}-{index + 1}" if len(partners) > 1 else ""
            _require_fit(ledger, id + suffix, model, _window(ledger, server))
        if not partners and (stated or not is_hosted):
            lost = Judgement(False, f"{model.name} points at {host}, which is no server here", span=model.limit.span)
            remedy = "name its server under `hosts:`, or list the host under `elsewhere:`"
            ledger.guard(
                id,
                computed("has_server", lambda _, lost=lost: lost, host),
                remedy=remedy,
                severity="error" if stated else "warning",
            )
    if not has_pair:
        remedy = "check that the models have max_input_tokens, and name each server's host under `hosts:`"
        ledger.refuse(f"no LiteLLM model in {given.litellm} points at one of the servers", remedy)


def _require_fit(ledger: Builder, id: str, model: ClientModel, window: Formula) -> None:
    fits = model.limit.formula <= window
    ledger.guard(id, fits, message=f"LiteLLM lets {model.name} send {{left}} tokens, and its server takes {{right}}")
    # An input limit that does not fit by itself is one fault, not two.
    if model.output is not None and model.output.text is not None and ledger.evaluate(fits) is True:
        ledger.since(2).guard(
            f"{id}/with-output",
            model.limit.formula + model.output.formula <= window,
            message=f"LiteLLM promises {model.name} {{left}} tokens in and out, and its server takes {{right}}",
        )


def _text(entry: Entry | None, key: str) -> str:
    below = entry.get(key) if entry is not None else None
    return (below.text if below is not None else None) or ""


def _window(ledger: Builder, server: Entry) -> Formula:
    window = server.get("window")
    if window is None:
        ledger.refuse(
            f"{server.name} is of an engine whose window is not known", "list its host under `elsewhere:`", server
        )
    return window.formula


def _servers(ledger: Builder, given: Parameters) -> dict[str, list[Entry]]:
    """Return the servers by host name, which is their name with and without an overlay or container after it."""
    by_name: dict[str, list[Entry]] = {}
    for source in [given.servers] if isinstance(given.servers, str) else given.servers:
        for entry in ledger.entries(source):
            for server in [entry] if entry.get("engine") is not None else entry.items():
                name = _text(server, "name")
                for alias in dict.fromkeys([name, re.split("[/@]", name)[0]]):
                    by_name.setdefault(alias, []).append(server)
    return by_name


def _models(entry: Entry) -> Iterator[ClientModel]:
    """Yield the LiteLLM models at any depth under `entry`."""
    for name_key, parameters_key, address_key, info_key, limit_key, output_key in _SHAPES:
        parameters, info = entry.get(parameters_key), entry.get(info_key)
        limit = info.get(limit_key) if info is not None else None
        if limit is not None and limit.text is not None and (address := _text(parameters, address_key)):
            served_as = _text(parameters, "model").split("/", 1)[-1]
            output = info.get(output_key) if info is not None else None
            yield ClientModel(_text(entry, name_key) or served_as, served_as, address, limit, output)
            return
    for below in entry.items():
        yield from _models(below)
