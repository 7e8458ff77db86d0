"""Reads a build of llama-server whose folder holds no source, only the output of `--help` as help.txt.

The help says which flags there are, and whether each takes a value. The rest comes from the source on either side.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import llama_cpp
from rows import Option, Property, properties

from pinledger.engines.flags import knob_name

_ENTRY = re.compile(r"((?:-[\w.-]+,\s+)*-[\w.-]+)(?: (\S+(?: \S+)*))?")
_LISTED = re.compile(r"[{\[]?([a-z][\w+-]*(?:[,|][a-z][\w+-]*)+)[}\]]?")


def options(root: Path) -> Iterator[Option]:
    """Yield a build's options, from its source if that is there."""
    if not (root / "help.txt").exists():
        yield from llama_cpp.options(root)
        return
    sides = [[option for option, _ in llama_cpp.handlers(side)] for side in _neighbours(root)]
    for entry in re.split(r"\n(?=-)", (root / "help.txt").read_text()):
        head = _ENTRY.match(entry)
        if head and not entry.startswith("---") and "the argument has been removed" not in " ".join(entry.split()):
            spellings = head[1].replace(",", " ").split() + re.findall(r"\(env: (\w+)\)", entry)
            yield from _matched(spellings, head[2] or "", sides)
    # The help leaves out what the build was compiled without, such as --rpc.
    yield from (option for option in sides[0] if option in sides[1])
    for side in _neighbours(root):
        yield from (one for one in llama_cpp.options(side) if not one.spellings[0].startswith(("-", "LLAMA_ARG_")))


def values(root: Path) -> Iterator[Property]:
    """Yield the limits on a build's values. Without its source, those are the ones that its neighbours agree on."""
    if not (root / "help.txt").exists():
        yield from llama_cpp.values(root)
        return
    sides = [{option.knob: set(limits) for option, limits in llama_cpp.handlers(side)} for side in _neighbours(root)]
    for knob in {option.knob for option in options(root)}:
        stated = [side[knob] for side in sides if knob in side]
        yield from properties(knob, "bound", set.intersection(*stated) if stated else ())
    for side in _neighbours(root):
        yield from llama_cpp.templates(side)


def _neighbours(root: Path) -> list[Path]:
    """Return the next build that has source, and the one before."""
    builds = {int(path.parents[1].name[1:]): path.parents[1] for path in root.parent.glob("b*/common/arg.cpp")}
    own = int(root.name[1:])
    return [
        builds[min(build for build in builds if build > own)],
        builds[max(build for build in builds if build < own)],
    ]


def _matched(spellings: list[str], hint: str, sides: list[list[Option]]) -> Iterator[Option]:
    shape = "none" if not hint else "two" if re.fullmatch(r"[A-Z]+ [A-Z]+", hint) else "one"
    fitting = [[one for one in side if one.arity.replace("repeat", "one") == shape] for side in sides]
    alike = [[one for one in side if not set(one.spellings).isdisjoint(spellings)] for side in fitting]
    long = next((spelling for spelling in spellings if spelling.startswith("--")), spellings[0])
    models = alike[0] or alike[1] or [Option([], knob_name(long), "text" if hint else "on", shape)]
    unplaced = [spelling for spelling in spellings if not any(spelling in one.spellings for one in models)]
    for model in models:
        own = [name for name in model.spellings if name in spellings or name.startswith("LLAMA_ARG_NO_")]
        choices = {choice for side in alike for one in side for choice in one.choices}
        if model.kind == "text" and choices and (listed := _LISTED.fullmatch(hint)):
            choices = set(re.split("[,|]", listed[1]))
        elif model.kind == "text" and not all(one.choices for side in alike for one in side):
            choices = set()
        yield model._replace(spellings=own + unplaced * (model is models[0]), choices=tuple(sorted(choices)))
