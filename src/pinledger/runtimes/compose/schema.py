"""The shapes that Compose accepts: the type of every service key, and the whole shape of those that hold knobs."""

from __future__ import annotations

import math
import re

from msgspec import Struct

from pinledger.core.findings import NUMBER_FOR_TEXT, Finding, nearest
from pinledger.core.source import Span
from pinledger.core.text import Text
from pinledger.formats.document import Mapping, Node, Scalar, Sequence, text_at
from pinledger.runtimes.compose.merge import ENTRY
from pinledger.runtimes.compose.scalars import Timestamp, typed
from pinledger.runtimes.compose.traps import REFUSED


class KeyShape(Struct, frozen=True):
    """The forms that Compose accepts for the value of a key."""

    kinds: str
    """One letter for each kind allowed: see `_KIND_NAMES`."""
    keys: dict[str, KeyShape] | None = None
    """All the keys that a mapping may have, besides those that start with `x-`."""
    each: KeyShape | None = None
    """Of the values of a mapping with free keys."""
    items: KeyShape | None = None
    required: tuple[str, ...] = ()
    text: tuple[re.Pattern[str], str] | None = None
    """What a string must match, and that in words."""


MOST_FAULTS = 100
_KIND_NAMES = {
    "s": "text",
    "i": "a whole number",
    "f": "a number",
    "b": "true or false",
    "l": "a list",
    "m": "a mapping",
    "0": "empty",
    "t": "a date",
    "n": "not a finite number",
}
_KIND_OF_TYPE = {str: "s", int: "i", float: "f", bool: "b", type(None): "0", Timestamp: "t"}


def _all(kinds: str, names: str) -> dict[str, KeyShape]:
    return dict.fromkeys(names.split(), KeyShape(kinds))


_TEXT = KeyShape("s")
_TEXTS = KeyShape("l", items=_TEXT)
_WHOLE = KeyShape("is", text=(re.compile(r"[-+]?[0-9]{1,18}"), "a whole number"))
_COUNT = KeyShape("is", text=(re.compile(r"[-+]?[0-9]{1,18}|all", re.IGNORECASE), "a whole number or `all`"))
_SWITCH = KeyShape("bs", text=(re.compile(r"true|false|y|yes|on|n|no|off", re.IGNORECASE), "true or false"))
_REQUEST = {"capabilities": _TEXTS, "count": _COUNT, "device_ids": _TEXTS, "driver": _TEXT, "options": KeyShape("lm")}
_RESOURCES = {
    "limits": KeyShape("m", {"cpus": KeyShape("ifs"), "memory": _TEXT, "pids": _WHOLE}),
    "reservations": KeyShape(
        "m",
        {
            "cpus": KeyShape("ifs"),
            "memory": _TEXT,
            "generic_resources": KeyShape("l"),
            "devices": KeyShape("l", items=KeyShape("m", _REQUEST, required=("capabilities",))),
        },
    ),
}
_DEPLOY = {
    **_all("s", "mode endpoint_mode"),
    **_all("m", "rollback_config update_config restart_policy placement"),
    "labels": KeyShape("lm"),
    "replicas": _WHOLE,
    "resources": KeyShape("m", _RESOURCES),
}
_ENV_FILE = KeyShape("sm", {"path": _TEXT, "format": _TEXT, "required": _SWITCH}, required=("path",))
_ULIMIT = KeyShape("ism", {"soft": _WHOLE, "hard": _WHOLE}, required=("soft", "hard"), text=_WHOLE.text)
_SERVICE = {
    **_all("s", "cgroup cgroup_parent container_name cpuset domainname hostname image ipc isolation mac_address"),
    **_all("s", "network_mode platform pull_policy pull_refresh_after restart runtime stop_grace_period stop_signal"),
    **_all("s", "user uts userns_mode working_dir"),
    **_all("l", "cap_add cap_drop configs device_cgroup_rules dns_opt expose external_links group_add links ports"),
    **_all("l", "pre_start post_start pre_stop security_opt secrets volumes_from"),
    **_all("m", "blkio_config credential_spec provider healthcheck logging storage_opt"),
    **_all("lm", "annotations depends_on extra_hosts labels models networks sysctls"),
    **_all("ls", "dns dns_search label_file"),
    **_all("is", "cpu_count cpu_percent mem_reservation mem_swappiness oom_score_adj"),
    **_all("ifs", "cpu_shares cpu_quota cpu_period cpu_rt_period cpu_rt_runtime cpus pids_limit"),
    **_all("ifs", "mem_limit memswap_limit shm_size"),
    **_all("ms", "build extends"),
    **dict.fromkeys(("attach", "init", "oom_kill_disable", "privileged", "read_only", "stdin_open", "tty"), _SWITCH),
    **dict.fromkeys(("command", "entrypoint"), KeyShape("sl0", items=_TEXT)),
    **dict.fromkeys(("devices", "volumes"), KeyShape("l", items=KeyShape("sm", required=("target",)))),
    "deploy": KeyShape("m0", _DEPLOY),
    "develop": KeyShape("m0"),
    "env_file": KeyShape("sl", items=_ENV_FILE),
    "environment": KeyShape("ml", each=KeyShape("sifb0t"), items=_TEXT),
    "gpus": KeyShape("sl", items=KeyShape("m"), text=(re.compile("all"), "`all` or a list")),
    "pid": KeyShape("s0"),
    "profiles": _TEXTS,
    "scale": _WHOLE,
    "tmpfs": KeyShape("sl", items=_TEXT),
    "ulimits": KeyShape("m", each=_ULIMIT),
    "use_api_socket": KeyShape("b"),
}
TOP_LEVEL = {
    **_all("s", "version name"),
    **_all("m", "models networks volumes secrets configs"),
    "include": KeyShape("l"),
    "services": KeyShape("m", each=KeyShape("m", _SERVICE)),
}
_PROJECT = KeyShape("m", TOP_LEVEL)


def faults(document: Mapping) -> list[Finding]:
    """Return the reasons why Compose would refuse a document, once it is merged with those before it."""
    found: list[Finding] = []
    _check(document, _PROJECT, "the file", document.span, found)
    return found


def _scalar_kind(node: Scalar) -> str:
    value = typed(node)
    return "n" if isinstance(value, float) and not math.isfinite(value) else _KIND_OF_TYPE[type(value)]


def _check(node: Node, shape: KeyShape, name: str, named_at: Span, found: list[Finding]) -> None:
    kind = "m" if type(node) is Mapping else _scalar_kind(node) if isinstance(node, Scalar) else "l"
    if kind not in shape.kinds:
        wanted = " or ".join(_KIND_NAMES[letter] for letter in shape.kinds if letter not in "0t")
        can_quote = isinstance(node, Scalar) and kind != "0" and "s" in shape.kinds and not shape.text
        remedy = "put it in quotes" if can_quote or (kind == "m" and shape is _TEXT) else f"make it {wanted}"
        if shape.text and "l" in shape.kinds:
            remedy = f"make it {shape.text[1]}"
        where = node.span if kind not in "0lm" else named_at
        message = f"Compose refuses this: {name} is {_KIND_NAMES[kind]}, not {wanted}"
        about = (NUMBER_FOR_TEXT,) if kind in "ifn" and "s" in shape.kinds else ()
        found.append(REFUSED.at(where, message, remedy, about=about))
    elif type(node) is Mapping:
        _check_mapping(node, shape, name, found)
    elif type(node) is Sequence:
        if shape.items:
            for item in node.items:
                if item.tag != ENTRY:
                    _check(item, shape.items, f"an item of {name}", item.span, found)
    elif kind == "s" and shape.text and (text := text_at(node)) and not _fits(text, shape.text[0]):
        remedy = "write -1 for no limit" if text.value == "unlimited" else f"make it {shape.text[1]}"
        found.append(REFUSED.at(text.span, f"Compose refuses this: {name} must be {shape.text[1]}", remedy))


def _fits(text: Text, pattern: re.Pattern[str]) -> bool:
    return bool(text.unknown or pattern.fullmatch(text.value))


def _check_mapping(node: Mapping, shape: KeyShape, name: str, found: list[Finding]) -> None:
    for key in shape.required:
        if key not in node.entries:
            found.append(REFUSED.at(node.span, f"Compose refuses this: {name} has no `{key}`", f"add `{key}`"))
    if shape.each is None and shape.keys is None:
        return
    for key, child in node.entries.items():
        if len(found) >= MOST_FAULTS:
            return
        where = node.key_spans[key]
        if inner := shape.each or (shape.keys or {}).get(key):
            _check(child, inner, key, where, found)
        elif not key.startswith("x-"):
            # A key that resembles no known one may belong to a newer Compose.
            meant = nearest(key, shape.keys or (), cutoff=0.75)
            remedy = f"did you mean {meant}?" if meant else "check its indentation, or start its name with x-"
            message = f"Compose refuses this: {name} cannot have the key `{key}`"
            found.append(REFUSED.at(where, message, remedy, severity="error" if meant else "warning"))
