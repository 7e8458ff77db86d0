"""Lists the formats of data files, and chooses the reader for each file."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from pinledger.core.source import File
from pinledger.formats.document import Mapping, Node, Sequence
from pinledger.formats.ini import read_ini
from pinledger.formats.json import read_json
from pinledger.formats.kernel import read_kernel
from pinledger.formats.yaml import read_yaml


class FileFormat(NamedTuple):
    """A format of data file: the names that its files have, and its reader."""

    names: re.Pattern[str]
    read: Callable[[File], Node] | None
    """None for env files, which `read_env` reads in the dialect of the program that uses them."""


def _read_yaml_documents(file: File) -> Node:
    documents = read_yaml(file)
    return Sequence(documents, file.start) if len(documents) > 1 else next(iter(documents), Mapping({}, {}, file.start))


def _read_toml(file: File) -> Node:
    from pinledger.formats.toml import read_toml  # tree-sitter is slow to import, and few runs need it

    return read_toml(file)


_KERNEL_NAMES = r"(?:^|/)(?:grub|cmdline(?:\.txt)?|(?:modprobe|grub|cmdline)\.d/[^/]+)$|\.cmdline$"
FORMATS = {
    "yaml": FileFormat(re.compile(r"\.ya?ml$"), _read_yaml_documents),
    "json": FileFormat(re.compile(r"\.jsonc?$"), read_json),
    "toml": FileFormat(re.compile(r"\.toml$"), _read_toml),
    "kernel": FileFormat(re.compile(_KERNEL_NAMES), read_kernel),
    "env": FileFormat(re.compile(r"(?:^|[./])env(?:\.[^/]+)?$"), None),
    "ini": FileFormat(re.compile(r"\.(?:ini|cfg)$"), read_ini),
}
"""A file has the first format whose names match its path."""
_KERNEL_CONTENT = re.compile(r"(?:^|\r)[ \t]*+(?:GRUB_CMDLINE_LINUX\w*=|options\s+\S+\s+\S+=)", re.MULTILINE)


def without_sample_suffix(path: str) -> str:
    """Return the file that a sample such as `.env.example` is copied to, or any other path unchanged."""
    return path.rpartition(".")[0] if path.endswith((".example", ".sample", ".template", ".dist")) else path


def format_of(file: File) -> str | None:
    """Return the file's key in `FORMATS`, or None where neither its name nor its content says."""
    named = next((name for name, form in FORMATS.items() if form.names.search(file.path)), None)
    return "kernel" if named in (None, "ini") and _KERNEL_CONTENT.search(file.text) else named


def read_document(file: File, form: str) -> Node:
    """Read `file` in the format `form`. A YAML file of several documents is the list of them. Raises InputError."""
    read = FORMATS[form].read
    assert read is not None, f"{form} files are not documents"
    return read(file)
