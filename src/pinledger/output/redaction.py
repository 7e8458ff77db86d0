"""Takes the text of git-ignored files out of what is shown to other people: report pages, and `diff`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pinledger.core.findings import Finding, Label
from pinledger.core.source import File, Span
from pinledger.repo.private_files import git_ignored
from pinledger.repo.workspace import Workspace

T = TypeVar("T")

_LEFT_OUT = "Git ignores {path}, so its text is left out here; `pinledger check` shows it."


def redacted(result: T, workspace: Workspace) -> T:
    """Return a report or a diff that keeps its places in git-ignored files, and quotes nothing from them."""
    copy: T = _Redaction(git_ignored(workspace)).copy(result)
    return copy


class _Redaction:
    """Copies plain data. It looks everywhere for spans and findings, so that a new field cannot leak."""

    def __init__(self, is_ignored: Callable[[str], bool]) -> None:
        self._is_ignored = is_ignored
        self._blanks: dict[str, File] = {}
        self._copies: dict[int, Any] = {}
        """By the id of the original, since a budget's terms are shared."""

    def copy(self, item: Any) -> Any:
        if not isinstance(item, Struct | list | tuple | dict):
            return item
        if id(item) not in self._copies:
            self._copies[id(item)] = self._copied(item)
        return self._copies[id(item)]

    def _copied(self, item: Any) -> Any:
        match item:
            case Span():
                return self._blank(item)
            case Finding():
                return self._finding(item)
            case Struct():
                return replace(item, **{name: self.copy(getattr(item, name)) for name in item.__struct_fields__})
            case dict():
                return {key: self.copy(value) for key, value in item.items()}
        return getattr(item, "_make", type(item))(map(self.copy, item))

    def _finding(self, finding: Finding) -> Finding:
        # A finding about a whole file points at none of its text.
        paths = [span.path for span, _ in finding.labels if span.end and self._is_ignored(span.path)]
        if not paths:
            return finding
        related = [Label(self._blank(span), text) for span, text in finding.related]
        finding = replace(finding, span=finding.span and self._blank(finding.span), related=related)
        # A guard or an arithmetic check states only the knobs that it uses. Any other message may quote anything.
        if finding.guard is not None or finding.shortfall is not None:
            return finding
        from pinledger.rules.catalogue import RULES  # it imports every rule, which is slow

        rule = RULES.get(finding.rule)
        return replace(
            finding,
            message=" ".join([*([rule.summary] if rule else []), _LEFT_OUT.format(path=paths[0])]),
            remedy=rule.remedy if rule else "",
            label="",
            related=[Label(span, "") for span, _ in related],
            details=(),
            fixes=(),
        )

    def _blank(self, span: Span) -> Span:
        """Return the same place, in a copy of the file that holds only spaces if git ignores it."""
        if not self._is_ignored(span.path):
            return span
        if span.path not in self._blanks:
            self._blanks[span.path] = File(span.path, re.sub(r"[^\r\n]", " ", span.file.text))
        return replace(span, file=self._blanks[span.path])
