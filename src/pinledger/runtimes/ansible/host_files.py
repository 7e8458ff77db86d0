"""The files that a playbook puts on a host, as a tree that the other runtimes can read."""

from __future__ import annotations

import errno
import json
from functools import partial
from typing import Any

from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.jinja.branches import Undecidable
from pinledger.formats.jinja.filters import as_bool
from pinledger.formats.jinja.places import through_text
from pinledger.formats.jinja.sandbox import LEXER_OPTIONS
from pinledger.formats.jinja.values import text_of
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.ansible.edits import edited
from pinledger.runtimes.ansible.places import RenderedFile
from pinledger.runtimes.ansible.tasks import Step
from pinledger.runtimes.ansible.writes import EDITS, HostFiles, Write


class HostWorkspace(Workspace):
    """A host's files, rendered when they are opened. It is used within one run of `outcomes`."""

    def __init__(self, files: HostFiles, step: Step, chosen: Write | None = None) -> None:
        """`step` is taken to run, whatever its conditions say, and `chosen` is what it writes."""
        super().__init__(_Listing(self))
        self.files, self.step, self.chosen = files, step, chosen
        self.chosen_path = chosen.path if chosen else ""
        self.added: dict[str, File] = {}
        self.has_rendered = False
        """Whether any file that was opened differs from the repository's."""

    def add(self, path: str, text: Text, home: Span) -> File:
        """Add a file that stands for an argument of a task."""
        self.added[path] = RenderedFile(path, self.files.stand_ins.put_in(text), home)
        self.has_rendered = True
        return self.added[path]

    def writes_to(self, path: str) -> list[Write]:
        """Return the last write that replaces a file, and the edits after it."""
        found: list[Write] = []
        has_chosen = self.chosen_path == path
        for write in reversed(self.files.writes.get(path, ())):
            if has_chosen and not write.is_edit and write is not self.chosen:
                continue
            if write is self.chosen or write.step.runs(self.step):
                found.insert(0, write)
                if not write.is_edit:
                    break
        return found

    def file(self, path: str, named_at: Span | None = None) -> File:
        if path not in self.open_files:
            if not self.tree.is_file(path):
                if path in self.files.writes:
                    return File(path, "")  # It is listed, and its task is skipped.
                return super().file(path, named_at)
            self.open_files[path] = self.added.get(path) or self._rendered(path)
        return self.open_files[path]

    def _rendered(self, path: str) -> RenderedFile:
        first, *later = self.writes_to(path)
        home = first.step.scope.workspace.file(first.source).start if first.source else first.step.task.span
        text = Text.placed("[Service]\n" if path.endswith(EDITS) else "", home)
        text = edited(text, first.step) if first.is_edit else _content(first)
        for write in later:
            text = edited(text, write.step)
        self.has_rendered |= bool(later) or not first.source or first.is_template
        return RenderedFile(path, self.files.stand_ins.put_in(text), home)


def _content(write: Write) -> Text:
    step = write.step
    if write.source is None:
        if "content" not in step.task.arguments:
            raise Undecidable(f"the file that {step.task.span.path}:{step.task.span.line} takes is not known here")
        return file_text(step.argument("content"), step.task.span)
    text = Text.at(step.scope.workspace.file(write.source).whole)
    if text.value.startswith("$ANSIBLE_VAULT"):
        return Text.unresolved(text[:0].span, "it is encrypted with Ansible Vault", "{{vault}}")
    if not write.is_template:
        return text
    options = {key: step.argument(key) for key in LEXER_OPTIONS if key in step.task.arguments}
    if not all(isinstance(value, str | bool) for value in options.values()):
        raise Undecidable("the options of its template task are not known here")
    plain = {key: as_bool(value) if key.endswith("blocks") else str.__str__(value) for key, value in options.items()}
    return text_of(step.scope.render(text, plain), step.task.span)


def file_text(value: Any, place: Span) -> Text:
    """Return a task's argument as the text of a file. A list or a mapping is written as JSON."""
    if isinstance(value, dict | list):
        value = through_text(partial(json.dumps, indent=0, ensure_ascii=False), [value], place)
    return text_of(value, place)


class _Listing:
    """The `Tree` of a `HostWorkspace`."""

    def __init__(self, host: HostWorkspace) -> None:
        self.host = host

    def read(self, path: str) -> bytes:
        if not self.is_file(path):
            raise OSError(errno.ENOENT, "the playbook does not write it")
        file = self.host.file(path)
        return file.encode(file.text)

    def is_file(self, path: str) -> bool:
        return path in self.host.added or bool(self.host.writes_to(path))

    def real_path(self, path: str) -> str:
        return path

    def files(self) -> list[str]:
        return sorted({*self.host.files.writes, *self.host.added})

    def missing_submodules(self) -> dict[str, str]:
        return {}
