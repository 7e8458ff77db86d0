"""What an engine declares for `verify`: what to ask a running server, and how to hold its answers against the files."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from pinledger.core.findings import Severity
from pinledger.core.quantities import Quantity, parse_number
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.engines.printed import disagree, is_copy_of, is_same_release
from pinledger.engines.settings import Settings, given
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.explanation import value_or_unknown
from pinledger.formulas.values import Unknown, show
from pinledger.models.lock_file import LockEntry
from pinledger.models.references import ServerModel

T = TypeVar("T")


class UnreachedError(Exception):
    """Raised when a server, a runtime or the host gives no answer that can be used."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


class NoSuchPathError(UnreachedError):
    """Raised when a server answers that it has nothing at a path."""


class Comparison(Struct, frozen=True):
    """One fact of what runs, beside what the repository says of it."""

    subject: str
    running: str
    declared: str | None
    """None where the repository does not settle it."""
    agrees: bool | None
    """None where the two cannot be compared."""
    span: Span | None
    severity: Severity = "error"
    remedy: str = ""


class Child(Struct, frozen=True):
    """A model that a router or a proxy starts on demand."""

    argv: list[str]
    is_loaded: bool


class Inquiry(Struct):
    """The questions put to one running server. It can only send GET requests, and only to that server."""

    settings: Settings
    get: Callable[[str], bytes]
    """Returns the body at a path. Raises UnreachedError."""
    models: Sequence[tuple[ServerModel, LockEntry | None]] = ()
    """The models that the repository gives the server, each with its entry in the lock."""
    lines: list[str] = field(default_factory=list)
    """The parts of the answers that the engine's line classes read. `--record` takes its readings from these."""
    unasked: list[str] = field(default_factory=list)
    """What the server could not be asked, each with the reason."""

    def json(self, path: str, shape: type[T]) -> T:
        """Return the answer at `path` as a `shape`. Raises UnreachedError."""
        try:
            return msgspec.json.decode(self.get(path), type=shape)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            remedy = "see whether another program holds that address"
            raise UnreachedError(f"the answer at {path} is not its engine's", remedy) from None

    def optional(self, path: str, read: Callable[[str], T]) -> T | None:
        """Return what `read` makes of `path`, or None if the server has no such path."""
        try:
            return read(path)
        except NoSuchPathError:
            self.unasked.append(f"{path}, which it does not serve")
            return None

    def keep(self, answer: object) -> None:
        """Keep part of an answer for its readings. A whole answer may hold keys."""
        self.lines.append(msgspec.json.encode(answer).decode())

    def number(self, name: str) -> int | None:
        """Return the derived knob `name`, such as `window`, if the repository settles it."""
        formula = self.settings.derived.get(name)
        value = None if formula is None else value_or_unknown(formula, Evaluator())
        return int(value.low) if isinstance(value, Quantity) and value.is_exact else None

    def derived(self, name: str, running: int, also: Collection[int | None] = ()) -> Comparison:
        """Compare a derived knob. `also` has the other figures that the same settings may come to."""
        declared, inputs = self.number(name), Evaluator().inputs(self.settings.derived[name])
        span = next((knob.span for knob in inputs if knob.typed is not None), self.settings.launch.span)
        if declared is None:
            return Comparison(name, f"{running:,}", None, None, span)
        return Comparison(name, f"{running:,}", f"{declared:,}", running == declared or running in also, span)

    def knobs(self, running: Mapping[str, object]) -> Iterator[Comparison]:
        """Compare numeric knobs. A default counts only where the release is certain."""
        for name, printed in running.items():
            knob = self.settings.knobs.get(name) if self.settings.is_version_sure else given(self.settings, name)
            if knob is not None and not isinstance(knob.value, Unknown) and parse_number(str(printed)) is not None:
                agrees = not disagree(knob.value, str(printed), is_rounded=False)
                yield Comparison(name, str(printed), show(knob.value, precise=True), agrees, knob.span)

    def version(self, running: str) -> Comparison:
        """Compare the engine's own version with its image's tag."""
        image, version = self.settings.launch.container.image, self.settings.version
        declared = ".".join(map(str, version)) if version else None
        agrees = is_same_release(self.settings, running)
        return Comparison("version", running, declared, agrees, None if image is None else image.span)

    def model(self, running: str, declared: Text | None) -> Comparison:
        """Compare a model's name or path. A fetched model may be reported by its folder in a cache."""
        if declared is None or declared.unknown:
            return Comparison("model", running, None, None, self.settings.launch.span)
        mounted = self.settings.launch.mounted_at(declared.value)
        paths = [declared.value, *([mounted] if isinstance(mounted, str) else [])]
        agrees = any(_is_same_path(running, path) for path in paths) or is_copy_of(running, declared.value)
        return Comparison("model", running, declared.value, agrees, declared.span)

    def names(self, running: Collection[str], declared: Text | None) -> Iterator[Comparison]:
        """Compare the names that clients ask for, if the deployment sets any. Adapters may add more."""
        if declared is not None and not declared.unknown:
            each = declared.value.replace(",", " ").split()
            agrees = declared.value in running or set(each) <= set(running)
            yield Comparison("served name", ", ".join(running), ", ".join(each), agrees, declared.span)


def _is_same_path(running: str, declared: str) -> bool:
    """Return whether two paths are one, where the declared one may be relative."""
    running, declared = posixpath.normpath(running), posixpath.normpath(declared)
    return running == declared or (running.startswith("/") and running.endswith(f"/{declared}"))


class ModelCard(Struct):
    """An entry of OpenAI's `/v1/models`, with the fields that several engines add."""

    id: str
    root: str | None = None
    max_model_len: int | None = None


class ModelList(Struct):
    data: list[ModelCard]


class LiveApi(Struct, frozen=True, kw_only=True):
    """An engine's declaration of what it tells about itself. No path that it asks for may load or wake a model."""

    ask: Callable[[Inquiry], Iterable[Comparison]]
    """Asks a server, and compares its answers. Raises UnreachedError."""
    key_variable: str = ""
    """The variable that gives the server its key where the knob `api_key` does not."""
    children: Callable[[Inquiry], Mapping[str, Child]] | None = None
    """Returns the models of a server that runs as a router, by name."""
