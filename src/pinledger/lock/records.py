"""Makes the lock file's entries from configs and tensors, and writes the file's text."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from pinledger.core.findings import InputError
from pinledger.core.secrets import is_secret, mask
from pinledger.core.source import File
from pinledger.lock.errors import ModelError
from pinledger.models.lock_file import LOCK_VERSION, LONGEST_LIST, ModelRecord, WeightFormat, parse_lock
from pinledger.models.tensors import MOST_TENSORS, Tensor, fold

TOO_LONG = "(too long to record)"

_HEADER = "# Written by `pinledger lock`. Commit it, and do not edit it.\n"
_MOST_ROWS = 5_000
_DEEPEST_CONFIG = 8
_LARGEST_CONFIG = 50_000
_LONGEST_VALUE = 8_000
_LONGEST_QUANTIZATION_VALUE = 1_200
"""These list modules one by one, and the tensors' types tell the same."""
_SHORTEST_CYCLED_LIST = 8
# Keys are left out by name, not kept by name, so that a new architecture's keys are there when a rule needs them.
_BEARS_ON_NOTHING = re.compile(
    r"^_|token_(?:ids?|index)$|_tokens?_id|suppress_tokens|drop(?:out|_path|_rate)|[pr]drop|(?:^|_)eps(?:ilon)?$"
    r"|initializer|_loss|^summary_|^output_(?:attentions|hidden_states|router_logits|scores)$|^return_dict|(?:path|dir)$"
    r"|^(?:id2label|label2id|task_specific_params|transformers_version|use_cache|torchscript|pruned_heads|meta"
    r"|do_sample|temperature|top_p|typical_p|num_beams|num_beam_groups|early_stopping|bad_words_ids|dataset)$|_penalty$"
)
_MACHINE_PATH = re.compile(r"[/~]|\.\.?/|[A-Za-z]:[\\/]")


def model_record(
    form: WeightFormat, config: Mapping[str, Any], tensors: Sequence[Tensor], download_bytes: int
) -> ModelRecord:
    """Return the entry for a model that was read. Raises ModelError for one that would swamp the lock."""
    if not tensors and form != "pytorch":
        raise ModelError("it holds no tensors, so it is not a model")
    if len({tensor.name for tensor in tensors}) < len(tensors):
        raise ModelError("its files hold two tensors of one name", "remove the files that are not part of it")
    if len(tensors) > MOST_TENSORS or any(tensor.name.count(".") > 32 for tensor in tensors):
        raise ModelError("it has more tensors, or longer names, than any real model")
    groups, kept = fold(tensors), _kept(config, _LONGEST_VALUE, _DEEPEST_CONFIG)
    if len(groups) > _MOST_ROWS or kept == TOO_LONG or len(json.dumps(kept)) > _LARGEST_CONFIG:
        raise ModelError("its config or its list of tensors is too large to record")
    record = ModelRecord(
        format=form,
        download_bytes=download_bytes,
        weight_bytes=download_bytes if form == "pytorch" else sum(group.total_size for group in groups),
        config=kept,
        tensors=list(map(str, groups)),
    )
    try:
        parse_lock(File("", lock_text({"model": record})))
    except InputError as error:  # one such entry would make the whole lock unusable
        raise ModelError(f"its config or tensors cannot be recorded: {error}") from None
    return record


def lock_text(records: Mapping[str, ModelRecord]) -> str:
    """Return the whole file, which is the same for the same records."""
    models = {key: msgspec.to_builtins(records[key]) for key in sorted(records)}
    for model in models.values():
        if "config" in model:
            model["config"] = _with_lists_on_one_line(model["config"])
    yaml, stream = YAML(), io.StringIO()
    yaml.width, yaml.allow_unicode = 2**20, False
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump({"version": LOCK_VERSION, "models": models}, stream)
    return _HEADER + stream.getvalue()


def _kept(value: Any, longest: int, depth: int) -> Any:
    """Return a config's value without what bears on nothing, is private, or is too long."""
    if isinstance(value, dict | list) and (depth == 0 or len(value) > LONGEST_LIST):
        return TOO_LONG
    if isinstance(value, dict):
        members = {
            key: _kept(item, _LONGEST_QUANTIZATION_VALUE if "quantization" in key else longest, depth - 1)
            for key, item in sorted(value.items())
            if not (_BEARS_ON_NOTHING.search(key) or _is_private(key, item) or _is_private("", key))
        }
        return TOO_LONG if longest == _LONGEST_QUANTIZATION_VALUE and len(members) > 48 else members
    if isinstance(value, list):
        value = _cycled([_kept(item, longest, depth - 1) for item in value if not _is_private("", item)])
    return TOO_LONG if len(json.dumps(value)) > longest else value


def _is_private(key: str, value: object) -> bool:
    return isinstance(value, str) and (is_secret(key) or mask(value) != value or bool(_MACHINE_PATH.match(value)))


def _cycled(items: list[Any]) -> Any:
    """Return a list that repeats itself as its first period and its length."""
    if len(items) >= _SHORTEST_CYCLED_LIST and not any(isinstance(item, dict | list) for item in items):
        for period in range(1, len(items) // 2 + 1):
            if items[period:] == items[:-period]:
                return {"cycle": items[:period], "length": len(items)}
    return items


def _with_lists_on_one_line(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists_on_one_line(item) for key, item in value.items()}
    if isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value
