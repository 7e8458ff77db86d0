"""Finds the `helm install` commands in scripts, CI jobs and READMEs that name a chart of the repository."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import Scalar
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.kubernetes.helm.chart import chart_folders, defaults_path
from pinledger.runtimes.kubernetes.helm.install import Install, SetOption, ValueSet
from pinledger.runtimes.launch import Unresolved

_RUNS_COMMANDS = re.compile(r"(?:\.(?:sh|bash|mk|md|ya?ml)|Makefile|[Jj]ustfile)\Z")
_COMMAND = re.compile(r"^[^#\n]{0,200}?\bhelm +(?:install|upgrade)\b((?:\\\r?\n|[^\n;|&#`])*)", re.MULTILINE)
_WORD = re.compile(r"""(?:\$\{\{.*?\}\}|\$\([^)\n]*\)|"[^"\n]*"|'[^'\n]*'|[^\s\\]|\\\S)+""")
_FOLDER_VARIABLE = re.compile(r"\A\$(?:\w+|\{\w+\}|\(\w+\))/")
_FLAG = re.compile(r"(-[flno]|-[^=]*)=?")
_TAKES_A_VALUE = re.compile(
    r"-[flno]|--(?:values|namespace|set(?:-\w+)?|version|timeout|description|history-max|labels|output|name-template"
    r"|repo|username|password|keyring|(?:ca|cert|key)-file|post-renderer(?:-args)?|kubeconfig|kube-(?!insecure).+"
    r"|burst-limit|qps|colou?r|\w+-(?:cache|config))"
)
_REUSES_VALUES = ("--reuse-values", "--reset-then-reuse-values")
_SETTERS = ("--set", "--set-string")


def commanded_installs(workspace: Workspace) -> Iterator[Install]:
    """Yield an install for each command. It belongs to its last values file, or else to its chart's defaults."""
    for path in filter(_RUNS_COMMANDS.search, workspace.tree.files()):
        with suppress(InputError, OSError):  # A file is reported where it is read for its own sake.
            file = File.decode(path, workspace.tree.read(path))
            for command in _COMMAND.finditer(file.text) if "helm " in file.text else ():
                words = [Text.at(Span(file, *word.span())) for word in _WORD.finditer(file.text, *command.span(1))]
                yield from _install(workspace, path, [word.strip("\"'") for word in words])


def _install(workspace: Workspace, path: str, words: list[Text]) -> Iterator[Install]:
    plain, options = _options(words)
    charts = (place for word in plain[:2] for place in _places(path, word) if place in chart_folders(workspace))
    if (chart := next(charts, None)) is None:
        return
    span = workspace.file(defaults_path(workspace, chart)).start
    install = Install(chart, span, release=_literal(plain[0]) if plain[1:] else "", is_declared=False)
    for flag, value in options:
        if flag in ("-n", "--namespace"):
            install.namespace = _literal(value)
        elif flag in _SETTERS:
            install.parameters += _parameters(flag, value)
        elif flag in ("-f", "--values") and (found := next(filter(workspace.tree.is_file, _places(path, value)), "")):
            install.values.append(ValueSet.of_file(workspace, found))
            install.span = install.values[-1].node.span
        elif flag in ("-f", "--values", *_REUSES_VALUES) or flag.startswith("--set-"):
            install.gaps.append(Unresolved(f"values from {flag}", "they are not known here", value.span))
    # A word that is left over is a variable which holds more options.
    install.gaps += [Unresolved("more options", "they are not known here", word.span) for word in plain[2:3]]
    # A document's command counts where it names the repository's own values. Any other is only an illustration.
    if not path.endswith(".md") or (install.values and not (install.gaps or install.parameters)):
        yield install


def _options(words: list[Text]) -> tuple[list[Text], list[tuple[str, Text]]]:
    """Return the words that are no options, and each option with its value. A switch's value is itself."""
    plain, options, rest = [], [], iter(words)
    for word in rest:
        if (flag := _FLAG.match(word.value)) is None:
            plain.append(word)
        elif not _TAKES_A_VALUE.fullmatch(flag[1]):
            options.append((flag[1], word))
        elif value := next(rest, None) if word.value == flag[1] else word[flag.end() :]:
            options.append((flag[1], value.strip("\"'")))
    return plain, options


def _parameters(flag: str, text: Text) -> Iterator[SetOption]:
    for match in re.finditer(r"([^=,]+)=((?:\{[^}]*\}|\\,|[^,])*)", text.value):
        value = text[match.start(2) : match.end(2)].strip("\"'")
        if "$" in value.value:
            value = Text.unresolved(value.span, "the command takes it from a variable", "<variable>")
        yield SetOption(match[1].strip("\"'"), Scalar.of_text(value), flag)


def _places(path: str, word: Text) -> list[str]:
    """Return what a word may name: a path from the command's folder, or from the root."""
    name = _FOLDER_VARIABLE.sub("", word.value.replace('"', ""))
    return [] if "$" in name or posixpath.isabs(name) else [beside(path, name), beside("", name)]


def _literal(word: Text) -> str:
    return word.value if re.fullmatch(r"[a-z0-9][a-z0-9.-]*", word.value) else ""
