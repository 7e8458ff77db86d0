"""The size of LMCache's pool on each rank, which vLLM and SGLang leave to LMCache's own settings."""

from __future__ import annotations

from fractions import Fraction

from pinledger.core.findings import InputError
from pinledger.core.quantities import UNITS, Quantity, parse_number
from pinledger.core.text import Text
from pinledger.engines.host_memory import MemoryContext, MemoryUse, per_rank
from pinledger.engines.settings import Settings, given
from pinledger.formats.document import text_at
from pinledger.formats.yaml import read_embedded_yaml
from pinledger.formulas.tree import Input, KnobFormat
from pinledger.formulas.values import Unknown
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.host_paths import content_of

NOTE = "LMCache's pool, on each rank"
_GIB = UNITS["GiB"]
_KEY = "max_local_cpu_size"
_VARIABLE = "LMCACHE_MAX_LOCAL_CPU_SIZE"
_DEFAULT = Quantity.of(5, _GIB)


def pool_use(context: MemoryContext, passed: Text | None = None) -> MemoryUse | None:
    """Return what the pool takes on this host. `passed` is a size that the engine hands to LMCache itself."""
    return per_rank(context, _pool_size(context.settings, context.workspace, context.prefix + _KEY, passed))


def _pool_size(settings: Settings, workspace: Workspace | None, name: str, passed: Text | None) -> Input:
    """Return the size on one rank. What is `passed` beats the variable, which beats the config file.

    `local_cpu: false` changes nothing here: the pool is still allocated, as a buffer for the other tiers.
    """
    launch, flag = settings.launch, given(settings, "lmcache_config_file")
    text, called = (passed, _KEY) if passed is not None else (launch.env.get(_VARIABLE), _VARIABLE)
    path = launch.env.get("LMCACHE_CONFIG_FILE") if flag is None else flag.typed
    if text is None and path is not None:
        text, called = _from_file(settings, workspace, path), _KEY
    if text is None:
        doubt = Unknown(f"a variable from outside the repository may set {_VARIABLE}", "set it here", _GIB)
        value = doubt if launch.env_is_partial else _DEFAULT
        return Input(name, value, launch.span, origin="engine-default", format=KnobFormat(_VARIABLE, _GIB))
    number = None if text.unknown else parse_number(text.value.strip())
    if number is None or number < 0:
        gap = Unknown(text.unknown or f"{called} is not a number of GiB", "write a plain number", _GIB)
        return Input(name, gap, text.span, origin=text.origin, typed=text)
    knob_format = KnobFormat(called, _GIB, grain=1 if number.denominator == 1 else Fraction(1, 10))
    return Input(name, Quantity.of(number, _GIB), text.span, origin=text.origin, typed=text, format=knob_format)


def _from_file(settings: Settings, workspace: Workspace | None, path: Text) -> Text | None:
    found = content_of(settings.launch, workspace, path) if workspace is not None else None
    if found is None or found[1].unknown:
        return Text.unresolved(path.span, "LMCache's config file is not in the repository")
    try:
        size = text_at(next(iter(read_embedded_yaml(found[1], [])), None), _KEY)
    except InputError:
        return Text.unresolved(path.span, "LMCache's config file is not valid YAML")
    return None if size is None else size.coming_from("config-file")
