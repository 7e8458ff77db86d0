"""What looks like a server and could not be followed to one. `scan` lists it, so that it is not taken as checked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pinledger.core.source import File, Span
from pinledger.engines.images import parse_image
from pinledger.engines.registry import NOT_SERVING, ROWS, SIDE_PROGRAM
from pinledger.runtimes.launch import Launch, Unresolved

_ENGINE = re.compile("|".join(row.word for row in ROWS), re.IGNORECASE)
_PROGRAMS = [re.escape(program) for row in ROWS for program in row.programs] + [r"vllm\.entrypoints\.api_server"]
_PROGRAM = rf"(?<![\w.-])(?:{'|'.join(_PROGRAMS)})"
_FLAGS = [flag for row in ROWS for flag in row.signature if flag.startswith("--")] + ["--max-model-len"]
_COMMAND = re.compile(rf"{_PROGRAM}(?:\Z|\s)")
# A bare `llama-server` in a script is as likely to name a unit, a container or a process.
_STARTING_LINE = re.compile(
    rf"""(?:vllm|sglang|ollama)(?:"? |", ?")serve\b|{_PROGRAM}(?:\.exe)?"? +(?:-m |-hf |--model|\\$)"""
    rf"""|-m["', ]+{_PROGRAM}"""
    rf"""|(?:{"|".join(_FLAGS)})(?:[ =]+["']?|", ?")[$0-9{{]|image: *["']?(?:[\w.:-]+/){{0,4}}(?:{_ENGINE.pattern})"""
    rf"""|(?:docker|podman) run .{{0,300}}?(?:{"|".join(row.official for row in ROWS if row.official)})"""
)
_ONLY_TALKS = re.compile(r"\A\s*#|\b(?:echo|printf|log|info|warn|die|fail|pgrep|pkill|grep|sed|awk)\b", re.IGNORECASE)
_LONGEST_LINE = 2_000
_SEARCHED_CHARACTERS = 262_144


def in_launches(launches: Sequence[Launch]) -> Iterator[Unresolved]:
    """Among those of no known engine. A script's are left to `in_text`."""
    for launch in launches:
        if launch.runtime != "shell" and (why := _why_hidden(launch)):
            yield Unresolved(launch.name, f"it may be a server, but {why}", launch.span)


def in_text(file: File) -> Iterator[Unresolved]:
    """For a script, a template or a broken file in which no server was found."""
    start = 0
    for line in file.text[:_SEARCHED_CHARACTERS].split("\n"):
        head = line[:_LONGEST_LINE].rstrip()
        match = _STARTING_LINE.search(head)
        if match and not _ONLY_TALKS.search(head[: match.start()]) and NOT_SERVING.isdisjoint(head.split()):
            why = "this line seems to start one, in a way that cannot be followed"
            yield Unresolved("a server", why, Span(file, start + match.start(), start + match.end()))
            return
        start += len(line) + 1


def _why_hidden(launch: Launch) -> str:
    words = [word.value for word in launch.argv]
    is_cut_off = not launch.after_entrypoint and "".join(words[:1]).startswith("--")
    if is_cut_off or not NOT_SERVING.isdisjoint(words):
        return ""
    lines = " ".join(words).splitlines()
    is_named = any(_COMMAND.match(" ".join(words[at : at + 2]).rpartition("/")[2]) for at in range(len(words)))
    if is_named or any(_STARTING_LINE.search(line[:_LONGEST_LINE]) and not _ONLY_TALKS.search(line) for line in lines):
        return "its command cannot be followed"
    if not launch.after_entrypoint:
        return ""
    image = launch.container.image
    name = parse_image(image.value).repository.rpartition("/")[2] if image else ""
    if image is None or image.unknown:
        return "its image is not known here" if _names_engine(name) or _names_engine(launch.name) else ""
    return "its command is not known here" if _names_engine(name) and launch.argv and launch.argv[0].unknown else ""


def _names_engine(name: str) -> bool:
    return bool(_ENGINE.search(name)) and not SIDE_PROGRAM.search(name.lower().replace("_", "-"))
