"""The scripts that run Compose on a file, and what they hand it. They are searched as text, and never run."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.formats.interpolation import Reference
from pinledger.formats.registry import without_sample_suffix
from pinledger.repo.workspace import Workspace, folders_above
from pinledger.runtimes.compose.layout import DEFAULT_NAMES
from pinledger.runtimes.launch import Launch

_COMMENT = re.compile(r"(?<!\S)#.*")
_COMMAND = re.compile(r"(?:\\\r?\n|[^\n;&|])++")
_ONLY_TALKS = re.compile(r"[\s{]*+(?:echo|printf|log|info|warn|die|fail)\b")
_COMPOSE = re.compile(r"\b(?:docker|podman)[ -]compose(?![\w.-])|\$\{?(?:DOCKER_)?COMPOSE(?:_CMD|_BIN)?\b")
_COMPOSE_FILE = re.compile(r"compose[\w.-]{0,100}\.ya?ml\b")
_EXPORT = re.compile(r"[\s{(]*+(?:(?:then|else|do)\s++)?(?:export|declare -x)\s")
_WORD = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^\s"'])++""")
_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?:=(.*))?", re.DOTALL)
_ENV_FILE = re.compile(r"--env-file[= ]+(\S+)")
_LAUNCHER_NAME = re.compile(r"\.(?:sh|bash|service|md|mk|ps1)\Z|\A(?:Makefile|[Jj]ustfile|Taskfile\.ya?ml)\Z")
_EXPORTS_A_FILE = re.compile(
    r"--env-file|COMPOSE_ENV_FILES|set -a\b|allexport|export \$\(|EnvironmentFile=|dotenv|(?m:^export\s*$)"
)


class Export(Struct, frozen=True):
    """A variable that a launcher script exports."""

    span: Span
    value: str | None
    """As typed, less its quotes. None where it is assigned elsewhere."""


class LauncherScript(Struct, frozen=True):
    """A script that runs Compose."""

    file: File
    code: str
    """Without comments."""
    exports: dict[str, list[Export]]
    env_files: list[str]
    """What follows Compose's `--env-file`, as typed."""


def _folders_near(path: str) -> list[str]:
    """Return the file's folder and those above it, each with its `scripts` and `bin`. The nearest are last."""
    above = reversed(list(folders_above(path)))
    return [posixpath.join(top, below).rstrip("/") for top in above for below in ("", "scripts", "bin")]


def overridden_defaults(workspace: Workspace, launch: Launch) -> Iterator[tuple[Reference, Span]]:
    """Yield each `${NAME:-default}` that takes its default here, with where a launcher exports NAME."""
    scripts = launchers_of(workspace, launch.span.path) if launch.defaulted else []
    for reference in launch.defaulted if scripts else ():
        name, default = reference.name, reference.result.value
        harmless = (default, f"${{{name}:-{default}}}", f"${{{name}-{default}}}", f"${{{name}:-}}")
        exports = (export for script in scripts for export in script.exports.get(name, ()))
        if export := next((export for export in exports if export.value not in harmless), None):
            yield reference, export.span


def is_given_env_file(workspace: Workspace, compose_path: str, env_path: str) -> bool:
    """Return whether a launcher passes the file with `--env-file`, or passes the one that it is the sample of."""
    name = posixpath.basename(env_path)
    for script in launchers_of(workspace, compose_path):
        is_in_variable = any("$" in word.rpartition("/")[2] for word in script.env_files)
        text = script.code if is_in_variable else " ".join(script.env_files)
        if _mentions(text, name) or _mentions(text, without_sample_suffix(name)):
            return True
    return False


def may_be_given_env_file(workspace: Workspace, compose_path: str, env_path: str) -> bool:
    """Return whether a script, unit or README nearby names the file, and hands some env file to Compose."""

    def search() -> bool:
        mention = re.compile(rf"(?<![\w.-]){re.escape(posixpath.basename(env_path))}(?![\w-])")
        units = [posixpath.join(folder, "systemd") for folder in folders_above(compose_path)]
        for folder in (*_folders_near(compose_path), *units):
            for name in filter(_LAUNCHER_NAME.search, workspace.names_in(folder)):
                with contextlib.suppress(InputError):
                    text = workspace.file(posixpath.join(folder, name)).text
                    if "compose" in text and _EXPORTS_A_FILE.search(text) and mention.search(text):
                        return True
        return False

    return workspace.remember(("compose launcher", compose_path, env_path), search)


def _mentions(text: str, name: str) -> bool:
    return name in text and re.search(rf"(?:(?<![\w.-])|(?<=:-)){re.escape(name)}(?![\w.-])", text) is not None


def launchers_of(workspace: Workspace, path: str) -> list[LauncherScript]:
    """Return the scripts that name the Compose file, or lie beside it and name no other."""
    folder, name = posixpath.split(path)
    found, folders = [], _folders_near(path)
    for near in folders:
        is_beside = near in folders[-3:]
        for script in _scripts_in(workspace, near):
            if _mentions(script.code, name):
                is_its = is_beside or name not in DEFAULT_NAMES or _mentions(script.code, posixpath.basename(folder))
            else:
                is_its = is_beside and not _COMPOSE_FILE.search(script.code)
            found += [script] * is_its
    return found


def _scripts_in(workspace: Workspace, folder: str) -> list[LauncherScript]:
    def search() -> list[LauncherScript]:
        scripts = []
        for name in workspace.names_in(folder):
            if name.endswith((".sh", ".bash")) and not name.startswith(("test-", "test_")):
                with contextlib.suppress(InputError):
                    scripts.append(_read(workspace.file(posixpath.join(folder, name))))
        return [script for script in scripts if script]

    return workspace.remember(("compose scripts", folder), search, repo_wide=True)


def _read(file: File) -> LauncherScript | None:
    """Return what a script exports and names, or None unless it runs Compose."""
    if not _COMPOSE.search(file.text):
        return None
    code = _COMMENT.sub(lambda comment: " " * len(comment[0]), file.text)
    script, runs_compose = LauncherScript(file, code, {}, []), False
    for command in _COMMAND.finditer(code):
        start, end = command.span()
        if export := _EXPORT.match(code, start, end):
            start = export.end()
        elif not _ONLY_TALKS.match(code, start, end) and (compose := _COMPOSE.search(code, start, end)):
            script.env_files.extend(_ENV_FILE.findall(code, compose.end(), end))
            runs_compose, end = True, compose.start()
        else:
            continue
        for word in _WORD.finditer(code, start, end):
            if (variable := _VARIABLE.fullmatch(word[0])) and (export or variable[2] is not None):
                span = Span(file, word.start(), word.start() + variable.end(1))
                script.exports.setdefault(variable[1], []).append(
                    Export(span, variable[2] and variable[2].strip("\"'"))
                )
    return script if runs_compose else None
