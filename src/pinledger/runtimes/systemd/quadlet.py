"""The `[Container]` section of a quadlet, which Podman turns into a `podman run` command."""

from __future__ import annotations

import re

from pinledger.core.findings import InputError
from pinledger.core.quantities import Quantity
from pinledger.core.text import Text
from pinledger.formulas.tree import Input
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.docker.access import Options
from pinledger.runtimes.docker.run import contained, take_options
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.systemd.environment import LIKE_A_VARIABLE, expanded
from pinledger.runtimes.systemd.syntax import REFUSED, Setting, parse_unit, unescape, values_of, with_specifiers
from pinledger.runtimes.words import split_words

_OPTIONS = {
    "EnvironmentFile": "--env-file",
    "Environment": "--env",
    "Secret": "--secret",
    "Volume": "--volume",
    "Mount": "--mount",
    "Tmpfs": "--tmpfs",
    "AddDevice": "--device",
    "Memory": "--memory",
    "ShmSize": "--shm-size",
    "Ulimit": "--ulimit",
    "Pod": "--pod",
    "PublishPort": "--publish",
    "ExposeHostPort": "--expose",
    "Network": "--network",
    "NetworkAlias": "--network-alias",
    "ContainerName": "--name",
    "HostName": "--hostname",
    "AddCapability": "--cap-add",
    "User": "--user",
    "HealthCmd": "--health-cmd",
    "HealthStartPeriod": "--health-start-period",
    "HealthInterval": "--health-interval",
    "HealthRetries": "--health-retries",
    "WorkingDir": "--workdir",
}
_LAST_LINE_COUNTS = frozenset({"Image", "ImageTag", "Entrypoint", "Exec", "Memory", "ShmSize", "Pod"})
_SPLIT_INTO_WORDS = frozenset({"EnvironmentFile", "Environment", "Secret", "Mount", "AddDevice", "Exec", "PodmanArgs"})
_BY_FOLDED_NAME = {key.lower(): key for key in (*_OPTIONS, "Image", "Entrypoint", "Exec", "PodmanArgs")}
# Podman gains keys with each release, so only those that are surely not its own are reported.
_OF_THE_SERVICE = re.compile(r"Exec(?:Start|Stop)\w*|Memory(?:Max|High|Limit)|Limit[A-Z]+|Restart(?:Sec)?")
_IMAGE_UNITS = {"image": ("Image", "Image"), "build": ("Build", "ImageTag")}
"""By suffix: the section and the key that name such a unit's image."""


def read_container(host: Launch, settings: list[Setting], unit_name: str, workspace: Workspace) -> Launch | None:
    """Return the quadlet's container. `host` is the service around it, whose variables systemd expands."""

    def typed(key: str) -> list[Text]:
        return [with_specifiers(word, unit_name)[0] for word in _words(settings, "Container", key)]

    _report_unknown_keys(host, settings)
    image = expanded(typed("Image"), host)
    if not image:
        return None
    default_name = Text.placed(f"systemd-{unit_name.rpartition('.')[0]}", host.span, "derived")
    options: Options = [("--name", default_name)]
    options += [
        (option, word[1:] if key == "AddDevice" and word.value.startswith("-") else word)
        for key, option in _OPTIONS.items()
        for word in expanded(typed(key), host)
    ]
    # Together, since an entrypoint that is a shell expands what systemd leaves.
    entrypoint = typed("Entrypoint")
    command = expanded(entrypoint + typed("Exec"), host)
    if entrypoint and command:
        options.append(("--entrypoint", command.pop(0)))
    options += take_options(expanded(typed("PodmanArgs"), host)[::-1])
    launch = contained(host, _image_behind(image[-1], workspace), options, command, workspace)
    launch.container.memory_limit = _tighter(launch.container.memory_limit, host.container.memory_limit)
    is_passed_on = [line.value.lower() in ("1", "yes", "true", "on") for line in typed("EnvironmentHost")]
    launch.env_is_partial |= any(is_passed_on[-1:])
    return launch


def _words(settings: list[Setting], section: str, key: str) -> list[Text]:
    lines = values_of(settings, section, key)
    if key in _LAST_LINE_COUNTS:
        lines = lines[-1:]
    if key in _SPLIT_INTO_WORDS:
        return [word for line in lines for word in split_words(line, unescape).words]
    return [line[1:-1] if key in _LAST_LINE_COUNTS and re.fullmatch('".*"', line.value) else line for line in lines]


def _report_unknown_keys(host: Launch, settings: list[Setting]) -> None:
    for section, key, value in settings:
        if section == "Container" and (remedy := _remedy_for(key)):
            host.findings.append(REFUSED.at(value.span, f"Podman refuses the file: [Container] has no {key}=", remedy))


def _remedy_for(key: str) -> str:
    """Return how to correct a key that Podman refuses, or "" for one that may be Podman's."""
    meant = "Exec" if key == "ExecStart" else _BY_FOLDED_NAME.get(key.lower(), key)
    if meant != key:
        return f"write {meant}="
    if _OF_THE_SERVICE.fullmatch(key):
        return "move it under [Service]"
    return f"write Environment={key}=..." if LIKE_A_VARIABLE.fullmatch(key) else ""


def _image_behind(image: Text, workspace: Workspace) -> Text:
    """Return the image that `Image=` means, which may be that of a `.image` or `.build` unit beside this one."""
    named_by = _IMAGE_UNITS.get(image.value.rpartition(".")[2])
    if named_by is None:
        return image
    try:
        unit = workspace.parsed(beside(image.span.path, image.value), parse_unit)
    except InputError:
        return image  # it is installed from elsewhere, and its name is all that hints at an engine
    return next(iter(_words(unit.settings, *named_by)), image)


def _tighter(own: Input | None, around: Input | None) -> Input | None:
    """Return the lower of two limits. The container runs in the service's own cgroup, so both apply."""
    if own is None or around is None:
        return around if own is None else own
    if isinstance(own.value, Quantity) and isinstance(around.value, Quantity) and around.value.low < own.value.low:
        return around
    return own
