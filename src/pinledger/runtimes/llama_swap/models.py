"""A model's command, as llama-swap puts it together: comment lines out, macros in, then split with no shell."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from functools import partial

from pinledger.core import limits
from pinledger.core.findings import Finding, Rule, did_you_mean
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX, Mapping, Node, entries_at, items_at, node_at, text_at, texts_at
from pinledger.formats.shell.values import Masked
from pinledger.runtimes.launch import FileLaunches, Launch, Unresolved
from pinledger.runtimes.llama_swap.groups import swap_groups
from pinledger.runtimes.words import split_words

MACRO_ORDER, PROXY_PORT = "the order of macros", "the proxy's port"
"""What a finding on a macro may be about, other than a name that nothing defines."""
UNKNOWN_MACRO = Rule(
    "llama-swap-macro",
    "error",
    "A llama-swap command uses a macro that is not defined before it is needed, so the whole file is refused.",
    "define it under `macros`, above any macro that uses it",
)
MODELS = 500
SUBSTITUTIONS = 100_000
"""Pieces of text put together for one file."""
_FIRST_PORT = 5800
_MORE_NAMES = ("peers", "profiles", "selectors")
_DEFAULT_PROXY = "http://localhost:${PORT}"
_LOCAL_PROXY = re.compile(r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0):([0-9]+)(?:/|$)")
_MACRO = re.compile(r"\$\{([a-zA-Z0-9_-]+)\}")
_ENVIRONMENT = re.compile(r"\$\{env\.([a-zA-Z_]\w*)\}")
_COMMENT_LINE = re.compile(r"^[ \t\r]*#.*", re.MULTILINE)
_WINDOWS_PROGRAM = re.compile(r'\s*+"?(?:[A-Za-z]:[\\/]|\S+\.exe\b)')
_LAST_BACKSLASH = re.compile(r"\\(?=[ \t\r]*$)", re.MULTILINE)


def read_models(config: Node, wanted: Container[str] | None = None) -> FileLaunches:
    """Return the launch of each model, or only of those `wanted`. Raises InputError past a limit."""
    models = node_at(config, "models")
    if not isinstance(models, Mapping):
        return FileLaunches()
    if len(models.entries) > MODELS:
        raise limits.OVER_LIMIT.error(models.span, f"more than {MODELS} models")
    expander, shared = _Expander(), _macros(config)
    first_port = text_at(config, "startPort")
    first_port = expander.expand(first_port, shared) if first_port else Text.placed(str(_FIRST_PORT), models.span)
    groups, unsure = swap_groups(config, list(models.entries))
    launches: dict[str, Launch] = {}
    ports_given = 0
    for name in sorted(models.entries):
        model, span = models.entries[name], models.key_spans[name]
        command = text_at(model, "cmd")
        if command is None:
            continue
        macros = {"MODEL_ID": Text.placed(name, span)} | shared | _macros(model)
        command = expander.expand(expander.without(_COMMENT_LINE, command), macros)
        if "${PORT}" in command.value:
            macros = {"PORT": _port(first_port, ports_given, command)} | macros
            command = expander.expand(command, {"PORT": macros["PORT"]})
            ports_given += 1
        launch = launches[name] = Launch(name, span, "llama-swap", [], swap_group=groups.get(name))
        line = expander.without(_LAST_BACKSLASH, expander.without(_COMMENT_LINE, command))
        unescape = _unescape_on_windows if _WINDOWS_PROGRAM.match(line.value) else _unescape
        launch.argv = split_words(expander.settled(line, macros, launch.findings), unescape).words
        launch.aliases = _aliases(config, model, partial(expander.expand, macros=macros))
        launch.asked_as = _asked_as(model, macros["MODEL_ID"], launch.aliases, partial(expander.expand, macros=macros))
        proxy = text_at(model, "proxy") or Text.placed(_DEFAULT_PROXY, span)
        launch.proxied_port = _proxied_port(expander.expand(proxy, macros), macros, launch)
        if isinstance(variables := node_at(model, "env"), Mapping):
            message = "llama-swap refuses its whole file, since `env` must be a list"
            launch.findings.append(SYNTAX.at(variables.span, message, "write each variable as `- NAME=value`"))
        for item in items_at(model, "env"):
            if (entry := text_at(item)) and "=" in entry.value:
                entry = expander.settled(expander.expand(entry, macros), macros, [])
                key = entry.value.partition("=")[0]
                launch.env[key] = entry[len(key) + 1 :]
        if name in unsure:
            why = "it may run beside some models of its swap group, and those are not added up"
            launch.unresolved.append(Unresolved(f"what runs with {name}", why, span))
    names = (name for name in models.entries if name in launches and (wanted is None or name in wanted))
    return FileLaunches([launches[name] for name in names])


def _macros(owner: Node) -> dict[str, Text]:
    texts = {name: text_at(node) for name, node in entries_at(owner, "macros").items()}
    return {name: text.coming_from("variable") for name, text in texts.items() if text}


def _port(first: Text, offset: int, command: Text) -> Text:
    at = command.value.index("${PORT}")
    span = command[at : at + len("${PORT}")].span
    if not re.fullmatch("[0-9]{1,5}", first.value):
        return Text.unresolved(span, "startPort is not known", "<port>")
    return Text.placed(str(int(first.value) + offset), span, "derived")


def _aliases(config: Node, model: Node, expand: Callable[[Text], Text]) -> tuple[str, ...]:
    """Return a model's `aliases`, and the names that its `setParamsByID` filter adds."""
    by_id = [Text.placed(key, model.span) for key in entries_at(model, "filters", "setParamsByID")]
    names = [expand(text) for text in (*texts_at(model, "aliases"), *by_id)]
    has_more = any(node_at(config, key) for key in _MORE_NAMES) or any("${" in one.value for one in names)
    return (*(name.value for name in names), *("*" if has_more else ()))


def _asked_as(model: Node, name: Text, aliases: tuple[str, ...], expand: Callable[[Text], Text]) -> tuple[Text, ...]:
    """Return a model's `useModelName`. Without one, a request keeps the name that picked the model."""
    if (stated := text_at(model, "useModelName")) and stated.value:
        return (expand(stated),)
    return (name, *(Text.placed(alias, name.span) for alias in aliases))


def _proxied_port(proxy: Text, macros: dict[str, Text], launch: Launch) -> Text | None:
    """Return the port of a `proxy` on llama-swap's own host, and report one that the command cannot be given."""
    if "${PORT}" in proxy.value and "PORT" not in macros and not launch.findings:
        message = "`proxy` uses ${PORT}, as it does by default, and `cmd` does not"
        remedy = "pass --port ${PORT}, or state the port in `proxy`"
        launch.findings.append(UNKNOWN_MACRO.at(proxy.span, message, remedy, about=[PROXY_PORT]))
    match = _LOCAL_PROXY.match(proxy.value)
    return proxy[slice(*match.span(1))] if match else None


def _unescape(line: str, at: int, quote: str) -> tuple[str, int] | None:
    escaped = line[at + 1 : at + 2]
    return (escaped, 2) if escaped and (not quote or (quote == '"' and escaped in '$`"\\')) else None


def _unescape_on_windows(line: str, at: int, quote: str) -> tuple[str, int] | None:
    return ('"', 2) if line.startswith('"', at + 1) else None


class _Expander:
    def __init__(self) -> None:
        self.left = SUBSTITUTIONS

    def expand(self, text: Text, macros: dict[str, Text]) -> Text:
        """Return `text` with its macros expanded. The last goes first, so each may use only those above it."""
        for name in reversed(macros):
            if (typed := f"${{{name}}}") in text.value:
                text = self._replaced(re.compile(re.escape(typed)), text, lambda use: macros[use.value[2:-1]])
        return text

    def without(self, pattern: re.Pattern[str], text: Text) -> Text:
        return self._replaced(pattern, text, lambda typed: typed[:0])

    def settled(self, text: Text, macros: dict[str, Text], findings: list[Finding]) -> Text:
        """Mark what is still a placeholder as unresolved, and report each unknown macro."""

        def unknown_macro(typed: Text) -> Text:
            name = typed.value[2:-1]
            if name in macros:
                message = f"the macro {name} is used above its definition"
                findings.append(UNKNOWN_MACRO.at(typed.span, message, about=[MACRO_ORDER]))
            else:
                findings.append(UNKNOWN_MACRO.at(typed.span, f"there is no macro {name}", did_you_mean(name, macros)))
            return Text.unresolved(typed.span, "there is no such macro", typed.value)

        why = "it comes from llama-swap's own environment"
        text = self._replaced(_ENVIRONMENT, text, lambda typed: Text.unresolved(typed.span, why, typed.value))
        return self._replaced(_MACRO, text, unknown_macro)

    def _replaced(self, pattern: re.Pattern[str], text: Text, replacement: Callable[[Text], Text]) -> Text:
        if not pattern.search(text.value):
            return text
        self.left -= len(text.pieces)

        def counted(_: re.Match[str], typed: Text) -> Text:
            value = replacement(typed)
            self.left -= 1 + len(value.pieces) + len(value.value) // 16 + value.value.count(" ")
            if self.left < 0:
                raise limits.OVER_LIMIT.error(text.span, f"its macros expand to more than {SUBSTITUTIONS:,} pieces")
            return value

        return Masked(text).replaced(pattern, counted)
