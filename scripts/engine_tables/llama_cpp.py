"""Reads llama-server's options, and the bounds on their values, from llama.cpp's source."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rows import Option, Property, properties, variables_in

from pinledger.engines.flags import knob_name

REPOSITORY = "https://github.com/ggml-org/llama.cpp"
PREFERRED = {"--n-gpu-layers", "--n-predict", "--cache-type-k-draft", "--cache-type-v-draft", "--model-draft"}
RENAMED = {"slots": "endpoint_slots"}  # `slots` is the number of them, for every engine
JSON_KNOBS = {"chat_template_kwargs", "json_schema"}
_NAMES = r'\{\s*((?:"[^"]*",?\s*)+)\}'
_LOOKUPS = {
    "kv_cache_type_from_str": ("common/arg.cpp", r"kv_cache_types = \{(.*?)\}", r"GGML_TYPE_(\w+)"),
    "common_reasoning_format_from_name": ("common/chat.cpp", r"format_from_name\((.*?)throw", r'== "([^"]+)"'),
    "common_speculative_types_from_names": ("common/speculative.cpp", r"from_name_map = \{(.*?)\};", r'"([^"]+)"'),
    "server_tools = parse": ("tools/server/server-tools.cpp", r"(.*)", r'\n {8}name = "(\w+)";|name == "(all)"'),
}
"""What a handler calls, with the file that has its choices, a pattern for the place, and one for each choice."""
_CONSTANTS = {"GGML_SCHED_PRIO_LOW": "-1", "GGML_SCHED_PRIO_REALTIME": "3"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def check_out(release: str, root: Path) -> None:
    """Clone one build, such as `b9222`, or one named release."""
    tag = release if release.startswith("b") else f"v{release}"
    subprocess.run(["git", "clone", "--quiet", "--depth", "1", "--branch", tag, REPOSITORY, root], check=True)


def options(root: Path) -> Iterator[Option]:
    """Yield each of the server's options, and each variable that its source mentions."""
    yield from (option for option, _ in handlers(root))
    yield from variables_in([*root.glob("common/*.cpp"), *root.glob("*/server/*.cpp")], "LLAMA")


def values(root: Path) -> Iterator[Property]:
    """Yield the limits outside which an option's handler throws, and the chat templates."""
    for option, limits in handlers(root):
        yield from properties(option.knob, "bound", limits)
    yield from templates(root)


def templates(root: Path) -> Iterator[Property]:
    """Return the names of the built-in chat templates. Only a constraint knows when the value must be one of them."""
    file = "src/llama-chat.cpp" if (root / "src/llama-chat.cpp").exists() else "src/llama.cpp"
    names = _looked_up(root, file, r"LLM_CHAT_TEMPLATES = \{(.*?)\};", r'"([^"]+)"')
    return properties("built_in_template", "choice", names)


@cache
def handlers(root: Path) -> list[tuple[Option, list[str]]]:
    """Return each option that common/arg.cpp gives the server, with the limits on its value."""
    text = (root / "common/arg.cpp").read_text().partition("void common_params_add_preset_options")[0]
    found = []
    for block in re.split(r"add_opt\((?:common|llama)_arg\(", re.sub(r"(?m)^\s*//.*", "", text))[1:]:
        head = re.match(rf"\s*{_NAMES},\s*(?:{_NAMES})?", block)
        handler = re.search(r"\[[^\]\n]*\]\(common_params &\s*\w*\s*([^)]*)\)", block)
        if head and handler and _is_for_server(block):
            body = block[handler.end() :]
            found += [(option, _limits(option, body)) for option in _options(root, head, handler[1], body)]
    return found


def _is_for_server(block: str) -> bool:
    examples = re.search(r"set_examples\(([^)]*)\)", block)
    if re.search(r"set_excludes\([^)]*SERVER|set_preset_only|arg_removed\(", block):
        return False
    return examples is None or re.search("SERVER|COMMON|mmproj_examples", examples[1]) is not None


def _options(root: Path, head: re.Match[str], parameters: str, body: str) -> Iterator[Option]:
    spellings, negations = (re.findall(r'"([^"]*)"', names or "") for names in head.groups())
    long = [spelling for spelling in spellings if spelling.startswith("--")] or spellings
    knob = knob_name(next((spelling for spelling in long if spelling in PREFERRED), long[0]))
    knob = RENAMED.get(knob, knob)
    variables = re.findall(r'set_env\("(\w+)"\)', body)[:1]
    if not parameters or "bool" in parameters:
        yield Option([*spellings, *variables], knob, "on", "none")
        if negations:
            negations += [name.replace("LLAMA_ARG_", "LLAMA_ARG_NO_") for name in variables if "LLAMA_ARG_" in name]
            yield Option(negations, knob, "off", "none")
        return
    kind, arity = "text", "one"
    if parameters.count(",") == 2:
        arity = "two"
    elif re.search(r"push_back|emplace_back|\.insert\(|overrides", body) and not re.match(r"[{\s\w.]*clear\(", body):
        arity = "repeat"
    elif "int " in parameters or re.search(r"std::stoi\(value\)", body):
        kind = "int"
    elif "std::stof(value)" in body:
        kind = "float"
    elif "is_truthy(value)" in body and "throw" in body:
        kind = "bool"
    choices = next((_looked_up(root, *lookup) for call, lookup in _LOOKUPS.items() if call in body), ())
    words = re.findall(r'(?:value|arg_next) == "([^"]+)"', body)
    if kind == "int" or (kind == "text" and words and re.search(r"else\s*\{\s*throw", body) and "is_" not in body):
        choices = tuple(sorted(words))
    elif kind == "bool" and "is_autoy" in body:
        choices = ("-1", "auto")
    yield Option([*spellings, *variables], knob, "json" if knob in JSON_KNOBS else kind, arity, choices)


def _looked_up(root: Path, file: str, place: str, choice: str) -> tuple[str, ...]:
    listed = re.search(place, (root / file).read_text(), re.DOTALL)
    return tuple(sorted(match[match.lastindex].lower() for match in re.finditer(choice, listed[1]))) if listed else ()


def _limits(option: Option, body: str) -> list[str]:
    """Return the opposite of each comparison in a handler's `if (value < 0 || ...) { throw`."""
    guard = re.search(r"if \(([^{};]*)\) \{ throw", " ".join(body.split())) if option.kind in ("int", "float") else None
    terms = (
        (re.fullmatch(r"\w+ ([<>]=?) (-?[\w.]+?)(?:\.0f)?", term) for term in guard[1].split(" || ")) if guard else ()
    )
    return [_OPPOSITES[term[1]] + _CONSTANTS.get(term[2], term[2]) for term in terms if term]
