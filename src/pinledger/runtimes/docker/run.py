"""`docker run` and `podman run`."""

from __future__ import annotations

import posixpath
import re

from msgspec.structs import replace

from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.text import Text
from pinledger.formats.shell.values import Spread, checkout_path, masked
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.repo.workspace import Workspace, beside
from pinledger.runtimes.docker.access import Options, read_network, read_privileges
from pinledger.runtimes.docker.shm import SHM, bind_shm, covers_shm, mount_shm, mount_tmpfs
from pinledger.runtimes.docker.sizes import memlock_knob, size_knob
from pinledger.runtimes.host_paths import on_host, read_env_file
from pinledger.runtimes.launch import Container, Launch, Unresolved

_SWITCHES = re.compile(
    r"-[ditPq]+|--(?:rm|rmi|detach|interactive|tty|init|privileged|read-only(?:-tmpfs)?|publish-all|quiet|replace|help"
    r"|no-healthcheck|no-hosts|no-hostname|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|env-host"
    r"|http-proxy|tls-verify|rootfs|passwd|unsetenv-all|debug|remote)"
)
_LONG_NAMES = {
    "-e": "--env",
    "-v": "--volume",
    "-m": "--memory",
    "-p": "--publish",
    "-u": "--user",
    "-h": "--hostname",
    "-w": "--workdir",
}
_SHORT_WITH_VALUE = re.compile(r"-[ditPq]*([a-zA-Z])=?(.*)", re.DOTALL)
_DOCKERS_OWN = re.compile(
    r"-[ditepvuw]+|--(?:rm|name|gpus|ipc|net|network|env|env-file|volume|mount|device|entrypoint|runtime|restart|user"
    r"|shm-size|memory|ulimit|publish|privileged|init|label|group-add|security-opt|cap-add|detach)"
)
_IMAGE_LIKE = re.compile(r"[a-z0-9][\w.-]*(?::\d+)?(?:/[\w.-]+)*(?:[:@][\w.:@-]+)?")
_VOLUME_PART = re.compile(r"[^:]+")
_GPU_IDS = re.compile(r"(?:device|/gpu)=([^=]*?)(?:\"?,\"?\w+=|$)")
_GPU_COUNT = re.compile(r"(?:^|\bcount=)([0-9]{1,4})(?:,|$)")


def read_docker_run(launch: Launch, workspace: Workspace) -> tuple[Launch, str] | None:
    """The container's launch and its `--name`. None for any other subcommand, and where there is no image."""
    words = launch.argv[:0:-1]
    take_options(words)
    if words and words[-1].value == "container":
        words.pop()
    subcommand = words.pop().value if words else ""
    if subcommand not in ("run", "create", "exec"):
        return None
    options = take_options(words)
    if not words:
        return None
    image = Text(words.pop().pieces)
    if subcommand == "exec":
        unknown = Text.unresolved(image.span, "the container is started elsewhere", "<image>")
        inner = contained(launch, unknown, options, words[::-1], workspace)
        inner.after_entrypoint, inner.env_is_partial, inner.container.shm = False, True, "unknown"
        inner.privileges, inner.network.mode = replace(inner.privileges, is_known=False), "unknown"
        return inner, ""
    names = [value for option, value in options if option == "--name" and not value.unknown]
    return contained(launch, image, options, words[::-1], workspace), names[-1].value if names else ""


def take_options(words: list[Text]) -> Options:
    """Takes the options off the end of `words`, which are in reverse. An unresolved run of them has no name."""
    options: Options = []
    while words:
        word = words[-1]
        if isinstance(word, Spread) and _stands_for_options(word, words[-2] if len(words) > 1 else None):
            options.append(("", words.pop()))
            continue
        if not word.value.startswith("-"):
            break
        words.pop()
        name, equals, _ = word.value.partition("=")
        if _SWITCHES.fullmatch(name) or name == "--":
            options.append((name, word))
            continue
        attached = len(name) + 1 if equals else 0
        if short := _SHORT_WITH_VALUE.fullmatch(word.value):
            name, attached = _LONG_NAMES.get(f"-{short[1]}", f"-{short[1]}"), short.start(2) if short[2] else 0
        if attached or words:
            options.append((name, word[attached:] if attached else words.pop()))
    return options


def _stands_for_options(word: Text, following: Text | None) -> bool:
    """An unresolved word before the image is either more options or the image itself."""
    if following is None or re.search("image|img", word.value, re.IGNORECASE):
        return False
    if following.value.startswith("-"):
        return word.value.startswith("<maybe") or bool(_DOCKERS_OWN.fullmatch(following.value.partition("=")[0]))
    is_image = _IMAGE_LIKE.fullmatch(following.value) and re.search("[/:]", following.value)
    return bool(following.unknown or is_image or word.value.startswith("<maybe"))


def contained(host: Launch, image: Text, options: Options, arguments: list[Text], workspace: Workspace) -> Launch:
    """What runs in the container. Of the host's variables and limits, it has only what the options pass on."""
    launch = replace(
        host,
        runtime="docker",
        argv=arguments,
        after_entrypoint=True,
        env={},
        env_is_partial=False,
        container=Container(image),
        mounts={},
        volumes={},
        privileges=read_privileges(options),
        memlock_override=None,
        network=read_network(options),
        folder=dict(options).get("--workdir"),
        setup=(),
        setup_elsewhere=lambda: [*host.setup_elsewhere(), *host.setup],
        findings=list(host.findings),
        unresolved=list(host.unresolved),
    )
    last = dict(options)
    if entrypoint := last.get("--entrypoint"):
        launch.argv, launch.after_entrypoint = _entrypoint(entrypoint) + arguments, False
    _read_memory(launch, last)
    # Env files are read before any -e, wherever they stand.
    for option, value in sorted(options, key=lambda option: option[0] != "--env-file"):
        if option == "--env-file":
            read_env_file(launch, workspace, host.span.path, value, "raw", host.env)
        elif option == "--env":
            _set_variable(launch, host, value)
        elif option == "--volume":
            ends = [value[slice(*end.span())] for end in _VOLUME_PART.finditer(masked(value))]
            if len(ends) > 1:
                _mount(launch, host, ends[0], ends[1], workspace)
        elif option == "--mount":
            _keyed_mount(launch, host, value, workspace)
        elif option == "--tmpfs":
            mount_tmpfs(launch, value)
        elif option == "--ulimit" and value.value.startswith("memlock="):
            launch.container.memlock = _memlock(value[len("memlock=") :])
        elif option == "--ulimit" and value.value == "host":
            # Podman copies the limits of the process that starts it.
            inherited = Input("memlock", Unknown("it is copied from the host", unit=UNITS["B"]), value.span)
            launch.memlock_override = inherited if host.memlock is None else host.memlock
        elif _brings_unseen_variables(option, value.value):
            launch.env_is_partial = True
        elif not option:
            launch.unresolved.append(Unresolved(value.value, value.unknown, value.span))
            launch.env_is_partial = True
    _read_gpus(launch, options)
    return launch


def _brings_unseen_variables(option: str, value: str) -> bool:
    return (option == "--secret" and "type=env" in value) or (option == "--env-host" and not value.endswith("=false"))


def _entrypoint(value: Text) -> list[Text]:
    if value.value.startswith("["):  # Podman also takes a JSON list
        return [value[slice(*item.span(1))] for item in re.finditer(r'"([^"]*)"', value.value)]
    return [value] if value.value else []


def _set_variable(launch: Launch, host: Launch, value: Text) -> None:
    name, equals, _ = masked(value).partition("=")
    if "\ufffd" in name:
        launch.env_is_partial = True
    elif equals:
        launch.env[name] = value[len(name) + 1 :]
    else:
        launch.env[name] = host.env.get(name) or Text.unresolved(
            value.span, "the caller's value is passed on", f"${name}"
        )


def _keyed_mount(launch: Launch, host: Launch, value: Text, workspace: Workspace) -> None:
    def field(keys: str) -> Text | None:
        found = re.search(rf"(?:^|,)(?:{keys})=([^,]*)", masked(value))
        return value[slice(*found.span(1))] if found else None

    kind, source, target = field("type"), field("source|src"), field("target|destination|dst")
    if target and kind and kind.value == "tmpfs" and posixpath.normpath(target.value) == SHM:
        mount_shm(launch, field("tmpfs-size"))
    elif target and source:
        _mount(launch, host, source, target, workspace)


def _mount(launch: Launch, host: Launch, source: Text, destination: Text, workspace: Workspace) -> None:
    if destination.unknown:
        return
    target = posixpath.normpath(destination.value)
    launch.volumes[target] = source.value
    if covers_shm(launch.container, target):
        bind_shm(launch.container, source, target)
        return
    path = checkout_path(source)
    if path is None and not source.unknown and source.value.startswith("."):
        path = beside(host.span.path, source.value)
    if path is None and "/" in source.value and (found := on_host(workspace, host.span.path, source)):
        path = found[0]
    if path is not None and not path.startswith(".."):
        launch.mounts[target] = path


def _memlock(value: Text) -> Input:
    soft = value[: len(value.value.partition(":")[0])]
    return memlock_knob(soft, int(soft.value) if re.fullmatch("-?[0-9]{1,19}", soft.value) else None)


def _read_memory(launch: Launch, last: dict[str, Text]) -> None:
    container = launch.container
    if (limit := last.get("--memory")) and limit.value != "0":
        container.memory_limit = size_knob("memory", limit, launch.findings)
    if request := last.get("--memory-reservation"):
        container.memory_request = size_knob("memory_reservation", request, launch.findings)
    ipc = last.get("--ipc")
    if ipc and ipc.value == "host":
        container.shm = "unbounded"
    elif "" in last or "--pod" in last or (ipc and ipc.value not in ("", "private", "shareable")):
        container.shm = "unknown"
    if container.shm != "unbounded" and (size := last.get("--shm-size")) and size.value != "0":  # 0 is the default
        container.shm, container.shm_size = "sized", size_knob("shm_size", size, launch.findings)


def _read_gpus(launch: Launch, options: Options) -> None:
    container = launch.container
    devices = [value for option, value in options if option == "--device"]
    container.devices = tuple(device.value.partition(":")[0] for device in devices if device.value.startswith("/"))
    requests = [value for option, value in options if option == "--gpus"]
    requests += [device for device in devices if "/gpu=" in device.value]
    if not requests:
        return
    lead = requests[-1]
    container.gpu_resource = lead.value.partition("=")[0] if "/gpu=" in lead.value else ""
    if doubt := next((request.unknown for request in requests if request.unknown), ""):
        container.gpu_count = Input("gpus", Unknown(doubt), lead.span, typed=lead)
        return
    typed = [request.value.strip("\"'") for request in requests]
    named = [_GPU_IDS.search(request) for request in typed]
    ids = tuple(dict.fromkeys(card for listed in named if listed for card in listed[1].split(",")))
    if len(typed) == 1 and (counted := _GPU_COUNT.search(typed[0])):
        count = int(counted[1])
    elif all(named) and "all" not in ids:
        container.gpu_ids, count = ids, len(ids)
    else:
        return
    container.gpu_count = Input("gpus", Quantity.of(count), lead.span, origin=lead.origin, typed=lead)
