"""The values that llama-server reads, and then refuses: templates, lists of devices and synthetic acceptance."""

from __future__ import annotations

import re

from pinledger.core.quantities import Number, parse_number
from pinledger.engines.args.values import VALUE_REFUSED
from pinledger.engines.conditions import count, text
from pinledger.engines.constraints import Facts, known
from pinledger.engines.llama_cpp.conditions import NEWEST, items, uses_jinja
from pinledger.engines.rows import excludes, refuses

_PARSER, _SYNTHETIC = "common/arg.cpp common_params_parser_init", "common/speculative.cpp synth_rates_resolve"
_MOST_DEVICES = 15
_LEFT_OPEN = re.compile(r"[Uu]nexpected end of template|Missing end of comment|Encountered unknown tag 'end(if|for)'")


def _is_left_open(s: Facts) -> bool:
    """Return whether the template ends inside a block. Jinja2 and llama.cpp differ on other faults."""
    template = text(s, "chat_template")
    if "{" not in template or s.has("chat_template_file") or not uses_jinja(s):
        return False
    import jinja2

    try:
        jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(template)
    except jinja2.TemplateSyntaxError as error:
        return _LEFT_OPEN.match(str(error)) is not None
    except RecursionError:
        pass
    return False


def _speculates(s: Facts) -> bool:
    has_draft = any(map(s.has, ("model_draft", "spec_draft_hf", "hf_repo", "spec_default", "models_preset")))
    return has_draft or text(s, "spec_type", "none") != "none" or not s.has("model")


def _draft_tokens(s: Facts) -> int | None:
    """Return the most tokens that a drafter is asked for, where every type of speculation is one."""
    types = items(s, "spec_type")
    has_drafter = bool(types) and all(name.startswith("draft-") for name in types) and not s.has("spec_default")
    return count(s, "spec_draft_n_max") if has_drafter and s.has("spec_draft_n_max") else None


def _number(word: str) -> Number:
    """Return a rate or a length. A word that is no number is taken as -1, which neither can be."""
    try:
        float(word)
    except ValueError:
        return -1
    return known(parse_number(word.strip()))


def _has_unfit_rates(s: Facts) -> bool:
    rates, most = list(map(_number, items(s, "spec_synth_rates"))), _draft_tokens(s)
    is_falling = rates == sorted(rates, reverse=True) or " " in text(s, "spec_synth_rates")
    return not is_falling or not all(0 <= rate <= 1 for rate in rates) or (most is not None and len(rates) > most)


def _has_unfit_length(s: Facts) -> bool:
    length, most = _number(text(s, "spec_synth_len")), _draft_tokens(s)
    return length < 1 or (most is not None and (most == 0 or length > most + 1))


VALUE_CONSTRAINTS = (
    refuses(
        "chat_template",
        "a chat template that ends inside a block or an expression",
        "close it, and check that the shell or YAML keeps the template whole",
        "common/chat.cpp common_chat_templates_init",
        since=(9222,),
        rule=VALUE_REFUSED,
        when=_is_left_open,
    ),
    refuses(
        "tensor_split",
        f"a --tensor-split for more than {_MOST_DEVICES} GPUs",
        "list fewer",
        _PARSER,
        rule=VALUE_REFUSED,
        when=lambda s: len(text(s, "tensor_split").replace("/", " ").replace(",", " ").split()) > _MOST_DEVICES,
    ),
    refuses(
        "mmproj_device",
        "more than one --mmproj-device",
        "name one",
        _PARSER,
        rule=VALUE_REFUSED,
        when=lambda s: len(items(s, "mmproj_device")) > 1,
    ),
    refuses(
        "host?",
        "a --host without an address",
        "give one, or leave the flag out",
        _PARSER,
        since=NEWEST,
        rule=VALUE_REFUSED,
        when=lambda s: not items(s, "host"),
    ),
    excludes("spec_synth_len", "spec_synth_rates", _SYNTHETIC),
    refuses(
        "spec_synth_len spec_synth_rates",
        "synthetic acceptance without speculative decoding",
        "add --spec-type, or remove the flag",
        "tools/server/server-context.cpp load_model",
        when=lambda s: not _speculates(s),
    ),
    refuses(
        "spec_synth_rates",
        "--spec-synth-rates unless it has a rate from 0 to 1 for each draft token, and none above the one before",
        "correct the list",
        _SYNTHETIC,
        rule=VALUE_REFUSED,
        when=_has_unfit_rates,
    ),
    refuses(
        "spec_synth_len",
        "--spec-synth-len unless it is from 1 to one more than the draft tokens",
        "correct it",
        _SYNTHETIC,
        rule=VALUE_REFUSED,
        when=_has_unfit_length,
    ),
)
