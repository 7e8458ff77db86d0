"""Reads the values that vLLM allows from its config classes and registries. Nothing of vLLM's is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from python_engines import CLOSED_CHOICES, Source, calls, spellings_of, vllm_parsers
from rows import Property, properties

from pinledger.engines.flags import knob_name

REGISTRIES = (
    *("v1/attention/backends/registry.py", "v1/attention/backends/mla/prefill/registry.py"),
    *("attention/backends/registry.py", "tasks.py", "entrypoints/chat_utils.py"),
    *("model_executor/model_loader/__init__.py", "tokenizers/registry.py", "transformers_utils/config.py"),
)
JSON_CLASSES = {"speculative_config": "SpeculativeConfig"}
"""Flags that are parsed as plain JSON, and become one of these later."""
PLUGINS = {
    "tool_call_parser": ["tool_parser_plugin"],
    "reasoning_parser": ["reasoning_parser_plugin", "structured_outputs_config.reasoning_parser_plugin"],
    "structured_outputs_config.reasoning_parser": [
        *("reasoning_parser_plugin", "structured_outputs_config.reasoning_parser_plugin")
    ],
    "kv_transfer_config.kv_connector": ["kv_transfer_config.kv_connector_module_path"],
    "distributed_executor_backend": ["import"],
}
OPEN_LITERALS = {
    **dict.fromkeys(("speculative_config.method", "spec_method"), "SpeculativeMethod"),
    **dict.fromkeys(("kernel_config.moe_backend", "moe_backend"), "InTreeMoEBackend"),
}
"""Paths whose hints take any text in some releases, and the list that the text is then looked up in."""
NEEDS = {"LoRAConfig": "enable_lora", "MultiModalConfig": "constraint"}
"""Classes that are not always made, and so check their fields only sometimes."""
BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}
TYPES = {
    **{name: name for name in ("bool", "int", "float")},
    **dict.fromkeys(("str", "Path"), "text"),
    **dict.fromkeys(("list", "tuple", "set"), "list"),
    "dict": "object",
    "None": "null",
}


class Release(Source):
    """The config classes, registries and flags of one release."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.parsers = vllm_parsers(root)
        registries = [root / name for name in REGISTRIES if (root / name).exists()]
        super().__init__([*registries, *root.glob("config.py"), *root.glob("config/*.py"), *self.parsers])
        self.speculation = "".join(file.read_text() for file in root.glob("config/speculative.py"))
        self._validators: dict[str, list[str]] = {}
        self.text = "".join(file.read_text() for file in self.parsers)
        self.rewrites_dotted_level = any('"-O."' in file.read_text() for file in root.glob("utils/argparse_utils.py"))
        self.forbids_extra = any('extra="forbid"' in file.read_text() for file in root.glob("config/utils.py"))

    def field(self, owner: str, name: str) -> ast.AnnAssign | None:
        node = self.classes.get(owner)
        if node is None:
            return None
        own = (item for item in node.body if isinstance(item, ast.AnnAssign) and ast.unparse(item.target) == name)
        return next(own, None) or next(filter(None, (self.field(ast.unparse(b), name) for b in node.bases)), None)

    def validators(self, owner: str, name: str) -> str:
        """Return the source of the validators that may change a field's value before its type is checked."""
        if owner not in self._validators:
            methods = (item for item in self.classes[owner].body if getattr(item, "decorator_list", None))
            self._validators[owner] = [*map(ast.unparse, methods)]
        pattern = rf"@field_validator\(.*'({name}|\*)'.*mode='before'"
        return "".join(text for text in self._validators[owner] if re.search(pattern, text))

    def literals(self, hint: ast.expr) -> list[object]:
        """Return the values of the `Literal`s and enums among a hint's alternatives."""
        found: list[object] = []
        for member in self.members(hint):
            if isinstance(member, ast.Constant):
                found += [] if member.value is None else [member.value]
            elif isinstance(member, ast.Subscript) and ast.unparse(member.value) == "Literal":
                for item in getattr(member.slice, "elts", [member.slice]):
                    found += self.literals(item) if isinstance(item, ast.Constant) or self.literals(item) else [...]
            elif (enum := self.enum(member)) is not None:
                for item in (item for item in enum.body if isinstance(item, ast.Assign)):
                    name, value = ast.unparse(item.targets[0]), getattr(item.value, "value", None)
                    found += [name, value] if type(value) is int or value == name.lower() else [name]
        return [] if ... in found else found

    def enum(self, hint: ast.expr) -> ast.ClassDef | None:
        node = self.classes.get(ast.unparse(hint))
        return node if node and any("Enum" in ast.unparse(base) for base in node.bases) else None

    def config_class(self, hint: ast.expr) -> str | None:
        names = [name for name in map(ast.unparse, self.members(hint)) if name != "None"]
        return names[0] if len(names) == 1 and names[0].endswith("Config") and names[0] in self.classes else None

    def types(self, hint: ast.expr) -> set[str]:
        """Return the JSON types that a hint takes."""
        found = set()
        for member in self.members(hint):
            head = ast.unparse(member).partition("[")[0]
            if values := self.literals(member):
                found |= {TYPES[type(value).__name__] for value in values}
                found |= {"null"} if "None" in ast.unparse(member) else set()
            else:
                found.add("object" if self.config_class(member) else TYPES.get(head, "any"))
        return {"any"} if "any" in found else found

    def is_closed(self, hint: ast.expr) -> bool:
        """Return whether every alternative of a hint is a listed value, or None."""
        return all(self.literals(member) or ast.unparse(member) == "None" for member in self.members(hint))

    def registered(self, folder: str, table: str) -> list[str]:
        """Return the names in a registry of parsers: a table in its package, or else decorators in its modules."""
        names: list[str] = []
        for file in (
            file for top in ("", "entrypoints/openai/") for file in self.root.glob(f"{top}{folder}/__init__.py")
        ):
            names += Source([file]).keys(table)
            for module in () if names else file.parent.glob("*.py"):
                for call in calls(ast.parse(module.read_text()), "register_module"):
                    names += [n.value for n in ast.walk(call) if isinstance(n, ast.Constant) and type(n.value) is str]
        return names


def read(root: Path) -> Iterator[Property]:
    """Yield every property of one release."""
    release = Release(root / "vllm")
    found = {*_flags(release), *_registries(release)}
    yield from found
    for path in {each.path for each in found if each.name == "choice"}:
        yield from properties(path, "plugin", ["VLLM_PLUGINS", *PLUGINS.get(path, ())])


def _flags(release: Release) -> Iterator[Property]:
    owners = dict(re.findall(r"(\w+) = get_kwargs\(\s*(\w+)", release.text))
    for tree in release.trees[-len(release.parsers) :]:
        for call in calls(tree, "add_argument"):
            long = [spelling for spelling in spellings_of(call) if spelling.startswith("--")]
            if not long:
                continue
            knob, keywords = knob_name(long[0]), release.keywords(call)
            if keywords.get("choices") and knob not in CLOSED_CHOICES and keywords.get("nargs") is None:
                yield from properties(knob, "choice", keywords["choices"].split(","))
                yield from properties(
                    knob,
                    "choice",
                    ["None"] * bool(re.search("null|optional", keywords.get("type", ""))),
                )
            shared = " ".join(ast.unparse(item.value) for item in call.keywords if item.arg is None)
            shared = "".join(re.findall(rf"\b{re.escape(shared)} = (\w+\[.*)", release.text)[:1]) or shared
            if (match := re.search(r"""(\w+)\[['"](\w+)['"]\]""", shared)) and "choices" not in keywords:
                yield from _flag(release, knob, owners.get(match[1], ""), match[2])
    for name in release.fields("FrontendArgs"):
        yield from _flag(release, name, "FrontendArgs", name)


def _flag(release: Release, knob: str, owner: str, name: str) -> Iterator[Property]:
    field = release.field(owner, name)
    if field is None or (knob == "optimization_level" and release.rewrites_dotted_level):
        return
    hint = field.annotation
    if inner := JSON_CLASSES.get(knob) or release.config_class(hint):
        yield from properties(knob, "type", ["object", "null"] if release.forbids_extra else ())
        yield from _keys(release, knob, inner)
        return
    heads = {ast.unparse(member).partition("[")[0] for member in release.members(hint)}
    if (
        release.forbids_extra
        and owner in ("ModelConfig", "MultiModalConfig")
        and heads - {"None", "Callable"} == {"dict"}
    ):
        yield from properties(knob, "type", ["object", "null"])
    # A value that is changed on its way to the class may be within the class's bounds by then.
    checks = [*_bounds(knob, field)] if re.search(rf"\b\w+=self\.{knob},", release.text) else []
    is_literal = "Literal" in "".join(map(ast.unparse, release.members(hint)))
    is_listed = knob in CLOSED_CHOICES and bool(release.shape(hint).get("choices"))
    takes_text = "str" in map(ast.unparse, release.members(hint))
    if (release.is_closed(hint) or (is_literal and not takes_text)) and not is_listed:
        choices = [*_choices(release, knob, owner, field), *properties(knob, "choice", ["None"] * _is_optional(field))]
        if is_literal and not any(each.name == "folds" for each in choices):
            yield from choices  # argparse checks these, whether or not the class is made
        elif is_literal:
            is_folded = re.search(rf'{knob}_kwargs\["type"\] = lambda', release.text)
            yield from (each for each in choices if each.name != "folds" or is_folded)
        else:
            checks += choices
    yield from checks
    if checks and owner in NEEDS:
        yield Property(knob, "needs", NEEDS[owner])


def _is_optional(field: ast.AnnAssign) -> bool:
    return re.search(r"\bNone\b|Optional", ast.unparse(field)) is not None


def _bounds(path: str, field: ast.AnnAssign) -> Iterator[Property]:
    for call in () if "SkipValidation" in ast.unparse(field.annotation) else calls(field, "Field"):
        for item in call.keywords:
            if item.arg in BOUNDS and re.fullmatch(r"-?[\d.]+", limit := ast.unparse(item.value)):
                yield Property(path, "bound", BOUNDS[item.arg] + limit.removesuffix(".0"))


def _choices(release: Release, path: str, owner: str, field: ast.AnnAssign) -> Iterator[Property]:
    validators = release.validators(owner, ast.unparse(field.target))
    values = release.literals(field.annotation)
    if not validators and release.enum(field.annotation):  # pydantic itself takes only an enum's values
        values = [value for value in values if isinstance(value, int)] or values
    if values:
        yield from properties(path, "choice", values + ["auto"] * ("== 'auto'" in validators))
        yield from properties(path, "folds", ["case"] * bool(re.search(r"\.(lower|upper)\(\)", validators)))
        yield from properties(path, "folds", ["dashes"] * ("replace('-', '_')" in validators))


def _keys(release: Release, path: str, owner: str) -> Iterator[Property]:
    """Yield the properties of the JSON that makes a config class."""
    source = ast.unparse(release.classes[owner])
    if "model_validator(mode='before')" in source and "reject_removed" not in source:
        return  # it may take keys that are no fields
    yield Property(path, "other-keys", "refused" if release.forbids_extra else "ignored")
    for name in release.fields(owner):
        field, key = release.field(owner, name), f"{path}.{name}"
        assert field is not None
        hint, validators = field.annotation, release.validators(owner, name)
        is_internal = "init=False" in ast.unparse(field)
        if is_internal and release.forbids_extra:
            continue
        is_checked = "SkipValidation" not in ast.unparse(hint) and not is_internal
        is_converted = bool(validators) and (not release.config_class(hint) or "str" in validators)
        types = release.types(hint) if is_checked and not is_converted else {"any"}
        yield from properties(key, "type", types | {"null"} if _is_optional(field) and "any" not in types else types)
        if not is_checked:
            continue
        yield from _bounds(key, field)
        if inner := release.config_class(hint):
            yield from _keys(release, key, inner)
        elif release.is_closed(hint):
            yield from _choices(release, key, owner, field)
        lists = [m for m in release.members(hint) if isinstance(m, ast.Subscript) and ast.unparse(m.value) == "list"]
        if len(lists) == 1 and "list" in types:
            yield from properties(key, "item", release.types(lists[0].slice) - {"any"})


def _registries(release: Release) -> Iterator[Property]:
    if tools := release.registered("tool_parsers", "_TOOL_PARSERS_TO_REGISTER"):
        yield from properties("tool_call_parser", "choice", tools)
        yield Property("tool_call_parser", "needs", "enable_auto_tool_choice")
    table = "_REASONING_PARSERS_TO_REGISTER"
    if reasoning := release.registered("reasoning", table) + release.registered("reasoning_parsers", table):
        none = ["none", "None", "NONE"] if "def parse_reasoning_parser" in release.text else []
        yield from properties("reasoning_parser", "choice", reasoning + none)
        if "StructuredOutputsConfig" in release.classes:
            yield from properties("structured_outputs_config.reasoning_parser", "choice", reasoning)
    methods = Source([release.root / "model_executor/layers/quantization/__init__.py"])
    listed = getattr(methods.constants.get("QuantizationMethods"), "slice", methods.constants["QUANTIZATION_METHODS"])
    names = methods.strings(listed) or methods.keys("QUANTIZATION_METHODS")
    yield from properties("quantization", "choice", [*names, "None"])
    yield from properties("quantization", "folds", ["case"])
    yield Property("quantization", "needs", "constraint")  # some checkpoints replace whatever is named
    for knob, table, more in (
        ("load_format", "_LOAD_FORMAT_TO_MODEL_LOADER", []),
        ("tokenizer_mode", "_VLLM_TOKENIZERS", ["auto", "slow"]),
        ("config_format", "_CONFIG_FORMAT_TO_CONFIG_PARSER", ["auto"]),
    ):
        if keys := release.keys(table):
            yield from properties(knob, "choice", [*keys, *more])
            yield from properties(knob, "folds", ["case"] * (knob != "config_format"))
    for knob, alias in (
        ("distributed_executor_backend", "DistributedExecutorBackend"),
        ("kv_cache_dtype", "CacheDType"),
    ):
        if alias in release.constants and (knob not in CLOSED_CHOICES or "KV_CACHE_DTYPES" in release.constants):
            yield from properties(knob, "choice", [*release.literals(release.constants[alias]), "None"])
    for path, alias in OPEN_LITERALS.items():
        if alias in release.constants and "registered_speculative_methods" in release.speculation:
            yield from properties(path, "choice", release.literals(release.constants[alias]))
            yield from properties(path, "folds", ["case", "dashes"] * ("moe" in path))
    for file in release.root.glob("distributed/kv_transfer/kv_connector/factory.py"):
        connectors = re.findall(r'KVConnectorFactory\.register_connector\(\s*"(\w+)"', file.read_text())
        if "get_kwargs(" in release.text and 'kv_transfer_config"]' in release.text:
            yield from properties("kv_transfer_config.kv_connector", "choice", connectors)
