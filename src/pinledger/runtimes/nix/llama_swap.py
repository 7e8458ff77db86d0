"""The models of a llama-swap whose configuration is written in Nix, as a set or as YAML in a string."""

from __future__ import annotations

import re
from contextlib import suppress

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Scalar, entries_at
from pinledger.formats.nix.values import Definition
from pinledger.formats.shell.values import Spread, masked
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.runtimes.launch import FileLaunches, Launch, Unresolved
from pinledger.runtimes.llama_swap.models import MACRO_ORDER, PROXY_PORT, UNKNOWN_MACRO, read_models
from pinledger.runtimes.nix.options import CONDITIONAL, Option

_SORTED_MACROS = "Nix sorts macros by name, so give it a name that comes before each macro that uses it"
_WRITTEN_FILES = ("environment.etc", "xdg.configFile", "home.file")


def models_in_settings(settings: Option, front: Launch, is_whole: bool) -> FileLaunches:
    """Return the models of a set that this file defines. Unless it `is_whole`, other modules may add to it."""
    found, models, config = FileLaunches(), settings["models"].children(), settings.document()
    if unread := settings.unread or settings["models"].unread:
        found.unresolved.append(Unresolved("llama-swap's models", unread.text.unknown, unread.span, is_server=True))
    if not isinstance(config, Mapping) or not isinstance(listed := config.entries.get("models"), Mapping):
        return found
    if unread or not is_whole or any(model.conditions for model in models.values()):
        # Ports are given out in the order of the models.
        config.entries["startPort"] = Scalar.of_text(Text.unresolved(listed.span, CONDITIONAL, "<port>"))
    own = {name: model for name, model in models.items() if model and model.span.path == front.span.path}
    for name, model in own.items():
        listed.entries[name] = model.assuming(model["cmd"].conditions).document()
        if model.unread and "cmd" not in entries_at(listed.entries[name]):
            found.unresolved.append(Unresolved(name, model.unread.text.unknown, model.span, is_server=True))
    found.launches = read_models(config, own).launches
    has_all_macros = is_whole and not settings.unread and not settings["macros"].unread
    for launch in found.launches:
        model = own[launch.name]
        _put_behind(front, launch, has_all_macros and not model["macros"].unread)
        launch.env_is_partial |= bool(model.unread) or any(isinstance(word, Spread) for word in model["env"].words)
        launch.aliases += ("*",) if unread else ()
        launch.findings = [
            replace(each, remedy=_SORTED_MACROS) if MACRO_ORDER in each.about else each for each in launch.findings
        ]
    return found


def models_in_written_files(module: Option, front: Launch) -> FileLaunches:
    """Return the models of each configuration that the file has Nix write, for a llama-swap that it starts itself."""
    found, store = FileLaunches(), module.strings.store
    texts = [each["text"].text for path in _WRITTEN_FILES for each in module[path].children().values()]
    for text in filter(None, [*texts, *store.texts.values()]):
        found.launches += _models_in_text(text, front)
    for value in [*store.documents]:
        settings = Option([Definition(value)], module.strings, value.span)
        if settings["models"].unread or any(
            model["cmd"] or model.unread for model in settings["models"].children().values()
        ):
            more = models_in_settings(settings, front, is_whole=True)
            found.launches += more.launches
            found.unresolved += more.unresolved
    return found


def _models_in_text(text: Text, front: Launch) -> list[Launch]:
    launches: list[Launch] = []
    if "cmd" in text.value and re.search(r"(?m)^models:", text.value):
        # What is not known may be lines of its own. Where that breaks the YAML, discovery reports the commands.
        with suppress(InputError):
            launches = read_models(read_embedded_yaml(text, [])[0]).launches
    is_whole = not re.search(r"(?m)^[ \t]*\ufffd+[ \t]*$", masked(text))
    for launch in launches:
        _put_behind(front, launch, is_whole)
    return launches


def _put_behind(front: Launch, launch: Launch, has_all_macros: bool) -> None:
    """Give a model what it inherits from llama-swap, and drop the faults of macros that unknown text could mend."""
    launch.run_by(front)
    launch.active, launch.env, launch.env_is_partial = front.active, front.env | launch.env, front.env_is_partial
    may_hide_port = any(isinstance(word, Spread) for word in launch.argv)
    launch.findings = [
        each
        for each in launch.findings
        if each.rule != UNKNOWN_MACRO.id or (has_all_macros and not (may_hide_port and PROXY_PORT in each.about))
    ]
