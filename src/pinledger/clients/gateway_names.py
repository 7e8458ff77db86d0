"""Reads the names that LiteLLM takes beside its listed models, and those by which it refers to its own.

Checked against litellm 1.81 and 1.115: `_common_checks_available_deployment` and fallback_event_handlers.py.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.clients.calls import Call, SettingsNode, Site
from pinledger.formats.document import Node, entries_at, items_at, node_at, string_at, text_at

_FALLBACKS = ("fallbacks", "default_fallbacks", "context_window_fallbacks", "content_policy_fallbacks")
_ROUTERS_MODELS = (
    ("auto_router_default_model",),
    ("complexity_router_default_model",),
    ("complexity_router_config", "classifier_llm_config", "model"),
)
_SETTINGS = frozenset({"router_settings", "litellm_settings", "routerSettings", "litellmSettings"})


def gateway_names(entry: SettingsNode, found_in: str, site: Site) -> Iterator[Call]:
    """Yield a call with no address for each further name that `entry` defines, and for each that it refers to."""
    settings = entries_at(entry.node)

    def named(name: str, node: Node) -> Call:
        return Call(
            client="LiteLLM",
            sign="litellm",
            found_in=found_in,
            span=node.span,
            address=None,
            offered_as=name,
            site=site,
        )

    def reference(name: str, node: Node) -> Call:
        return replace(named(name, node), model=text_at(node) or text_at(node, "model"), is_reference=True)

    for alias, target in entries_at(entry.node, "model_group_alias").items():
        yield reference(alias, target)
    if "litellm_params" in settings and (identifier := node_at(entry.node, "model_info", "id")):
        yield named(string_at(identifier), identifier)
    if string_at(entry.node, "store_model_in_db").lower() == "true":
        yield named("*", settings["store_model_in_db"])
    # An included file may define the model, and need not be in the repository.
    if not (entry.parent and "include" in entries_at(entry.parent.node)):
        yield from (reference("", target) for target in _targets(entry))


def _targets(entry: SettingsNode) -> Iterator[Node]:
    """Yield each name of a model that `entry` falls back to or routes to."""
    if entry.key in _SETTINGS:
        for item in (item for key in _FALLBACKS for item in items_at(entry.node, key)):
            chains = entries_at(item).values()
            yield from (target for chain in chains for target in items_at(chain)) if chains else [item]
    elif entry.key in ("litellm_params", "additional"):
        yield from filter(None, (node_at(entry.node, *path) for path in _ROUTERS_MODELS))
        for tier in entries_at(entry.node, "complexity_router_config", "tiers").values():
            yield from items_at(tier) or [tier]
