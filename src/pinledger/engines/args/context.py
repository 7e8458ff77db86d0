"""The launch that is being read, and the build of the engine that reads it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pinledger.core.findings import Finding, Label, Rule, Severity
from pinledger.core.secrets import is_secret
from pinledger.core.source import Span
from pinledger.engines.grammar import Grammar
from pinledger.engines.images import Build
from pinledger.engines.settings import Settings
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import Launch

_FLAG = re.compile(r"(?<![\w'-])--[\w-]+(?![\w-]| \*\*\*)")


class LaunchContext:
    """One launch with the flag table of its engine's version. It collects the findings on its arguments."""

    def __init__(self, title: str, grammar: Grammar, launch: Launch, build: Build, workspace: Workspace | None) -> None:
        self.engine_title = title
        self.grammar = grammar
        self.launch = launch
        self.build = build
        self.is_stock = build.is_stock and not (build.is_floating and grammar.is_forked)
        """Whether the build has nothing that the tables lack."""
        self.workspace = workspace
        version = build.version
        self.version = (*version, 1) if version and build.is_respin else version
        self.table = grammar.history.at(self.version)
        beyond = version is not None and not grammar.history.covers(version)
        self.settings = Settings(launch, version, build.is_official, is_beyond_tables=beyond)
        self.settings.is_altered = build.is_patched or _loads_plugin(grammar, launch)
        self.knobs = self.settings.knobs
        self.about_last_value: dict[str, list[Finding]] = {}
        """By knob, the findings that hold only while no later setting replaces its value."""
        self.has_own_entrypoint = False
        """Whether the words pass through an entrypoint that cannot be seen, which may split, take or add some."""
        self.doubt = ""
        """Why a knob that is not seen to be set may be set all the same."""
        if grammar.reads_variables and launch.env_is_partial:
            self.doubt = "a variable from outside the repository may set it"
        image = launch.container.image
        self.home = launch.home or (launch.span if image is None else image.span)

    @property
    def title(self) -> str:
        """The engine, with its version where that is known."""
        return f"{self.engine_title} {self.build.release}".rstrip()

    def since(self, *version: int) -> bool:
        """Return whether the build is `version` or a later one. With no version, the newest is assumed."""
        return self.version is None or self.version >= version

    def report(
        self,
        rule: Rule,
        span: Span,
        message: str,
        remedy: str = "",
        severity: Severity | None = None,
        related: Sequence[Label] = (),
        *,
        unless_replaced: str = "",
        about: Sequence[str] = (),
    ) -> None:
        """Record a finding, unless the file's own reader has already reported an error at that place.

        If `unless_replaced` names a knob, `withdraw` takes the finding back when that knob is set again.
        """
        if any(found.severity == "error" and _touches(found.span, span) for found in self.launch.findings):
            return
        # Output masks whatever follows a secret's flag, unless the flag is set off.
        message = _FLAG.sub(lambda flag: f"`{flag[0]}`" if is_secret(flag[0]) else flag[0], message)
        self.settings.findings.append(rule.at(span, message, remedy, severity=severity, related=related, about=about))
        if unless_replaced:
            self.about_last_value.setdefault(unless_replaced, []).append(self.settings.findings[-1])

    def withdraw(self, knob: str) -> bool:
        """Take back the findings on a value that is being replaced, and return whether there were any."""
        findings = self.about_last_value.pop(knob, [])
        for finding in findings:
            self.settings.findings.remove(finding)
        return bool(findings)


def _loads_plugin(grammar: Grammar, launch: Launch) -> bool:
    flags = {word.value.partition("=")[0].replace("_", "-") for word in launch.argv}
    variables = launch.env.keys() & grammar.plugins
    return not flags.isdisjoint(grammar.plugins) or any(launch.env[name].value for name in variables)


def _touches(one: Span | None, other: Span) -> bool:
    return one is not None and one.file is other.file and one.start <= other.end and other.start <= one.end
