"""The `[Container]` section of a quadlet, which Podman turns into a `podman run` command."""

from __future__ import annotations

from collections.abc import Callable

from pinledger.core.text import Text
from pinledger.launches.docker_run import Options, contained, take_options
from pinledger.launches.launch import Launch
from pinledger.launches.systemd.environment import expanded
from pinledger.launches.systemd.syntax import unescape, with_specifiers
from pinledger.launches.words import split_words
from pinledger.readers.workspace import Workspace

_OPTIONS = {
    "Entrypoint": "--entrypoint",
    "EnvironmentFile": "--env-file",
    "Environment": "--env",
    "Volume": "--volume",
    "Mount": "--mount",
    "Tmpfs": "--tmpfs",
    "AddDevice": "--device",
    "Memory": "--memory",
    "ShmSize": "--shm-size",
    "Ulimit": "--ulimit",
    "Pod": "--pod",
}
_HOLD_SEVERAL_WORDS = frozenset({"Environment", "AddDevice", "Exec", "PodmanArgs"})


def read_container(
    host: Launch, values: Callable[[str], list[Text]], unit_name: str, workspace: Workspace
) -> Launch | None:
    """`host` is the service around it, whose variables systemd expands in the command. `values` gives a key's lines."""

    def words(key: str, lines: slice = slice(None)) -> list[Text]:
        split = key in _HOLD_SEVERAL_WORDS
        typed = [
            word for line in values(key)[lines] for word in (split_words(line, unescape).words if split else [line])
        ]
        return expanded([with_specifiers(word, unit_name)[0] for word in typed], host)

    image = words("Image")
    if not image:
        return None
    options: Options = [
        (option, word.strip("-") if key == "AddDevice" else word)
        for key, option in _OPTIONS.items()
        for word in words(key)
    ]
    options += take_options(words("PodmanArgs")[::-1])
    launch = contained(host, image[-1], options, words("Exec", slice(-1, None)), workspace)
    if launch.container.memory_limit is None:
        launch.container.memory_limit = host.container.memory_limit  # it runs in the service's own cgroup
    launch.env_is_partial |= any("type=env" in secret.value for secret in values("Secret"))
    return launch
