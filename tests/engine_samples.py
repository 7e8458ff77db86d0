"""Builds a launch from one line of words, so that an engine is tested apart from any file format."""

import re
from fractions import Fraction

from pinledger.core.quantities import Quantity
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.engines.identify import identify
from pinledger.formulas.evaluator import Evaluator
from pinledger.formulas.values import Unknown
from pinledger.runtimes.launch import Container, Launch
from pinledger.runtimes.mounts import Mount

UNKNOWN = "<unknown>"
VLLM = "vllm/vllm-openai:v0.22.0"
_WORD = re.compile(r"'([^']*)'|([^ ]+)")


def launch(command, image=None, env=None, **fields):
    """Single quotes keep a word whole. From a `$` on, a word is unresolved. An image's entrypoint comes first."""
    file = File("deploy/run.txt", command)
    argv = []
    for match in _WORD.finditer(command):
        start, end = match.span(match.lastindex)
        dollar = command.find("$", start, end) if match.lastindex == 2 else -1
        word = Text.at(Span(file, start, end if dollar < 0 else dollar))
        argv.append(word if dollar < 0 else word + Text.unresolved(Span(file, dollar, end), "it is not set"))
    fields.setdefault("after_entrypoint", image is not None)
    mounted = fields.get("mounts", {}).items()
    fields["mounts"] = [Mount(target, "bind", file.start, files={target: content}) for target, content in mounted]
    variables = {name: whole(value) for name, value in (env or {}).items()}
    container = Container(image=whole(image) if image else None)
    return Launch("llm", file.start, "compose", argv, env=variables, container=container, **fields)


def whole(value):
    return Text.at(Span(File("deploy/other.txt", value), 0, len(value)))


def server(command, image=None, env=None, workspace=None, **fields):
    return identify(launch(command, image, env, **fields), workspace)


def value(found, name):
    """A knob or a derived value, in base units."""
    result = Evaluator().value(found.derived[name] if name in found.derived else found.knobs[name])
    if isinstance(result, Quantity):
        return float(result.low) if isinstance(result.low, Fraction) else result.low
    return UNKNOWN if isinstance(result, Unknown) else result


def raised(found):
    return [f"{finding.severity} {finding.rule}" for finding in found.findings]


def said(found):
    return " ".join(f"{finding.message}; {finding.remedy}" for finding in found.findings)
