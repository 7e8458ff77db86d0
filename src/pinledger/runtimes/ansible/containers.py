"""`docker_container` and `podman_container`, which are read as the `docker run` that they stand for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pinledger.core.text import Text
from pinledger.formats.jinja.filters import as_bool
from pinledger.formats.jinja.values import OMIT, JinjaUnknown, string_of, text_of
from pinledger.formats.shell.values import Spread
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.ansible.tasks import Step
from pinledger.runtimes.docker.access import Options
from pinledger.runtimes.docker.run import contained, take_options
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.words import split_words

_OPTIONS = {
    "--name": ("name",),
    "--hostname": ("hostname",),
    "--env-file": ("env_file", "env_files"),
    "--volume": ("volumes", "volume"),
    "--mount": ("mounts", "mount"),
    "--tmpfs": ("tmpfs",),
    "--device": ("devices", "device"),
    "--gpus": ("gpus",),
    "--memory": ("memory",),
    "--memory-reservation": ("memory_reservation",),
    "--shm-size": ("shm_size",),
    "--ipc": ("ipc_mode", "ipc"),
    "--ulimit": ("ulimits", "ulimit"),
    "--publish": ("published_ports", "ports", "publish", "published"),
    "--expose": ("exposed_ports", "expose", "exposed"),
    "--network": ("network_mode", "network", "net"),
    "--network-alias": ("network_aliases",),
    "--pod": ("pod",),
    "--cap-add": ("capabilities", "cap_add"),
    "--user": ("user",),
    "--workdir": ("working_dir", "workdir"),
    "--secret": ("secrets",),
    "--health-start-period": ("healthcheck_start_period",),
    "--health-interval": ("healthcheck_interval",),
    "--health-retries": ("healthcheck_retries",),
}
"""The arguments of the two modules that give each option."""


def read_container(step: Step, workspace: Workspace) -> Launch | None:
    """Return the container that a task starts, or None if it only removes or restarts one."""
    place, image, state = step.task.span, step.argument("image"), step.argument("state")
    if not isinstance(image, str | JinjaUnknown) or (isinstance(state, str) and state == "absent"):
        return None
    name = text_of(step.argument("name"), place)
    host = Launch("container" if name.unknown else name.value, place, "docker", [])
    is_podman = step.task.module == "podman_container"
    options = [*_plain_options(step), *_variables(step), *_networks(step), *_health_check(step), *_gpus(step)]
    options += take_options(_words(step, step.argument("cmd_args"), splits_items=False)[::-1])
    if isinstance(switch := step.argument("privileged"), JinjaUnknown):
        options.append(("", text_of(switch, place)))
    elif as_bool(switch):
        options.append(("--privileged", name))
    # Unless told otherwise, community.docker before 3.0 also split the items of a list.
    splits_items = step.argument("command_handling") == "compatibility"
    command = _words(step, step.argument("command"), splits_items)
    entrypoint = step.argument("entrypoint")
    if is_podman and isinstance(entrypoint, str | JinjaUnknown):
        options.append(("--entrypoint", text_of(entrypoint, place)))
    launch = contained(host, text_of(image, place), options, command, workspace)
    if not is_podman and (program := _words(step, entrypoint, splits_items)):
        launch.argv, launch.after_entrypoint = program + command, False
    launch.active = not (isinstance(state, str) and state in ("stopped", "present", "created") and not is_podman)
    return launch


def _items(value: Any) -> list[Any]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item is not None and not (isinstance(item, str) and item == OMIT)]


def _words(step: Step, value: Any, splits_items: bool) -> list[Text]:
    """Return the words of a command. A string is split as a shell would split it, and nothing in it is expanded."""
    texts = [text_of(item, step.task.span) for item in _items(value) if not isinstance(item, dict | list)]
    if splits_items or not isinstance(value, list):
        return [word for text in texts for word in split_words(text, unescape).words]
    return [Spread(text.pieces) if text.value.startswith("<maybe") and text.unknown else text for text in texts]


def unescape(line: str, at: int, quote: str) -> tuple[str, int] | None:
    """Decode a backslash as Python's `shlex` does."""
    escaped = line[at + 1 : at + 2]
    return (escaped, 2) if escaped and (not quote or (quote == '"' and escaped in '"\\')) else None


def _pair(step: Step, key: Any, between: str, value: Any) -> Text:
    place = step.task.span
    return text_of(key, place) + Text.placed(between, place) + text_of(value, place)


def _plain_options(step: Step) -> Iterator[tuple[str, Text]]:
    place = step.task.span
    for option, names in _OPTIONS.items():
        value = step.argument(*names)
        if isinstance(value, dict):  # Podman's tmpfs
            value = [string_of(_pair(step, target, ":", settings)) for target, settings in value.items()]
        for item in _items(value):
            if isinstance(item, dict):
                pairs = [_pair(step, key.replace("_", "-"), "=", each) for key, each in item.items()]
                pairs += [Text.placed("readonly", place)] if item.get("read_only") is True else []
                yield option, Text.join(pair + Text.placed(",", place) for pair in pairs)
            elif isinstance(value, JinjaUnknown) and option in (
                "--volume",
                "--mount",
                "--ulimit",
                "--device",
                "--publish",
            ):
                yield "", text_of(value, place)
            elif (text := text_of(item, place)).value.startswith("memlock:"):  # `docker run` has `=` there
                yield option, text[: len("memlock")] + Text.placed("=", place) + text[len("memlock:") :]
            elif text.value:
                yield option, text


def _variables(step: Step) -> Options:
    variables = step.argument("env")
    if not isinstance(variables, dict):
        return [("--env", text_of(variables, step.task.span))] if isinstance(variables, JinjaUnknown) else []
    return [("--env", _pair(step, name, "=", value)) for name, value in variables.items() if _items(value)]


def _networks(step: Step) -> Iterator[tuple[str, Text]]:
    for network in _items(step.argument("networks")):
        settings = network if isinstance(network, dict) else {"name": network}
        yield "--network", text_of(settings.get("name"), step.task.span)
        yield from (("--network-alias", text_of(alias, step.task.span)) for alias in _items(settings.get("aliases")))


def _health_check(step: Step) -> Iterator[tuple[str, Text]]:
    place, check = step.task.span, step.argument("healthcheck")
    settings = check if isinstance(check, dict) else {"test": check}
    words = [text_of(word, place) for word in _items(settings.get("test"))]
    if words and words[0].value != "NONE":
        words = words[1:] if words[1:] and words[0].value in ("CMD", "CMD-SHELL") else words
        yield "--health-cmd", Text.join(word + Text.placed(" ", place) for word in words)
    for key in ("start_period", "interval", "retries"):
        yield from ((f"--health-{key.replace('_', '-')}", text_of(value, place)) for value in _items(settings.get(key)))


def _gpus(step: Step) -> Iterator[tuple[str, Text]]:
    place = step.task.span
    for request in _items(step.argument("device_requests")):
        if not isinstance(request, dict):
            yield "--gpus", text_of(request, place)
        elif cards := [text_of(card, place) for card in _items(request.get("device_ids"))]:
            if "/gpu=" in cards[0].value:
                yield from (("--device", card) for card in cards)
            else:
                listed = Text.join(card + Text.placed(",", place) for card in cards)[:-1]
                yield "--gpus", Text.placed("device=", place) + listed
        else:
            count = text_of(request.get("count", "all"), place)
            yield "--gpus", Text.placed("all", count.span) if count.value == "-1" else count
