"""Finds a ledger's rule modules and runs them. This is the only place where a repository's code is executed."""

from __future__ import annotations

import os
import posixpath
import sys
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from types import ModuleType

from pinledger.core.findings import Finding, InputError, Rule, did_you_mean
from pinledger.core.source import File, Span
from pinledger.formats.document import node_at
from pinledger.ledger.entries import UnknownNameError
from pinledger.ledger.ledger import Ledger
from pinledger.ledger.loader import tie_facts
from pinledger.ledger.pinned import note_words_read
from pinledger.ledger.validation import INVALID_LEDGER, validated
from pinledger.repo.workspace import Workspace, folders_above

CRASHED = Rule(
    "rule-crashed",
    "error",
    "A rule module raised an exception, so its ledger could not be checked.",
    "mend the rule module",
)
SHIPPED = (
    "checkpoint_slots",
    "checkpoint_store",
    "client_window",
    "kv_pool",
    "page_cache",
    "pinned_memory",
    "reservations",
)
"""The names of the rule modules that come with pinledger."""
_loaded_files: dict[str, File] = {}


def shipped_module(name: str) -> ModuleType | None:
    """Return one of the `SHIPPED` modules. Only that one is imported, since each is slow to declare its parameters."""
    module: ModuleType | None = None
    match name:
        case "checkpoint_slots":
            from pinledger.rules.modules import checkpoint_slots as module
        case "checkpoint_store":
            from pinledger.rules.modules import checkpoint_store as module
        case "client_window":
            from pinledger.rules.modules import client_window as module
        case "kv_pool":
            from pinledger.rules.modules import kv_pool as module
        case "page_cache":
            from pinledger.rules.modules import page_cache as module
        case "pinned_memory":
            from pinledger.rules.modules import pinned_memory as module
        case "reservations":
            from pinledger.rules.modules import reservations as module
    return module


def apply_rules(ledger: Ledger, work_tree: Workspace) -> None:
    """Run the ledger's rule modules. They come from `work_tree`, even when the ledger is of another revision."""
    from pinledger.ledger.builder import Builder, RuleParameters

    found = {}
    for index, use in enumerate(ledger.spec.rules):
        used_at = ledger.node("rules", index, "use").span
        with ledger.collecting(), blaming_modules(used_at):
            found[index] = _find(use.use, ledger, work_tree, used_at)
            ledger.observations.declare(getattr(found[index], "LINES", ()))
    tie_facts(ledger)
    for index, module in found.items():
        use, used_at = ledger.spec.rules[index], ledger.node("rules", index, "use").span
        with ledger.collecting(), blaming_modules(used_at):
            if use.prefix and not use.prefix.isidentifier():
                raise INVALID_LEDGER.error(
                    used_at, f"a formula could not use the name {use.prefix}", "use letters, digits and _"
                )
            given = node_at(ledger.root, "rules", index, "with")
            parameters = validated(
                getattr(module, "Parameters", RuleParameters), given, used_at, f"rule module {use.use}"
            )
            try:
                module.build(Builder(ledger, use.prefix, used_at), parameters)
            except UnknownNameError as error:  # a source has another shape than the module asks of it
                raise INVALID_LEDGER.error(used_at, str(error), ledger.remedy_for(error)) from None
    if found:
        note_words_read(ledger)


class blaming_modules:
    """Turns an exception into a finding at the line of the rule module that raised it, or else at `place`.

    A path stands for the start of that file.
    """

    def __init__(self, place: Span | str | None) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, (Exception, SystemExit)) and not isinstance(error, InputError):
            span = File(self.place, "").start if isinstance(self.place, str) else self.place
            raise InputError(crash_finding(error, span)) from None


def crash_finding(error: BaseException, span: Span | None) -> Finding:
    """Return the finding for an exception, which blames a rule module if one is in its traceback."""
    from traceback import walk_tb

    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)][::-1]
    if isinstance(error, SyntaxError):
        places.insert(0, (error.filename or "", error.lineno or 1))
    said = f"{type(error).__name__}: {error}"
    for path, line in places:
        if path in _loaded_files:
            return CRASHED.at(_loaded_files[path].line_span(line), f"the rule module raised {said}")
    where = f"{places[0][0].rpartition('pinledger' + os.sep)[2]}:{places[0][1]}" if places else ""
    return CRASHED.at(span, f"pinledger failed here with {said} ({where})", "please report this, with the file")


def _find(name: str, ledger: Ledger, work_tree: Workspace, used_at: Span) -> ModuleType:
    if name.isidentifier():
        if path := work_tree.found_above(ledger.path, f"rules/{name}.py"):
            module = work_tree.remember(("module", path), lambda: _execute(work_tree.file(path)), repo_wide=True)
            ledger.own_modules[name] = work_tree.file(path)
            return module
        if shipped := shipped_module(name):
            return shipped
    own = [
        file[:-3]
        for folder in folders_above(ledger.path)
        for file in work_tree.names_in(posixpath.join(folder, "rules"))
        if file.endswith(".py")
    ]
    raise INVALID_LEDGER.error(used_at, f"there is no rule module {name}", did_you_mean(name, [*own, *SHIPPED]))


def _execute(file: File) -> ModuleType:
    """Run a module from its source. Bytecode is keyed by the second, and would hide an edit made within one."""
    module = ModuleType(f"_pinledger_rules.{file.path.removesuffix('.py').replace('/', '.')}")
    sys.modules[module.__name__] = module  # pydantic and dataclasses look a class's module up here
    _loaded_files[file.path] = file
    exec(compile(file.text, file.path, "exec", dont_inherit=True), module.__dict__)
    if not callable(getattr(module, "build", None)):
        raise CRASHED.error(file.start, f"{file.path} has no build function", "define `def build(ledger, given):`")
    if isgeneratorfunction(module.build) or iscoroutinefunction(module.build) or isasyncgenfunction(module.build):
        raise CRASHED.error(file.start, "its build function would never run", "remove `yield` or `async` from it")
    return module
