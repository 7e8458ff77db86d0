"""Reads `virtualisation.oci-containers` and quadlet-nix, whose options each become one of `docker run`."""

from __future__ import annotations

from pinledger.core.text import Text
from pinledger.formats.shell.values import Spread
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.docker.access import Options
from pinledger.runtimes.docker.run import contained, take_options
from pinledger.runtimes.launch import Launch
from pinledger.runtimes.nix.options import Option, more_arguments
from pinledger.runtimes.systemd.environment import expanded
from pinledger.runtimes.systemd.syntax import unescape
from pinledger.runtimes.words import split_words

_OPTIONS = {
    "--name": ("name",),
    "--entrypoint": ("entrypoint",),
    "--hostname": ("hostname",),
    "--env-file": ("environmentFiles",),
    "--publish": ("ports", "publishPorts"),
    "--user": ("user",),
    "--volume": ("volumes",),
    "--workdir": ("workdir",),
    "--device": ("devices",),
    "--network": ("networks",),
    "--network-alias": ("networkAliases",),
    "--cap-add": ("addCapabilities",),
    "--mount": ("mounts",),
    "--tmpfs": ("tmpfses",),
    "--memory": ("memory",),
    "--shm-size": ("shmSize",),
    "--ulimit": ("ulimits",),
    "--secret": ("secrets",),
    "--pod": ("pod",),
}
"""The names of each option in the two modules."""


def image_of(container: Option) -> Option:
    """Return the option that holds a container's image."""
    return container["image"] or container["containerConfig.image"]


def read_container(name: str, container: Option, workspace: Workspace) -> Launch | None:
    """Return a container's launch, or None where its image is null."""
    is_quadlet = bool(container["containerConfig"])
    own = container["containerConfig"] if is_quadlet else container
    if (image := own["image"].text) is None:
        return None
    host = Launch(name, container.span, "systemd", [], env_is_partial=True)
    command = own["exec"] if is_quadlet else own["cmd"]
    if is_quadlet and not command.is_list:
        argv = [word for line in command.texts for word in split_words(line, unescape).words]
    else:
        argv = command.words
    argv = expanded(argv, host) if is_quadlet and argv else argv
    options = [("--name", Text.placed(name, container.span, "derived")), *_options(own)]
    if own["entrypoint"].is_list and (entrypoint := own["entrypoint"].words):
        options, argv = [*options, ("--entrypoint", entrypoint[0])], entrypoint[1:] + argv
    launch = contained(host, image, options, argv + (more_arguments(own.unread) if not command else []), workspace)
    launch.active = not container["autoStart"].is_off
    return launch


def _options(own: Option) -> Options:
    environment = own["environment"] or own["environments"]
    options = [("--env", Text.placed(f"{key}=", text.span) + text) for key, text in environment.variables().items()]
    options += [
        ("" if isinstance(text, Spread) and option in ("--env-file", "--ulimit") else option, text)
        for option, keys in _OPTIONS.items()
        for key in keys
        for text in own[key].texts
    ]
    switches = {("--privileged", "privileged"): own["privileged"]}
    switches |= {("--cap-add", key): each for key, each in own["capabilities"].children().items()}
    options += [(option, Text.placed(key, each.span)) for (option, key), each in switches.items() if _may_be_on(each)]
    words = [*own["extraOptions"].words, *own["podmanArgs"].words][::-1]
    while words:
        options += take_options(words)
        if words:
            word = words.pop()
            options.append(("", word if word.unknown else Text.unresolved(word.span, "it follows no option")))
    return options + [("", word) for unread in (own.unread, environment.unread) for word in more_arguments(unread)]


def _may_be_on(switch: Option) -> bool:
    return switch.value is not None and not switch.is_off
