"""Refuses a path that was named on the command line and could not be checked, whatever else passed.

A path that was read and holds no server is not refused: a hook may pass every file of a commit.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pinledger.check.comment_waivers import CommentWaivers
from pinledger.check.scope import STANDARD_INPUT, scope_of
from pinledger.core.findings import Finding, InputError
from pinledger.core.limits import OVER_LIMIT
from pinledger.core.source import File
from pinledger.discovery.servers import FileServers, defined_in, discover, is_worth_parsing
from pinledger.discovery.unread_findings import SERVER_UNREAD
from pinledger.discovery.unread_servers import is_in_unread_language, unread_servers
from pinledger.formats.document import SYNTAX, Node, entries_at, node_at
from pinledger.formats.document import Sequence as NodeSequence
from pinledger.formats.kernel import may_hold_kernel_parameters
from pinledger.ledger.paths import is_ledger, owner_of
from pinledger.repo.workspace import Workspace, under
from pinledger.rules.workflow import PATH_NOT_CHECKED, STRAY_FILE
from pinledger.runtimes.registry import has_reader, may_hold_launches

_LEDGER = re.compile(r"(?=.*^version: *1\s)(?=.*^(?:sources|guards):)", re.MULTILINE | re.DOTALL)


def unchecked_paths(workspace: Workspace, paths: Sequence[str]) -> list[Finding]:
    """Return an error for each of `paths` in which nothing could be checked. The whole repository, "", is exempt."""
    return [
        finding
        for path in dict.fromkeys(filter(None, paths))
        for finding in (_file if workspace.tree.is_file(path) else _folder)(workspace, path)
    ]


def _folder(workspace: Workspace, folder: str) -> Iterator[Finding]:
    files = list(filter(under([folder]), workspace.tree.files()))
    if not files:
        message = f"{folder} was not checked: it is empty, ignored, closed to this user, or a repository of its own"
        yield PATH_NOT_CHECKED.at(
            None, message, "name the files in it, stop ignoring it, or check it in a run of its own"
        )
    if any(map(is_ledger, files)):
        return
    causes: list[Finding] = []
    for path in files:
        if may_hold_launches(path) or is_in_unread_language(path):
            defined = discover(workspace, path)
            if defined.servers or any(finding.severity == "error" for finding in defined.findings):
                return
            causes += [finding for finding in defined.findings if finding.severity == "warning"]
            causes += _unread(workspace, path, defined, folder)
    if cause := _first_unexcused(workspace, folder, causes):
        yield _no_server_read(folder, cause)


def _no_server_read(path: str, cause: Finding) -> Finding:
    """Return the error for a named path that gave only the warning `cause`. An unread server's own warning blocks."""
    outcome = f"{_shown(path)} was not checked: no server in it could be read"
    if cause.rule == SERVER_UNREAD.id:
        return replace(cause, severity="error", details=[outcome])
    return PATH_NOT_CHECKED.at(cause.span, outcome, cause.remedy)


def _file(workspace: Workspace, path: str) -> Iterator[Finding]:
    if is_ledger(path) or owner_of(path):
        return  # checking the ledger reports whatever is wrong
    if _is_misnamed_ledger(workspace, path):
        yield STRAY_FILE.at(File(path, "").start, f"{path} is not read as a ledger")
        return
    defined = discover(workspace, path) if has_reader(workspace, path) else FileServers()
    if defined.servers or any(finding.severity == "error" for finding in defined.findings):
        return
    if unread := _unread(workspace, path, defined, path):
        if cause := _first_unexcused(workspace, path, unread):
            yield _no_server_read(path, cause)
    elif cause := _first_unexcused(workspace, path, _faults(workspace, path)):
        # The usual way round a limit is to ignore the file, which does nothing for one that is named.
        remedy = "split or simplify it" if cause.rule == OVER_LIMIT.id else cause.remedy
        message = f"{_shown(path)} was not checked: {cause.message.removeprefix(f'cannot read {path}: ')}"
        yield PATH_NOT_CHECKED.at(cause.span, message, f"{remedy}, or do not name it")


def _is_misnamed_ledger(workspace: Workspace, path: str) -> bool:
    try:
        return path.lower().endswith((".yaml", ".yml")) and _LEDGER.match(workspace.file(path).text) is not None
    except InputError:
        return False


def _shown(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def _unread(workspace: Workspace, path: str, defined: FileServers, asked: str) -> list[Finding]:
    """Return the warnings of a file's unread servers. Nothing could have another engine's read, so it is left out."""
    return [one.finding for one in unread_servers(workspace, path, defined, [asked]) if not one.is_of_other_engine]


def _faults(workspace: Workspace, path: str) -> Sequence[Finding]:
    """Return what kept a file from being read to its end."""
    try:
        file = workspace.file(path)
    except InputError as error:
        return error.findings if _may_be_an_input(path) or not _can_be_opened(workspace, path) else []
    if path == STANDARD_INPUT:
        return _faults_of_pipe(file)
    if not is_worth_parsing(path, file.text):
        return []
    try:
        found = defined_in(workspace, path).findings
    except InputError as error:
        from pinledger.discovery.broken_files import is_template

        return [] if is_template(path, file.text) else error.findings
    return [finding for finding in found if finding.rule in (SYNTAX.id, OVER_LIMIT.id)]


def _faults_of_pipe(file: File) -> Sequence[Finding]:
    """Return the signs that the command which wrote to the pipe failed: no document at all, a broken one, or prose."""
    from pinledger.formats.yaml import read_yaml  # slow to import, and needed only for a pipe

    try:
        documents = read_yaml(file, duplicates=[])
    except InputError as error:
        return error.findings
    if any(map(_is_deployable, documents)):
        return []
    message = "it holds no manifest and no Compose service" if documents else "it is empty"
    return [PATH_NOT_CHECKED.at(None, message, "mend the command that writes to the pipe")]


def _is_deployable(document: Node) -> bool:
    """Return False for an empty list of manifests, and for an error message that happens to be valid YAML."""
    if isinstance(items := node_at(document, "items"), NodeSequence):
        return bool(items.items)
    return not {"kind", "services"}.isdisjoint(entries_at(document))


def _may_be_an_input(path: str) -> bool:
    """Return whether a file's name is one that is read. A binary file of any other name simply holds no server."""
    is_source = may_hold_launches(path) or may_hold_kernel_parameters(path) or is_in_unread_language(path)
    return is_source or path.endswith(".env")


def _can_be_opened(workspace: Workspace, path: str) -> bool:
    try:
        workspace.tree.read(path)
    except OSError:
        return False
    return True


def _first_unexcused(workspace: Workspace, path: str, causes: Sequence[Finding]) -> Finding | None:
    """Return the first cause that no comment waives. There is none where a ledger reads the path in its own way."""
    kept = CommentWaivers().apply(causes, [])
    return kept[0] if kept and not scope_of(workspace, [path]).ledgers else None
