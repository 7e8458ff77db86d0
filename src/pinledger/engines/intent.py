"""Whether a file that cannot be parsed is meant to define a server."""

from __future__ import annotations

import re

from pinledger.core.source import File
from pinledger.engines.registry import ROWS
from pinledger.readers.workspace import Workspace

_BETWEEN_WORDS = r"""[\s"',\\-]{1,80}"""
_NAMES = [re.escape(program).replace(r"\ ", _BETWEEN_WORDS) for row in ROWS for program in row.programs]
_IMAGES = [row.official for row in ROWS if row.official]
_SERVER = re.compile(rf"(?<![\w.-])(?:(?<!//)(?:{'|'.join(_NAMES)})(?![\w/.:-])|(?:{'|'.join(_IMAGES)})(?![\w/-]))")
_COMMENT_OR_LABEL = re.compile(
    r"^[ \t]*[#;].*|[ \t]#.*|(?:name|app|host|description)[\"']?[:=].*", re.MULTILINE | re.IGNORECASE
)
# `${{ }}` is a workflow's own expression, and `{{.Name}}` a format of Docker's.
_TEMPLATE = re.compile(r"(?<!\$)\{\{(?!\.|json )|\{%|<%|^[ \t]*%\{|^#@", re.MULTILINE)
_TEMPLATE_NAME = re.compile(r"\.(?:j2|jinja2?|tm?pl|template|tftpl|gotmpl|in)(?:\.|\Z)")


def means_to_define_server(workspace: Workspace, path: str) -> bool:
    """True when its raw text names an engine's image or server program, and it is not a template."""
    try:
        text = File.decode(path, workspace.tree.read(path)).text.replace("\0", "")
    except OSError:
        return False
    if _TEMPLATE_NAME.search(path.rpartition("/")[2]) or _TEMPLATE.search(text):
        return False
    return _SERVER.search(_COMMENT_OR_LABEL.sub("", text)) is not None
