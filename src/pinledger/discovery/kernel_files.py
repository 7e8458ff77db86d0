"""Finds the files of kernel parameters that set TTM's, where no ledger names them."""

from __future__ import annotations

import re

from pinledger.core.findings import InputError
from pinledger.formats.document import Mapping
from pinledger.formats.kernel import may_hold_kernel_parameters, read_kernel
from pinledger.repo.workspace import Workspace

_SETS_TTM = re.compile(r"^[^#\n]*?(?:ttm\b|amdgpu[. \t]+gt|pages?_limit|gttsize)", re.MULTILINE | re.IGNORECASE)
_IS_KERNEL_TEXT = re.compile(r"^[ \t]*(?:GRUB_CMDLINE_LINUX|options[ \t]+[\w-]+[ \t]+[\w.-]+=)", re.MULTILINE)


def sets_ttm(workspace: Workspace, path: str) -> bool:
    """Return whether a file that no ledger names is one of kernel parameters, and sets TTM's."""
    if not may_hold_kernel_parameters(path):
        return False
    try:
        file = workspace.file(path)
    except InputError:
        return False
    is_named_so = "cmdline" in file.path or "modprobe.d/" in file.path
    return bool((is_named_so or _IS_KERNEL_TEXT.search(file.text)) and _SETS_TTM.search(file.text))


def parameters_in(workspace: Workspace, path: str) -> Mapping:
    """Return a file's kernel parameters, by module. Raises InputError."""
    return workspace.parsed(path, read_kernel)
