"""Holds what was learnt of one server or of the host, and turns it into findings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from pinledger.core.findings import Finding
from pinledger.core.secrets import MASK, mask
from pinledger.core.source import Span
from pinledger.engines.live import Comparison, UnreachedError
from pinledger.rules.live import DIFFERS, UNREACHED

Status = Literal["matches", "differs", "unreached", "idle"]
_LONGEST_VALUE = 200


class LiveOutcome(Struct, eq=False):
    """The comparisons of one server, or of the host."""

    name: str
    span: Span | None
    comparisons: list[tuple[str, Comparison]] = field(default_factory=list)
    """Each with who told it: an address, a container, a pod, a unit or a program."""
    others: list[Finding] = field(default_factory=list)
    """The differences that are no comparison of two values, and what was not reached."""
    unasked: list[str] = field(default_factory=list)
    """What was left out because the user or the server did not offer it."""
    idle: str = ""
    """Why it is right that it is not running."""
    outputs: list[bytes] = field(default_factory=list)
    """The logs and reports that readings can be taken from."""
    keys: list[str] = field(default_factory=list)
    """The keys that were at hand. They are struck from whatever a server sends back."""

    def compare(self, witness: str, comparisons: Iterable[Comparison]) -> None:
        """Add comparisons one by one, so that those made before an UnreachedError are kept."""
        for one in comparisons:
            declared = one.declared and self._shown(one.declared)
            shown = replace(one, running=self._shown(one.running), declared=declared, span=one.span or self.span)
            self.comparisons.append((witness, shown))

    def _shown(self, text: str) -> str:
        for key in filter(None, self.keys):
            text = text.replace(key, MASK)
        return mask(text[:_LONGEST_VALUE]) + ("..." if text[_LONGEST_VALUE:] else "")

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        """Return a block that ends at something which cannot be reached, and notes that."""
        try:
            yield
        except UnreachedError as error:
            self.miss(str(error), error.remedy)

    def miss(self, reason: str, remedy: str = "") -> None:
        finding = UNREACHED.at(self.span, f"{self.name} is not verified: {reason}", remedy)
        if finding not in self.others:
            self.others.append(finding)

    @property
    def differences(self) -> int:
        return sum(found.rule == DIFFERS.id and found.severity == "error" for found in self.findings())

    @property
    def status(self) -> Status:
        if self.differences:
            return "differs"
        if any(finding.rule == UNREACHED.id for finding in self.others):
            return "unreached"
        return "idle" if self.idle else "matches"

    @property
    def is_fit_to_record(self) -> bool:
        """Whether everything was reached, and nothing is even likely to differ."""
        return self.status == "matches" and all(finding.severity == "note" for finding in self.findings())

    def findings(self) -> list[Finding]:
        """Return one finding for each place that differs, and then what was not reached."""
        by_place: dict[object, list[tuple[str, Comparison]]] = {}
        for witness, one in self.comparisons:
            if one.agrees is False:
                by_place.setdefault(one.subject if one.span == self.span else one.span, []).append((witness, one))
        found = [self._difference(sorted(each, key=lambda pair: pair[1].severity)) for each in by_place.values()]
        return [replace(finding, server=self.name) for finding in (*found, *self.others)]

    def _difference(self, told: list[tuple[str, Comparison]]) -> Finding:
        first = told[0][1]
        message = f"{self.name}'s {first.subject} is {first.running}, and in the repository it is {first.declared}"
        details = [f"{witness}: {one.subject} is {one.running}" for witness, one in told]
        return DIFFERS.at(first.span, message, first.remedy, severity=first.severity, details=details)
