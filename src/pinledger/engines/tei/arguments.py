"""How Text Embeddings Inference reads its flags and variables, which is as Rust's clap does."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from pinledger.core.findings import Label, Severity
from pinledger.core.quantities import PLAIN
from pinledger.core.text import Text
from pinledger.engines.args.command_line import MALFORMED, read_arguments, settle_loose
from pinledger.engines.builder import FlagUse, ServerBuilder
from pinledger.engines.listen import EVERY_INTERFACE, default_text
from pinledger.engines.settings import text_of
from pinledger.engines.tei.images import IMAGE_VARIABLES
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.runtimes.network import ListenAddress

_WINDOW = Unknown("the model's Sentence Transformers config sets it", "", PLAIN)
_ATTACHED = re.compile(r"(--[a-z][a-z-]*)=|(-p)=?(?=.)")
_USUAL_PORT = "3000"


def read(builder: ServerBuilder, words: list[Text]) -> None:
    """Read the server's settings from `words` and its variables, and fill in its defaults."""
    launch = builder.launch
    if builder.build.is_official:
        of_image = {name: Text.placed(value, builder.home, "engine-default") for name, value in IMAGE_VARIABLES.items()}
        launch.chart_env = of_image | launch.chart_env
    arguments = read_arguments(builder, [part for word in words for part in _split(word)])
    flags = _each_once(builder, arguments.uses)
    variables = list(_variables(builder))
    # The value of a variable is not even parsed where its flag is given.
    builder.take([use for use in variables if use.flag.knob not in flags])
    builder.take(list(flags.values()) + [use for use in arguments.uses if use.flag.arity == "repeat"])
    for flag, _, (value,) in variables:
        if (knob := builder.knobs.get(flag.knob)) is not None and flag.knob in flags:
            builder.settings.overridden.append((Input(flag.knob, value.value, value.span, typed=value), knob))
    settle_loose(builder, arguments)
    if "model_id" not in builder.knobs and not builder.doubt and builder.is_stock and builder.since(1, 9):
        message, remedy = f"{builder.title} has no default model", "pass --model-id, or set MODEL_ID"
        builder.report(MALFORMED, builder.home, message, remedy, builder.settings.by_version())
    builder.fill_defaults()
    builder.derive(window=_WINDOW, slots=builder.knobs["max_concurrent_requests"], ranks=1)


def _split(word: Text) -> list[Text]:
    """Return `--flag=value` and `-p80` as two words."""
    match = _ATTACHED.match(word.value)
    if match is None or word[: match.end()].unknown:
        return [word]
    return [word[: len(match[1] or match[2])], word[match.end() :]]


def _each_once(builder: ServerBuilder, uses: list[FlagUse]) -> dict[str, FlagUse]:
    """Return the use of each flag that takes one value, and report a second, which clap refuses."""
    found: dict[str, FlagUse] = {}
    for use in (each for each in uses if each.flag.arity != "repeat"):
        first = found.get(use.flag.knob)
        if first and use.flag.spelling in builder.table and not (first.name.unknown or use.name.unknown):
            message = f"{use.flag.spelling} is given twice, which {builder.engine_title} refuses"
            severity: Severity = "warning" if builder.has_own_entrypoint else "error"
            related = [Label(first.name.span, "the first one")]
            builder.report(MALFORMED, use.name.span, message, "keep one of the two", severity, related)
        found[use.flag.knob] = use
    return found


def _variables(builder: ServerBuilder) -> Iterator[FlagUse]:
    """Yield the variables that stand for flags. Each has its flag's name in capitals."""
    for name, value in builder.launch.env.items():
        flag = builder.table.get(f"--{name.lower().replace('_', '-')}")
        if flag and name == flag.knob.upper():
            kind = "bool" if flag.kind == "on" else flag.kind
            yield FlagUse(flag._replace(spelling=name, kind=kind, arity="one"), value, [value])


def listen_address(builder: ServerBuilder) -> ListenAddress:
    """Return where it listens. For a host name that is no IP address, it takes every interface."""
    host, port = (text_of(builder.settings, name) for name in ("hostname", "port"))
    if host is None or not (host.unknown or _is_address(host.value)):
        host = default_text(builder, EVERY_INTERFACE)
    return ListenAddress(
        host, port or default_text(builder, IMAGE_VARIABLES["PORT"] if builder.build.is_official else _USUAL_PORT)
    )


def _is_address(text: str) -> bool:
    try:
        return ipaddress.ip_address(text) is not None
    except ValueError:
        return False
