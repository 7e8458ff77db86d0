"""The preset file of llama.cpp's router: each section is one `llama-server` that the router may start."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches, Launch

_PRESET_FLAG, _PRESET_VARIABLE = "--models-preset", "LLAMA_ARG_MODELS_PRESET"
PRESET_KEY = re.compile(
    r"(?:^|\r)[ \t]*(?:ctx-size|n-gpu-layers|ngl|load-on-startup|hf-repo|flash-attn|cache-type-k|LLAMA_ARG_\w+)[ \t]*="
    r"|(?:^|\r)[ \t]*(?:m|model)[ \t]*=[^\r\n]*\.gguf\b",
    re.MULTILINE | re.IGNORECASE,
)


def may_hold(path: str) -> bool:
    return path.lower().endswith(".ini")


def read(workspace: Workspace, file: File) -> FileLaunches:
    if not PRESET_KEY.search(file.text):
        return FileLaunches()
    from pinledger.runtimes.presets import passed_on, read_presets

    routers = _routers_of(workspace, file.path)
    launches, findings = read_presets(Text.at(Span(file, 0, len(file.text))), routers[0] if len(routers) == 1 else None)
    if file.bom:
        findings.append(SYNTAX.at(file.start, "llama.cpp refuses a byte-order mark", "save it as UTF-8 without one"))
    if any(map(passed_on, routers)) and len(routers) > 1:
        for launch in launches:
            launch.argv.append(Text.unresolved(launch.span, "several routers read this file", "<the router's flags>"))
    return FileLaunches(launches, findings)


def mounted_presets(router: Launch, workspace: Workspace) -> list[Launch]:
    """The models of a router whose preset file is no file of the repository, but a ConfigMap's content."""
    path = router.setting(_PRESET_FLAG, _PRESET_VARIABLE)
    content = router.mounts.get(path.value) if path else None
    if not isinstance(content, Text) or content.unknown or may_hold(content.span.path):
        return []
    from pinledger.runtimes.presets import read_presets

    launches, findings = read_presets(content, router)
    return [replace(each, name=f"{router.name}/{each.name}", span=router.span, findings=findings) for each in launches]


def _routers_of(workspace: Workspace, path: str) -> list[Launch]:
    """The launches in the repository that name a preset file of this name."""
    routers = workspace.remember("routers", lambda: _all_routers(workspace), repo_wide=True)
    name = path.rpartition("/")[2]
    found = []
    for router, preset in routers:
        mounted = router.mounts.get(preset)
        if mounted == path if isinstance(mounted, str) else preset.rpartition("/")[2] == name:
            found.append(router)
    return found


def _all_routers(workspace: Workspace) -> list[tuple[Launch, str]]:
    from pinledger.runtimes.command import see_through
    from pinledger.runtimes.registry import may_hold_launches, read_launches

    routers = []
    for path in workspace.tree.files():
        try:
            if may_hold(path) or not may_hold_launches(path):
                continue
            data = workspace.tree.read(path)
            if _PRESET_FLAG.encode() in data or _PRESET_VARIABLE.encode() in data:
                for outer in read_launches(workspace, workspace.file(path)).launches:
                    for launch in see_through(outer, workspace):
                        preset = launch.setting(_PRESET_FLAG, _PRESET_VARIABLE)
                        routers += [(launch, preset.value)] if preset else []
        except (InputError, OSError):
            continue  # reported where that file is read for its own sake
    return routers
