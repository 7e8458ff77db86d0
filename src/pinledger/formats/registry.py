"""Which reader a data file goes to."""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from typing import Any

from pinledger.core.source import File
from pinledger.formats.document import Mapping, Node, Sequence

_BY_NAME = {
    "yaml": re.compile(r"\.ya?ml$"),
    "json": re.compile(r"\.jsonc?$"),
    "toml": re.compile(r"\.toml$"),
    "kernel": re.compile(r"(?:^|/)(?:grub|cmdline(?:\.txt)?|(?:modprobe|grub|cmdline)\.d/[^/]+)$|\.cmdline$"),
    "env": re.compile(r"(?:^|[./])env(?:\.[^/]+)?$"),
    "ini": re.compile(r"\.(?:ini|cfg)$"),
}
_KERNEL_CONTENT = re.compile(r"(?:^|\r)[ \t]*+(?:GRUB_CMDLINE_LINUX\w*=|options\s+\S+\s+\S+=)", re.MULTILINE)


def without_sample_suffix(path: str) -> str:
    """The file that a sample such as `.env.example` is copied to. Any other path stays as it is."""
    return path.rpartition(".")[0] if path.endswith((".example", ".sample", ".template", ".dist")) else path


def format_of(file: File) -> str | None:
    """One of yaml, json, toml, ini, env and kernel, or None where the name does not say."""
    named = next((name for name, pattern in _BY_NAME.items() if pattern.search(file.path)), None)
    return "kernel" if named in (None, "ini") and _KERNEL_CONTENT.search(file.text) else named


@cache
def _reader(form: str) -> Any:
    return getattr(import_module(f"{__package__}.{form}"), f"read_{form}")


def read_document(file: File, form: str) -> Node:
    """Raises InputError. A YAML file of several documents is the list of them."""
    read = _reader(form)
    if form != "yaml":
        node: Node = read(file)
        return node
    documents: list[Node] = read(file)
    return Sequence(documents, file.start) if len(documents) > 1 else next(iter(documents), Mapping({}, {}, file.start))
