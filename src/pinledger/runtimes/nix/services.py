"""The commands that nixpkgs' modules `services.ollama`, `llama-cpp` and `llama-swap` build from their options."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.nix.values import Atom
from pinledger.runtimes.nix.options import CONDITIONAL, Option, more_arguments
from pinledger.runtimes.router import PRESET_SETTING
from pinledger.runtimes.systemd.syntax import unescape
from pinledger.runtimes.words import split_words

PRESET_FILE = "<llama-models.ini>"
_LLAMA_FLAGS = {"model": "-m", "modelsDir": "--models-dir"}


class ServiceModule(NamedTuple):
    """One module of nixpkgs, which has a systemd service of its own name."""

    options: frozenset[str]
    """The options that nixpkgs gives it. Any other shows a module of the repository's own, which may pass anything."""
    command: Callable[[Option], list[Text]]
    environment: Callable[[Option], dict[str, Text]] = lambda module: {}


def _placed(span: Span, *words: str) -> list[Text]:
    return [Text.placed(word, span) for word in words]


def _address(host: Text, port: Text) -> Text:
    return Text.join([host, Text.placed(":", port.span), port])


def _ollama_environment(module: Option) -> dict[str, Text]:
    """Return `environmentVariables`, under what the module itself sets."""
    address = module["listenAddress"].text or _address(
        module["host"].text_or("127.0.0.1"), module["port"].text_or("11434")
    )
    folder = module["models"].text or module["modelsDir"].text
    return (
        module["environmentVariables"].variables()
        | {"OLLAMA_HOST": address}
        | ({"OLLAMA_MODELS": folder} if folder else {})
    )


def _llama_command(module: Option) -> list[Text]:
    settings = module["settings"]
    argv = _placed(module.span, "llama-server")
    for name, default in (("host", "127.0.0.1"), ("port", "8080")):
        argv += [Text.placed(f"--{name}", module.span), (settings[name] or module[name]).text_or(default)]
    for name, flag in _LLAMA_FLAGS.items():
        if (value := module[name].text) is not None:
            argv += [Text.placed(flag, module[name].span), value]
    if module["modelsPreset"].value is not None:
        module.strings.store.texts[PRESET_FILE] = _presets(module["modelsPreset"])
        argv += [Text.placed(PRESET_SETTING[0], module.span), Text.unresolved(module.span, CONDITIONAL, PRESET_FILE)]
    for name, option in settings.children().items():
        argv += [] if name in ("host", "port") else _setting(name, option)
    return argv + more_arguments(settings.unread) + module["extraFlags"].words


def _setting(name: str, option: Option) -> list[Text]:
    """Return the words for one of `settings`. The module does not quote them, and leaves out a false one."""
    flag, value = Text.placed(f"--{name}" if len(name) > 1 else f"-{name}", option.span), option.value
    if isinstance(value, Atom) and isinstance(value.value, bool):
        return [flag] if value.value else []
    store = option.strings.store
    if isinstance(value, Text) and (value.value in store.texts or value.value in store.downloads):
        return [flag, value]
    if any(text.unknown and len(text.pieces) == 1 for text in option.texts):
        return option.strings.maybe([flag])  # it may be a switch, or null
    return [word for text in option.texts for word in (flag, *split_words(text, unescape).words)]


def _presets(presets: Option) -> Text:
    """Return the INI file of `modelsPreset`."""
    lines = more_arguments(presets.unread)
    for name, section in presets.children().items():
        lines += [Text.placed(f"[{name}]", section.span), *more_arguments(section.unread)]
        for key, option in section.children().items():
            lines += [Text.placed(f"{key}=", option.span) + text for text in option.texts]
    return presets.strings.joined(lines, presets.span, Text.placed("\n", presets.span))


def _swap_command(module: Option) -> list[Text]:
    address = _address(module["listenAddress"].text_or("localhost"), module["port"].text_or("8080"))
    config = Text.unresolved(module.span, "Nix writes it from `settings`", "<settings>")
    return [*_placed(module.span, "llama-swap", "--listen"), address, *_placed(module.span, "--config"), config]


def _options(names: str) -> frozenset[str]:
    return frozenset(f"enable package openFirewall port {names}".split())


MODULES = {
    "ollama": ServiceModule(
        _options(
            "host listenAddress home models modelsDir user group acceleration rocmOverrideGfx environmentVariables"
            " loadModels syncModels sandbox writablePaths"
        ),
        lambda module: _placed(module.span, "ollama", "serve"),
        _ollama_environment,
    ),
    "llama-cpp": ServiceModule(_options("host model modelsDir modelsPreset extraFlags settings"), _llama_command),
    "llama-swap": ServiceModule(_options("listenAddress settings tls useLlamaCppCacheDir"), _swap_command),
}
