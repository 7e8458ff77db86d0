"""Reads the values that SGLang allows from its parser, registries and checks. Nothing of SGLang's is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from python_engines import Source, calls, spellings_of
from rows import Property, properties

from pinledger.engines.flags import parse_version
from pinledger.engines.sglang.arguments import GRAMMAR

MODULES = (
    *("reasoning_parser.py", "parser/reasoning_parser.py", "function_call/function_call_parser.py"),
    *("speculative/spec_info.py", "disaggregation/kv_events.py", "model_executor/cuda_graph_config.py"),
    *("sampling/watermarking/config.py", "arg_groups/choices.py", "arg_groups/fields/*.py", "arg_groups/*_hook.py"),
    *("utils.py", "utils/common.py", "lora/constants.py", "../*/**/kv_canary/consts.py"),
    *("arg_groups/pipeline.py", "server_args.py"),
)
LOCALS = {
    "reasoning_parser_choices": "ReasoningParser.DetectorMap",
    "tool_call_parser_choices": "FunctionCallParser.ToolCallParserEnum",
    "sampling_backend_choices": "[*SAMPLING_BACKEND_CHOICES, 'token_oracle']",
}
"""What the variables of `add_cli_args` stand for."""
ENTRY_POINTS = ("__post_init__", "_run_resolution_pipeline", "run_resolution_pipeline", "check_server_args")
PLAIN_PARSERS = r"str(\.lower|\.upper)?|int|nullable_str|reject_removed_choice.*|parse_cuda_graph_backend_arg"
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FIELD, _NUMBER = r"(?:self|cfg|server_args)\.(\w+)", r"(-?[\d.]+)"


class Release(Source):
    """The arguments, registries and checks of one release."""

    def __init__(self, root: Path) -> None:
        super().__init__(file for pattern in MODULES for file in sorted(root.glob(f"sglang/srt/{pattern}")))
        self.flags = GRAMMAR.history.at(parse_version(root.name))
        self.constants |= {name: ast.parse(text, mode="eval").body for name, text in LOCALS.items()}
        for owner in self.classes.values():
            for item in owner.body:
                if isinstance(item, ast.Assign | ast.AnnAssign) and item.value:
                    target = item.targets[0] if isinstance(item, ast.Assign) else item.target
                    self.constants[f"{owner.name}.{ast.unparse(target)}"] = item.value
                    if ast.unparse(target).isupper():  # a class's constants name each other without its name
                        self.constants.setdefault(ast.unparse(target), item.value)
        self.functions = [node for tree in self.trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]

    def names(self, node: ast.expr | None) -> list[object]:
        """Return the items of a constant collection, or the keys of a dictionary. `...` stands for a computed one."""
        match node:
            case ast.Constant(value):
                return [value]
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(items):
                return [name for item in items for name in self.names(item)]
            case ast.BinOp(left, ast.Add(), right):
                return self.names(left) + self.names(right)
            case ast.Starred(inner) | ast.Call(ast.Name("list" | "set" | "frozenset" | "sorted"), [inner]):
                return self.names(inner)
            case ast.Call(ast.Attribute(inner, "keys")):
                return self.names(inner)
            case ast.ListComp() if "m.name.lower()" in ast.unparse(node):
                return [name.lower() for name in self.enum_names("RealKvHashMode")] or [...]
            case ast.Name() | ast.Attribute():
                return self.names(self.constants.get(ast.unparse(node)))
        return [...]

    def enum_names(self, enum: str) -> list[str]:
        return [name.partition(".")[2] for name in self.constants if name.startswith(f"{enum}.")]

    def knob(self, field: str) -> str | None:
        """Return the knob that sets a field of `ServerArgs`, if a flag has the field's name."""
        flag = self.flags.get("--" + field.replace("_", "-"))
        return flag and flag.knob


def read(root: Path) -> Iterator[Property]:
    """Yield every property of one release."""
    release = Release(root)
    choices = {*_choices(release)}
    if not any(each.path == "speculative_algorithm" for each in choices) and release.knob("speculative_algorithm"):
        members = release.enum_names("SpeculativeAlgorithm")
        choices |= {*properties("speculative_algorithm", "choice", [*members, "NEXTN"] if members else ())}
        choices |= {Property("speculative_algorithm", "folds", "case")}
    algorithms = "".join(file.read_text() for file in root.glob("sglang/srt/dllm/algorithm/*.py"))
    choices |= {*properties("dllm_algorithm", "choice", re.findall(r"(?m)^Algorithm = (\w+)", algorithms))}
    yield from choices
    yield from (Property(each.path, "plugin", "SGLANG_PLUGINS") for each in choices)
    yield from _bounds(release)
    yield from _json_keys(release)


def _declarations(release: Release) -> Iterator[tuple[str, dict[str | None, ast.expr], ast.expr | None]]:
    """Yield each flag's first spelling, the keywords that declare it, and its type hint if it has one."""
    for call in calls(release.trees[-1], "add_argument"):
        for spelling in spellings_of(call)[:1]:
            yield spelling, {item.arg: item.value for item in call.keywords}, None
    for name, hint in (field for owner in release.classes for field in release.fields(owner).items()):
        if ast.unparse(hint).startswith(("A[", "Annotated[")):
            keywords = {item.arg: item.value for call in calls(hint, "Arg") for item in call.keywords}
            spelling = keywords.get("cli_name", ast.Constant("--" + name.replace("_", "-")))
            yield ast.literal_eval(spelling), keywords, hint


def _choices(release: Release) -> Iterator[Property]:
    for spelling, keywords, hint in _declarations(release):
        flag = release.flags.get(spelling)
        if flag is None or flag.choices or flag.arity not in ("one", "list"):
            continue
        parser = ast.unparse(keywords.get("type") or keywords.get("type_parser") or ast.Name("str"))
        if "choices" in keywords:
            names = release.names(keywords["choices"])
        else:
            members = [each for each in release.members(hint) if ast.unparse(each) != "None"] if hint else []
            listed = [each.slice if ast.unparse(each).startswith("Literal[") else None for each in members]
            names = [name for each in listed for name in release.names(each)]
        # Any other parser may turn a value into one of the choices.
        if ... not in names and re.fullmatch(PLAIN_PARSERS, parser):
            yield from properties(flag.knob, "choice", names)
            yield from properties(flag.knob, "folds", ["case"] * parser.startswith("str."))
            # A constraint holds each word of a list to the choices.
            yield from properties(flag.knob, "needs", ["model"] * (flag.arity == "list" and bool(names)))


def _always_run(release: Release) -> Iterator[ast.stmt]:
    """Yield the statements that every start-up runs: those before any `return`, in functions that are always called."""
    wanted, seen = list(ENTRY_POINTS), set()
    while wanted:
        name = wanted.pop()
        functions = [] if name in seen else [each for each in release.functions if each.name == name]
        seen.add(name)
        for statement in (each for function in functions for each in _before_return(function)):
            yield statement
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                wanted += re.findall(r"^(?:run_hook\(|self\.)?(\w+)", ast.unparse(statement))


def _before_return(function: ast.FunctionDef) -> Iterator[ast.stmt]:
    for statement in function.body:
        # A server without a model leaves early too, and is no deployment.
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)) and "'dummy'" not in ast.unparse(
            statement
        ):
            return
        yield statement


def _bounds(release: Release) -> Iterator[Property]:
    for statement in _always_run(release):
        bounds = []
        if isinstance(statement, ast.Assert):
            test = re.sub(rf"^{_FIELD} is None or ", "", ast.unparse(statement.test))
            bounds = re.findall(rf"^{_FIELD} ([<>]=?) {_NUMBER}$", test)
        elif isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Raise):
            test = re.sub(rf"^{_FIELD} is not None and (?=.*\.\1 )", "", ast.unparse(statement.test))
            test = test.replace("resolution_result(server_args, '", "cfg.").replace("')", "")
            found = re.findall(rf"^{_FIELD} ([<>]=?) {_NUMBER}$", test)
            bounds = [(field, OPPOSITES[sign], limit) for field, sign, limit in found]
            for low, sign, field, *high in re.findall(rf"^not {_NUMBER} (<=?) {_FIELD} (<=?) {_NUMBER}$", test):
                bounds += [(field, sign.replace("<", ">"), low), (field, *high)]
        for field, sign, limit in bounds:
            if knob := release.knob(field):
                yield Property(knob, "bound", sign + limit.removesuffix(".0"))


def _json_keys(release: Release) -> Iterator[Property]:
    modalities = re.search(r"allowed_modalities = (\{.*?\})", "\n".join(map(ast.unparse, release.trees)))
    events = release.fields("KVEventsConfig")
    phases = release.constants.get("ALLOWED_KEYS_PER_PHASE")
    objects = [
        ("limit_mm_data_per_request", "refused", ast.literal_eval(modalities[1]) if modalities else ()),
        ("kv_events_config", "ignored", events),
    ]
    if isinstance(phases, ast.Dict):
        keys = {release.names(phase)[0]: release.names(v) for phase, v in zip(phases.keys, phases.values, strict=True)}
        objects += [("cuda_graph_config", "refused", keys)]
        objects += [(f"cuda_graph_config.{phase}", "refused", inner) for phase, inner in keys.items()]
    for path, others, names in objects:
        if names and ... not in names and release.knob(path.partition(".")[0]):
            yield Property(path, "other-keys", others)
            yield from (Property(f"{path}.{name}", "type", "any") for name in names)
