"""Flags and variables that the engine does not have, and what was probably meant by them."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from functools import lru_cache

from msgspec.structs import replace

from pinledger.core.findings import InputError, Label, Rule, Severity, nearest
from pinledger.core.text import Text
from pinledger.engines.builder import ServerBuilder
from pinledger.engines.flags import Flag, knob_name
from pinledger.repo.workspace import under

UNKNOWN_FLAG = Rule(
    "flag-unknown",
    "error",
    "The engine has no such flag, or an abbreviation fits several.",
    "remove it, or correct its spelling",
)
FLAG_NOT_IN_VERSION = Rule(
    "flag-not-in-version",
    "error",
    "The image's version of the engine has removed a flag, or does not have it yet.",
    "remove the flag, or use a version that has it",
)
UNREAD_VARIABLE = Rule(
    "variable-unread",
    "warning",
    "A variable looks like one of the engine's, but the engine never reads it.",
    "remove it",
)
MOST_UNKNOWN_NAMES = 200
"""On one server. Past it, no more names are compared."""
MOST_MOUNTED_FILES = 300

# What the engines and their clients call the same thing.
_ROLES = {
    name: role
    for role, names in {
        "window": "max_model_len max_model_length context_length context_len context_size context_window context ctx "
        "ctx_size ctx_len ctx_length n_ctx num_ctx max_ctx max_context max_context_len max_context_length max_seq_len",
        "slots": "max_num_seqs max_running_requests num_parallel n_parallel parallel max_parallel",
        "gpu_fraction": "gpu_memory_utilization mem_fraction_static gpu_memory_fraction gpu_utilization",
        "ranks": "tensor_parallel_size tp_size tp",
    }.items()
    for name in names.split()
}
# Clients and scripts use these to find the server, so a shared env file often has them.
_ADDRESSES = frozenset({"host", "port", "model", "model_path", "served_model_name", "api_key", "config", "log_level"})


def find_flag(builder: ServerBuilder, spelling: str, word: Text) -> Flag | None:
    """Return the flag meant by a spelling that the version's table lacks, and report it if it would be refused."""
    history = builder.grammar.history
    if not history.rows or _is_spent(builder, spelling):
        return None
    longer = [name for name in history.rows if name.startswith(spelling)] if builder.grammar.argparse else []
    fits = _distinct(builder.table, longer)
    listed = history.rows[spelling][-1] if spelling in history.rows else None
    # A flag that was removed is not meant as short for another that happens to start alike.
    was_removed = listed is not None and listed.last < history.around(builder.version)[0]
    if len(fits) == 1 and not (listed and was_removed and listed.knob != fits[0].knob):
        return fits[0]
    elsewhere = (_distinct(history.at(version), longer) for version in reversed(history.versions) if longer)
    flag = listed or next((found[0] for found in elsewhere if len(found) == 1), None)
    severity = builder.settings.by_version("warning" if len(fits) == 1 else "error") if builder.is_stock else "note"
    if len(fits) > 1 and not listed:
        if flag is None or builder.is_stock:
            message = f"{spelling} is ambiguous: it fits {', '.join(sorted(fit.spelling for fit in fits)[:4])}"
            builder.report(
                UNKNOWN_FLAG, word.span, message, "spell it out", severity if builder.is_stock else "warning"
            )
    elif flag:
        # A vendor's build is often ahead of the release that its tag names, and seldom behind it.
        is_likely = (
            builder.version is not None and was_removed and not builder.is_stock and not builder.build.is_official
        )
        _report_missing(
            builder, flag, spelling, word, builder.settings.by_version("warning") if is_likely else severity
        )
    else:
        _report_unknown(builder, spelling, word)
    return flag


def _report_missing(builder: ServerBuilder, flag: Flag, typed: str, word: Text, severity: Severity) -> None:
    """Report a flag that only other releases have. Where that is in doubt, a server gets one finding for all."""
    if builder.version is None and builder.build.is_frozen:
        return
    findings, why = builder.settings.findings, builder.grammar.history.lifetime(flag.spelling, builder.version)
    if builder.version is None or severity == "note":
        for at, first in enumerate(findings):
            if first.rule == FLAG_NOT_IN_VERSION.id and first.severity == severity:
                related = [*first.related, Label(word.span, f"nor this: {why}")]
                findings[at] = replace(first, related=related, about=[*first.about, typed])
                return
    release = builder.title if builder.version else f"the newest {builder.title}"
    message = f"{release} has no {flag.spelling}: {why}"
    builder.report(FLAG_NOT_IN_VERSION, word.span, message, "", severity, about=[typed])


def _is_spent(builder: ServerBuilder, name: str) -> bool:
    names = builder.settings.unknown_names
    if len(names) == MOST_UNKNOWN_NAMES:
        return True
    names.append(name)
    if len(names) == MOST_UNKNOWN_NAMES:
        builder.leave_open("the rest of its flags", f"over {MOST_UNKNOWN_NAMES} names are unknown", builder.launch.span)
    return len(names) == MOST_UNKNOWN_NAMES


def _distinct(table: dict[str, Flag], spellings: list[str]) -> list[Flag]:
    """Return the flags that `spellings` name, each once, as argparse counts them from Python 3.12."""
    return list({(table[name].knob, table[name].kind): table[name] for name in spellings if name in table}.values())


def _report_unknown(builder: ServerBuilder, spelling: str, word: Text) -> None:
    flags = tuple(name for name in builder.table if name.startswith("-"))
    role = builder.grammar.roles.get(_ROLES.get(knob_name(spelling), ""))
    likely = misspelt(spelling, flags) or role
    severity: Severity = "warning"
    if builder.is_stock and builder.version:
        below, above = builder.grammar.history.around(builder.version)
        # A flag may have come and gone between two releases that were read.
        severity = builder.settings.unless_altered() if likely or below == above else "warning"
        severity = ("warning" if likely else "note") if builder.settings.is_beyond_tables else severity
    elif not likely and not builder.is_stock:
        return
    meant = likely or _nearest(spelling, flags, 0.75)
    remedy = f"did you mean {meant}?" if meant else ""
    builder.report(UNKNOWN_FLAG, word.span, f"{builder.title} has no flag {spelling[:80]}", remedy, severity)


_nearest = lru_cache(maxsize=1024)(nearest)


@lru_cache(maxsize=1024)  # the servers of one file often share their flags
def misspelt(name: str, known: tuple[str, ...]) -> str | None:
    """Return the known name that `name` differs from only by a slip. A further or different word is no slip."""
    words = re.findall(r"[^-_]+", name[:100].lower())
    letters = "".join(words)
    best, best_ratio = None, 0.85
    for other in known if len(letters) > 3 else ():
        others = re.findall(r"[^-_]+", other.lower())
        if letters == "".join(others) or sorted(words) == sorted(others):
            return other
        differing = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
        if len(words) == len(others) and len(differing) == 1 and _is_slip(*differing[0]):
            ratio = SequenceMatcher(None, letters, "".join(others)).ratio()
            best, best_ratio = (other, ratio) if ratio > best_ratio else (best, best_ratio)
    return best


def _is_slip(word: str, other: str) -> bool:
    if re.sub(r"[0-9]", "", word) == re.sub(r"[0-9]", "", other):
        return False  # fp4 is not a slip for fp8
    return sorted(word) == sorted(other) or word.startswith(other) or SequenceMatcher(None, word, other).ratio() >= 0.7


def report_unread(builder: ServerBuilder, name: str, value: Text) -> None:
    """Report a variable that has the engine's prefix, and is not in the version's table."""
    if not value.value or _is_spent(builder, name):
        return
    history = builder.grammar.history
    severity: Severity
    if name in history.rows:
        if not builder.is_stock:
            return
        sizes_memory = history.rows[name][-1].knob in builder.grammar.knobs or name in builder.grammar.roles.values()
        message = f"{builder.title} does not read {name}: {history.lifetime(name, builder.version)}"
        remedy, severity = "", builder.settings.by_version("warning") if sizes_memory else "note"
    elif remedy := _remedy_for(builder, name, value):
        message = f"{builder.engine_title} never reads {name}"
        severity = "warning"
        if builder.has_own_entrypoint:  # which often turns such variables into flags
            severity = "note"
            builder.leave_open(name, "the image's own entrypoint may turn it into a flag", value.span)
    else:
        return
    if not _is_used(builder, name):
        builder.report(UNREAD_VARIABLE, value.span, message, remedy, severity)


def _remedy_for(builder: ServerBuilder, name: str, value: Text) -> str:
    """Return what to write in a variable's place, or "" if nothing shows that the engine was meant to read it."""
    grammar, table = builder.grammar, builder.table
    prefix = next(prefix for prefix in grammar.prefixes if name.startswith(prefix))
    stem = name.removeprefix(prefix).lower()
    if stem in _ADDRESSES:
        return ""
    spellings = (f"--{stem.replace('_', '-')}", f"-{stem}", grammar.roles.get(_ROLES.get(stem, ""), ""))
    if flag := next((table[spelling] for spelling in spellings if spelling in table), None):
        knob = builder.knobs.get(flag.knob)
        if (
            knob is not None
            and knob.origin != "engine-default"
            and (knob.typed is None or knob.typed.value == value.value)
        ):
            return ""  # the setting arrives by another way
        variable = next(
            (name for name, row in table.items() if (row.knob, row.kind) == (flag.knob, flag.kind) and name[0] != "-"),
            None,
        )
        return f"did you mean {variable}?" if variable else f"pass {flag.spelling} on the command line"
    if stem in grammar.misplaced:
        return grammar.misplaced[stem]
    stems = {other.removeprefix(prefix): other for other in table if other.startswith(prefix)}
    meant = misspelt(stem, tuple(stems))
    return f"did you mean {stems[meant]}?" if meant else ""


def _is_used(builder: ServerBuilder, name: str) -> bool:
    """Return whether the deployment's own command, or a file that it mounts, reads the variable."""
    launch, workspace = builder.launch, builder.workspace
    left_to_expand = re.compile(rf"\$[{{(]?{re.escape(name)}\b")
    if name in launch.used_variables or any(left_to_expand.search(word.value) for word in launch.argv):
        return True
    paths = [mount for mount in launch.mounted_files().values() if isinstance(mount, str)]
    texts = [mount.value for mount in launch.mounted_files().values() if isinstance(mount, Text)]
    if paths and workspace:
        mounted = filter(under(filter(None, paths)), workspace.tree.files())
        for path in [path for path in mounted if path.endswith((".py", ".sh", ".patch"))][:MOST_MOUNTED_FILES]:
            try:
                texts.append(workspace.file(path).text)
            except InputError:
                continue  # whoever needs that file reports it
    return any(name in line.partition("#")[0] for text in texts if name in text for line in text.splitlines())
