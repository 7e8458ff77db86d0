"""Reads the options of vLLM and SGLang from their syntax trees. Nothing of theirs is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rows import Option, variables_in

from pinledger.engines.flags import knob_name

# Other choices are extended by plug-ins, or normalised before they are compared.
CLOSED_CHOICES = {
    *("dtype", "kv_cache_dtype", "performance_mode", "kv_offloading_backend", "mamba_cache_mode", "runner"),
    *("scheduling_policy", "uvicorn_log_level", "schedule_policy", "hicache_write_policy", "disaggregation_mode"),
}
# Declared as text, and parsed as JSON later in start-up.
PARSED_LATER = {"json_model_override_args", "model_loader_extra_config"}
PARSERS = (
    ("human_readable_int_or_auto", "suffixed-or-auto"),
    ("human_readable_int", "suffixed"),
    ("union_dict_and_str", "json-or-text"),
    (r"json\.loads|json_list_type|parse_cuda_graph_config_arg", "json"),
    (r"^(optional_type\()?int\)?$", "int"),
    (r"^(optional_type\()?float\)?$", "float"),
)


class Source:
    """The classes and constants of some modules, by name."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.trees = [ast.parse(file.read_text()) for file in files]
        self.classes: dict[str, ast.ClassDef] = {}
        self.constants: dict[str, ast.expr] = {}
        statements = [node for tree in self.trees for node in tree.body]
        statements += [inner for outer in statements if isinstance(outer, ast.If) for inner in outer.orelse]
        for node in statements:
            if isinstance(node, ast.ClassDef):
                self.classes[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                self.constants[ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)] = (
                    node.value
                )

    def fields(self, name: str) -> dict[str, ast.expr]:
        if name not in self.classes:
            return {}
        node = self.classes[name]
        inherited = {key: hint for base in node.bases for key, hint in self.fields(ast.unparse(base)).items()}
        own = {ast.unparse(item.target): item.annotation for item in node.body if isinstance(item, ast.AnnAssign)}
        return inherited | own

    def members(self, hint: ast.expr) -> list[ast.expr]:
        """The alternatives of a type hint."""
        if isinstance(hint, ast.BinOp):
            return self.members(hint.left) + self.members(hint.right)
        if isinstance(hint, ast.Name) and isinstance(self.constants.get(hint.id), ast.Subscript | ast.BinOp):
            return self.members(self.constants[hint.id])
        if isinstance(hint, ast.Subscript):
            head, inner = ast.unparse(hint.value), getattr(hint.slice, "elts", [hint.slice])
            if head in ("Annotated", "A", "SkipValidation", "InitVar"):
                return self.members(inner[0])
            if head in ("Optional", "Union"):
                nothing: list[ast.expr] = [ast.Constant(None)] if head == "Optional" else []
                return [member for item in inner for member in self.members(item)] + nothing
        return [hint]

    def strings(self, node: ast.expr | None) -> tuple[str, ...]:
        """The items of a list of constants, or nothing if any is computed."""
        node = self.constants.get(node.id) if isinstance(node, ast.Name) else node
        items = getattr(node, "elts", [])
        return tuple(str(item.value) for item in items) if all(isinstance(i, ast.Constant) for i in items) else ()

    def keys(self, name: str) -> list[str]:
        """Return the keys of a constant dictionary, or nothing if there is none of that name."""
        return [
            str(key.value) for key in getattr(self.constants.get(name), "keys", []) if isinstance(key, ast.Constant)
        ]

    def shape(self, hint: ast.expr) -> dict[str, str]:
        """The keywords of `add_argument` that a field's type stands for."""
        members = self.members(hint)
        heads = {ast.unparse(member).partition("[")[0].lower() for member in members}
        named = [self.classes[name] for name in map(ast.unparse, members) if name in self.classes]
        if any(ast.unparse(base).startswith("dict[") for node in named for base in node.bases):
            return {"type": "json.loads"}
        if heads == {"bool", "str", "none"}:
            return {"nargs": "?"}
        if "bool" in heads:
            return {"action": "BooleanOptionalAction"}
        if any(node.name.endswith("Config") for node in named):
            return {"type": "json.loads"}
        if "literal" in heads:
            values = [v for m in members if isinstance(m, ast.Subscript) for v in self.strings(m.slice)]
            if values and all(value.isdigit() for value in values):
                return {"type": "int"}
            return {"choices": ",".join(values)} if "str" not in heads else {}
        if heads & {"list", "tuple", "set"}:
            return {"nargs": "+"}
        for number in ("int", "float"):
            if number in heads and "str" not in heads:
                return {"type": number, "nullable": "yes" if "none" in heads else ""}
        if "dict" in heads:
            return {"type": "json.loads" if heads <= {"dict", "none"} else "union_dict_and_str"}
        return {}

    def keywords(self, call: ast.Call) -> dict[str, str]:
        found = {item.arg: ast.unparse(item.value).strip("'") for item in call.keywords if item.arg}
        choices = next((item.value for item in call.keywords if item.arg == "choices"), None)
        return found | ({"choices": ",".join(self.strings(choices))} if choices else {})


def calls(tree: ast.AST, name: str) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name:
            yield node


def spellings_of(call: ast.Call) -> list[str]:
    return [str(arg.value) for arg in call.args if isinstance(arg, ast.Constant) and str(arg.value).startswith("-")]


def _arity(action: str, nargs: str) -> str:
    if nargs == "0" or (
        not nargs and re.search(r"store_(true|false|const)|Deprecated(StoreTrue|StoreConst)?Action", action)
    ):
        return "none"
    if nargs in ("", "None", "1"):
        return "repeat" if action == "append" else "one"
    return "optional" if nargs == "?" else "list"


def _kind(knob: str, keywords: dict[str, str]) -> str:
    if keywords.get("action") == "StoreBoolean":
        return "bool"
    parser = keywords.get("type") or keywords.get("type_parser", "")
    kind = next((kind for pattern, kind in PARSERS if re.search(pattern, parser)), None)
    if kind is None:
        return "json" if knob in PARSED_LATER else "text"
    return f"{kind}?" if keywords.get("nullable") or "optional_type" in parser else kind


def _options(spellings: list[str], keywords: dict[str, str], inverses: bool = False) -> Iterator[Option]:
    """`inverses` says whether `--enable-x` brings `--disable-x` with it, and the other way round."""
    long = [spelling for spelling in spellings if spelling.startswith("--")]
    knob, action = knob_name((long or spellings)[0]), keywords.get("action", "")
    arity = _arity(action, keywords.get("nargs", ""))
    if "BooleanOptionalAction" in action:
        negations = [f"--no-{spelling[2:]}" for spelling in long]
        for this, other in (("--enable-", "--disable-"), ("--disable-", "--enable-")) if inverses else ():
            negations += [spelling.replace(this, other, 1) for spelling in long if spelling.startswith(this)]
        yield Option(spellings, knob, "on", "none")
        yield Option(negations, knob, "off", "none")
    elif action == "DeprecatedAction" and "error_message" in keywords:
        return  # it is there only to be refused
    elif action == "store_false" and "dest" in keywords:
        yield Option(spellings, keywords["dest"], "off", "none")
    elif arity == "none":
        yield Option(spellings, knob, "on", "none")
    else:
        choices = keywords.get("choices", "") if knob in CLOSED_CHOICES else ""
        yield Option(spellings, knob, _kind(knob, keywords), arity, tuple(sorted(filter(None, choices.split(",")))))


def vllm_parsers(root: Path) -> list[Path]:
    """Return the files that declare vLLM's flags: the engine's first, then the server's."""
    front = [*root.glob("entrypoints/openai/cli_args.py"), *root.glob("entrypoints/*/cli_args.py")][:1]
    return [root / "engine/arg_utils.py", *front, *root.glob("entrypoints/cli/serve.py"), *root.glob("scripts.py")]


def vllm(root: Path) -> Iterator[Option]:
    root /= "vllm"
    arguments, *front = vllm_parsers(root)
    source = Source([*root.glob("config.py"), *root.glob("config/*.py"), arguments, *front])
    text = "".join(file.read_text() for file in (arguments, *front))
    inverses = any("class EnableDisableAction" in file.read_text() for file in root.glob("utils/argparse_utils.py"))
    owners = dict(re.findall(r"(\w+) = get_kwargs\(\s*(\w+)", text))
    suffixed = re.findall(r"\w+", "".join(re.findall(r"human_readable_ints?\w* = \{(.*?)\}|$^", text, re.DOTALL)))
    suffixed += re.findall(r"\w+", "".join(re.findall(r"name (?:==|in) ([^:]*):\s+kwargs\S+ = human_readable", text)))

    def declared(owner: str, name: str, variable: str) -> dict[str, str]:
        hint = source.fields(owner).get(name)
        keywords = source.shape(hint) if hint else {}
        if name in suffixed:
            takes_auto = name == "max_model_len" and "human_readable_int_or_auto" in text
            keywords["type"] = "human_readable_int_or_auto" if takes_auto else "human_readable_int"
        if keywords.get("type") == "json.loads" and "nullable_kvs" in text and name == "limit_per_prompt":
            keywords["type"] = "union_dict_and_str"
        changed = re.escape(f'{variable}["{name}"]')
        keywords |= {key: value.strip('"') for key, value in re.findall(changed + r'\["(\w+)"\] = (.*)', text)}
        return {key: value for key, value in keywords.items() if not re.search(rf'del {changed}\["{key}"\]', text)}

    for tree in source.trees[-1 - len(front) :]:
        for call in calls(tree, "add_argument"):
            keywords = source.keywords(call)
            for item in call.keywords:
                if item.arg is None and (match := re.search(r"(\w+)\['(\w+)'\]", ast.unparse(item.value))):
                    keywords = declared(owners.get(match[1], ""), match[2], match[1]) | keywords
            if spellings := spellings_of(call):
                spellings += ["-O"] * ("--optimization-level" in spellings)  # rewritten before parsing
                yield from _options(spellings, keywords, inverses)
    for spelling in re.findall(r'\("(--[\w-]+)", (?:str|bool)\),', text):  # deprecated flags, added in a loop
        yield from _options([spelling], {})
    for name in source.fields("FrontendArgs"):
        yield from _options(
            [f"--{name.replace('_', '-')}"], declared("FrontendArgs", name, "frontend_kwargs"), inverses
        )
    yield from variables_in(root.rglob("*.py"), "VLLM")


def sglang(root: Path) -> Iterator[Option]:
    root /= "sglang"
    groups = [*root.glob("srt/arg_groups/choices.py"), *sorted(root.glob("srt/arg_groups/fields/*.py"))]
    groups += root.glob("srt/configs/unlimited_ocr_v2.py")  # the one group of flags that is kept with its model
    source = Source([*groups, root / "srt/server_args.py"])
    for name, hint in (field for owner in source.classes for field in source.fields(owner).items()):
        if not ast.unparse(hint).startswith(("A[", "Annotated[")):
            continue
        call = next(calls(hint, "Arg"), None)
        keywords = source.shape(hint) | {"nullable": ""}
        if keywords.get("action"):
            keywords["action"] = "store_true"
        if keywords.get("type") not in ("int", "float"):
            keywords.pop("type", None)
        given = source.keywords(call) if call else {}
        if "'nargs': '?'" in given.get("action_kwargs", ""):
            given["nargs"] = "?"
        if "'type': int" in given.get("action_kwargs", ""):
            given["nargs"] = "1"
        if items := re.search(r"^\w+\[(?:Optional\[)?[Ll]ist\[(int|float)\]", ast.unparse(hint)):
            keywords["type"] = items[1]
        if "type_parser" in given:
            keywords = {}
        if given.get("no_cli") != "True":
            spellings = [
                given.get("cli_name", f"--{name.replace('_', '-')}"),
                *ast.literal_eval(given.get("aliases", "[]")),
            ]
            yield from _options(spellings, keywords | given)
    for call in calls(source.trees[-1], "add_argument"):
        if spellings := spellings_of(call):
            yield from _options(spellings, source.keywords(call))
    yield from variables_in(root.rglob("*.py"), "SGLANG|SGL")
