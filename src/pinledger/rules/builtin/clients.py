"""Checks each client against the server that its address leads to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from pinledger.clients.calls import Call, Tokens
from pinledger.clients.links import Link, Route
from pinledger.core.findings import Finding, Label, Rule, Severity, did_you_mean
from pinledger.core.quantities import Quantity
from pinledger.core.secrets import mask
from pinledger.core.source import Span
from pinledger.discovery.wiring import CLIENT_UNREAD

ADDRESS = Rule(
    "client-address",
    "error",
    "A client's address is meant for a server here, and has the wrong port, host, scheme or path.",
    "correct the address",
)
MODEL = Rule(
    "client-model-name",
    "error",
    "A client asks for a model by a name that its server does not serve.",
    "ask for a name that is served",
)
ABOVE_WINDOW = Rule(
    "client-above-window",
    "error",
    "A client allows more tokens in one request than its server's window holds.",
    "lower the client's limit, or raise the window",
)
SUM = Rule(
    "client-input-plus-output",
    "warning",
    "A client's input limit fits its server's window, and leaves no room for its output limit.",
    "lower the input limit by the output limit",
)
OUTPUT = Rule(
    "client-output-fills-window",
    "warning",
    "A client asks for so long an answer that its server has little or no room for the prompt.",
    "lower the client's output limit",
)
TOOLS = Rule(
    "client-tools-refused",
    "error",
    "An agent sends tools to a server that is not set up to take them.",
    "turn on tool calls in the server",
)
TOO_SMALL = Rule(
    "client-needs-larger-window",
    "warning",
    "A client cannot be set to so small a window as it is given.",
    "raise the window",
)
RULES = (ADDRESS, MODEL, ABOVE_WINDOW, SUM, OUTPUT, TOO_SMALL, TOOLS)
_ROOM_ENOUGH = 16_384
"""A prompt of this many tokens, or of a quarter of the window, counts as room enough."""

RouteCheck = Callable[[Link, Route], Finding | None]


def check_links(links: Iterable[Link]) -> Iterator[Finding]:
    """Yield the faults of each link.

    Each check passes on the alternatives that suit the client, so a fault is reported only when none is left.
    """
    for link in links:
        routes = list(link.routes)
        for check in _CHECKS:
            findings = [check(link, route) for route in routes]
            if suitable := [route for route, finding in zip(routes, findings, strict=True) if finding is None]:
                routes = suitable
                continue
            yield replace(_mildest([finding for finding in findings if finding], routes), ledger=link.call.ledger)
            if check is _reaches:
                break
        if link.call.unread_limits and link.servers:
            yield _unread_limit(link.call)


def _unread_limit(call: Call) -> Finding:
    """Return one finding for the limits of a call that are no numbers. One that is filled in later is only a note."""
    key, span, is_filled_in = min(call.unread_limits, key=lambda limit: limit[2])
    finding = CLIENT_UNREAD.at(
        span,
        f"{call.client}'s {key} is {'not known here' if is_filled_in else 'not a number'}, so it is not checked",
        "write it as a whole number of tokens",
        severity="note" if is_filled_in else "warning",
    )
    return replace(finding, ledger=call.ledger)


def _mildest(findings: list[Finding], routes: list[Route]) -> Finding:
    finding, route = min(
        zip(findings, routes, strict=True),
        key=lambda pair: (pair[0].severity == "error", not pair[1].first.site.is_active),
    )
    others = len({(one.offer.path, one.offer.name) for one in routes if one.offer}) - 1
    details = [f"nor does it suit the {others} other server{'s' * (others > 1)} that may answer"] if others > 0 else []
    return replace(finding, details=details, server=route.offer.name if route.offer else None)


def _severity(*certainties: bool) -> Severity:
    return "error" if all(certainties) else "warning"


def _at(span: Span | None, remark: str) -> list[Label]:
    return [Label(span, remark)] if span else []


def _address_span(call: Call) -> Span:
    return call.address.span if call.address else call.span


def _reaches(link: Link, route: Route) -> Finding | None:
    if route.miss is None:
        return None
    call, offer = link.call, route.first.offer
    # Any image but the engine's own may run a proxy on the other port.
    is_alone = route.first.site.runtime == "kubernetes" or (offer is not None and offer.is_official)
    return ADDRESS.at(
        _address_span(call),
        f"{call.client} calls {link.url.host}:{link.url.port}, but {route.miss.cause}",
        route.miss.remedy,
        severity=_severity(route.is_certain, call.is_exact, is_alone),
        related=_at(route.miss.span, "the server's side"),
    )


def _scheme(link: Link, route: Route) -> Finding | None:
    call, offer = link.call, route.offer
    if not link.url.scheme:
        message = f"{call.client} needs a whole URL, and this address has no scheme"
        remedy = f"begin it with {(offer and route.is_direct and offer.scheme) or 'http'}://"
        return ADDRESS.at(_address_span(call), message, remedy, severity=_severity(route.is_certain, call.is_exact))
    if offer is None or not route.is_direct or offer.scheme in ("", link.url.scheme):
        return None
    message = f"{call.client} calls {offer.name} over {link.url.scheme}, and it speaks {offer.scheme}"
    severity = _severity(
        route.is_certain,
        call.is_exact,
        offer.is_official,
        offer.scheme == "https" or route.first.site.runtime != "kubernetes",
    )
    return ADDRESS.at(
        _address_span(call),
        message,
        f"write {offer.scheme}://",
        severity=severity,
        related=_at(offer.span, "the server"),
    )


def _path(link: Link, route: Route) -> Finding | None:
    call, base, first = link.call, link.url.path, route.first
    offer = route.offer if route.is_direct else None
    # llama-swap has more paths than those that are known here.
    paths = offer.paths if offer else first.paths if base in ("", "/v1") else ()
    if call.appends is None or not paths:
        return None
    asked = base + call.appends
    # Some clients leave an address alone that already ends as it should.
    if asked in paths or (base in paths and call.offered_as) or "$" in base or "{" in base:
        return None
    right = next((path.removesuffix(call.appends) for path in paths if path.endswith(call.appends)), None)
    if right is None:
        remedy = "use the client's settings for an OpenAI API"
    else:
        remedy = f"end the address with {right}" if right else f"remove {base} from the address"
    name = offer.name if offer else first.site.name
    message = f"{call.client} adds {call.appends} to this address, and {name} has no {asked}"
    severity = _severity(route.is_certain, call.is_exact, offer is not None and offer.is_official)
    return ADDRESS.at(_address_span(call), message, remedy, severity=severity, related=_at(first.span, "the server"))


def _name(link: Link, route: Route) -> Finding | None:
    call, offer, name = link.call, route.offer, link.call.model_name
    if route.known_names is None or call.model is None or name is None:
        return None
    asks = "passes requests on to its own model" if call.is_reference else f"asks {route.first.site.name} for"
    return MODEL.at(
        call.model.span,
        mask(f"{call.client} {asks} {name}, which it does not serve"),
        mask(did_you_mean(name, set(route.known_names))),
        severity=_severity(route.is_certain, call.is_exact),
        related=_at(offer.names_span if offer else route.first.span, "served here"),
    )


def _tools(link: Link, route: Route) -> Finding | None:
    call, offer = link.call, route.offer
    if offer is None or offer.tool_gap is None or not call.sends_tools:
        return None
    gap = offer.tool_gap
    return TOOLS.at(
        offer.span,
        f"{call.client} sends tools, and {offer.name} {gap.outcome}",
        gap.remedy,
        severity=_severity(route.is_certain, call.is_exact, gap.is_certain, offer.is_official),
        related=_at(call.span, "the client"),
    )


def _window(link: Link, route: Route) -> Finding | None:
    call, offer = link.call, route.offer
    if offer is None or offer.window is None:
        return None
    if offer.window_is_default and (route.via or call).can_set_window:
        return None
    window, limit, output = offer.window, call.context or call.input, call.output
    reserved = output.count if output and call.context is None else 0
    if limit is None or limit.count + reserved <= window:
        return None
    if limit.typed is None and window < call.least_window and not offer.window_is_default:
        return None  # No setting would mend it, as `_least_window` says.
    is_above = limit.count > window
    allowed = (
        _described(limit) if is_above or output is None else f"{_described(limit)} in and {_described(output)} out"
    )
    # An answer may be shorter than its limit, so a sum that is too large is only likely to fail.
    is_certain = is_above and limit.typed is not None and limit.is_enforced and not offer.window_is_default
    remedy = f"set {limit.key} to {window - reserved} or less" if reserved < window else "lower both limits"
    finding = (ABOVE_WINDOW if is_above else SUM).at(
        limit.typed.span if limit.typed else call.span,
        f"{call.label} allows {allowed}, and {offer.name} gives one request {window:,}",
        f"{remedy}, or raise the window",
        severity=_severity(route.is_certain, call.is_exact, is_certain),
        related=_at(offer.window_span or offer.span, "the server's window"),
    )
    return replace(finding, shortfall=Quantity.of(limit.count + reserved - window))


def _least_window(link: Link, route: Route) -> Finding | None:
    call, offer = link.call, route.offer
    if offer is None:
        return None
    least, limit = call.least_window, call.context
    needs = f"{call.client} needs a window of {least:,} tokens or more"
    if offer.window is not None and not offer.window_is_default and offer.window < least:
        related = _at(offer.window_span or offer.span, "the server's window")
        finding = TOO_SMALL.at(call.span, f"{needs}, and {offer.name} gives {offer.window:,}", related=related)
        return replace(finding, shortfall=Quantity.of(least - offer.window))
    if limit is not None and limit.typed is not None and limit.count < least:
        finding = TOO_SMALL.at(limit.typed.span, f"{needs}, and is set to {limit.count:,}", f"raise {limit.key}")
        return replace(finding, shortfall=Quantity.of(least - limit.count))
    return None


def _output(link: Link, route: Route) -> Finding | None:
    call, offer, output = link.call, route.offer, link.call.output
    if offer is None or offer.window is None or not offer.reserves_output or output is None or not call.sends_output:
        return None
    room = offer.window - output.count
    if call.input is not None or room >= min(_ROOM_ENOUGH, offer.window // 4):
        return None
    left = f"{room:,}" if room > 0 else "nothing"
    return OUTPUT.at(
        output.typed.span if output.typed else call.span,
        f"{call.label} asks for answers of {_described(output)}, "
        f"which leaves {left} of {offer.name}'s {offer.window:,} for the prompt",
        f"set {output.key} to {offer.window // 4}, or raise the window",
        severity=_severity(route.is_certain, call.is_exact, room <= 0, route.is_direct),
        related=_at(offer.window_span or offer.span, "the server's window"),
    )


def _described(limit: Tokens) -> str:
    return f"{limit.count:,} tokens" + ("" if limit.typed else " by default")


_CHECKS: tuple[RouteCheck, ...] = (_reaches, _scheme, _path, _name, _tools, _window, _least_window, _output)
