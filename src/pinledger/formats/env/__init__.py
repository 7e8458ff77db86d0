"""Reads env files. There is no one format: each dialect is read as the program that consumes it would."""

from __future__ import annotations

import re
from collections.abc import Mapping

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.env.model import DIALECTS, Dialect, EnvFile
from pinledger.formats.env.plain import ENV_LINES, read_plain
from pinledger.formats.env.private_keys import without_key_bodies
from pinledger.formats.env.traps import LINE_LOST, REFUSED

__all__ = ["DIALECTS", "Dialect", "EnvFile", "read_env", "read_env_any", "read_env_as"]

_AFTER_LONE_RETURN = re.compile(r"\r([A-Za-z_]\w*+)=")
_READ_ONLY_IN_BASH = frozenset({"UID", "EUID", "PPID", "BASHOPTS", "SHELLOPTS", "BASH_VERSINFO"})


def read_env(
    file: File,
    dialect: Dialect,
    inherited: Mapping[str, Text] | None = None,
    *,
    earlier: Mapping[str, Text] | None = None,
    caller_may_export: bool = False,
) -> EnvFile:
    """Read an env file in one dialect. A file that the real reader refuses gives an error finding, and nothing is
    raised.

    `inherited` is the caller's environment. The other two are for Compose: `earlier` is what the files before this one
    set, and with `caller_may_export` a variable that nothing sets is unresolved rather than empty.
    """
    plain = read_plain(file)
    if plain is not None and (dialect != "bash" or _READ_ONLY_IN_BASH.isdisjoint(plain.values)):
        return plain
    try:
        env = _read_in_full(file, dialect, inherited or {}, earlier or {}, caller_may_export)
    except InputError as error:
        env = EnvFile(findings=list(error.findings), refused=True)
    env = without_key_bodies(env, file)
    if dialect != "systemd" and (lost := _AFTER_LONE_RETURN.search(file.text)):
        message = f"{lost[1]} is not set: the line before it ends in a lone carriage return, which ends no line here"
        finding = LINE_LOST.at(Span(file, *lost.span(1)), message, "save the file with LF line ends")
        return replace(env, findings=[*env.findings, finding])
    return env


def _read_in_full(
    file: File, dialect: Dialect, inherited: Mapping[str, Text], earlier: Mapping[str, Text], caller_may_export: bool
) -> EnvFile:
    if file.text.count("\n") > ENV_LINES:
        raise OVER_LIMIT.error(file.start, f"{file.path} has more than {ENV_LINES:,} lines")
    if dialect == "bash":
        from pinledger.formats.shell.env_file import read_bash_env

        return read_bash_env(file, inherited)
    if file.encoding != "utf-8":
        raise REFUSED.error(file.start, f"{file.path} is {file.encoding.upper()}, not UTF-8", "save it as UTF-8")
    if dialect == "compose":
        from pinledger.formats.env.compose import read_compose_env

        return read_compose_env(file, inherited, earlier, caller_may_export)
    if dialect == "systemd":
        from pinledger.formats.env.systemd import read_systemd_env

        return read_systemd_env(file)
    from pinledger.formats.env.verbatim import read_kustomize_env, read_raw_env

    return read_raw_env(file, inherited) if dialect == "raw" else read_kustomize_env(file)


def read_env_any(file: File) -> EnvFile:
    """Read an env file whose consumer is unknown. A key on which the dialects differ is unresolved, with a finding."""
    plain = read_plain(file)
    if plain is not None:
        return plain
    from pinledger.formats.env.consensus import consensus

    return consensus({dialect: read_env(file, dialect) for dialect in DIALECTS})


def read_env_as(file: File, dialect: str | None) -> EnvFile:
    """Read an env file in the dialect of that name or, with none, as `read_env_any` does."""
    named = next((known for known in DIALECTS if known == dialect), None)
    return read_env(file, named) if named else read_env_any(file)
