"""Reads the options of llama.cpp and Ollama from their C++ and Go source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from rows import Option, variables_in

from pinledger.engines.flags import knob_name

PREFERRED = {"--n-gpu-layers", "--n-predict", "--cache-type-k-draft", "--cache-type-v-draft", "--model-draft"}
RENAMED = {"slots": "endpoint_slots"}  # `slots` is the number of them, for every engine
JSON_KNOBS = {"chat_template_kwargs", "json_schema"}
_NAMES = r'\{\s*((?:"[^"]*",?\s*)+)\}'


def llama_cpp(root: Path) -> Iterator[Option]:
    text = (root / "common/arg.cpp").read_text().partition("void common_params_add_preset_options")[0]
    listed = re.search(r"kv_cache_types = \{(.*?)\}", text, re.DOTALL)
    cache_types = tuple(sorted(name.lower() for name in re.findall(r"GGML_TYPE_(\w+)", listed[1]))) if listed else ()
    for block in re.split(r"add_opt\((?:common|llama)_arg\(", text)[1:]:
        head = re.match(rf"\s*{_NAMES},\s*(?:{_NAMES})?", block)
        handler = re.search(r"\[[^\]\n]*\]\(common_params &\s*\w*\s*([^)]*)\)", block)
        if head and handler and _is_for_server(block):
            yield from _llama_options(head, handler[1], block[handler.end() :], cache_types)
    yield from variables_in([*root.glob("common/*.cpp"), *root.glob("*/server/*.cpp")], "LLAMA")


def _is_for_server(block: str) -> bool:
    examples = re.search(r"set_examples\(([^)]*)\)", block)
    if re.search(r"set_excludes\([^)]*SERVER|set_preset_only|arg_removed\(", block):
        return False
    return examples is None or re.search("SERVER|COMMON|mmproj_examples", examples[1]) is not None


def _llama_options(head: re.Match[str], parameters: str, body: str, cache_types: tuple[str, ...]) -> Iterator[Option]:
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
    choices: tuple[str, ...] = ()
    if parameters.count(",") == 2:
        arity = "two"
    elif re.search(r"push_back|emplace_back|\.insert\(|overrides", body):
        arity = "repeat"
    elif "int " in parameters or re.search(r"std::stoi\(value\)", body):
        kind = "int"
    elif "std::stof(value)" in body:
        kind = "float"
    elif "is_truthy(value)" in body and "throw" in body:
        kind = "bool"
    elif "kv_cache_type_from_str" in body:
        choices = cache_types
    words = re.findall(r'(?:value|arg_next) == "([^"]+)"', body)
    if kind == "int" or (kind == "text" and words and re.search(r"else\s*\{\s*throw", body) and "is_" not in body):
        choices = tuple(sorted(words))
    elif kind == "bool" and "is_autoy" in body:
        choices = ("-1", "auto")
    yield Option([*spellings, *variables], knob, "json" if knob in JSON_KNOBS else kind, arity, choices)


def ollama(root: Path) -> Iterator[Option]:
    for option in variables_in((file for file in root.rglob("*.go") if not file.name.endswith("_test.go")), "OLLAMA"):
        yield option._replace(knob=option.knob.removeprefix("OLLAMA_").lower())
