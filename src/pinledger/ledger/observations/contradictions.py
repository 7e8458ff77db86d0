"""Holds what a log says of its own settings against the source that it is claimed for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pinledger.core.findings import Finding, Rule
from pinledger.core.quantities import Quantity
from pinledger.core.source import Span
from pinledger.engines.printed import disagree, is_copy_of, is_same_release
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown, show
from pinledger.ledger.entries import Entry
from pinledger.ledger.observations.conditions import conditions_of
from pinledger.ledger.observations.engine_logs import log_format_of, log_formats
from pinledger.ledger.servers import ServerEntry
from pinledger.logs.arguments import ArgumentList, ListedArguments
from pinledger.logs.capture import Capture
from pinledger.logs.line_class import ARGUMENTS
from pinledger.logs.log_format import LogFormat

CONTRADICTS = Rule(
    "log-contradicts-source",
    "error",
    "A log's own window, arguments or version differ from the source's, so it is the log of another deployment.",
    "observe the log of these settings, or name the commit that was deployed with --at",
)


def contradictions(source: Entry, capture: Capture) -> list[Finding]:
    """Return each way in which a log's version, window or arguments differ from the source's."""
    # Several lines restate one knob.
    first: dict[object, Finding] = {}
    for finding in (*_of_figures(source, capture), *_of_argument_list(source, capture)):
        first.setdefault(finding.label or finding.span, finding)
    return list(first.values())


def recorded_contradiction(source: Entry, capture: Capture) -> str:
    """Return why recorded lines cannot be this source's, as after a search and replace, or "" if they can.

    A list of arguments is passed over, since it is recorded cut short.
    """
    return next((finding.message for finding in _of_figures(source, capture, is_recorded=True)), "")


def self_contradiction(capture: Capture, under: Mapping[str, str]) -> str:
    """Return how the figures of a recorded boot contradict each other, as after an edit by hand, or ""."""
    printers = (one for one in log_formats().values() if not capture.first_hits.keys().isdisjoint(one.lines))
    return next(filter(None, (one.self_check(capture, under) for one in printers if one.self_check)), "")


def _of_figures(source: Entry, capture: Capture, is_recorded: bool = False) -> Iterator[Finding]:
    claims = {name: text for name, (text, _) in capture.claims.items() if name != ARGUMENTS}
    if isinstance(source, ServerEntry) and (own := log_format_of(source)):
        yield from _of_version(source, capture)
        if not (is_recorded and own.may_lower_window):
            yield from _of_window(source, own, capture)
    elif (window := capture.figure("window")) and isinstance(window.value, Quantity):
        claims |= {one.arguments.window: str(window.value.low) for one in log_formats().values()}
    yield from _of_knobs(source, claims, is_rounded=True)


def _of_argument_list(source: Entry, capture: Capture) -> Iterator[Finding]:
    if ARGUMENTS not in capture.claims:
        return
    text, hit = capture.claims[ARGUMENTS]
    # How to read the list depends on the engine that printed it.
    listing = next((one.arguments for one in log_formats().values() if hit.line_class in one.lines), ArgumentList())
    listed = listing.read(text)
    if isinstance(source, ServerEntry) and log_format_of(source):
        lists_only_changes = listed.is_whole and bool(listing.changes_mark) and listing.changes_mark in hit.line.text
        yield from _of_arguments(source, listing, listed, lists_only_changes)
        yield from _of_lacking_arguments(source, listing, listed, lists_only_changes)
    else:
        # A launcher may well turn a model's name into a path.
        compared = {name: text for name, text in listed.values.items() if name in {*listing.compared} - {listing.model}}
        yield from _of_knobs(source, compared, is_rounded=False)


def _differs(span: Span | None, what: str, theirs: object, source: Entry, ours: object) -> Finding:
    return CONTRADICTS.at(span, f"the log's {what} is {theirs}, and {source.name}'s is {ours}")


def _of_version(source: ServerEntry, capture: Capture) -> Iterator[Finding]:
    version, printed = source.server.version, capture.figure("version")
    if version and printed and is_same_release(source.server, str(printed.value)) is False:
        image = source.server.launch.container.image
        yield _differs(
            image.span if image else source.span, "version", printed.value, source, ".".join(map(str, version))
        )


def _of_window(source: ServerEntry, log_format: LogFormat, capture: Capture) -> Iterator[Finding]:
    server, evaluator = source.server, Evaluator()
    for name in log_format.restated:
        printed, formula = capture.figure(name), server.derived.get(name)
        if printed is None or formula is None:
            continue
        theirs, ours = printed.value, evaluator.value(formula)
        if not (isinstance(theirs, Quantity) and isinstance(ours, Quantity)) or ours.low <= theirs.low <= ours.high:
            continue
        if name in capture.claims and capture.claims[name][0] == str(ours.low):
            continue  # it was asked for, and the model's own limit then lowered it
        typed = [knob.span for knob in evaluator.inputs(formula) if knob.typed is not None]
        yield _differs(typed[0] if typed else source.span, name, theirs.shown_in(ours.unit), source, ours)


def _of_arguments(
    source: ServerEntry, listing: ArgumentList, listed: ListedArguments, lists_only_changes: bool
) -> Iterator[Finding]:
    server = source.server
    for name in listing.compared:
        knob, printed = server.knobs.get(name), listed.values.get(name)
        if knob is not None and knob.origin != "engine-default":
            if printed is None or (name == listing.model and is_copy_of(printed, str(knob.value))):
                continue
            if disagree(knob.value, printed, is_rounded=False):
                yield _differs(knob.span, name, printed, source, show(knob.value, precise=True))
        elif printed is not None and lists_only_changes and (knob is None or _differs_from_default(knob, printed)):
            # A private image's entrypoint, or a file that is not read, may add arguments.
            is_certain = server.is_official and not server.unresolved and not server.launch.unresolved
            message = f"the log's {name} is {printed}, and {source.name} does not set it"
            yield CONTRADICTS.at(source.span, message, severity="error" if is_certain else "warning", label=name)


def _of_lacking_arguments(
    source: ServerEntry, listing: ArgumentList, listed: ListedArguments, lists_only_changes: bool
) -> Iterator[Finding]:
    for name in dict.fromkeys((*listing.compared, *listing.defaults)):
        knob = source.server.knobs.get(name)
        if knob is None or knob.origin == "engine-default" or knob.value == "" or not _is_known(knob):
            continue
        is_left_out = lists_only_changes and name not in listed.names and not _may_be_default(source, listing, name)
        if is_left_out or (name in listed.unset and knob.value != "None"):
            yield CONTRADICTS.at(knob.span, f"{source.name} sets {name}, which the log's arguments lack")


def _may_be_default(source: ServerEntry, listing: ArgumentList, name: str) -> bool:
    """Return whether a list of what differs from the defaults could leave this knob out."""
    server = source.server
    value = server.knobs[name].value
    if name in listing.defaults:
        default = listing.defaults[name]
        return value == "None" if default is None else not disagree(value, default, is_rounded=False)
    spec = server.engine.grammar.knobs.get(name)
    if spec is None or not isinstance(spec.default, dict) or not isinstance(value, Quantity):
        return True
    defaults = [spec.default_in(server.version)] if server.is_version_sure else spec.default.values()
    return any(isinstance(default, Unknown) or default == value.low for default in defaults)


def _is_known(knob: Input) -> bool:
    return not isinstance(knob.value, Unknown)


def _differs_from_default(knob: Input, printed: str) -> bool:
    return not _is_known(knob) or disagree(knob.value, printed, is_rounded=False)


def _of_knobs(source: Entry, claims: dict[str, str], is_rounded: bool) -> Iterator[Finding]:
    claimed = {name.casefold(): printed for name, printed in claims.items()}
    is_default_sure = isinstance(source, ServerEntry) and source.server.is_version_sure
    for name, (knob, text, _) in conditions_of(source).items():
        printed = claimed.get(name.casefold())
        if printed is not None and (text is not None or is_default_sure) and disagree(knob.value, printed, is_rounded):
            yield _differs(knob.span, name, printed, source, show(knob.value, precise=True))
