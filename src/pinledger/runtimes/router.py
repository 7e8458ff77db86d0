"""The preset file of llama.cpp's router: each section is one `llama-server` that the router may start."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX
from pinledger.runtimes.launch import FileLaunches, Launch

PRESET_SETTING = ("--models-preset", "LLAMA_ARG_MODELS_PRESET")
"""The flag and the variable that name a router's preset file."""
OWN_KEY = re.compile(
    r"(?:^|\r)[ \t]*(?:ctx-size|n-gpu-layers|ngl|load-on-startup|hf-repo|flash-attn|cache-type-k|LLAMA_ARG_\w+)[ \t]*=",
    re.MULTILINE | re.IGNORECASE,
)
"""A key that no other program's INI file has."""
PRESET_KEY = re.compile(rf"{OWN_KEY.pattern}|(?:^|\r)[ \t]*(?:m|model)[ \t]*=[^\r\n]*\.gguf\b", OWN_KEY.flags)


def may_hold(path: str) -> bool:
    """Return whether a file of this name may hold presets."""
    return path.lower().endswith(".ini")


def reads_presets(launch: Launch, path: str) -> bool:
    """Return whether `launch` is a router that reads the file at `path`: through a mount, or else by its name."""
    preset = launch.setting(*PRESET_SETTING)
    if preset is None:
        return False
    mounted = launch.mounted_at(preset.value)
    if mounted is None:
        return preset.value.rpartition("/")[2] == path.rpartition("/")[2]
    return path == (mounted if isinstance(mounted, str) else mounted.span.path)


def read(file: File, routers: list[Launch]) -> FileLaunches:
    """Return the models of a preset file. `routers` are the launches that read it."""
    if not routers and not PRESET_KEY.search(file.text):
        return FileLaunches()
    from pinledger.runtimes.presets import passed_on, read_presets

    launches, findings = read_presets(Text.at(file.whole), routers[0] if len(routers) == 1 else None)
    if file.bom:
        findings.append(SYNTAX.at(file.start, "llama.cpp refuses a byte-order mark", "save it as UTF-8 without one"))
    if any(map(passed_on, routers)) and len(routers) > 1:
        for launch in launches:
            launch.argv.append(Text.unresolved(launch.span, "several routers read this file", "<the router's flags>"))
    return FileLaunches(launches, findings)


def mounted_presets(router: Launch) -> list[Launch]:
    """Return the models of a router whose presets are no INI file of the repository, but a ConfigMap's content."""
    path = router.setting(*PRESET_SETTING)
    content = router.mounted_at(path.value) if path else None
    if not isinstance(content, Text) or content.unknown or may_hold(content.span.path):
        return []
    from pinledger.runtimes.presets import read_presets

    launches, findings = read_presets(content, router)
    return [replace(each, name=f"{router.name}/{each.name}", span=router.span, findings=findings) for each in launches]
