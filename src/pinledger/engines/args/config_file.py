"""The YAML file that `--config` names, which vLLM and SGLang turn into more arguments."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterator

from msgspec import Struct

from pinledger.core.findings import InputError
from pinledger.core.text import Text
from pinledger.engines.args.command_line import MALFORMED, Arguments, read_arguments, settle_loose
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.builder import SETTING_IGNORED, FlagUse, ServerBuilder
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, to_plain
from pinledger.formats.yaml import read_embedded_yaml, read_yaml
from pinledger.repo.workspace import beside

# Both engines load YAML 1.1, where these are truth values too.
_TRUTH = {word: value for value, words in ((True, "true yes on"), (False, "false no off")) for word in words.split()}


class ConfigStyle(Struct, frozen=True):
    """How the file's values become words."""

    negates: bool = False
    """`key: false` becomes `--no-key`. Otherwise it is dropped."""
    passes_truth: bool = False
    """A flag that takes a value gets `true` or `false` as that value."""
    spreads_lists: bool = True
    dumps_json: bool = True
    """Otherwise a list or a mapping is written as Python prints it."""


def read_config(builder: ServerBuilder, named: list[FlagUse], style: ConfigStyle) -> Arguments:
    """Return the arguments in the file that `--config` names. `named` are the uses of that flag."""
    path = named[-1].values[0]
    if len(named) > 1:
        builder.report(MALFORMED, path.span, "--config is given twice", "merge the files: only one is allowed")
    if not any(word.value == "--config" for word in builder.launch.argv):
        message = f"{builder.engine_title} accepts --config=FILE, and never loads the file"
        builder.report(SETTING_IGNORED, path.span, message, "put a space in place of =", "error")
        return Arguments()
    if not path.unknown and not path.value.endswith((".yaml", ".yml")):
        builder.report(VALUE_REFUSED, path.span, "--config must name a .yaml or .yml file", "rename the file")
    try:
        documents = None if path.unknown else _documents(builder, path)
    except InputError as error:
        builder.settings.findings += error.findings
        documents = None
    if documents is None:
        why = path.unknown or "it is not read from the repository"
        builder.leave_open(path.value or "the config file", why, path.span)
    if not documents:
        return Arguments()
    config = documents[0]
    if not isinstance(config, Mapping):
        builder.report(VALUE_REFUSED, config.span, "a config file must be a mapping", "write `flag-name: value` lines")
        return Arguments()
    arguments = read_arguments(builder, [word.coming_from("config-file") for word in _words(builder, config, style)])
    settle_loose(builder, arguments)
    return arguments


def _documents(builder: ServerBuilder, path: Text) -> list[Node] | None:
    launch, workspace = builder.launch, builder.workspace
    assert workspace is not None
    wanted = posixpath.normpath(path.value)
    mounted = launch.mounted_at(wanted)
    if isinstance(mounted, Text):
        return None if mounted.unknown else read_embedded_yaml(mounted, [])
    candidates = [mounted] if mounted else []
    if not candidates and launch.container.image is None:
        candidates = [
            beside(launch.span.path, posixpath.basename(wanted) if posixpath.isabs(wanted) else wanted),
            wanted,
        ]
    inside = (name for name in candidates if not name.startswith(("/", "../")))
    found = next((name for name in inside if workspace.tree.is_file(name)), None)
    return None if found is None else read_yaml(workspace.file(found, path.span), [])


def _words(builder: ServerBuilder, config: Mapping, style: ConfigStyle) -> Iterator[Text]:
    for key, node in config.entries.items():
        name = Text.placed(f"--{key}", config.key_spans[key])
        flag = builder.table.get(f"--{key.replace('_', '-')}")
        truth = _TRUTH.get(node.raw.lower()) if isinstance(node, Scalar) and node.plain else None
        if isinstance(node, Scalar) and node.value is None and flag and flag.arity == "none":
            builder.report(MALFORMED, name.span, f"`{key}` has no value", "write true, or remove the line")
        elif isinstance(node, Sequence) and style.spreads_lists:
            yield from (name, *map(_value, node.items)) if node.items else ()
        elif not isinstance(node, Scalar) and not style.dumps_json:
            yield from (name, Text.placed(str(to_plain(node)), node.span))
        elif truth is None or (flag and (flag.kind == "bool" or (style.passes_truth and flag.arity != "none"))):
            yield from (name, _value(node))
        elif truth:
            yield name
        elif style.negates and f"--no-{key}" in builder.table:
            yield Text.placed(f"--no-{key}", config.key_spans[key])
        elif flag and flag.kind == "on" and _is_on_by_default(builder, flag.knob):
            message = f"`{key}: {_value(node).value}` is dropped from a config file, so it stays on"
            builder.report(SETTING_IGNORED, node.span, message, f"write `no-{key.replace('_', '-')}: true`")


def _is_on_by_default(builder: ServerBuilder, name: str) -> bool:
    return name in builder.grammar.knobs and builder.grammar.knobs[name].default_in(builder.version) is True


def _value(node: Node) -> Text:
    if not isinstance(node, Scalar):
        return Text.placed(json.dumps(to_plain(node)), node.span)
    return Text.placed("None", node.span) if node.value is None else node.text
