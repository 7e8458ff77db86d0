"""Finds a server's containers among those of this host's Docker and Podman."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property, partial

from msgspec import Struct, field

from pinledger.clients.listeners import port_number
from pinledger.engines.images import parse_image
from pinledger.engines.live import UnreachedError
from pinledger.live.addresses import on_this_host
from pinledger.live.instances import CommandLine, Instance, own_name
from pinledger.live.programs import Programs
from pinledger.runtimes.launch import Launch

_TOOLS = {"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}
"""Each program, with the variable that can point it at another machine."""
_COMPOSE = "com.docker.compose."
_PROJECT_NAME = re.compile(r"""^name:[ \t]*["']?([\w-]+)""", re.MULTILINE)


class _Config(Struct, rename="pascal"):
    image: str = ""
    entrypoint: list[str] | str | None = None
    """Podman 4 prints one string."""
    cmd: list[str] | None = None
    env: list[str] | None = None
    labels: dict[str, str] | None = None


class _State(Struct, rename="pascal"):
    status: str
    pid: int = 0
    started_at: str = ""


class _Binding(Struct, rename="pascal"):
    host_ip: str = ""
    host_port: str = ""


class _Network(Struct):
    address: str = field(name="IPAddress", default="")
    gateway: str = field(name="Gateway", default="")


class _Networks(Struct, rename="pascal"):
    ports: dict[str, list[_Binding] | None] | None = None
    networks: dict[str, _Network] | None = None


class _Limits(Struct, rename="pascal"):
    memory: int | None = None


class _Container(Struct, rename="pascal"):
    id: str
    name: str
    state: _State
    config: _Config
    image: str = ""
    host_config: _Limits = field(default_factory=_Limits)
    network_settings: _Networks = field(default_factory=_Networks)

    def label(self, name: str) -> str:
        return (self.config.labels or {}).get(_COMPOSE + name, "")

    def compose_files(self) -> list[str]:
        """Return the paths of its project's files, with forward slashes on Windows too."""
        return self.label("project.config_files").replace(os.sep, "/").split(",")

    def published(self) -> dict[int, list[tuple[str, int]]]:
        return {
            int(port[:-4]): [(one.host_ip, int(one.host_port)) for one in bindings if one.host_port.isdecimal()]
            for port, bindings in (self.network_settings.ports or {}).items()
            if bindings and re.fullmatch("[0-9]{1,5}/tcp", port)
        }


class _Image(Struct, rename="pascal"):
    repo_digests: list[str] | None = None
    config: _Config = field(default_factory=_Config)


class Containers:
    """The containers of this host. They are listed once, when a server first needs them."""

    def __init__(self, programs: Programs, root: str) -> None:
        self._programs = programs
        self._root = root.replace(os.sep, "/")
        self._faults: list[UnreachedError] = []
        self._projects: set[str] = set()

    def of(self, launch: Launch) -> list[Instance]:
        """Return the containers that run `launch`, or else its stopped ones. Raises UnreachedError."""
        best = max((self._closeness(launch, one) for _, one in self._all), default=0)
        if not best and self._faults:
            raise self._faults[0]
        closest = [(tool, one) for tool, one in self._all if best and self._closeness(launch, one) == best]
        found = [(tool, one) for tool, one in closest if one.state.status == "running"] or closest
        self._projects |= {one.label("project") for _, one in found} - {""}
        return [self._instance(launch, best, tool, one) for tool, one in found]

    def neighbours(self) -> Iterator[int]:
        """Yield the process ids of the other services of each Compose project that was found, and of this checkout."""
        for _, one in self._all if self._projects else ():
            if one.label("project") in self._projects or one.compose_files()[0].startswith(f"{self._root}/"):
                yield one.state.pid

    @cached_property
    def _all(self) -> list[tuple[str, _Container]]:
        found: dict[str, tuple[str, _Container]] = {}
        tools = list(filter(self._programs.has, _TOOLS))
        if not tools:
            self._faults.append(UnreachedError("neither docker nor podman is on PATH"))
        for tool in tools:
            try:
                self._refuse_remote(tool)
                ids = self._programs.output(tool, "ps", "--all", "--quiet").decode(errors="replace").split()
                for one in self._programs.json(list[_Container], tool, "container", "inspect", *ids) if ids else ():
                    found.setdefault(one.id, (tool, one))  # `docker` may be Podman under another name
            except UnreachedError as fault:
                self._faults.append(fault)
        return list(found.values())

    def _refuse_remote(self, tool: str) -> None:
        """Raise UnreachedError if the program is set to use another machine, whose containers are not this host's."""
        endpoint = os.environ.get(_TOOLS[tool], "")
        if tool == "docker" and not endpoint:
            with contextlib.suppress(UnreachedError):  # this reads only Docker's own settings, which Podman lacks
                template = "{{.Endpoints.docker.Host}}"
                endpoint = self._programs.output(tool, "context", "inspect", "--format", template).decode("latin-1")
        remote = re.match(r"(?:tcp|ssh|https?)://(?:[^@/]*@)?(\[[^]]*\]|[^:/\s]*)", endpoint)
        if remote and not on_this_host(remote[1]):
            raise UnreachedError(f"{tool} is set to use another machine")

    def _closeness(self, launch: Launch, container: _Container) -> int:
        """Return how strongly a container is tied to `launch`, or 0 if it is another's."""
        network, image = launch.network, launch.container.image
        names = network.names[1:] if launch.runtime == "compose" else network.names
        has_name = container.name.lstrip("/") in (name.value for name in names)
        ports = {port for bindings in container.published().values() for _, port in bindings}
        has_port = any(port_number(one.published) in ports for one in network.published)
        if launch.runtime != "compose":
            running = parse_image(container.config.image).repository
            has_image = image is not None and parse_image(image.value).repository == running
            is_unnamed = all(name.unknown for name in names) and not container.label("service")
            return 4 if has_name else int(is_unnamed and has_image and (has_port or not network.published))
        if container.label("service") != own_name(launch) or container.label("oneoff").lower() == "true":
            return int(has_name)
        path, files = f"{self._root}/{launch.span.path}", container.compose_files()
        if path not in files and any(file.startswith(f"{self._root}/") for file in files):
            return 0
        stated = _PROJECT_NAME.search(launch.span.file.text)
        folder = re.sub("[^a-z0-9_-]", "", posixpath.basename(posixpath.dirname(path)).lower())
        has_project = container.label("project") == (stated[1] if stated else folder)
        has_folder = "/" in launch.span.path and any(file.endswith(f"/{launch.span.path}") for file in files)
        return 16 * (path in files) + 8 * has_folder + 4 * has_project + 2 * has_name + has_port

    def _instance(self, launch: Launch, closeness: int, tool: str, container: _Container) -> Instance:
        config, state, image = container.config, container.state, _Image()
        with contextlib.suppress(UnreachedError):  # an image can be removed while its container runs
            image = next(iter(self._programs.json(list[_Image], tool, "image", "inspect", container.image)), image)
        entrypoint = config.entrypoint.split() if isinstance(config.entrypoint, str) else config.entrypoint or []
        whole = CommandLine([*entrypoint, *(config.cmd or ())], {**_variables(config)})
        commands = [whole, CommandLine([*(config.cmd or ())], whole.variables, after_entrypoint=True)]
        networks = (container.network_settings.networks or {}).values()
        return Instance(
            name=f"container {container.name.lstrip('/')}",
            closeness=closeness,
            state="" if state.status == "running" else state.status,
            commands=commands[::-1] if launch.after_entrypoint else commands,
            image_variables=_variables(image.config),
            image=config.image,
            digests=[digest.partition("@")[2] for digest in image.repo_digests or ()],
            memory_limit=container.host_config.memory,
            published=container.published(),
            own_address=next((one.address for one in networks if one.gateway and on_this_host(one.gateway)), ""),
            pid=state.pid,
            log=partial(self._programs.output, tool, "logs", "--since", state.started_at, container.id, is_log=True),
        )


def _variables(config: _Config) -> dict[str, str]:
    return {name: value for name, _, value in (item.partition("=") for item in config.env or ())}
